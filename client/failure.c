/* How a rank learns that its engine or its job has failed. */
#include "client/job.h"
#include "core/token.h"

#include <poll.h>

bool lg_job_engine_has_gone(struct lugger *job, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = job->socket}, 1, timeout_ms) > 0;
}

static bool engine_has_stopped(struct lugger *job)
{
    /* J2, pairs with J1 in daemon/engine/job.c */
    return atomic_load_explicit(&job->node.segment->phase, memory_order_acquire) ==
           LG_PHASE_STOPPED;
}

void lg_job_check_engine(struct lugger *job, uint64_t now_ns)
{
    struct lg_node *node = &job->node;
    struct lg_error err;

    if (now_ns < lg_load(&job->next_check_ns))
        return;
    lg_store(&job->next_check_ns, now_ns + LG_CHECK_NS);
    if (!lg_job_engine_has_gone(job, 0) || engine_has_stopped(job))
        return;
    lg_error_set(&err, ECONNABORTED,
                 "the engine of " LG_NODE_FORMAT " has died; see that host's system log",
                 LG_NODE_NAME(node, node->shape.index));
    lg_node_fail(node, &err);
}

int lg_job_failure(struct lugger *job)
{
    /* Whoever is recording the cause may have died meanwhile. */
    for (int tries = 0; tries < 1000 && !lg_node_failed(&job->node); tries++)
        usleep(1000);
    while (!engine_has_stopped(job) && !lg_job_engine_has_gone(job, 1))
        ;
    /* Later holders see the failure and touch nothing. T4, pairs with T2 in core/token.h. */
    while (atomic_load(&job->rank.state->token) & LG_TOKEN_RANK)
        usleep(100);
    return lg_fail(lg_last_error(), ECONNABORTED, "%.*s", LG_ERROR_BYTES - 1,
                   job->node.segment->failure.text);
}

int lg_job_fail(struct lugger *job)
{
    lg_node_fail(&job->node, lg_last_error());
    return lg_job_failure(job);
}
