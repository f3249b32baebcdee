/* A window's start and end, and the memory of a dynamic one. */
#include "client/window/state.h"

#include <inttypes.h>
#include <stdlib.h>

/* What the ranks agree on at the start: for each, the least that any of them has. */
enum term {
    TERM_READY,
    TERM_BYTES,
    TERM_UNIT,
    TERM_UNIT_INVERTED,
    TERMS
};

/* A rank's directory has one writer at a time. */
static pthread_mutex_t directory_mutex = PTHREAD_MUTEX_INITIALIZER;

/* A barrier by dissemination, which leaves the least of each term on all ranks. Unlike a collective
 * call, it keeps no state for the window's communicator, and programs make windows by the hundred.
 */
static int agree(const struct lg_comm *comm, uint64_t *terms, size_t count)
{
    uint64_t theirs[TERMS];
    const struct lg_buffer out = lg_contiguous(terms, count * sizeof(*terms));
    const struct lg_buffer in = lg_contiguous(theirs, count * sizeof(*terms));
    int rc = 0;

    for (int32_t distance = 1; !rc && distance < comm->size; distance *= 2) {
        struct lugger_request *sent;

        if ((rc = lg_isend(comm, &out, (comm->rank + distance) % comm->size, LG_TAG_AGREE,
                           LG_CHANNEL_WINDOW, &sent)))
            break;
        rc = lg_recv(comm, &in, (comm->rank + comm->size - distance) % comm->size, LG_TAG_AGREE,
                     LG_CHANNEL_WINDOW, nullptr);
        if (!rc && sent && !(rc = lg_wait_request(comm->job, sent)))
            lg_request_free(comm->job, sent);
        for (size_t i = 0; !rc && i < count; i++)
            terms[i] = lg_min(terms[i], theirs[i]);
    }
    return rc;
}

int lg_window_barrier(struct lugger_window *window)
{
    return agree(&window->comm, nullptr, 0);
}

static void destroy(struct lugger_window *window)
{
    lg_locks_await_unpinned(window);
    if (window->part) {
        pthread_mutex_lock(&directory_mutex);
        lg_window_part_close(window->heap, window->part);
        pthread_mutex_unlock(&directory_mutex);
    }
    lg_targets_end(window);
    pthread_mutex_destroy(&window->mutex);
    free(window);
}

static struct lugger_window *make(const struct lg_comm *comm, const struct lg_window_memory *memory)
{
    struct lg_rank *self = lg_session_rank(comm->job);
    struct lugger_window *window = calloc(1, sizeof(*window));

    if (!window)
        return nullptr;
    window->heap = self->node->heap;
    window->node = self->node;
    window->comm = *comm;
    window->dynamic = memory->dynamic;
    window->threaded = true;
    pthread_mutex_init(&window->mutex, nullptr);
    pthread_mutex_lock(&directory_mutex);
    window->part = lg_window_part_open(window->heap, &self->state->windows,
                                       self->node->shape.local_count, comm->context, memory);
    pthread_mutex_unlock(&directory_mutex);
    if (window->part && !lg_targets_start(window))
        return window;
    destroy(window);
    return nullptr;
}

int lg_window_open(const struct lg_comm *comm, const struct lg_window_memory *memory,
                   struct lugger_window **window)
{
    struct lugger_window *made = memory ? make(comm, memory) : nullptr;
    uint64_t terms[TERMS] = {};

    if (made) {
        terms[TERM_READY] = true;
        terms[TERM_BYTES] = memory->bytes;
        terms[TERM_UNIT] = memory->unit;
        terms[TERM_UNIT_INVERTED] = ~(uint64_t)memory->unit;
    }

    int rc = agree(comm, terms, TERMS);

    if (!rc && made && terms[TERM_READY]) {
        if (terms[TERM_UNIT] == ~terms[TERM_UNIT_INVERTED])
            made->least = (struct lg_window_shape){terms[TERM_BYTES], terms[TERM_UNIT]};
        *window = made;
        return 0;
    }
    if (made)
        destroy(made);
    return rc
               ?: lg_fail(lg_last_error(), ENOMEM,
                          "%s rank cannot get its part of the window; if its node has the memory, "
                          "raise --heap-size",
                          made ? "another" : "this");
}

/* An unlock or a completion may still be on its way, and must find the part when it arrives. */
static int drain(struct lugger_window *window)
{
    struct lg_target *target;
    int rc = 0;

    pthread_mutex_lock(&window->mutex);
    for (uint32_t position = 0; !rc && (target = lg_target_next(window, &position));)
        if (target->trailing)
            rc = lg_far_step(window, target, 0, true);
    pthread_mutex_unlock(&window->mutex);
    return rc ?: lg_answers_settle(window, nullptr, LG_SETTLE_ALL);
}

int lg_window_close(struct lugger_window *window)
{
    if (lg_epoch_is_open(window))
        return lg_fail(lg_last_error(), ENOLCK,
                       "the window is still in an epoch; unlock, complete or wait first");

    int fault = drain(window), rc = lg_window_barrier(window);

    destroy(window);
    return rc ?: fault;
}

void lg_window_serialize(struct lugger_window *window)
{
    window->threaded = false;
}

int lg_window_attach(struct lugger_window *window, uint64_t address, uint64_t bytes)
{
    int rc = lg_near_guard(window->comm.job, window->part);

    if (rc)
        return rc;
    rc = lg_window_part_attach(window->heap, window->part, (struct lg_region){address, bytes});
    lg_near_unguard(window->comm.job, window->part);
    if (rc == -EEXIST)
        return lg_fail(lg_last_error(), EINVAL,
                       "%" PRIu64 " bytes at %#" PRIx64 " overlap memory that is attached already",
                       bytes, address);
    return rc ? lg_window_no_memory() : 0;
}

int lg_window_detach(struct lugger_window *window, uint64_t address)
{
    int rc = lg_near_guard(window->comm.job, window->part);

    if (rc)
        return rc;
    rc = lg_window_part_detach(window->heap, window->part, address);
    lg_near_unguard(window->comm.job, window->part);
    return rc ? lg_fail(lg_last_error(), EINVAL, "no attached memory starts at %#" PRIx64, address)
              : 0;
}
