/* Keeps a program that holds several locks at once from deadlocks of lugger's making.
 *
 * A far lock is only promised when its call returns, so a later lock could be taken first, against
 * the order that the program keeps to. Where one of the two is exclusive, the later one therefore
 * waits for the earlier.
 *
 * Shared locks may come in any order, as long as none waits with a ticket while another is held.
 * All but the first are guests. The first becomes one too if it has not been asked for yet, and
 * otherwise the second waits for it. */
#include "client/window/state.h"

/* Across all of the process's windows. */
static struct {
    _Atomic uint32_t held, promised;
    pthread_mutex_t mutex; /* Covers the list and all `pins`. A window's mutex comes first. */
    pthread_cond_t unpinned;
    LIST_HEAD(, lg_target) promises;
} locks = {.mutex = PTHREAD_MUTEX_INITIALIZER, .unpinned = PTHREAD_COND_INITIALIZER};

enum lg_lock_kind lg_locks_add(bool exclusive)
{
    const uint32_t held = atomic_fetch_add_explicit(&locks.held, 1, memory_order_relaxed);

    return exclusive ? LG_LOCK_WRITER : held ? LG_LOCK_GUEST : LG_LOCK_READER;
}

/* Under the mutex. */
static struct lugger_window *forget(struct lg_target *target)
{
    struct lugger_window *window = lg_load(&target->promised_in);

    if (window) {
        lg_store(&target->promised_in, nullptr);
        LIST_REMOVE(target, promise_link);
        lg_store(&locks.promised, lg_load(&locks.promised) - 1);
    }
    return window;
}

void lg_locks_remove(struct lg_target *target)
{
    atomic_fetch_sub_explicit(&locks.held, 1, memory_order_relaxed);
    if (!lg_load(&target->promised_in))
        return;
    pthread_mutex_lock(&locks.mutex);
    forget(target);
    pthread_mutex_unlock(&locks.mutex);
}

void lg_locks_promise(struct lugger_window *window, struct lg_target *target)
{
    pthread_mutex_lock(&locks.mutex);
    lg_store(&target->promised_in, window);
    target->promised_to = pthread_self();
    LIST_INSERT_HEAD(&locks.promises, target, promise_link);
    lg_store(&locks.promised, lg_load(&locks.promised) + 1);
    pthread_mutex_unlock(&locks.mutex);
}

/* For a promise that has just been forgotten. */
static int keep(struct lugger_window *window, struct lg_target *target, bool exclusive)
{
    int rc = 0;

    pthread_mutex_lock(&window->mutex);
    /* Another thread may have given the lock up meanwhile, and been promised it anew. */
    if (!exclusive && target->lock == LG_LOCK_READER && lg_load(&target->hold) == LG_HOLD_UNSENT &&
        !lg_load(&target->promised_in)) {
        target->lock = LG_LOCK_GUEST;
        lg_locks_promise(window, target);
    } else if (lg_target_lacks_grant(target)) {
        rc = lg_answers_await(window, target);
    }
    pthread_mutex_unlock(&window->mutex);
    return rc;
}

/* Forgets this thread's latest promise if it must come before a new lock, and pins its window. A
 * promise that is no guest's would be the latest. */
static struct lugger_window *take_due(bool exclusive, struct lg_target **due)
{
    struct lugger_window *window = nullptr;
    struct lg_target *target;

    pthread_mutex_lock(&locks.mutex);
    target = LIST_FIRST(&locks.promises);
    while (target && !pthread_equal(target->promised_to, pthread_self()))
        target = LIST_NEXT(target, promise_link);
    if (target && (exclusive || target->lock != LG_LOCK_GUEST) && (window = forget(target)))
        window->pins++;
    pthread_mutex_unlock(&locks.mutex);
    *due = target;
    return window;
}

static void unpin(struct lugger_window *window)
{
    pthread_mutex_lock(&locks.mutex);
    window->pins--;
    pthread_cond_broadcast(&locks.unpinned);
    pthread_mutex_unlock(&locks.mutex);
}

int lg_locks_keep_promises(bool exclusive)
{
    struct lugger_window *window;
    struct lg_target *target;
    int rc = 0;

    while (!rc && lg_load(&locks.promised) && (window = take_due(exclusive, &target))) {
        rc = keep(window, target, exclusive);
        unpin(window);
    }
    return rc;
}

void lg_locks_await_unpinned(struct lugger_window *window)
{
    pthread_mutex_lock(&locks.mutex);
    while (window->pins)
        pthread_cond_wait(&locks.unpinned, &locks.mutex);
    pthread_mutex_unlock(&locks.mutex);
}
