/* Epochs: who may access which target, and what ends when. */
#include "client/window/state.h"

/* A program may poll its window with calls that never wait. Every so many of them count as a miss.
 */
#define IDLE_CALLS 32

static __attribute__((cold)) int refuse(const char *reason)
{
    return lg_fail(lg_last_error(), ENOLCK, "%s", reason);
}

static __attribute__((cold)) int refuse_rank(const char *reason, int32_t rank)
{
    return lg_fail(lg_last_error(), ENOLCK, "rank %d %s", rank, reason);
}

static int miss(struct lugger_window *window)
{
    lg_poll_missed(window->comm.job);
    return lg_poll(window->comm.job);
}

static inline int idle(struct lugger_window *window)
{
    uint32_t calls = lg_load(&window->idle_calls) + 1;

    lg_store(&window->idle_calls, calls);
    if (lg_likely(calls % IDLE_CALLS))
        return 0;
    return miss(window);
}

static bool is_between_epochs(struct lugger_window *window)
{
    int epoch = lg_load(&window->epoch);

    return epoch == LG_EPOCH_NONE || epoch == LG_EPOCH_FENCE;
}

bool lg_epoch_is_open(struct lugger_window *window)
{
    return !is_between_epochs(window) || window->exposed;
}

/* Under the mutex. A near target's lock is then queued for, and a far one's goes with an order. */
static void hold(struct lugger_window *window, struct lg_target *target, unsigned flags)
{
    LIST_INSERT_HEAD(&window->held, target, held_link);
    if (flags & LUGGER_LOCK_UNCHECKED) {
        lg_target_set_hold(target, LG_HOLD_OPEN);
        return;
    }
    target->lock = lg_locks_add(flags & LUGGER_LOCK_EXCLUSIVE);
    if (target->part) {
        target->ticket = lg_window_lock_request(&target->part->lock, target->lock);
        lg_target_set_hold(target, lg_window_lock_try(&target->part->lock, &target->ticket, 0)
                                       ? LG_HOLD_LOCKED
                                       : LG_HOLD_QUEUED);
    } else {
        lg_target_set_hold(target, LG_HOLD_UNSENT);
        lg_target_mark_busy(window, target);
    }
}

/* Under the mutex. An unlock needs a reply only if the operations or the lock have had none. */
static int let_go(struct lugger_window *window, struct lg_target *target)
{
    enum lg_hold held = lg_load(&target->hold);
    int rc = 0;

    if (held != LG_HOLD_OPEN)
        lg_locks_remove(target);
    if (held != LG_HOLD_OPEN && target->part)
        lg_window_lock_release(&target->part->lock, target->lock, window->node);
    else if (held != LG_HOLD_OPEN)
        rc = lg_far_step(window, target, LG_STEP_UNLOCK,
                         target->unconfirmed || held == LG_HOLD_UNSENT);
    lg_target_set_hold(target, LG_HOLD_NONE);
    LIST_REMOVE(target, held_link);
    return rc;
}

static int await_lock(struct lugger_window *window, struct lg_target *target)
{
    return lg_target_hold(target) == LG_HOLD_QUEUED ? lg_near_await_lock(window, target) : 0;
}

int lg_epoch_open(struct lugger_window *window, int32_t rank, struct lg_target **target)
{
    pthread_mutex_lock(&window->mutex);

    int epoch = lg_load(&window->epoch), rc = lg_target_touch(window, rank, target);

    if (!rc && lg_load(&(*target)->hold) == LG_HOLD_NONE) {
        if (epoch == LG_EPOCH_LOCK_ALL)
            hold(window, *target, 0);
        else if (epoch < LG_EPOCH_LOCK_ALL)
            rc = refuse_rank("is in no access epoch; lock it, or call fence or start first", rank);
    }
    pthread_mutex_unlock(&window->mutex);
    return rc ?: await_lock(window, *target);
}

/* Passive targets. */

static int check_lock(struct lugger_window *window, struct lg_target *target, bool all)
{
    if (is_between_epochs(window))
        return 0;
    if (lg_load(&window->epoch) == LG_EPOCH_GROUP)
        return refuse("the window cannot be locked between start and complete");
    if (all || lg_load(&window->epoch) != LG_EPOCH_LOCKS)
        return refuse("the window is locked already");
    return lg_load(&target->hold) == LG_HOLD_NONE ? 0
                                                  : refuse_rank("is locked already", target->rank);
}

