/* Sends, receives and probes. */
#include "client/advise/call.h"

static struct lg_operation send_of(const void *data, MPI_Count count, MPI_Datatype type, int peer,
                                   int tag, MPI_Comm comm)
{
    return (struct lg_operation){.role = LG_ROLE_SEND,
                                 .peer = peer,
                                 .tag = tag,
                                 .group = lg_group_of(comm),
                                 .areas[LG_OUTGOING] =
                                     lg_area_of(data, peer == MPI_PROC_NULL ? 0 : count, type)};
}

/* `group` is nullptr for a message that a matched probe has already numbered. */
static struct lg_operation receive_of(void *data, MPI_Count count, MPI_Datatype type, int peer,
                                      struct lg_group *group)
{
    return (struct lg_operation){.role = LG_ROLE_RECEIVE,
                                 .group = group,
                                 .areas[LG_INCOMING] =
                                     lg_area_of(data, peer == MPI_PROC_NULL ? 0 : count, type)};
}

#define NEED_STATUS(status)            \
    MPI_Status own_status;             \
    if ((status) == MPI_STATUS_IGNORE) \
    (status) = &own_status

#define SEND(name, Count, kind)                                                               \
    int lg_advise_##name(const void *data, Count count, MPI_Datatype type, int peer, int tag, \
                         MPI_Comm comm)                                                       \
    {                                                                                         \
        LG_CALL(name, kind, data, count, type, peer, tag, comm);                              \
        struct lg_operation send = send_of(data, count, type, peer, tag, comm);               \
        return lg_call_blocking(&call, &send, 1, nullptr);                                    \
    }
LG_MPI_BOTH(SEND, Send, LG_CALL_SEND)
LG_MPI_BOTH(SEND, Rsend, LG_CALL_SEND)
LG_MPI_BOTH(SEND, Bsend, LG_CALL_FIXED_SEND)
LG_MPI_BOTH(SEND, Ssend, LG_CALL_FIXED_SEND)

#define ISEND(name, Count, is_persistent)                                                     \
    int lg_advise_##name(const void *data, Count count, MPI_Datatype type, int peer, int tag, \
                         MPI_Comm comm, MPI_Request *request)                                 \
    {                                                                                         \
        LG_CALL(name, LG_CALL_START, data, count, type, peer, tag, comm, request);            \
        const struct lg_operation send = send_of(data, count, type, peer, tag, comm);         \
        return lg_call_nonblocking(&call, &send, *request, is_persistent);                    \
    }
LG_MPI_BOTH(ISEND, Isend, false)
LG_MPI_BOTH(ISEND, Irsend, false)
LG_MPI_BOTH(ISEND, Ibsend, false)
LG_MPI_BOTH(ISEND, Issend, false)
LG_MPI_BOTH(ISEND, Send_init, true)
LG_MPI_BOTH(ISEND, Rsend_init, true)
LG_MPI_BOTH(ISEND, Bsend_init, true)
LG_MPI_BOTH(ISEND, Ssend_init, true)

#define RECV(name, Count)                                                                     \
    int lg_advise_##name(void *data, Count count, MPI_Datatype type, int peer, int tag,       \
                         MPI_Comm comm, MPI_Status *status)                                   \
    {                                                                                         \
        NEED_STATUS(status);                                                                  \
        LG_CALL(name, LG_CALL_RECEIVE, data, count, type, peer, tag, comm, status);           \
        struct lg_operation receive = receive_of(data, count, type, peer, lg_group_of(comm)); \
        return lg_call_blocking(&call, &receive, 1, status);                                  \
    }
LG_MPI_BOTH(RECV, Recv)

#define IRECV(name, Count, is_persistent)                                               \
    int lg_advise_##name(void *data, Count count, MPI_Datatype type, int peer, int tag, \
                         MPI_Comm comm, MPI_Request *request)                           \
    {                                                                                   \
        LG_CALL(name, LG_CALL_START, data, count, type, peer, tag, comm, request);      \
        const struct lg_operation receive =                                             \
            receive_of(data, count, type, peer, lg_group_of(comm));                     \
        return lg_call_nonblocking(&call, &receive, *request, is_persistent);           \
    }
LG_MPI_BOTH(IRECV, Irecv, false)
LG_MPI_BOTH(IRECV, Recv_init, true)

