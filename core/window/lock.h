/* The two locks of a window's part: the one that programs take, and the guard that makes
 * accumulates atomic. An engine never waits for either: it asks to be told, and serves others. */
#pragma once

#include "core/node.h"

/* The program's lock: a queue of tickets, so that shared and exclusive lockers from all nodes are
 * served in the order of their arrival.
 *
 * A strict queue would deadlock readers that hold one lock and ask for another, each behind a
 * writer that waits for the other reader. Such a reader is a guest. It has no ticket: it gives way
 * to the writers that came first, but only for a while, and then waits just for one that is inside.
 */
struct lg_window_lock {
    _Atomic uint64_t requested, released; /* Writers in the low half, readers in the high one. */
    _Atomic uint32_t gate;                /* Twice the guests, plus 1 for a writer inside. */
    _Atomic uint64_t waiters[]; /* Bit 0 is the engine, and bit i + 1 the node's rank i. */
};

#define LG_WAITER_ENGINE 0
#define LG_GUEST_PATIENCE_NS (50 * LG_NS_PER_MS)

enum lg_lock_kind {
    LG_LOCK_READER,
    LG_LOCK_WRITER,
    LG_LOCK_GUEST,
    LG_LOCK_KINDS
};

struct lg_ticket {
    uint64_t ahead; /* `requested`, just before this request. */
    enum lg_lock_kind kind;
    bool at_gate;      /* A guest that has stopped giving way. */
    uint64_t until_ns; /* When to try again unasked, or LG_NEVER. */
};

static inline uint32_t lg_window_lock_words(uint32_t node_ranks)
{
    return node_ranks / 64 + 1;
}

void lg_waiter_wake(struct lg_node *node, uint32_t waiter);

struct lg_ticket lg_window_lock_request(struct lg_window_lock *lock, enum lg_lock_kind kind);

/* Returns true, and must not be called again, once the caller holds the lock. A first try may give
 * 0 for the time. */
bool lg_window_lock_try(struct lg_window_lock *lock, struct lg_ticket *ticket, uint64_t now_ns);

/* Whether a try would get further. It changes nothing. */
bool lg_window_lock_is_worth_trying(struct lg_window_lock *lock, const struct lg_ticket *ticket);

/* Wakes those who wait for the lock. */
void lg_window_lock_release(struct lg_window_lock *lock, enum lg_lock_kind kind,
                            struct lg_node *node);

/* A waiter enrols, and then tries again. */
static inline void lg_window_lock_enrol(struct lg_window_lock *lock, uint32_t waiter)
{
    /* L3, pairs with L4: L1 sees the release, or the releaser sees this bit. */
    atomic_fetch_or(&lock->waiters[waiter / 64], UINT64_C(1) << waiter % 64);
}

static inline void lg_window_lock_withdraw(struct lg_window_lock *lock, uint32_t waiter)
{
    atomic_fetch_and_explicit(&lock->waiters[waiter / 64], ~(UINT64_C(1) << waiter % 64),
                              memory_order_relaxed);
}

/* The guard is held for one bounded copy. A rank that leaves it while the engine wants it hands it
 * over, so a rank that polls its own window cannot starve other nodes. */
struct lg_guard {
    _Atomic uint32_t state;
};

enum lg_guard_bit {
    LG_GUARD_HELD = 1,
    LG_GUARD_SLEEPERS = 2,
    LG_GUARD_WANTED = 4 /* By the engine. Without LG_GUARD_HELD: kept for the engine. */
};

/* Ranks. */

static inline bool lg_guard_try(struct lg_guard *guard)
{
    uint32_t state = 0;

    /* G1, pairs with G2: we see what earlier holders wrote. */
    return atomic_compare_exchange_strong_explicit(&guard->state, &state, LG_GUARD_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* Spins briefly and then sleeps once, for some milliseconds at most. Returns whether it has it. */
bool lg_guard_take(struct lg_guard *guard);

bool lg_guard_leave_contended(struct lg_guard *guard);

/* For the engine too. Returns true if the guard is now the engine's, which must be told. */
static inline bool lg_guard_leave(struct lg_guard *guard)
{
    uint32_t state = LG_GUARD_HELD;

    /* G2, pairs with G1 */
    return !atomic_compare_exchange_strong_explicit(&guard->state, &state, 0, memory_order_release,
                                                    memory_order_relaxed) &&
           lg_guard_leave_contended(guard);
}

/* The engine. */

/* Takes the guard, or returns false and will be told when to ask again. After that, each pass must
 * claim or decline it until the order is served. tests/model/guard.pml checks this. */
bool lg_guard_claim(struct lg_guard *guard);

/* Gives back a guard that was kept for the engine, if it was. */
void lg_guard_decline(struct lg_guard *guard);
