/* Sends and receives: blocking, nonblocking and persistent, in every mode. */
#include "client/mpi/p2p.h"

#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

static unsigned how_to_send(enum lg_mpi_mode mode)
{
    return LG_CHANNEL_USER | (mode == LG_MPI_SYNCHRONOUS ? LG_SEND_SYNCHRONOUS : 0);
}

INLINE int start(const struct lg_mpi_transfer *t, struct lugger_request **core)
{
    const struct lg_comm *comm = &t->comm->core;

    *core = nullptr;
    lg_mpi_transfer_count(t);
    if (lg_unlikely(!t->has_peer))
        return MPI_SUCCESS;
    if (t->mode == LG_MPI_BUFFERED)
        return lg_mpi_send_buffered(t);
    return lg_mpi_result(
        t->mode == LG_MPI_RECEIVE
            ? lg_irecv(comm, &t->data.buffer, t->peer, t->tag, LG_CHANNEL_USER, core)
            : lg_isend(comm, &t->data.buffer, t->peer, t->tag, how_to_send(t->mode), core));
}

INLINE int start_in(const struct lg_mpi_transfer *t, struct lg_mpi_request *request)
{
    if (lg_unlikely(!t->has_peer) && t->mode == LG_MPI_RECEIVE)
        lg_mpi_status_of_nobody(&request->status);
    return start(t, &request->core);
}

int lg_mpi_transfer_start(const struct lg_mpi_transfer *transfer, struct lugger_request **core)
{
    return start(transfer, core);
}

int lg_mpi_transfer_start_in(const struct lg_mpi_transfer *transfer, struct lg_mpi_request *request)
{
    return start_in(transfer, request);
}

/* Blocking */

INLINE int run(const struct lg_mpi_transfer *t, MPI_Status *status)
{
    const struct lg_comm *comm = &t->comm->core;
    struct lugger_status got;

    lg_mpi_transfer_count(t);
    if (lg_unlikely(!t->has_peer)) {
        lg_mpi_status_of_nobody(status);
        return MPI_SUCCESS;
    }
    if (t->mode == LG_MPI_BUFFERED)
        return lg_mpi_send_buffered(t);
    if (t->mode != LG_MPI_RECEIVE)
        return lg_mpi_result(lg_send(comm, &t->data.buffer, t->peer, t->tag, how_to_send(t->mode)));
    const int rc = lg_recv(comm, &t->data.buffer, t->peer, t->tag, LG_CHANNEL_USER, &got);

    if (lg_likely(rc == 0) || rc == -EMSGSIZE)
        lg_mpi_status_from(status, &got);
    return lg_mpi_result(rc);
}

INLINE int block(struct lg_mpi_comm *comm, enum lg_mpi_mode mode, const void *address,
                 MPI_Count count, MPI_Datatype type, int peer, int tag, MPI_Status *status)
{
    struct lg_mpi_transfer t;
    int rc = lg_mpi_transfer(&t, comm, mode, address, count, type, peer, tag);

    if (lg_likely(rc == MPI_SUCCESS))
        rc = lg_mpi_check_status(status);
    if (lg_unlikely(rc != MPI_SUCCESS))
        return lg_mpi_raise(comm, rc);
    /* Another thread may free either meanwhile. */
    lg_mpi_comm_hold(comm);
    lg_mpi_type_hold(t.data.type);
    rc = run(&t, status);
    lg_mpi_type_release(t.data.type);
    lg_mpi_raise(comm, rc);
    lg_mpi_comm_release(comm);
    return rc;
}

/* Nonblocking */

struct lg_mpi_request *lg_mpi_request_for_send(struct lg_mpi_comm *comm, struct lg_mpi_type *type,
                                               struct lugger_request *core)
{
    struct lg_mpi_request *request = lg_mpi_request_new(comm, type);

    if (!request)
        lg_mpi_abort("out of memory for the request of a send");
    request->core = core;
    return request;
}

/* Most sends are done at once, and then need no request of their own. */
INLINE int begin_send(const struct lg_mpi_transfer *t, MPI_Request *handle)
{
    struct lugger_request *core;
    const int rc = start(t, &core);

    if (lg_unlikely(rc != MPI_SUCCESS))
        return rc;
    *handle =
        core ? lg_mpi_request_for_send(t->comm, t->data.type, core)->handle : lg_mpi_done_handle;
    return MPI_SUCCESS;
}

INLINE int begin_receive(const struct lg_mpi_transfer *t, MPI_Request *handle)
{
    struct lg_mpi_request *request = lg_mpi_request_new(t->comm, t->data.type);

    if (lg_unlikely(!request))
        return lg_mpi_failure(-ENOMEM);
    const int rc = start_in(t, request);

    if (lg_likely(rc == MPI_SUCCESS))
        *handle = request->handle;
    else
        lg_mpi_request_drop(request);
    return rc;
}

INLINE int begin(const struct lg_mpi_transfer *t, MPI_Request *handle)
{
    return t->mode == LG_MPI_RECEIVE ? begin_receive(t, handle) : begin_send(t, handle);
}

/* Persistent */

static int restart(struct lg_mpi_request *request)
{
    return lg_mpi_transfer_start_in(request->state, request);
}

static void forget(struct lg_mpi_request *request)
{
    free(request->state);
}