#define MRECV(name, Count)                                                                        \
    int lg_advise_##name(void *data, Count count, MPI_Datatype type, MPI_Message *message,        \
                         MPI_Status *status)                                                      \
    {                                                                                             \
        NEED_STATUS(status);                                                                      \
        LG_CALL(name, LG_CALL_MATCHED, data, count, type, message, status);                       \
        struct lg_operation receive = receive_of(data, count, type, status->MPI_SOURCE, nullptr); \
        return lg_call_blocking(&call, &receive, 1, status);                                      \
    }
LG_MPI_BOTH(MRECV, Mrecv)

#define IMRECV(name, Count)                                                                \
    int lg_advise_##name(void *data, Count count, MPI_Datatype type, MPI_Message *message, \
                         MPI_Request *request)                                             \
    {                                                                                      \
        const int peer = message && *message == MPI_MESSAGE_NO_PROC ? MPI_PROC_NULL : 0;   \
        LG_CALL(name, LG_CALL_START, data, count, type, message, request);                 \
        const struct lg_operation receive = receive_of(data, count, type, peer, nullptr);  \
        return lg_call_nonblocking(&call, &receive, *request, false);                      \
    }
LG_MPI_BOTH(IMRECV, Imrecv)

#define SENDRECV(name, Count)                                                                      \
    int lg_advise_##name(const void *out, Count out_count, MPI_Datatype out_type, int to,          \
                         int out_tag, void *in, Count in_count, MPI_Datatype in_type, int from,    \
                         int in_tag, MPI_Comm comm, MPI_Status *status)                            \
    {                                                                                              \
        NEED_STATUS(status);                                                                       \
        LG_CALL(name, LG_CALL_EXCHANGE, out, out_count, out_type, to, out_tag, in, in_count,       \
                in_type, from, in_tag, comm, status);                                              \
        struct lg_operation both[] = {send_of(out, out_count, out_type, to, out_tag, comm),        \
                                      receive_of(in, in_count, in_type, from, lg_group_of(comm))}; \
        return lg_call_blocking(&call, both, LG_COUNT(both), status);                              \
    }
LG_MPI_BOTH(SENDRECV, Sendrecv)

#define SENDRECV_REPLACE(name, Count)                                                          \
    int lg_advise_##name(void *data, Count count, MPI_Datatype type, int to, int out_tag,      \
                         int from, int in_tag, MPI_Comm comm, MPI_Status *status)              \
    {                                                                                          \
        NEED_STATUS(status);                                                                   \
        LG_CALL(name, LG_CALL_EXCHANGE, data, count, type, to, out_tag, from, in_tag, comm,    \
                status);                                                                       \
        struct lg_operation both[] = {send_of(data, count, type, to, out_tag, comm),           \
                                      receive_of(data, count, type, from, lg_group_of(comm))}; \
        return lg_call_blocking(&call, both, LG_COUNT(both), status);                          \
    }
LG_MPI_BOTH(SENDRECV_REPLACE, Sendrecv_replace)

int lg_advise_Probe(int peer, int tag, MPI_Comm comm, MPI_Status *status)
{
    LG_CALL(Probe, LG_CALL_PROBE, peer, tag, comm, status);
    return lg_call_simple(&call, nullptr, 0);
}

int lg_advise_Iprobe(int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    LG_CALL(Iprobe, LG_CALL_POLL, peer, tag, comm, found, status);
    return lg_call_simple(&call, nullptr, 0);
}

static int match(struct lg_call *call, MPI_Comm comm, const MPI_Status *status)
{
    struct lg_operation receive = {.role = LG_ROLE_RECEIVE, .group = lg_group_of(comm)};

    return lg_call_blocking(call, &receive, 1, status);
}

int lg_advise_Mprobe(int peer, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    NEED_STATUS(status);
    LG_CALL(Mprobe, LG_CALL_PROBE, peer, tag, comm, message, status);
    return match(&call, comm, status);
}

int lg_advise_Improbe(int peer, int tag, MPI_Comm comm, int *found, MPI_Message *message,
                      MPI_Status *status)
{
    NEED_STATUS(status);
    LG_CALL(Improbe, LG_CALL_POLL, peer, tag, comm, found, message, status);
    return *found ? match(&call, comm, status) : lg_call_simple(&call, nullptr, 0);
}
