/* Keeps a program that holds several locks at once from deadlocks of lugger's making.
 *
 * A far lock is only promised when its call returns, so a later lock could be taken first, against
 * the order that the program keeps to. Where one of the two is exclusive, the later one therefore
 * waits for the earlier. Shared locks may come in any order, since all but the first are guests. */
#include "client/window/state.h"

/* Across all of the process's windows. */
static struct {
    _Atomic uint32_t held, promised;
    pthread_mutex_t mutex; /* Covers the list. A window's mutex comes first. */
    LIST_HEAD(, lg_target) promises;
} locks = {.mutex = PTHREAD_MUTEX_INITIALIZER};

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
        lg_store(&target->promised_in, NULL);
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

int lg_locks_keep_promises(bool exclusive)
{
    int rc = 0;

    while (!rc && lg_load(&locks.promised)) {
        struct lugger_window *window = NULL;
        struct lg_target *target;

        /* An exclusive promise of this thread would be its latest. */
        pthread_mutex_lock(&locks.mutex);
        target = LIST_FIRST(&locks.promises);
        while (target && !pthread_equal(target->promised_to, pthread_self()))
            target = LIST_NEXT(target, promise_link);
        if (target && (exclusive || target->lock == LG_LOCK_WRITER))
            window = forget(target);
        pthread_mutex_unlock(&locks.mutex);
        if (!window)
            break;
        rc = lg_answers_settle(window, target, LG_SETTLE_ALL);
    }
    return rc;
}
