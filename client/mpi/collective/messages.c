/* The collectives that are messages between ranks, in the communicator's
 * collective channel. Calls start in the same order everywhere, so their messages match in order.
 * Both ends know when a message would be empty, and leave it out. */
#include "client/mpi/collective/collective.h"

#include <stdlib.h>
#include <string.h>

/* A blocking exchange among all sends this much, and then waits to receive what corresponds to it.
 * The data on its way then stays in the cache. */
#define PACE_BYTES (128 * LG_KIB)

struct message {
    struct lg_mpi_data data;
    int peer, tag;
    bool is_send;
    struct lugger_request *request;
};

/* All messages are checked and listed before the first is posted. */
struct batch {
    const struct lg_mpi_call *call; /* Until it is posted. */
    int rc;
    bool is_paced; /* Its receives come first. They and the sends are in order of distance. */
    void *copies;  /* Of the data to send, in a call in place. */
    size_t count;
    struct message messages[];
};

static struct batch *new_batch(const struct lg_mpi_call *call, size_t room)
{
    struct batch *batch = malloc(sizeof(*batch) + room * sizeof(struct message));

    if (!batch)
        lg_mpi_abort("no memory for the %zu messages of a collective", room);
    *batch = (struct batch){.call = call};
    return batch;
}

static void add(struct batch *batch, bool is_send, const struct lg_mpi_parts *parts, int index,
                int peer, int tag)
{
    struct message *message = &batch->messages[batch->count];

    if (batch->rc || peer == MPI_PROC_NULL)
        return;
    *message = (struct message){.peer = peer, .tag = tag, .is_send = is_send};
    batch->rc = lg_mpi_part(parts, index, &message->data);
    batch->count += !batch->rc && message->data.buffer.bytes;
}

static void add_send(struct batch *batch, const struct lg_mpi_parts *parts, int peer)
{
    add(batch, true, parts, peer, peer, 0);
}

static void add_receive(struct batch *batch, const struct lg_mpi_parts *parts, int peer)
{
    add(batch, false, parts, peer, peer, 0);
}

/* This rank's own part needs no message if either side is contiguous. */
static void add_own(struct batch *batch, const struct lg_mpi_parts *in,
                    const struct lg_mpi_parts *out)
{
    const size_t count = batch->count;

    add_receive(batch, out, batch->call->comm->core.rank);
    add_send(batch, in, batch->call->comm->core.rank);
    if (batch->rc || batch->count == count)
        return;
    const struct lg_buffer *to = &batch->messages[count].data.buffer;
    const struct lg_buffer *from = &batch->messages[batch->count - 1].data.buffer;

    if (batch->count == count + 1 || from->bytes > to->bytes) {
        batch->rc = lg_mpi_error(MPI_ERR_TRUNCATE, "this rank's own part of a collective has "
                                                   "different lengths to send and to receive");
        return;
    }
    if (from->layout && to->layout)
        return;
    if (from->layout)
        lg_mpi_pack(from, (void *)(uintptr_t)to->address);
    else if (from->address != to->address || to->layout)
        lg_mpi_unpack(to, (const void *)(uintptr_t)from->address, from->bytes);
    batch->count = count;
}

/* Sends from a copy, since the receives overwrite the buffer. */
static void copy_sends(struct batch *batch)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < batch->count; i++)
        bytes += batch->messages[i].is_send ? batch->messages[i].data.buffer.bytes : 0;
    if (batch->rc || !bytes)
        return;
    char *copy = batch->copies = malloc(bytes);

    if (!copy)
        lg_mpi_abort("no memory to copy the %llu bytes of an alltoall in place",
                     (unsigned long long)bytes);
    for (size_t i = 0; i < batch->count; i++) {
        struct lg_buffer *buffer = &batch->messages[i].data.buffer;

        if (!batch->messages[i].is_send)
            continue;
        lg_mpi_pack(buffer, copy);
        *buffer = lg_contiguous(copy, buffer->bytes);
        copy += buffer->bytes;
    }
}

