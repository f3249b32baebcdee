#include "core/window/lock.h"

#include "core/futex.h"

#define GATE_WRITER 1
#define GATE_GUEST 2

#define SPINS 200
#define SLEEP_NS (20 * LG_NS_PER_MS)

void lg_waiter_wake(struct lg_node *node, uint32_t waiter)
{
    if (waiter == LG_WAITER_ENGINE)
        lg_node_ring(node, true);
    else if (waiter <= node->shape.local_count)
        lg_node_wake(&node->segment->ranks[waiter - 1]);
}

static uint64_t step_of(enum lg_lock_kind kind)
{
    return kind == LG_LOCK_WRITER ? 1 : UINT64_C(1) << 32;
}

struct lg_ticket lg_window_lock_request(struct lg_window_lock *lock, enum lg_lock_kind kind)
{
    const uint64_t ahead =
        kind == LG_LOCK_GUEST
            ? lg_load(&lock->requested)
            : atomic_fetch_add_explicit(&lock->requested, step_of(kind), memory_order_relaxed);

    return (struct lg_ticket){.ahead = ahead, .kind = kind, .until_ns = LG_NEVER};
}

bool lg_window_lock_is_worth_trying(struct lg_window_lock *lock, const struct lg_ticket *ticket)
{
    /* L1, pairs with L2: for these, and for the changes of the gate in a try. */
    const uint64_t released = atomic_load(&lock->released);

    if (ticket->kind == LG_LOCK_WRITER)
        return released == ticket->ahead && !atomic_load(&lock->gate);
    if (ticket->at_gate)
        return !(atomic_load(&lock->gate) & GATE_WRITER);
    return (int32_t)((uint32_t)released - (uint32_t)ticket->ahead) >= 0;
}

static bool stop_giving_way(struct lg_window_lock *lock, struct lg_ticket *ticket, uint64_t now_ns)
{
    if (!lg_window_lock_is_worth_trying(lock, ticket) && now_ns < ticket->until_ns) {
        if (now_ns && ticket->until_ns == LG_NEVER)
            ticket->until_ns = now_ns + LG_GUEST_PATIENCE_NS;
        return false;
    }
    atomic_fetch_add(&lock->gate, GATE_GUEST);
    ticket->until_ns = LG_NEVER;
    return ticket->at_gate = true;
}

bool lg_window_lock_try(struct lg_window_lock *lock, struct lg_ticket *ticket, uint64_t now_ns)
{
    uint32_t empty = 0;

    if (ticket->kind == LG_LOCK_GUEST && !ticket->at_gate && !stop_giving_way(lock, ticket, now_ns))
        return false;
    return lg_window_lock_is_worth_trying(lock, ticket) &&
           (ticket->kind != LG_LOCK_WRITER ||
            atomic_compare_exchange_strong(&lock->gate, &empty, GATE_WRITER));
}

void lg_window_lock_release(struct lg_window_lock *lock, enum lg_lock_kind kind,
                            struct lg_node *node)
{
    /* L2, both, pairs with L1: the next holder sees what this one wrote. */
    if (kind != LG_LOCK_READER)
        atomic_fetch_sub(&lock->gate, kind == LG_LOCK_WRITER ? GATE_WRITER : GATE_GUEST);
    if (kind != LG_LOCK_GUEST)
        atomic_fetch_add(&lock->released, step_of(kind));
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
