#include "core/window_lock.h"

#include "core/futex.h"

#define SPINS 200
#define SLEEP_NS (20 * LG_NS_PER_MS)

void lg_waiter_wake(struct lg_node *node, uint32_t waiter)
{
    if (waiter == LG_WAITER_ENGINE)
        lg_node_ring(node, true);
    else if (waiter <= node->shape.local_count)
        lg_node_wake(&node->segment->ranks[waiter - 1]);
}

void lg_window_lock_release(struct lg_window_lock *lock, bool exclusive, struct lg_node *node)
{
    /* L2, pairs with L1: the next holder sees what this one wrote. */
    atomic_fetch_add(&lock->released, lg_window_lock_step(exclusive));
    for (uint32_t word = 0; word < lg_window_lock_words(node->shape.local_count); word++)
        /* L4, pairs with L3 */
        for (uint64_t bits = atomic_load(&lock->waiters[word]); bits; bits &= bits - 1)
            lg_waiter_wake(node, word * 64 + __builtin_ctzll(bits));
}

static bool change(struct lg_guard *guard, uint32_t *state, uint32_t next)
{
    /* G1 when it takes the guard, and G2 when it leaves it. */
    return atomic_compare_exchange_weak_explicit(&guard->state, state, next, memory_order_acq_rel,
                                                 memory_order_relaxed);
}

static void wake_sleepers(struct lg_guard *guard, uint32_t state)
{
    if (state & LG_GUARD_SLEEPERS)
        lg_futex_wake(&guard->state, INT_MAX, LG_FUTEX_ANY);
}

bool lg_guard_take(struct lg_guard *guard)
{
    for (unsigned turn = 0;; turn++) {
        uint32_t state = lg_load(&guard->state);

        if (!state) {
            if (lg_guard_try(guard))
                return true;
        } else if (turn < SPINS) {
            lg_relax();
        } else if (change(guard, &state, state | LG_GUARD_SLEEPERS)) {
            lg_futex_wait(&guard->state, state | LG_GUARD_SLEEPERS, LG_FUTEX_ANY,
                          lg_now_ns() + SLEEP_NS);
            return lg_guard_try(guard);
        }
    }
}

bool lg_guard_leave_contended(struct lg_guard *guard)
{
    uint32_t state = lg_load(&guard->state);

    while (!change(guard, &state, state & LG_GUARD_WANTED ? state & ~LG_GUARD_HELD : 0))
        ;
    if (state & LG_GUARD_WANTED)
        return true;
    wake_sleepers(guard, state);
    return false;
}

bool lg_guard_claim(struct lg_guard *guard)
{
    uint32_t state = lg_load(&guard->state);

    for (;;) {
        if (state & LG_GUARD_HELD) {
            if (change(guard, &state, state | LG_GUARD_WANTED))
                return false;
        } else if (change(guard, &state, (state & LG_GUARD_SLEEPERS) | LG_GUARD_HELD)) {
            return true;
        }
    }
}

void lg_guard_decline(struct lg_guard *guard)
{
    uint32_t state = lg_load(&guard->state);

    while ((state & (LG_GUARD_HELD | LG_GUARD_WANTED)) == LG_GUARD_WANTED) {
        if (change(guard, &state, 0)) {
            wake_sleepers(guard, state);
            return;
        }
    }
}
