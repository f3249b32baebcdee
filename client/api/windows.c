/* The windows of lugger.h: argument checks in front of client/window. */
#include "client/api/check.h"
#include "client/window/state.h"
#include "core/reduce.h"

#include <string.h>

static int check_window(const lugger_window_t *window)
{
    return lg_check_given(window, "the window");
}

static int check_rank(const lugger_window_t *window, int32_t rank)
{
    return window ? lg_check_rank(window->comm.job, rank) : check_window(window);
}

static int check_rank_or_all(const lugger_window_t *window, int32_t rank)
{
    return rank == LUGGER_ALL_RANKS ? check_window(window) : check_rank(window, rank);
}

static int check_ranks(const lugger_window_t *window, const int32_t *ranks, int32_t count)
{
    int rc = check_window(window);

    if (!rc && (count < 0 || (count && !ranks)))
        return LG_REFUSE("the list of ranks is NULL, or its length %d is negative", count);
    for (int32_t i = 0; !rc && i < count; i++) {
        if (!(rc = check_rank(window, ranks[i])) && i && ranks[i] <= ranks[i - 1])
            return LG_REFUSE("list the ranks in rising order, each once; %d follows %d", ranks[i],
                             ranks[i - 1]);
    }
    return rc;
}

/* Start and end. A rank with a bad argument still takes part, so that the others fail too. */

static int open_window(lugger_t *job, const struct lg_window_memory *memory, int rc,
                       lugger_window_t **window)
{
    const struct lg_comm comm = {.job = job,
                                 .context =
                                     job->own.context + (uint64_t)++job->windows_made * LG_CHANNELS,
                                 .rank = job->world.rank,
                                 .size = job->world.size};
    struct lg_error cause;

    if (!rc && window)
        return lg_window_open(&comm, memory, window);
    rc = rc ?: LG_REFUSE("the place for the window is NULL");
    cause = *lg_last_error();
    lg_window_open(&comm, nullptr, nullptr);
    *lg_last_error() = cause;
    return rc;
}

int32_t lugger_window_create(lugger_t *job, void *base, uint64_t bytes, lugger_window_t **window)
{
    const struct lg_window_memory memory = {(uintptr_t)base, bytes, 1, false};

    return job ? open_window(job, &memory, lg_check_data(base, bytes), window) : lg_check_job(job);
}

int32_t lugger_window_create_dynamic(lugger_t *job, lugger_window_t **window)
{
    const struct lg_window_memory memory = {.unit = 1, .dynamic = true};

    return job ? open_window(job, &memory, 0, window) : lg_check_job(job);
}

int32_t lugger_window_allocate(lugger_t *job, uint64_t bytes, void **base, lugger_window_t **window)
{
    void *made = nullptr;
    int rc = base ? 0 : LG_REFUSE("the place for the window's address is NULL");

    if (!job)
        return lg_check_job(job);
    if (!rc && bytes)
        rc = lugger_alloc(job, bytes, &made);
    rc = open_window(job, &(struct lg_window_memory){(uintptr_t)made, bytes, 1, false}, rc, window);
    if (!rc)
        (*window)->allocated = *base = made;
    else if (made)
        lugger_free(job, made);
    return rc;
}

int32_t lugger_window_free(lugger_window_t *window)
{
    if (!window)
        return 0;

    lugger_t *job = window->comm.job;
    void *allocated = window->allocated;
    int rc = lg_window_close(window);

    if (rc != -ENOLCK && allocated)
        lugger_free(job, allocated);
    return rc;
}

static int check_dynamic(const lugger_window_t *window)
{
    return window && !window->dynamic ? LG_REFUSE("the window is not dynamic")
                                      : check_window(window);
}

int32_t lugger_window_attach(lugger_window_t *window, void *base, uint64_t bytes)
{
    return check_dynamic(window) ?: lg_check_data(base, bytes) ?: lg_window_attach(window, (uintptr_t)base, bytes);
}

int32_t lugger_window_detach(lugger_window_t *window, const void *base)
{
    return check_dynamic(window) ?: lg_window_detach(window, (uintptr_t)base);
}

/* Operations. */

static int start(lugger_window_t *window, struct lg_window_action action, const void *input,
                 void *result, uint64_t bytes, int32_t rank, uint64_t offset,
                 lugger_request_t **request)
{
    const struct lg_access access = {action,
                                     rank,
                                     (int64_t)offset,
                                     {.bytes = bytes},
                                     lg_contiguous(input, bytes),
                                     lg_contiguous(result, bytes)};
    int rc = check_rank(window, rank);

    if (!rc && lg_window_input_bytes(action, bytes))
        rc = lg_check_data(input, bytes);
    if (!rc && lg_window_fetches(action))
        rc = lg_check_data(result, bytes);
    return rc ?: lg_window_access(window, &access, request);
}

int32_t lugger_put(lugger_window_t *window, const void *data, uint64_t bytes, int32_t rank,
                   uint64_t offset)
{
    return start(window, (struct lg_window_action){.verb = LG_WINDOW_PUT}, data, nullptr, bytes,
                 rank, offset, nullptr);
}

