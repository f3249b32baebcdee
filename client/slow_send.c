/* Lets a standard send return before data that moves slowly has gone. */
#include "client/job.h"
#include "core/send.h"

/* A blocking send gets about the time that a copy would take. If its data moved more slowly than
 * this meanwhile, the rest goes to the heap. Ranks that share a core wait for each other too. */
#define COPY_BYTES_PER_NS 10
#define SLOW_BYTES_PER_US 1000
#define PATIENCE_LEAST_NS (300 * LG_NS_PER_US)
#define PATIENCE_MOST_NS (3 * LG_NS_PER_MS)

static int hurry(struct lugger *job, struct lugger_request *request)
{
    int64_t copied;
    int rc;

    do {
        if ((rc = lg_job_lock(job)) < 0)
            return rc;
        copied = lg_send_hurry(&job->rank, request);
        if ((rc = lg_job_unlock(job, copied)) < 0 || (rc = lg_poll(job)) < 0)
            return rc;
    } while (copied);
    return 0;
}

static int64_t bytes_sent(struct lugger *job, const struct lugger_request *request)
{
    const int rc = lg_job_lock(job);

    if (rc < 0)
        return rc;
    const uint64_t bytes = lg_send_progress(&job->rank, request);

    lg_job_unlock(job, 0);
    return (int64_t)bytes;
}

int lg_send_while_quick(struct lugger *job, struct lugger_request *request)
{
    const uint64_t patience_ns = lg_min(
        lg_max(request->buffer.bytes / COPY_BYTES_PER_NS, PATIENCE_LEAST_NS), PATIENCE_MOST_NS);
    const uint32_t sharers = lg_node_ranks_per_cpu(&job->node);
    int64_t before, after = bytes_sent(job, request);

    while ((before = after) >= 0) {
        int rc = lg_wait_for(job, lg_request_condition, request, patience_ns * sharers);

        if (rc != -ETIMEDOUT)
            return rc;
        after = bytes_sent(job, request);
        if (after < 0 ||
            (uint64_t)(after - before) * LG_NS_PER_US >= patience_ns * SLOW_BYTES_PER_US)
            continue;
        if ((rc = hurry(job, request)) == 0 && lg_request_done(request))
            lg_session_hand_over(job);
        return rc;
    }
    return (int)after;
}

int lg_send_release(struct lugger *job, struct lugger_request *request, void *room)
{
    const struct lg_buffer buffer = request->buffer;
    int64_t sent = bytes_sent(job, request);
    int rc = sent > 0 ? lg_send_while_quick(job, request) : 0; /* Else it awaits its match. */

    if (rc < 0 || lg_request_done(request))
        return rc;
    if ((sent = bytes_sent(job, request)) < 0)
        return (int)sent;
    lg_memory_read(&job->rank.memory, &buffer, (uint64_t)sent, (char *)room + sent,
                   buffer.bytes - (uint64_t)sent);
    if ((rc = lg_job_lock(job)) < 0)
        return rc;
    request->buffer = lg_contiguous(room, buffer.bytes);
    lg_job_unlock(job, 0);
    if (sent)
        lg_session_hand_over(job);
    return 0;
}
