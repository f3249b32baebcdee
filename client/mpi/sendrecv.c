/* MPI_Sendrecv() and its variants: one request, whose core is the receive. */
#include "client/mpi/p2p.h"

#include <stdlib.h>

struct halves {
    struct lg_mpi_transfer send, receive;
    bool replaces;
};

/* The state of a request whose send was not done at once. */
struct sending {
    struct lugger_request *core;
    char copy[]; /* Of a buffer that the receive replaces. */
};

static bool is_sent(const struct lg_mpi_request *request)
{
    const struct sending *sending = request->state;

    return lg_request_done(sending->core);
}

static int finish(struct lg_mpi_request *request)
{
    struct sending *sending = request->state;
    const int rc = lg_mpi_result(sending->core->status.error);

    lg_request_free(lg_mpi.job, sending->core);
    free(sending);
    return rc;
}

static const struct lg_mpi_request_kind still_sending = {.is_done = is_sent, .finish = finish};

/* The send goes first: the peer is waiting for it, and the receive may overwrite its data. */
static int start_send(struct halves *halves, struct lg_mpi_request *request)
{
    struct lg_buffer *buffer = &halves->send.data.buffer;
    const bool copies = halves->replaces && halves->send.has_peer && halves->receive.has_peer;
    struct sending *sending = malloc(sizeof(*sending) + (copies ? buffer->bytes : 0));

    if (!sending)
        return lg_mpi_failure(-ENOMEM);
    if (copies) {
        lg_mpi_pack(buffer, sending->copy);
        *buffer = lg_contiguous(sending->copy, buffer->bytes);
    }
    const int rc = lg_mpi_transfer_start(&halves->send, &sending->core);

    if (rc != MPI_SUCCESS || !sending->core) {
        free(sending);
        return rc;
    }
    request->kind = &still_sending;
    request->state = sending;
    request->types[1] = lg_mpi_type_hold(halves->send.data.type);
    return MPI_SUCCESS;
}

/* With `handle` nullptr, the call blocks. */
static int exchange(struct halves *halves, MPI_Request *handle, MPI_Status *status)
{
    const struct lg_mpi_transfer *receive = &halves->receive;
    struct lg_mpi_request *request = lg_mpi_request_new(receive->comm, receive->data.type);

    if (!request)
        return lg_mpi_failure(-ENOMEM);
    int rc = start_send(halves, request);

    if (rc == MPI_SUCCESS)
        rc = lg_mpi_transfer_start_in(receive, request);
    if (rc != MPI_SUCCESS) {
        lg_mpi_request_wait(request, MPI_STATUS_IGNORE);
        return rc;
    }
    if (handle) {
        *handle = request->handle;
        return MPI_SUCCESS;
    }
    rc = lg_mpi_request_wait(request, status);
    lg_session_give_way(lg_mpi.job);
    return rc;
}

struct half {
    const void *data;
    MPI_Count count;
    MPI_Datatype type;
    int peer, tag;
};

static int check(struct lg_mpi_transfer *t, struct lg_mpi_comm *comm, enum lg_mpi_mode mode,
                 struct half half)
{
    return lg_mpi_transfer(t, comm, mode, half.data, half.count, half.type, half.peer, half.tag);
}

/* `rc` is the verdict on the output argument. */
static int sendrecv(struct lg_mpi_comm *comm, struct half send, struct half receive, bool replaces,
                    int rc, MPI_Request *handle, MPI_Status *status)
{
    struct halves halves = {.replaces = replaces};

    if (rc == MPI_SUCCESS)
        rc = check(&halves.send, comm, LG_MPI_STANDARD, send);
    if (rc == MPI_SUCCESS)
        rc = check(&halves.receive, comm, LG_MPI_RECEIVE, receive);
    lg_mpi_comm_hold(comm);
    rc = lg_mpi_raise(comm, rc == MPI_SUCCESS ? exchange(&halves, handle, status) : rc);
    lg_mpi_comm_release(comm);
    return rc;
}

/* What the last parameter is, and what becomes of it. */
#define BLOCKING_OUTPUT MPI_Status *output
#define BLOCKING_ARGUMENTS lg_mpi_check_status(output), nullptr, output
#define BLOCKING_NATIVE(rc) (rc)
#define NONBLOCKING_OUTPUT MPI_Request *output
#define NONBLOCKING_ARGUMENTS lg_mpi_check_output(output), output, MPI_STATUS_IGNORE
#define NONBLOCKING_NATIVE(rc) lg_mpi_native_request(rc)

#define DEFINE_SENDRECV(name, Count, FORM)                                                         \
    int lg_MPI_##name(const void *out, Count out_count, MPI_Datatype out_type, int to,             \
                      int out_tag, void *in, Count in_count, MPI_Datatype in_type, int from,       \
                      int in_tag, MPI_Comm handle, FORM##_OUTPUT)                                  \
    {                                                                                              \
        struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_P2P);                           \
                                                                                                   \
        if (!comm)                                                                                 \
            return FORM##_NATIVE(lg_pmpi.name(out, out_count, out_type, to, out_tag, in, in_count, \
                                              in_type, from, in_tag, handle, output));             \
        return sendrecv(comm, (struct half){out, out_count, out_type, to, out_tag},                \
                        (struct half){in, in_count, in_type, from, in_tag}, false,                 \
                        FORM##_ARGUMENTS);                                                         \
    }

#define DEFINE_REPLACE(name, Count, FORM)                                                        \
    int lg_MPI_##name(void *data, Count count, MPI_Datatype type, int to, int out_tag, int from, \
                      int in_tag, MPI_Comm handle, FORM##_OUTPUT)                                \
    {                                                                                            \
        struct lg_mpi_comm *comm = lg_mpi_comm_for(handle, LG_KIND_P2P);                         \
                                                                                                 \
        if (!comm)                                                                               \
            return FORM##_NATIVE(                                                                \
                lg_pmpi.name(data, count, type, to, out_tag, from, in_tag, handle, output));     \
        return sendrecv(comm, (struct half){data, count, type, to, out_tag},                     \
                        (struct half){data, count, type, from, in_tag}, true, FORM##_ARGUMENTS); \
    }

LG_MPI_BOTH(DEFINE_SENDRECV, Sendrecv, BLOCKING)
LG_MPI_BOTH(DEFINE_SENDRECV, Isendrecv, NONBLOCKING)
LG_MPI_BOTH(DEFINE_REPLACE, Sendrecv_replace, BLOCKING)
LG_MPI_BOTH(DEFINE_REPLACE, Isendrecv_replace, NONBLOCKING)
