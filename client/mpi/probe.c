/* Probes, and the receives of matched probes.
 *
 * The handle of a matched message is that of an empty native one, which the rank has sent to itself
 * and does not receive until the end. It is used over and over, like a request's. */
#include "client/mpi/p2p.h"

#include <stdlib.h>

struct message {
    MPI_Message handle;
    MPI_Request sent;
    lg_ref ref;
    struct lg_mpi_comm *comm;
    struct message *next; /* In the pool. */
};

static struct lg_handles messages = LG_HANDLES_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct message *pool;

static struct message *create(void)
{
    struct message *message = malloc(sizeof(*message));

    if (!message ||
        lg_pmpi.Isend(nullptr, 0, MPI_BYTE, 0, 0, lg_mpi.quiet, &message->sent) != MPI_SUCCESS ||
        lg_pmpi.Mprobe(0, 0, lg_mpi.quiet, &message->handle, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
        !lg_handles_add(&messages, lg_mpi_key(message->handle), message))
        lg_mpi_abort("cannot make the handle of a matched message");
    return message;
}

static MPI_Message keep(struct lg_mpi_comm *comm, lg_ref ref)
{
    lg_mpi_lock(&lock);
    struct message *message = pool;

    if (message)
        pool = message->next;
    lg_mpi_unlock(&lock);
    if (!message)
        message = create();
    message->ref = ref;
    message->comm = lg_mpi_comm_hold(comm);
    return message->handle;
}

static void recycle(struct message *message)
{
    lg_mpi_lock(&lock);
    message->next = pool;
    pool = message;
    lg_mpi_unlock(&lock);
}

static void receive_own(void *object)
{
    struct message *message = object;

    lg_pmpi.Mrecv(nullptr, 0, MPI_BYTE, &message->handle, MPI_STATUS_IGNORE);
    message->next = pool;
    pool = message;
}

/* Threads may have matched each other's, so no send is waited for until all are received. */
void lg_mpi_messages_end(void)
{
    pool = nullptr;
    lg_handles_clear(&messages, receive_own);
    while (pool) {
        struct message *message = pool;

        pool = message->next;
        lg_pmpi.Wait(&message->sent, MPI_STATUS_IGNORE);
        free(message);
    }
}

/* `matched` is nullptr for a plain probe. */
static inline int look(const struct lg_mpi_transfer *t, bool blocks, int *flag,
                       MPI_Message *matched, MPI_Status *status)
{
    struct lugger_status found;
    lg_ref ref;

    if (lg_unlikely(!t->has_peer)) {
        *flag = true;
        lg_mpi_status_of_nobody(status);
        if (matched)
            *matched = MPI_MESSAGE_NO_PROC;
        return MPI_SUCCESS;
    }
    const int rc =
        lg_probe(&t->comm->core, t->peer, t->tag, blocks, &found, matched ? &ref : nullptr);

    *flag = rc > 0;
    if (rc > 0)
        lg_mpi_status_from(status, &found);
    if (matched)
        *matched = rc > 0 ? keep(t->comm, ref) : MPI_MESSAGE_NULL;
    if (rc == 0)
        lg_mpi_missed();
    return lg_mpi_result(rc);
}

/* `flag` is nullptr for a probe that blocks, and `rc` is the verdict on the other outputs. */
static inline __attribute__((always_inline)) int probe(struct lg_mpi_comm *comm, int from, int tag,
                                                       int rc, int *flag, MPI_Message *matched,
                                                       MPI_Status *status)
{
    struct lg_mpi_transfer t;
    int found;

    if (rc == MPI_SUCCESS)
        rc = lg_mpi_check_status(status);
    if (rc == MPI_SUCCESS)
        rc = lg_mpi_envelope(&t, comm, LG_MPI_RECEIVE, from, tag);
    if (rc != MPI_SUCCESS)
        return lg_mpi_raise(comm, rc);
    if (flag)
        return lg_mpi_raise(comm, look(&t, false, flag, matched, status));
    lg_mpi_comm_hold(comm);
    rc = lg_mpi_raise(comm, look(&t, true, &found, matched, status));
    lg_mpi_comm_release(comm);
    return rc;
}

static inline struct lg_mpi_comm *find_comm(MPI_Comm handle)
{
    return lg_mpi_carries(LG_KIND_P2P) ? lg_mpi_comm_find(handle) : nullptr;
}

int lg_MPI_Probe(int from, int tag, MPI_Comm handle, MPI_Status *status)
{
    struct lg_mpi_comm *comm = find_comm(handle);

    if (!comm)
        return lg_pmpi.Probe(from, tag, handle, status);
    return probe(comm, from, tag, MPI_SUCCESS, nullptr, nullptr, status);
}

int lg_MPI_Iprobe(int from, int tag, MPI_Comm handle, int *flag, MPI_Status *status)
{
    struct lg_mpi_comm *comm = find_comm(handle);

    if (!comm)
        return lg_pmpi.Iprobe(from, tag, handle, flag, status);
    return probe(comm, from, tag, lg_mpi_check_output(flag), flag, nullptr, status);
}

int lg_MPI_Mprobe(int from, int tag, MPI_Comm handle, MPI_Message *matched, MPI_Status *status)
{
    struct lg_mpi_comm *comm = find_comm(handle);

    if (!comm)
        return lg_pmpi.Mprobe(from, tag, handle, matched, status);
    return probe(comm, from, tag, lg_mpi_check_output(matched), nullptr, matched, status);
}

int lg_MPI_Improbe(int from, int tag, MPI_Comm handle, int *flag, MPI_Message *matched,
                   MPI_Status *status)
{
    struct lg_mpi_comm *comm = find_comm(handle);

    if (!comm)
        return lg_pmpi.Improbe(from, tag, handle, flag, matched, status);
    return probe(comm, from, tag, lg_mpi_check_output(flag ? matched : nullptr), flag, matched,
                 status);
}

static int start_receive(const struct message *message, void *address, MPI_Count count,
                         MPI_Datatype type, struct lg_mpi_request **request)
{
    struct lg_mpi_data data;
    int rc = lg_mpi_data(address, count, type, &data);

    if (rc != MPI_SUCCESS)
        return rc;
    *request = lg_mpi_request_new(message->comm, data.type);
    if (!*request)
        return lg_mpi_failure(-ENOMEM);
    lg_mpi_count(LG_KIND_P2P, LG_ROUTE_CARRIED, 0);
    rc = lg_mpi_result(lg_imrecv(lg_mpi.job, &data.buffer, message->ref, &(*request)->core));
    if (rc != MPI_SUCCESS)
        lg_mpi_request_drop(*request);
    return rc;
}

/* With `handle` nullptr, the call blocks. `rc` is the verdict on the output. */
static int receive(struct message *message, void *address, MPI_Count count, MPI_Datatype type,
                   MPI_Message *matched, int rc, MPI_Request *handle, MPI_Status *status)
{
    struct lg_mpi_comm *comm = message->comm;
    struct lg_mpi_request *request = nullptr;

    if (rc == MPI_SUCCESS)
        rc = start_receive(message, address, count, type, &request);
    if (rc != MPI_SUCCESS || !request)
        return lg_mpi_raise(comm, rc);
    *matched = MPI_MESSAGE_NULL;
    recycle(message);
    if (handle)
        *handle = request->handle;
    else
        rc = lg_mpi_raise(comm, lg_mpi_request_wait(request, status));
    lg_mpi_comm_release(comm);
    return rc;
}

static struct message *find_message(const MPI_Message *matched)
{
    struct message *message = matched ? lg_handles_find(&messages, lg_mpi_key(*matched)) : nullptr;