int lg_window_lock(struct lugger_window *window, int32_t rank, unsigned flags)
{
    const bool all = rank == LUGGER_ALL_RANKS;
    struct lg_target *target;
    int rc =
        flags & LUGGER_LOCK_UNCHECKED ? 0 : lg_locks_keep_promises(flags & LUGGER_LOCK_EXCLUSIVE);

    if (rc)
        return rc;
    /* A lock on all takes this rank's own at once, since it covers loads and stores too. */
    pthread_mutex_lock(&window->mutex);
    rc = lg_target_touch(window, all ? window->comm.rank : rank, &target);
    if (!rc && !(rc = check_lock(window, target, all))) {
        lg_store(&window->epoch, !all                            ? LG_EPOCH_LOCKS
                                 : flags & LUGGER_LOCK_UNCHECKED ? LG_EPOCH_UNCHECKED_ALL
                                                                 : LG_EPOCH_LOCK_ALL);
        hold(window, target, flags);
        if (lg_load(&target->hold) == LG_HOLD_UNSENT)
            lg_locks_promise(window, target);
    }
    pthread_mutex_unlock(&window->mutex);
    return rc ?: await_lock(window, target);
}

static bool is_all_locked(int epoch)
{
    return epoch == LG_EPOCH_LOCK_ALL || epoch == LG_EPOCH_UNCHECKED_ALL;
}

static int unlock_all(struct lugger_window *window)
{
    int rc = 0;

    if (!is_all_locked(lg_load(&window->epoch)))
        return refuse("the window is not locked on all ranks");
    pthread_mutex_lock(&window->mutex);
    while (!LIST_EMPTY(&window->held))
        rc = let_go(window, LIST_FIRST(&window->held)) ?: rc;
    lg_store(&window->epoch, LG_EPOCH_NONE);
    pthread_mutex_unlock(&window->mutex);
    rc = rc ?: lg_answers_settle(window, nullptr, LG_SETTLE_ALL);
    lg_session_send_off(window->comm.job);
    return rc ?: idle(window);
}

static inline bool is_locked(struct lugger_window *window, struct lg_target *target)
{
    return lg_load(&window->epoch) == LG_EPOCH_LOCKS && target &&
           lg_target_hold(target) >= LG_HOLD_UNSENT;
}

int lg_window_unlock(struct lugger_window *window, int32_t rank)
{
    if (rank == LUGGER_ALL_RANKS)
        return unlock_all(window);

    struct lg_target *target = lg_target_find(window, rank);

    if (!is_locked(window, target))
        return refuse_rank("is not locked", rank);
    pthread_mutex_lock(&window->mutex);

    int rc = let_go(window, target);

    if (LIST_EMPTY(&window->held))
        lg_store(&window->epoch, LG_EPOCH_NONE);
    pthread_mutex_unlock(&window->mutex);
    if (target->part)
        return idle(window);
    rc = rc ?: lg_answers_settle(window, target, LG_SETTLE_ALL);
    lg_session_send_off(window->comm.job); /* There may have been nothing to wait for. */
    return rc;
}

static __attribute__((noinline)) int flush_pending(struct lugger_window *window, int32_t rank,
                                                   enum lg_depth depth)
{
    struct lg_target *target = rank == LUGGER_ALL_RANKS ? nullptr : lg_target_find(window, rank);

    if (rank != LUGGER_ALL_RANKS && (!target || target->part))
        return idle(window);
    return lg_answers_settle(window, target, depth);
}

static inline int flush(struct lugger_window *window, int32_t rank, enum lg_depth depth,
                        _Atomic uint32_t *pending)
{
    const int epoch = lg_load(&window->epoch);

    if (!is_all_locked(epoch)) {
        if (epoch != LG_EPOCH_LOCKS)
            return refuse("a flush needs a lock on the window");
        if (rank != LUGGER_ALL_RANKS && !is_locked(window, lg_target_find(window, rank)))
            return refuse_rank("is not locked, so it cannot be flushed", rank);
    }
    /* S2, pairs with S1 in answers.c */
    return atomic_load_explicit(pending, memory_order_acquire) ? flush_pending(window, rank, depth)
                                                               : idle(window);
}

int lg_window_flush(struct lugger_window *window, int32_t rank)
{
    if (window->threaded || lg_load(&window->stored)) {
        lg_fence(); /* F1, pairs with itself: others see our stores before we load anything more. */
        if (!window->threaded)
            lg_store(&window->stored, false);
    }
    return flush(window, rank, LG_SETTLE_ALL, &window->busy_targets);
}

