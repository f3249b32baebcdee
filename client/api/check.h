/* Checks of the public API's arguments. Each returns 0, or -EINVAL and leaves the message. */
#pragma once

#include "client/job.h"

#include <inttypes.h>

#define LG_REFUSE(...) lg_fail(lg_last_error(), EINVAL, __VA_ARGS__)

static inline int lg_check_given(const void *pointer, const char *what)
{
    return lg_likely(pointer) ? 0 : LG_REFUSE("%s is NULL", what);
}

static inline int lg_check_job(const struct lugger *job)
{
    return lg_check_given(job, "the job");
}

static inline int lg_check_rank(const struct lugger *job, int32_t rank)
{
    if (lg_unlikely(job && (rank < 0 || rank >= job->world.size)))
        return LG_REFUSE("there is no rank %d: the job has %d", rank, job->world.size);
    return lg_check_job(job);
}

static inline int lg_check_data(const void *data, uint64_t bytes)
{
    if (lg_unlikely(bytes > UINTPTR_MAX - (uintptr_t)data || bytes > INT64_MAX))
        return LG_REFUSE("%" PRIu64 " bytes do not fit in the address space", bytes);
    return data || !bytes ? 0 : LG_REFUSE("the buffer for %" PRIu64 " bytes is NULL", bytes);
}
