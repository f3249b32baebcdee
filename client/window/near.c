/* Operations and locks on a target whose memory this rank reaches itself. */
#include "client/window/state.h"

/* Data between two scattered buffers passes through this much of the stack. */
#define SCRATCH_BYTES (8 * LG_KIB)

int lg_near_guard_slowly(struct lugger *job, struct lg_window_part *part)
{
    int rc = 0;

    /* The holder may have died, and then the job fails. */
    while (rc >= 0 && !lg_guard_take(&part->guard)) {
        lg_job_check_engine(job, lg_now_ns());
        rc = lg_poll(job);
    }
    return rc < 0 ? rc : 0;
}

/* A put or get with only the origin's side scattered needs no copy in between. */
static bool copy_at_once(struct lugger_window *window, const struct lg_access *access, void *mapped)
{
    const struct lg_buffer *input = &access->input, *result = &access->result;

    if (access->action.verb == LG_WINDOW_PUT && input->layout)
        lg_layout_pack(lg_window_layout(window, input), input->address, 0, mapped,
                       access->target.bytes);
    else if (access->action.verb == LG_WINDOW_GET && result->layout)
        lg_layout_unpack(lg_window_layout(window, result), result->address, 0, mapped,
                         access->target.bytes);
    else
        return false;
    return true;
}

static int apply_piece(struct lugger_window *window, struct lg_target *target,
                       const struct lg_access *access, const struct lg_buffer *there, uint64_t skip,
                       size_t bytes)
{
    alignas(LG_LINE) char packed_input[SCRATCH_BYTES], packed_result[SCRATCH_BYTES];
    const struct lg_buffer *input = &access->input, *result = &access->result;
    const bool guards = lg_window_is_atomic(access->action);
    struct lugger *job = window->comm.job;
    int rc;

    if (input->layout)
        lg_memory_read(&job->rank.memory, input, skip, packed_input, bytes);
    if (guards && (rc = lg_near_guard(job, target->part)))
        return rc;
    rc = lg_window_apply(access->action, &target->memory, there, skip, bytes,
                         input->layout ? packed_input : (char *)(uintptr_t)(input->address + skip),
                         result->layout ? packed_result
                                        : (char *)(uintptr_t)(result->address + skip));
    if (guards)
        lg_near_unguard(job, target->part);
    if (rc)
        return lg_window_fault(rc, target->rank);
    if (result->layout)
        lg_memory_write(&job->rank.memory, result, skip, packed_result, bytes);
    return 0;
}

static int check_attached(struct lugger_window *window, struct lg_target *target,
                          const struct lg_buffer *there)
{
    int rc = lg_near_guard(window->comm.job, target->part);

    if (rc)
        return rc;

    bool holds = lg_window_part_holds(window->heap, target->part, there->address,
                                      lg_window_layout(window, there), 0, there->bytes);

    lg_near_unguard(window->comm.job, target->part);
    return holds ? 0 : lg_window_fault(-ERANGE, target->rank);
}

int lg_near_access(struct lugger_window *window, struct lg_target *target,
                   const struct lg_access *access, uint64_t offset)
{
    const struct lg_buffer there = {target->part->memory.address + offset, access->target.bytes,
                                    access->target.layout};
    int rc = window->dynamic ? check_attached(window, target, &there) : 0;
    const bool scattered = access->input.layout || access->result.layout;

    if (rc ||
        (target->mapped && !there.layout && copy_at_once(window, access, target->mapped + offset)))
        return rc;
    for (uint64_t done = 0, bytes; rc >= 0 && done < there.bytes; done += bytes) {
        const uint64_t left = there.bytes - done;

        bytes = lg_window_cut(access->action, left, LG_PAYLOAD_MOST);
        if (!target->mapped && (rc = lg_near_delegate(window, target, access, &there, done, bytes)))
            continue;
        if (scattered)
            bytes = lg_window_cut(access->action, left, SCRATCH_BYTES);
        rc = apply_piece(window, target, access, &there, done, bytes);
    }
    return rc < 0 ? rc : 0;
}

struct lock_wait {
    struct lg_target *target;
    struct lg_ticket ticket; /* A copy, since several threads may wait for one ticket. */
};

static bool may_go_on(void *arg)
{
    const struct lock_wait *wait = arg;

    return lg_window_lock_is_worth_trying(&wait->target->part->lock, &wait->ticket) ||
           lg_load(&wait->target->hold) != LG_HOLD_QUEUED;
}

int lg_near_await_lock(struct lugger_window *window, struct lg_target *target)
{
    struct lg_window_lock *lock = &target->part->lock;
    int rc = 0;

    pthread_mutex_lock(&window->mutex);
    while (lg_load(&target->hold) == LG_HOLD_QUEUED && (!rc || rc == -ETIMEDOUT)) {
        const uint64_t now_ns = lg_now_ns();

        lg_window_lock_enrol(lock, lg_window_waiter(window));
        if (lg_window_lock_try(lock, &target->ticket, now_ns)) {
            lg_window_lock_withdraw(lock, lg_window_waiter(window));
            lg_target_set_hold(target, LG_HOLD_LOCKED);
            lg_rank_wake(&window->comm.job->rank);
            break;
        }

        struct lock_wait wait = {target, target->ticket};

        pthread_mutex_unlock(&window->mutex);
        rc = lg_wait_for(window->comm.job, may_go_on, &wait, wait.ticket.until_ns - now_ns);
        pthread_mutex_lock(&window->mutex);
    }
    pthread_mutex_unlock(&window->mutex);
    return rc == -ETIMEDOUT ? 0 : rc;
}

void lg_near_complete(struct lugger_window *window, struct lg_target *target)
{
    lg_window_part_complete(target->part);
    lg_node_wake(lg_window_state_of(window, target->rank));
}
