/* What the point-to-point wrappers share: a checked half of a call, and the ways to start it. */
#pragma once

#include "client/mpi/request.h"

enum lg_mpi_mode {
    LG_MPI_STANDARD, /* Ready sends too. */
    LG_MPI_SYNCHRONOUS,
    LG_MPI_BUFFERED,
    LG_MPI_RECEIVE
};

struct lg_mpi_transfer {
    struct lg_mpi_comm *comm;
    struct lg_mpi_data data;
    enum lg_mpi_mode mode;
    bool has_peer;     /* False for MPI_PROC_NULL. */
    int32_t peer, tag; /* With lugger's wildcards. */
};

/* Fills in all but the data, and gives MPI_ERR_RANK or MPI_ERR_TAG. */
static inline int lg_mpi_envelope(struct lg_mpi_transfer *transfer, struct lg_mpi_comm *comm,
                                  enum lg_mpi_mode mode, int peer, int tag)
{
    const bool any_source = mode == LG_MPI_RECEIVE && peer == MPI_ANY_SOURCE;
    const bool any_tag = mode == LG_MPI_RECEIVE && tag == MPI_ANY_TAG;

    transfer->comm = comm;
    transfer->mode = mode;
    transfer->has_peer = peer != MPI_PROC_NULL;
    transfer->peer = any_source ? LUGGER_ANY_SOURCE : peer;
    transfer->tag = any_tag ? LUGGER_ANY_TAG : tag;
    if (lg_unlikely((unsigned)tag > (unsigned)lg_mpi.tag_most && !any_tag))
        return lg_mpi_error(MPI_ERR_TAG, "the tag %d is not from 0 to %d", tag, lg_mpi.tag_most);
    if (lg_unlikely((unsigned)peer >= (unsigned)comm->core.size && !any_source &&
                    transfer->has_peer))
        return lg_mpi_error(MPI_ERR_RANK, "a communicator of size %d has no rank %d",
                            comm->core.size, peer);
    return MPI_SUCCESS;
}

static inline __attribute__((always_inline)) int
lg_mpi_transfer(struct lg_mpi_transfer *transfer, struct lg_mpi_comm *comm, enum lg_mpi_mode mode,
                const void *address, MPI_Count count, MPI_Datatype type, int peer, int tag)
{
    const int rc = lg_mpi_data(address, count, type, &transfer->data);

    return lg_likely(rc == MPI_SUCCESS) ? lg_mpi_envelope(transfer, comm, mode, peer, tag) : rc;
}

static inline void lg_mpi_transfer_count(const struct lg_mpi_transfer *transfer)
{
    lg_mpi_count(
        LG_KIND_P2P, LG_ROUTE_CARRIED,
        transfer->mode != LG_MPI_RECEIVE && transfer->has_peer ? transfer->data.buffer.bytes : 0);
}

static inline int lg_mpi_check_output(const void *output)
{
    return lg_likely(output) ? MPI_SUCCESS
                             : lg_mpi_error(MPI_ERR_ARG, "an output argument is NULL");
}

/* Only MPICH tells nullptr from MPI_STATUS_IGNORE. */
static inline int lg_mpi_check_status(const MPI_Status *status)
{
    return status == MPI_STATUS_IGNORE ? MPI_SUCCESS : lg_mpi_check_output(status);
}

static inline void lg_mpi_status_of_nobody(MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE)
        lg_mpi_status_set(status, MPI_PROC_NULL, MPI_ANY_TAG, 0, false);
}

/* Starts and counts a transfer. *core is nullptr if it is already done (p2p.c). */
int lg_mpi_transfer_start(const struct lg_mpi_transfer *transfer, struct lugger_request **core);

/* The same, as the operation of an active request. */
int lg_mpi_transfer_start_in(const struct lg_mpi_transfer *transfer,
                             struct lg_mpi_request *request);

/* For a send that has begun and cannot be taken back, so it ends the job rather than fail. */
struct lg_mpi_request *lg_mpi_request_for_send(struct lg_mpi_comm *comm, struct lg_mpi_type *type,
                                               struct lugger_request *core);

/* Returns once the buffer is free (buffered.c). */
int lg_mpi_send_buffered(const struct lg_mpi_transfer *transfer);

void lg_mpi_messages_end(void); /* probe.c */
