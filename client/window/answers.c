/* The replies that a rank expects from far targets, and waiting for them. */
#include "client/window/state.h"

#include <stdlib.h>

#define FEW_TARGETS 32

/* So many answers from a target end a wait. */
struct goal {
    struct lg_target *target;
    uint64_t answers;
};

static uint64_t heap_bytes(uint32_t bytes, bool staged)
{
    return sizeof(struct lg_window_answer) + (staged ? bytes : 0);
}

struct lg_window_answer *lg_answer_new(struct lugger_window *window, uint32_t bytes, bool staged)
{
    lg_ref ref = lg_heap_alloc(window->heap, heap_bytes(bytes, staged));
    struct lg_window_answer *answer = ref ? lg_at(window->heap, ref) : nullptr;

    if (answer)
        *answer = (struct lg_window_answer){.bytes = bytes, .staged = staged};
    return answer;
}

void lg_answer_free(struct lugger_window *window, struct lg_window_answer *answer)
{
    struct lg_heap *heap = window->heap;

    if (answer->frees_layout) {
        const struct lg_layout *layout = lg_at(heap, answer->result.layout);

        lg_heap_free(heap, answer->result.layout, layout->bytes);
    }
    answer->receipts = 0;
    lg_heap_free(heap, lg_ref_of(heap, answer), heap_bytes(answer->bytes, answer->staged));
}

void lg_answer_expect(struct lugger_window *window, struct lg_target *target,
                      struct lg_window_answer *answer)
{
    answer->receipts = lg_ref_of(window->heap, target->receipts);
    answer->number = target->asked++;
    if (target->first)
        target->last->next = lg_ref_of(window->heap, answer);
    else
        target->first = answer;
    target->last = answer;
    if (answer->bytes) {
        target->asked_for_data = target->asked;
        lg_store(&window->fetches, lg_load(&window->fetches) + 1);
    }
}

static uint64_t answered(const struct lg_target *target)
{
    /* A2, pairs with A1 in daemon/window/reply.c: results and faults come first. */
    return atomic_load_explicit(&target->receipts->answered, memory_order_acquire);
}

/* The counts that a flush reads without the mutex. */
static void count_down(_Atomic uint32_t *count)
{
    /* S1, pairs with S2 in epoch.c: a thread that finds nothing pending sees the results. */
    atomic_store_explicit(count, lg_load(count) - 1, memory_order_release);
}

void lg_answers_collect(struct lugger_window *window, struct lg_target *target)
{
    const uint64_t count = answered(target);

    for (struct lg_window_answer *answer; (answer = target->first) && answer->number < count;) {
        target->first = answer->next ? lg_at(window->heap, answer->next) : nullptr;
        if (answer->staged && !answer->failed && !lg_node_failed(window->node))
            lg_memory_write(&window->comm.job->rank.memory, &answer->result, answer->skip,
                            answer->data, answer->bytes);
        if (answer->bytes)
            count_down(&window->fetches);
        lg_answer_free(window, answer);
    }
    if (!target->first && !target->unconfirmed)
        target->backlog_bytes = 0;
}

void lg_window_collect(struct lugger_window *window, int32_t rank)
{
    struct lg_target *target = lg_target_find(window, rank);

    if (!target || target->part)
        return;
    pthread_mutex_lock(&window->mutex);
    lg_answers_collect(window, target);
    pthread_mutex_unlock(&window->mutex);
}

void lg_target_mark_busy(struct lugger_window *window, struct lg_target *target)
{
    if (target->busy)
        return;
    target->busy = true;
    LIST_INSERT_HEAD(&window->busy, target, busy_link);
    lg_store(&window->busy_targets, lg_load(&window->busy_targets) + 1);
}

static int set_goal(struct lugger_window *window, struct lg_target *target, enum lg_depth depth,
                    struct goal *goal)
{
    int rc = 0;

    if (depth == LG_SETTLE_ALL && (target->unconfirmed || lg_load(&target->hold) == LG_HOLD_UNSENT))
        rc = lg_far_step(window, target, 0, true);
    *goal = (struct goal){target, depth == LG_SETTLE_ALL ? target->asked : target->asked_for_data};
    return rc;
}

static bool is_reached(void *arg)
{
    const struct goal *goal = arg;

    return answered(goal->target) >= goal->answers;
}

int lg_answers_await(struct lugger_window *window, struct lg_target *target)
{
    struct goal goal;
    int rc = set_goal(window, target, LG_SETTLE_ALL, &goal);

    if (rc)
        return rc;
    pthread_mutex_unlock(&window->mutex);
    rc = lg_wait(window->comm.job, is_reached, &goal);
    pthread_mutex_lock(&window->mutex);
    lg_answers_collect(window, target);
    return rc;
}

static int reach(struct lugger_window *window, struct goal *goal)
{
    struct lg_target *target = goal->target;
    int rc = is_reached(goal) ? 0 : lg_wait(window->comm.job, is_reached, goal);

    if (rc)
        return rc;
    pthread_mutex_lock(&window->mutex);
    lg_answers_collect(window, target);
    if (lg_load(&target->receipts->fault))
        rc = atomic_exchange_explicit(&target->receipts->fault, 0, memory_order_relaxed);
    if (target->busy && !target->first && !target->unconfirmed &&
        lg_load(&target->hold) != LG_HOLD_UNSENT) {
        target->busy = false;
        LIST_REMOVE(target, busy_link);
        count_down(&window->busy_targets);
    }
    pthread_mutex_unlock(&window->mutex);
    return rc ? lg_window_fault(rc, target->rank) : 0;
}

int lg_answers_settle(struct lugger_window *window, struct lg_target *target, enum lg_depth depth)
{
    struct goal few[FEW_TARGETS], *goals = few;
    size_t count = 0;
    int rc = 0;

    /* The goals are fixed first, so that other threads' operations cannot prolong the wait. */
    pthread_mutex_lock(&window->mutex);
    if (target) {
        rc = set_goal(window, target, depth, &goals[count++]);
    } else if (lg_load(&window->busy_targets) > FEW_TARGETS &&
               !(goals = calloc(lg_load(&window->busy_targets), sizeof(*goals)))) {
        rc = lg_window_no_memory();
    } else {
        for (target = LIST_FIRST(&window->busy); target && !rc;
             target = LIST_NEXT(target, busy_link))
            rc = set_goal(window, target, depth, &goals[count++]);
    }
    pthread_mutex_unlock(&window->mutex);

    for (size_t i = 0; i < count && rc != -ECONNABORTED; i++)
        rc = reach(window, &goals[i]) ?: rc;
    if (goals != few)
        free(goals);
    return rc;
}