int lg_window_flush_local(struct lugger_window *window, int32_t rank)
{
    return flush(window, rank, LG_SETTLE_RESULTS, &window->fetches);
}

int lg_window_sync(struct lugger_window *window)
{
    lg_fence(); /* F1 */
    return miss(window);
}

/* Active targets. */

int lg_window_fence(struct lugger_window *window, bool ends, bool begins)
{
    if (lg_epoch_is_open(window))
        return refuse("a fence cannot fall within a lock, start or post");

    /* A fault must not keep this rank from the barrier. */
    int fault =
        lg_load(&window->busy_targets) ? lg_answers_settle(window, nullptr, LG_SETTLE_ALL) : 0;
    int rc = ends || begins ? lg_window_barrier(window) : 0;

    lg_store(&window->epoch, begins ? LG_EPOCH_FENCE : LG_EPOCH_NONE);
    return rc ?: fault;
}

int lg_window_post(struct lugger_window *window, const int32_t *ranks, int32_t count,
                   bool unchecked)
{
    const struct lg_buffer nothing = {};
    int rc = 0;

    if (window->exposed)
        return refuse("the window is posted already; wait for that epoch first");
    window->exposed = true;
    window->completions += count;
    for (int32_t i = 0; i < count && !unchecked && !rc; i++)
        rc = lg_send(&window->comm, &nothing, ranks[i], LG_TAG_POST, LG_CHANNEL_WINDOW);
    return rc;
}

int lg_window_start(struct lugger_window *window, const int32_t *ranks, int32_t count,
                    bool unchecked)
{
    const struct lg_buffer nothing = {};
    struct lg_target *target;
    int rc = 0;

    if (!is_between_epochs(window))
        return refuse("the window is in an access epoch already");
    pthread_mutex_lock(&window->mutex);
    lg_store(&window->epoch, LG_EPOCH_GROUP);
    for (int32_t i = 0; i < count && !rc; i++)
        if (!(rc = lg_target_touch(window, ranks[i], &target)) &&
            lg_load(&target->hold) == LG_HOLD_NONE)
            hold(window, target, LUGGER_LOCK_UNCHECKED);
    pthread_mutex_unlock(&window->mutex);
    for (int32_t i = 0; i < count && !unchecked && !rc; i++)
        rc = lg_recv(&window->comm, &nothing, ranks[i], LG_TAG_POST, LG_CHANNEL_WINDOW, nullptr);
    return rc;
}

int lg_window_complete(struct lugger_window *window)
{
    int rc = 0;

    if (lg_load(&window->epoch) != LG_EPOCH_GROUP)
        return refuse("there is no start for this complete");
    pthread_mutex_lock(&window->mutex);
    for (struct lg_target *target; (target = LIST_FIRST(&window->held)); let_go(window, target)) {
        if (target->part)
            lg_near_complete(window, target);
        else
            rc = lg_far_step(window, target, LG_STEP_COMPLETE, false) ?: rc;
    }
    lg_store(&window->epoch, LG_EPOCH_NONE);
    pthread_mutex_unlock(&window->mutex);

    /* The notice follows the operations, so only results, and faults, are worth a wait. */
    if (!rc && lg_load(window->dynamic ? &window->busy_targets : &window->fetches))
        rc =
            lg_answers_settle(window, nullptr, window->dynamic ? LG_SETTLE_ALL : LG_SETTLE_RESULTS);
    lg_session_send_off(window->comm.job);
    return rc;
}

static bool all_have_completed(void *arg)
{
    const struct lugger_window *window = arg;

    /* E2, pairs with E1 in core/window/part.h */
    return atomic_load_explicit(&window->part->completions, memory_order_acquire) ==
           window->completions;
}

int lg_window_wait(struct lugger_window *window)
{
    if (!window->exposed)
        return refuse("there is no post for this wait");

    int rc = lg_wait(window->comm.job, all_have_completed, window);

    window->exposed = false;
    return rc;
}

int lg_window_test(struct lugger_window *window)
{
    if (!window->exposed)
        return refuse("there is no post for this test");

    int rc = lg_poll(window->comm.job);

    if (rc < 0)
        return rc;
    if (!all_have_completed(window))
        return 0;
    window->exposed = false;
    return 1;
}