static bool all_done(void *arg)
{
    const struct batch *batch = arg;

    for (size_t i = batch->count; i-- > 0;)
        if (batch->messages[i].request && !lg_request_done(batch->messages[i].request))
            return false;
    return true;
}

/* Once all messages are done. */
static int end_batch(struct batch *batch)
{
    int rc = 0;

    for (size_t i = 0; i < batch->count; i++) {
        struct message *message = &batch->messages[i];

        if (message->request) {
            rc = rc ? rc : message->request->status.error;
            lg_request_free(lg_mpi.job, message->request);
        }
        lg_mpi_type_release(message->data.type);
    }
    free(batch->copies);
    free(batch);
    if (rc == -EMSGSIZE)
        return lg_mpi_error(MPI_ERR_TRUNCATE, "a rank sent more in a collective than this one "
                                              "has room for");
    return lg_mpi_result(rc);
}

static bool is_done(const struct lg_mpi_request *request)
{
    return all_done(request->state);
}

static int finish(struct lg_mpi_request *request)
{
    return end_batch(request->state);
}

static const struct lg_mpi_request_kind batch_kind = {.is_done = is_done, .finish = finish};

/* From the sender up to the receiver, around the ring of ranks. */
static int distance_of(const struct lg_comm *comm, const struct message *message)
{
    const int up = message->is_send ? message->peer - comm->rank : comm->rank - message->peer;

    return up > 0 ? up : up + comm->size;
}

/* Waits for the receives over shorter distances than `send`. Their senders, in turn, wait only for
 * still shorter ones, so this cannot deadlock. */
static int catch_up(const struct lg_comm *comm, const struct message **receive,
                    const struct message *send)
{
    int rc = 0;

    for (; !rc && !(*receive)->is_send && distance_of(comm, *receive) < distance_of(comm, send);
         (*receive)++)
        rc = lg_wait_request(lg_mpi.job, (*receive)->request);
    return rc;
}

static int post(const struct lg_comm *comm, struct message *message)
{
    if (message->is_send)
        return lg_isend(comm, &message->data.buffer, message->peer, message->tag,
                        LG_CHANNEL_COLLECTIVE | LG_SEND_QUIET, &message->request);
    return lg_irecv(comm, &message->data.buffer, message->peer, message->tag, LG_CHANNEL_COLLECTIVE,
                    &message->request);
}

static bool is_near(const struct batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (!lg_comm_is_near(&batch->call->comm->core, batch->messages[i].peer))
            return false;
    return true;
}

static int post_all(struct batch *batch)
{
    const struct lg_comm *comm = &batch->call->comm->core;
    const struct message *next_receive = batch->messages;
    uint64_t bytes = 0, paced_bytes = 0;

    for (size_t i = 0; i < batch->count; i++) {
        struct message *message = &batch->messages[i];
        const struct lg_buffer *buffer = &message->data.buffer;
        int rc = 0;

        if (batch->is_paced && message->is_send && bytes - paced_bytes >= PACE_BYTES) {
            paced_bytes = bytes;
            rc = catch_up(comm, &next_receive, message);
        }
        rc = rc ?: post(comm, message);
        if (rc == -ENOMEM) /* What is posted cannot be taken back. */
            lg_mpi_abort("%s", lg_last_error()->text);
        if (rc)
            return rc;
        lg_mpi_type_hold(message->data.type);
        bytes += message->is_send ? buffer->bytes : 0;
    }
    lg_mpi_count(batch->call->kind, LG_ROUTE_CARRIED, bytes);
    if (batch->call->request && bytes > LG_LONG_TASK_BYTES)
        lg_session_overlap(lg_mpi.job, bytes, is_near(batch));
    if (batch->call->request || all_done(batch))
        lg_session_send_off(lg_mpi.job);
    else if (bytes)
        lg_session_flush(lg_mpi.job);
    return 0;
}