static int prepare(const struct lg_mpi_transfer *t, MPI_Request *handle)
{
    static const struct lg_mpi_request_kind persistent = {.start = restart, .destroy = forget};
    struct lg_mpi_transfer *kept = malloc(sizeof(*kept));
    struct lg_mpi_request *request = kept ? lg_mpi_request_new(t->comm, t->data.type) : nullptr;

    if (!request) {
        free(kept);
        return lg_mpi_failure(-ENOMEM);
    }
    *kept = *t;
    request->kind = &persistent;
    request->state = kept;
    request->phase = LG_MPI_INACTIVE;
    *handle = request->handle;
    return MPI_SUCCESS;
}

int lg_MPI_Start(MPI_Request *handle)
{
    struct lg_mpi_request *request = handle ? lg_mpi_request_find(*handle) : nullptr;

    if (!request)
        return lg_mpi_native_request(lg_pmpi.Start(handle));
    if (!request->kind || !request->kind->start || request->phase != LG_MPI_INACTIVE)
        return lg_mpi_raise(
            request->comm,
            lg_mpi_error(MPI_ERR_REQUEST, "MPI_Start needs a persistent request that is inactive"));
    lg_mpi_request_activate(request);
    const int rc = request->kind->start(request);

    if (rc != MPI_SUCCESS)
        request->phase = LG_MPI_INACTIVE;
    return lg_mpi_raise(request->comm, rc);
}

int lg_MPI_Startall(int count, MPI_Request handles[])
{
    int rc = MPI_SUCCESS;

    if (count <= 0 || !handles)
        return lg_pmpi.Startall(count, handles);
    for (int i = 0; i < count && rc == MPI_SUCCESS; i++)
        rc = lg_MPI_Start(&handles[i]);
    return rc;
}

/* The wrappers */

#define DEFINE_SEND(name, Count, mode)                                                   \
    int lg_MPI_##name(const void *data, Count count, MPI_Datatype type, int to, int tag, \
                      MPI_Comm handle)                                                   \
    {                                                                                    \
        struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_P2P);                 \
                                                                                         \
        if (lg_unlikely(!comm))                                                          \
            return lg_pmpi.name(data, count, type, to, tag, handle);                     \
        return block(comm, mode, data, count, type, to, tag, MPI_STATUS_IGNORE);         \
    }

#define DEFINE_RECEIVE(name, Count)                                                  \
    int lg_MPI_##name(void *data, Count count, MPI_Datatype type, int from, int tag, \
                      MPI_Comm handle, MPI_Status *status)                           \
    {                                                                                \
        struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_P2P);             \
                                                                                     \
        if (lg_unlikely(!comm))                                                      \
            return lg_pmpi.name(data, count, type, from, tag, handle, status);       \
        return block(comm, LG_MPI_RECEIVE, data, count, type, from, tag, status);    \
    }

/* `action` is begin or prepare. */
#define DEFINE_REQUEST(name, Count, Data, mode, action)                                          \
    int lg_MPI_##name(Data data, Count count, MPI_Datatype type, int peer, int tag,              \
                      MPI_Comm handle, MPI_Request *request)                                     \
    {                                                                                            \
        struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_P2P);                         \
        struct lg_mpi_transfer t;                                                                \
                                                                                                 \
        if (lg_unlikely(!comm))                                                                  \
            return native_##action(lg_pmpi.name(data, count, type, peer, tag, handle, request)); \
        int rc = lg_mpi_transfer(&t, comm, mode, data, count, type, peer, tag);                  \
                                                                                                 \
        if (lg_likely(rc == MPI_SUCCESS))                                                        \
            rc = lg_mpi_check_output(request);                                                   \
        return lg_mpi_raise(comm, lg_likely(rc == MPI_SUCCESS) ? action(&t, request) : rc);      \
    }
#define native_begin(rc) lg_mpi_native_request(rc)
#define native_prepare(rc) (rc)

#define DEFINE_MODE(blocking, nonblocking, mode)                        \
    LG_MPI_BOTH(DEFINE_SEND, blocking, mode)                            \
    LG_MPI_BOTH(DEFINE_REQUEST, nonblocking, const void *, mode, begin) \
    LG_MPI_BOTH(DEFINE_REQUEST, blocking##_init, const void *, mode, prepare)

DEFINE_MODE(Send, Isend, LG_MPI_STANDARD)
DEFINE_MODE(Rsend, Irsend, LG_MPI_STANDARD)
DEFINE_MODE(Ssend, Issend, LG_MPI_SYNCHRONOUS)
DEFINE_MODE(Bsend, Ibsend, LG_MPI_BUFFERED)

LG_MPI_BOTH(DEFINE_RECEIVE, Recv)
LG_MPI_BOTH(DEFINE_REQUEST, Irecv, void *, LG_MPI_RECEIVE, begin)
LG_MPI_BOTH(DEFINE_REQUEST, Recv_init, void *, LG_MPI_RECEIVE, prepare)

/* Partitioned requests match only each other, so they can stay native on any communicator. */
#define DEFINE_PARTITIONED(name, Data)                                                             \
    int lg_MPI_##name(Data data, int parts, MPI_Count count, MPI_Datatype type, int peer, int tag, \
                      MPI_Comm comm, MPI_Info info, MPI_Request *request)                          \
    {                                                                                              \
        lg_mpi_count_native(LG_KIND_P2P, LG_ROUTE_OPERATION);                                      \
        return lg_pmpi.name(data, parts, count, type, peer, tag, comm, info, request);             \
    }

DEFINE_PARTITIONED(Psend_init, const void *)
DEFINE_PARTITIONED(Precv_init, void *)