    if (!message && matched && *matched != MPI_MESSAGE_NO_PROC)
        lg_mpi_count_native_on(MPI_COMM_NULL, LG_KIND_P2P);
    return message;
}

#define DEFINE_MRECV(name, Count)                                                                 \
    int lg_MPI_##name(void *data, Count count, MPI_Datatype type, MPI_Message *matched,           \
                      MPI_Status *status)                                                         \
    {                                                                                             \
        struct message *message = find_message(matched);                                          \
                                                                                                  \
        if (!message)                                                                             \
            return lg_pmpi.name(data, count, type, matched, status);                              \
        return receive(message, data, count, type, matched, lg_mpi_check_status(status), nullptr, \
                       status);                                                                   \
    }

#define DEFINE_IMRECV(name, Count)                                                                 \
    int lg_MPI_##name(void *data, Count count, MPI_Datatype type, MPI_Message *matched,            \
                      MPI_Request *request)                                                        \
    {                                                                                              \
        struct message *message = find_message(matched);                                           \
                                                                                                   \
        if (!message)                                                                              \
            return lg_mpi_native_request(lg_pmpi.name(data, count, type, matched, request));       \
        return receive(message, data, count, type, matched, lg_mpi_check_output(request), request, \
                       MPI_STATUS_IGNORE);                                                         \
    }

LG_MPI_BOTH(DEFINE_MRECV, Mrecv)
LG_MPI_BOTH(DEFINE_IMRECV, Imrecv)
