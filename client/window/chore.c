/* A rank's two parts in chores (core/window/chore.h): offering them, and doing them. */
#include "core/window/chore.h"
#include "client/window/state.h"

static int perform(struct lugger *job, struct lg_chore *chore)
{
    struct lg_heap *heap = job->node.heap;
    struct lg_window_part *part = lg_at(heap, chore->part);
    const struct lg_buffer target = {part->memory.address + chore->offset,
                                     chore->skip + chore->bytes, chore->layout};
    int rc = lg_near_guard(job, part);

    if (rc)
        return rc;
    if (lg_window_part_holds(heap, part, chore->offset, lg_at(heap, chore->layout), chore->skip,
                             chore->bytes))
        rc = lg_window_apply(chore->action, &job->rank.memory, &target, chore->skip, chore->bytes,
                             lg_chore_input(chore), lg_chore_output(chore));
    else
        rc = -ERANGE;
    lg_near_unguard(job, part);
    return rc;
}

void lg_window_do_chores(struct lugger *job)
{
    struct lg_chore *chore;

    /* A failed job leaves its offers standing, although their windows may be freed. */
    while (!lg_node_failed(&job->node) && (chore = lg_chore_take(job->node.heap, job->rank.state)))
        lg_chore_finish(&job->node, chore, perform(job, chore));
}

int lg_near_delegate(struct lugger_window *window, struct lg_target *target,
                     const struct lg_access *access, const struct lg_buffer *there, uint64_t skip,
                     uint32_t bytes)
{
    struct lugger *job = window->comm.job;
    struct lg_rank_state *owner = lg_window_state_of(window, target->rank);
    const uint64_t patience_ns = lg_chore_patience_ns(owner, &target->memory, there, bytes);
    const struct lg_chore fields = {.waiter = lg_window_waiter(window),
                                    .part = lg_ref_of(window->heap, target->part),
                                    .layout = there->layout,
                                    .bytes = bytes,
                                    .action = access->action,
                                    .offset = there->address - target->part->memory.address,
                                    .skip = skip};
    struct lg_chore *chore = patience_ns ? lg_chore_new(window->heap, &fields) : nullptr;

    if (!chore)
        return 0;
    lg_memory_read(&job->rank.memory, &access->input, skip, lg_chore_input(chore),
                   lg_window_input_bytes(access->action, bytes));
    lg_chore_offer(window->heap, owner, chore);

    int rc = lg_wait_for(job, lg_chore_is_done, chore, patience_ns);

    if (rc == -ETIMEDOUT && lg_chore_withdraw(owner, chore))
        return 0;
    if (rc && (rc = lg_wait(job, lg_chore_is_done, chore)))
        return rc;
    if (chore->fault)
        rc = lg_window_fault(chore->fault, target->rank);
    else if (lg_window_fetches(access->action))
        lg_memory_write(&job->rank.memory, &access->result, skip, lg_chore_output(chore), bytes);
    lg_chore_free(window->heap, chore);
    return rc ?: 1;
}
