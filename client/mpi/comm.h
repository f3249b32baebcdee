/* The communicators that lugger carries. Every member knows one, or none does. */
#pragma once

#include "client/mpi/handles.h"
#include "client/mpi/layer.h"

struct lg_mpi_comm {
    struct lg_comm core;
    MPI_Comm handle;        /* MPI_COMM_NULL once the program has freed it, */
    MPI_Errhandler handler; /* and then the handler that it had. */
    uint64_t references;
    uint64_t children;             /* Contexts drawn from it so far. */
    struct lg_mpi_comm *original;  /* Owns core.members, unless nullptr. */
    struct lg_mpi_space *buffered; /* From MPI_Comm_attach_buffer(), or nullptr. */

    /* The collectives' own. It starts as nullptr, and goes with the last reference. */
    void *collectives;
    void (*free_collectives)(void *collectives);
    bool has_had_windows; /* Making one is collective, so all members know alike. */
};

extern struct lg_handles lg_mpi_comms;

/* nullptr for a native or invalid one, and for all while lugger does not run. */
static inline struct lg_mpi_comm *lg_mpi_comm_find(MPI_Comm handle)
{
    return lg_handles_find(&lg_mpi_comms, lg_mpi_key(handle));
}

/* As above, but also nullptr if --native names `kind`. It counts the call if it returns nullptr. */
static inline struct lg_mpi_comm *lg_mpi_comm_for(MPI_Comm handle, enum lg_kind kind)
{
    struct lg_mpi_comm *comm = lg_mpi_comm_find(handle);

    if (lg_likely(comm && lg_mpi_carries(kind)))
        return comm;
    lg_mpi_count_native_on(handle, kind);
    return nullptr;
}

void lg_mpi_comm_destroy(struct lg_mpi_comm *comm);

static inline struct lg_mpi_comm *lg_mpi_comm_hold(struct lg_mpi_comm *comm)
{
    lg_mpi_add(&comm->references, 1);
    return comm;
}

static inline void lg_mpi_comm_release(struct lg_mpi_comm *comm)
{
    if (comm && lg_unlikely(!lg_mpi_add(&comm->references, -1)))
        lg_mpi_comm_destroy(comm);
}

/* A new context, for a window, say. It needs no message, but all members must call it, in the order
 * of the communicator's collectives. */
uint64_t lg_mpi_comm_draw_context(struct lg_mpi_comm *comm);

int lg_mpi_comm_raise(const struct lg_mpi_comm *comm, int error_class) __attribute__((cold));

/* Passes a failure to the communicator's error handler. Returns `rc`. */
static inline int lg_mpi_raise(const struct lg_mpi_comm *comm, int rc)
{
    return lg_likely(rc == MPI_SUCCESS) ? rc : lg_mpi_comm_raise(comm, rc);
}

void lg_mpi_comms_start(void);
void lg_mpi_comms_end(void);
