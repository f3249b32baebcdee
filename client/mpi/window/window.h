/* The windows that lugger carries.
 *
 * The program's handle is a native window of no size over this process alone. It keeps the name,
 * the info, the attributes and the error handler, and needs nothing of the library's network. */
#pragma once

#include "client/mpi/comm.h"
#include "client/window/window.h"

struct lg_mpi_window {
    struct lugger_window *core;
    MPI_Win handle;
    int ranks;
    struct lg_mpi_comm *comm; /* Held, for its members. */
    MPI_Group group;

    /* The predefined attributes. */
    void *base;
    MPI_Aint bytes;
    int unit, flavor, model;
};

extern struct lg_handles lg_mpi_windows;

/* nullptr for a native or invalid one. */
static inline struct lg_mpi_window *lg_mpi_window_find(MPI_Win handle)
{
    return lg_handles_find(&lg_mpi_windows, lg_mpi_key(handle));
}

/* The class for a negative errno value from client/window/window.h. */
int lg_mpi_window_failure(int rc) __attribute__((cold));
int lg_mpi_window_raise_on(MPI_Win handle, int error_class) __attribute__((cold));

/* Takes 0, a negative errno value or an error class. Passes a failure to the window's handler, and
 * returns its class. */
static inline int lg_mpi_window_raise(const struct lg_mpi_window *window, int rc)
{
    if (lg_likely(!rc))
        return MPI_SUCCESS;
    return lg_mpi_window_raise_on(window->handle, rc < 0 ? lg_mpi_window_failure(rc) : rc);
}

static inline int lg_mpi_window_check_rank(const struct lg_mpi_window *window, int rank)
{
    return lg_likely((unsigned)rank < (unsigned)window->ranks)
               ? MPI_SUCCESS
               : lg_mpi_error(MPI_ERR_RANK, "there is no rank %d in a window of %d", rank,
                              window->ranks);
}

/* The Fortran bindings read attributes behind the back of the C functions. The preload calls this
 * afterwards, to put in the true value of a predefined one. */
void lg_mpi_window_correct_attribute(const MPI_Fint *handle, const MPI_Fint *keyval,
                                     MPI_Aint *value);

/* Memory for windows (memory.c). It comes from the shared heap if it can. */
void *lg_mpi_memory_new(MPI_Aint bytes, MPI_Info info); /* Or nullptr. */
void lg_mpi_memory_free(void *memory);