int32_t lugger_get(lugger_window_t *window, void *result, uint64_t bytes, int32_t rank,
                   uint64_t offset, lugger_request_t **request)
{
    return start(window, (struct lg_window_action){.verb = LG_WINDOW_GET}, nullptr, result, bytes,
                 rank, offset, request);
}

static int accumulate(lugger_window_t *window, uint8_t verb, const void *data, void *result,
                      uint64_t count, int32_t type, int32_t op, int32_t rank, uint64_t offset,
                      lugger_request_t **request)
{
    uint64_t bytes;

    if (type > LUGGER_DOUBLE_COMPLEX || !lg_reduce_defined(type, op))
        return LG_REFUSE("operation %d is not defined on type %d", op, type);
    if (ckd_mul(&bytes, count, lg_type_bytes(type)))
        return LG_REFUSE("%" PRIu64 " elements do not fit in the address space", count);
    return start(window, (struct lg_window_action){verb, type, op}, data, result, bytes, rank,
                 offset, request);
}

int32_t lugger_accumulate(lugger_window_t *window, const void *data, uint64_t count, int32_t type,
                          int32_t op, int32_t rank, uint64_t offset)
{
    return accumulate(window, LG_WINDOW_ACCUMULATE, data, nullptr, count, type, op, rank, offset,
                      nullptr);
}

int32_t lugger_fetch_accumulate(lugger_window_t *window, const void *data, void *result,
                                uint64_t count, int32_t type, int32_t op, int32_t rank,
                                uint64_t offset, lugger_request_t **request)
{
    return accumulate(window, LG_WINDOW_FETCH, data, result, count, type, op, rank, offset,
                      request);
}

int32_t lugger_compare_swap(lugger_window_t *window, const void *desired, const void *expected,
                            void *result, int32_t type, int32_t rank, uint64_t offset,
                            lugger_request_t **request)
{
    const uint32_t bytes = lg_type_bytes(type);
    char both[2 * sizeof(uint64_t)];

    if (type < LUGGER_INT8 || type > LUGGER_UINT64)
        return LG_REFUSE("compare-and-swap needs an integer type, and %d is none", type);

    int rc = lg_check_data(desired, bytes) ?: lg_check_data(expected, bytes);

    if (rc)
        return rc;
    memcpy(both, desired, bytes);
    memcpy(both + bytes, expected, bytes);
    return start(window, (struct lg_window_action){.verb = LG_WINDOW_SWAP}, both, result, bytes,
                 rank, offset, request);
}

/* Epochs. */

int32_t lugger_window_lock(lugger_window_t *window, int32_t rank, int32_t flags)
{
    if (flags & ~(LUGGER_LOCK_EXCLUSIVE | LUGGER_LOCK_UNCHECKED))
        return LG_REFUSE("%d is no combination of the LUGGER_LOCK flags", flags);
    if (rank == LUGGER_ALL_RANKS && flags & LUGGER_LOCK_EXCLUSIVE)
        return LG_REFUSE("a lock on all ranks cannot be exclusive");
    return check_rank_or_all(window, rank) ?: lg_window_lock(window, rank, flags);
}

int32_t lugger_window_unlock(lugger_window_t *window, int32_t rank)
{
    return check_rank_or_all(window, rank) ?: lg_window_unlock(window, rank);
}

int32_t lugger_window_flush(lugger_window_t *window, int32_t rank)
{
    return check_rank_or_all(window, rank) ?: lg_window_flush(window, rank);
}

int32_t lugger_window_flush_local(lugger_window_t *window, int32_t rank)
{
    return check_rank_or_all(window, rank) ?: lg_window_flush_local(window, rank);
}

int32_t lugger_window_sync(lugger_window_t *window)
{
    return check_window(window) ?: lg_window_sync(window);
}

int32_t lugger_window_fence(lugger_window_t *window)
{
    return check_window(window) ?: lg_window_fence(window, true, true);
}

int32_t lugger_window_post(lugger_window_t *window, const int32_t *ranks, int32_t count)
{
    return check_ranks(window, ranks, count) ?: lg_window_post(window, ranks, count, false);
}

int32_t lugger_window_start(lugger_window_t *window, const int32_t *ranks, int32_t count)
{
    return check_ranks(window, ranks, count) ?: lg_window_start(window, ranks, count, false);
}

int32_t lugger_window_complete(lugger_window_t *window)
{
    return check_window(window) ?: lg_window_complete(window);
}

int32_t lugger_window_wait(lugger_window_t *window)
{
    return check_window(window) ?: lg_window_wait(window);
}

int32_t lugger_window_test(lugger_window_t *window, int32_t *done)
{
    if (!done)
        return LG_REFUSE("the place for the outcome is NULL");

    int rc = check_window(window) ?: lg_window_test(window);

    if (rc < 0)
        return rc;
    if (!(*done = rc))
        lg_poll_missed(window->comm.job);
    return 0;
}
