/* Buffered sends.
 *
 * The attached buffer stays with the library, which needs it for native communicators. lugger keeps
 * what it cannot send at once in memory of its own, and takes only the limit from the buffer. */
#include "client/mpi/p2p.h"

#include <stdlib.h>
#include <unistd.h>

/* Programs come to rely on Open MPI sending so much whether or not the buffer has room. */
#define UNCHARGED_BYTES (LG_MPI_LARGE ? 0 : 64 * LG_KIB)

/* The buffer is free for reuse at any time, so a flush waits only to bound all copies to this. */
#define UNFLUSHED_BYTES (64 * LG_MIB)

/* A message may have been received while the news of that is on its way, or while another thread
 * is settling it. So a full buffer is an error only after some seconds. */
#define ROOM_TRIES 10000
#define ROOM_NAP_US 200

struct lg_mpi_space {
    bool is_attached;
    uint64_t capacity, used;
    uint64_t flushes; /* Copies from before the latest no longer count as `used`. */
};

struct copy {
    struct lg_mpi_space *space;
    uint64_t bytes, flushes;
    char data[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lg_mpi_space process_space;
static uint64_t copied_bytes;

static bool charge(struct lg_mpi_space *space, struct copy *copy)
{
    lg_mpi_lock(&lock);
    const bool fits =
        copy->bytes <= UNCHARGED_BYTES || space->used + copy->bytes <= space->capacity;

    if (fits) {
        copy->flushes = space->flushes;
        space->used += copy->bytes;
        copied_bytes += copy->bytes;
    }
    lg_mpi_unlock(&lock);
    return fits;
}

static void release(struct copy *copy)
{
    lg_mpi_lock(&lock);
    if (copy->flushes == copy->space->flushes)
        copy->space->used -= copy->bytes;
    copied_bytes -= copy->bytes;
    lg_mpi_unlock(&lock);
    free(copy);
}

static int finish(struct lg_mpi_request *request)
{
    release(request->state);
    return MPI_SUCCESS;
}

static const struct lg_mpi_request_kind buffered = {.finish = finish};

static int find_room(struct lg_mpi_space *space, struct copy *copy)
{
    for (int tries = 0; !charge(space, copy); tries++) {
        if (tries == ROOM_TRIES || copy->bytes > space->capacity)
            return lg_mpi_error(
                MPI_ERR_BUFFER, "the attached buffer of %llu bytes has no room for a send of %llu",
                (unsigned long long)space->capacity, (unsigned long long)copy->bytes);
        if (tries)
            usleep(ROOM_NAP_US);
        lg_poll(lg_mpi.job);
        lg_mpi_missed();
        lg_mpi_abandoned_settle(nullptr, nullptr);
    }
    return MPI_SUCCESS;
}

int lg_mpi_send_buffered(const struct lg_mpi_transfer *t)
{
    struct lg_mpi_space *own = t->comm->buffered;
    struct lg_mpi_space *space = own && own->is_attached ? own : &process_space;
    const uint64_t bytes = t->data.buffer.bytes;
    struct copy *copy = malloc(sizeof(*copy) + bytes);
    struct lugger_request *core = nullptr;

    if (!copy)
        return lg_mpi_failure(-ENOMEM);
    *copy = (struct copy){space, .bytes = bytes};
    int rc = find_room(space, copy);

    if (rc != MPI_SUCCESS) {
        free(copy);
        return rc;
    }
    rc = lg_isend(&t->comm->core, &t->data.buffer, t->peer, t->tag, LG_CHANNEL_USER, &core);
    if (!core || (rc = lg_send_release(lg_mpi.job, core, copy->data))) {
        release(copy);
        return lg_mpi_result(rc);
    }
    struct lg_mpi_request *request = lg_mpi_request_for_send(t->comm, nullptr, core);

    request->kind = &buffered;
    request->state = copy;
    lg_mpi_request_abandon(request);
    return rc;
}

/* Each of these takes and returns the result of the native call. `space` may be nullptr. */

static int attach(int rc, struct lg_mpi_space *space, [[maybe_unused]] const void *buffer,
                  MPI_Count bytes)
{
    if (rc != MPI_SUCCESS || !space)
        return rc;
#if LG_MPI_LARGE
    if (buffer == MPI_BUFFER_AUTOMATIC)
        bytes = INT64_MAX;
#endif
    lg_mpi_lock(&lock);
    space->is_attached = true;
    space->capacity = (uint64_t)bytes;
    lg_mpi_unlock(&lock);
    return rc;
}

static bool is_in(const struct lg_mpi_request *request, const void *space)
{
    return request->kind == &buffered && ((const struct copy *)request->state)->space == space;
}

static int flush(int rc, struct lg_mpi_space *space, bool blocks)
{
    if (rc != MPI_SUCCESS || !space)
        return rc;
    lg_mpi_lock(&lock);
    const bool waits = blocks && copied_bytes > UNFLUSHED_BYTES;

    space->flushes++;
    space->used = 0;
    lg_mpi_unlock(&lock);
    if (waits && lg_mpi.job)
        lg_mpi_abandoned_settle(is_in, space);
    return rc;
}

static int detach(int rc, struct lg_mpi_space *space)
{
    if (flush(rc, space, true) != MPI_SUCCESS || !space)
        return rc;
    lg_mpi_lock(&lock);
    space->is_attached = false;
    space->capacity = 0;
    lg_mpi_unlock(&lock);
    return rc;
}

#define DEFINE_ATTACH(name, Count)                                                 \
    int lg_MPI_##name(void *buffer, Count bytes)                                   \
    {                                                                              \
        return attach(lg_pmpi.name(buffer, bytes), &process_space, buffer, bytes); \
    }

#define DEFINE_DETACH(name, Count)                                  \
    int lg_MPI_##name(void *buffer, typeof(Count) *bytes)           \
    {                                                               \
        return detach(lg_pmpi.name(buffer, bytes), &process_space); \
    }

LG_MPI_BOTH(DEFINE_ATTACH, Buffer_attach)
LG_MPI_BOTH(DEFINE_DETACH, Buffer_detach)

#if LG_MPI_LARGE
static struct lg_mpi_space *space_of(MPI_Comm handle)
{
    struct lg_mpi_comm *comm = lg_mpi_comm_find(handle);

    if (!comm)
        return nullptr;
    if (!comm->buffered)
        comm->buffered = calloc(1, sizeof(*comm->buffered));
    if (!comm->buffered)
        lg_mpi_abort("out of memory for a communicator's buffer");
    return comm->buffered;
}

#define DEFINE_COMM_ATTACH(name, Count)                                                  \
    int lg_MPI_##name(MPI_Comm comm, void *buffer, Count bytes)                          \
    {                                                                                    \
        return attach(lg_pmpi.name(comm, buffer, bytes), space_of(comm), buffer, bytes); \
    }

#define DEFINE_COMM_DETACH(name, Count)                                   \
    int lg_MPI_##name(MPI_Comm comm, void *buffer, typeof(Count) *bytes)  \
    {                                                                     \
        return detach(lg_pmpi.name(comm, buffer, bytes), space_of(comm)); \
    }

LG_MPI_BOTH(DEFINE_COMM_ATTACH, Comm_attach_buffer)
LG_MPI_BOTH(DEFINE_COMM_DETACH, Comm_detach_buffer)

int lg_MPI_Buffer_flush(void)
{
    return flush(lg_pmpi.Buffer_flush(), &process_space, true);
}

int lg_MPI_Buffer_iflush(MPI_Request *request)
{
    return flush(lg_mpi_native_request(lg_pmpi.Buffer_iflush(request)), &process_space, false);
}

int lg_MPI_Comm_flush_buffer(MPI_Comm comm)
{
    return flush(lg_pmpi.Comm_flush_buffer(comm), space_of(comm), true);
}

int lg_MPI_Comm_iflush_buffer(MPI_Comm comm, MPI_Request *request)
{
    const int rc = lg_mpi_native_request(lg_pmpi.Comm_iflush_buffer(comm, request));

    return flush(rc, space_of(comm), false);
}
#endif
