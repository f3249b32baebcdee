/* What the layers above read of a session. */
#include "client/job.h"

struct lg_error *lg_last_error(void)
{
    static thread_local struct lg_error last;

    return &last;
}

struct lg_comm *lg_session_world(struct lugger *job)
{
    return &job->world;
}

struct lg_comm *lg_session_own_world(struct lugger *job)
{
    return &job->own;
}

bool lg_session_is_crowded(const struct lugger *job)
{
    return job->is_crowded;
}

struct lg_heap *lg_session_heap(struct lugger *job)
{
    return job->node.heap;
}

struct lg_rank *lg_session_rank(struct lugger *job)
{
    return &job->rank;
}