/* Takes the batch over. */
static int carry(struct batch *batch)
{
    const struct lg_mpi_call *call = batch->call;
    int rc = batch->rc ? batch->rc : lg_mpi_result(post_all(batch));

    if (!rc && !call->request && !all_done(batch))
        rc = lg_mpi_result(lg_wait(lg_mpi.job, all_done, batch));
    if (rc) {
        /* Either nothing was posted, or the job has failed and nothing moves any more. */
        free(batch->copies);
        free(batch);
        return rc;
    }
    if (!call->request)
        return end_batch(batch);
    struct lg_mpi_request *request = lg_mpi_request_new(call->comm, nullptr);

    if (!request)
        lg_mpi_abort("no memory for the request of a collective");
    request->kind = &batch_kind;
    request->state = batch;
    *call->request = request->handle;
    return MPI_SUCCESS;
}

/* What all members know of the size of a part. */
static uint64_t agreed_bytes(const struct lg_mpi_parts *parts)
{
    struct lg_mpi_data data;

    if (parts->counts.width || lg_mpi_part(parts, 0, &data))
        return LG_MPI_BYTES_UNKNOWN;
    return data.buffer.bytes;
}

/* `one` is every rank's own part, and `all` the root's buffer. */
static int with_root(const struct lg_mpi_call *call, const struct lg_mpi_parts *one,
                     const struct lg_mpi_parts *all, int root, bool gathers)
{
    const struct lg_comm *comm = &call->comm->core;
    const bool is_root = comm->rank == root;
    int rc = lg_mpi_check_root(call, root);

    if (rc || (rc = lg_mpi_route(call, gathers ? LG_MPI_GATHER : LG_MPI_SCATTER,
                                 agreed_bytes(is_root || all->counts.width ? all : one))))
        return rc;
    struct batch *batch = new_batch(call, is_root ? (size_t)comm->size + 1 : 1);

    if (!is_root)
        add(batch, gathers, one, 0, root, 0);
    for (int i = 1; is_root && i < comm->size; i++)
        add(batch, !gathers, all, (root + i) % comm->size, (root + i) % comm->size, 0);
    if (is_root && one->address != MPI_IN_PLACE)
        add_own(batch, gathers ? one : all, gathers ? all : one);
    return carry(batch);
}

int lg_mpi_gather(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                  const struct lg_mpi_parts *out, int root)
{
    return with_root(call, in, out, root, true);
}

int lg_mpi_scatter(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                   const struct lg_mpi_parts *out, int root)
{
    return with_root(call, out, in, root, false);
}

int lg_mpi_with_all(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                    const struct lg_mpi_parts *out)
{
    const int rank = call->comm->core.rank, size = call->comm->core.size;
    const bool in_place = in->address == MPI_IN_PLACE;
    const int rc = lg_mpi_route(call, LG_MPI_EXCHANGE, LG_MPI_BYTES_UNKNOWN);

    if (rc)
        return rc;
    struct batch *batch = new_batch(call, 2 * (size_t)size);

    batch->is_paced = !call->request;
    /* Each rank starts with its own neighbour, so that not all send to one at once. */
    for (int i = 1; i < size; i++)
        add_receive(batch, out, (rank + size - i) % size);
    for (int i = 1; i < size; i++)
        add_send(batch, in_place ? out : in, (rank + i) % size);
    if (in_place)
        copy_sends(batch);
    else
        add_own(batch, in, out);
    return carry(batch);
}

int lg_mpi_with_neighbours(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                           const struct lg_mpi_parts *out)
{
    const struct lg_mpi_neighbours *near;
    int rc = lg_mpi_route(call, LG_MPI_EXCHANGE, LG_MPI_BYTES_UNKNOWN);

    if (rc || (rc = lg_mpi_neighbours(call->comm, &near)))
        return rc;
    struct batch *batch = new_batch(call, (size_t)near->sources + (size_t)near->destinations);

    /* In a periodic dimension of one or two ranks, both neighbours are the same. The tag then keeps
     * the directions apart: what goes up arrives from below. */
    for (int i = 0; i < near->sources; i++)
        add(batch, false, out, i, near->ranks[i], near->is_cartesian ? i ^ 1 : 0);
    for (int i = 0; i < near->destinations; i++)
        add(batch, true, in, i, near->ranks[near->sources + i], near->is_cartesian ? i : 0);
    return carry(batch);
}
