/* How a rank that is not waiting gives the core to an engine that shares it. */
#include "client/job.h"
#include "client/lingering.h"

#define NEAR_OVERLAP_BYTES (4 * LG_MIB) /* Within a node, this much is worth waking the engine. */

static thread_local struct lg_lingering lingering;

static bool engine_awaits_its_turn(const struct lg_segment *segment)
{
    return lg_load(&segment->engine_state) == LG_ENGINE_AWAKE &&
           !lg_load(&segment->engine_has_core);
}

static void yield_to_engine(struct lugger *job)
{
    if (engine_awaits_its_turn(job->node.segment) &&
        !lg_pollers_of(lg_load(&job->rank.state->waiters))) /* Those yield anyway. */
        sched_yield();
}

void lg_session_give_way(struct lugger *job)
{
    if (lg_unlikely(lg_ring_has_record(&job->rank.state->outbox)))
        yield_to_engine(job);
}

void lg_job_note_idling(uint64_t now_ns)
{
    lg_lingering_settle(&lingering, now_ns);
}

void lg_job_note_far_send(struct lugger *job)
{
    /* On a crowded core other ranks have work meanwhile, and their messages share frames. */
    if (job->is_crowded || lg_load(&job->node.segment->engine_has_core))
        return;
    if (lg_lingers(&lingering)) {
        lg_lingering_settle(&lingering, lg_now_ns());
        /* Answers may now come so soon that the rank never waits. Without a visit the engine would
         * take that for computing and sleep, and its wake-ups would keep the thread lingering. */
        atomic_fetch_add_explicit(&job->rank.state->waiters, LG_VISIT, memory_order_relaxed);
        lg_node_ring(&job->node, true);
        yield_to_engine(job);
    }
    if (!lingering.sends++) /* The clock would add a sixth to each message of a burst. */
        lingering.sent_ns = lg_now_ns();
}

void lg_session_send_off(struct lugger *job)
{
    if (lg_session_flush(job))
        lg_job_note_far_send(job);
}

void lg_session_leave(struct lugger *job)
{
    if (engine_awaits_its_turn(job->node.segment))
        lg_session_hand_over(job);
}

void lg_session_hand_over(struct lugger *job)
{
    struct lg_segment *segment = job->node.segment;
    bool polling = lg_load(&segment->engine_state) == LG_ENGINE_AWAKE;

    lg_store(&segment->handed_over, 1);
    lg_node_ring(&job->node, true);
    if (polling)
        sched_yield();
}

void lg_session_overlap(struct lugger *job, uint64_t bytes, bool is_near)
{
    if (is_near ? bytes >= NEAR_OVERLAP_BYTES : bytes > LG_LONG_TASK_BYTES)
        lg_session_hand_over(job);
}
