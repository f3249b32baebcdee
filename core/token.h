/* The token: the lock on a rank's matcher, inbox and unfinished messages.
 *
 * Whoever only wants progress does not wait for it, but marks it dirty. The holder then alerts the
 * rank on release, which brings back the thread or the engine that gave up. It is never stolen. */
#pragma once

#include "core/futex.h"
#include "core/node.h"

enum lg_token_bit {
    LG_TOKEN_RANK = 1, /* Who holds it. */
    LG_TOKEN_ENGINE = 2,
    LG_TOKEN_DIRTY = 4,
    LG_TOKEN_AWAITED = 8 /* A thread may sleep on it. */
};

static inline uint32_t lg_token_holder(const struct lg_rank *rank)
{
    return lg_node_is_engine(rank->node) ? LG_TOKEN_ENGINE : LG_TOKEN_RANK;
}

static inline bool lg_token_try(struct lg_rank *rank)
{
    uint32_t seen = 0;

    /* T1, pairs with T2. As a mark, it also publishes that the caller is about to sleep. */
    while (!atomic_compare_exchange_weak(&rank->state->token, &seen,
                                         seen ? seen | LG_TOKEN_DIRTY : lg_token_holder(rank)))
        ;
    return !seen;
}

static inline void lg_token_release(struct lg_rank *rank)
{
    LG_BEFORE_THE_ENGINE();
    uint32_t seen = atomic_exchange(&rank->state->token, 0); /* T2, pairs with T1, T3, T4 */

    if (lg_unlikely(seen & LG_TOKEN_AWAITED))
        lg_futex_wake(&rank->state->token, INT_MAX, LG_FUTEX_ANY);
    if (lg_unlikely(seen & LG_TOKEN_DIRTY)) {
        lg_rank_wake(rank);
        lg_node_call_stand_in(rank->node, rank->state);
    }
}

/* Takes it if it is free, and leaves no mark. */
static inline bool lg_token_grab(struct lg_rank *rank)
{
    uint32_t seen = 0;

    /* T3, pairs with T2 */
    return atomic_compare_exchange_strong(&rank->state->token, &seen, lg_token_holder(rank));
}

/* Sleeps until it may be free. */
static inline void lg_token_await(struct lg_rank *rank, uint64_t deadline_ns)
{
    _Atomic uint32_t *token = &rank->state->token;
    uint32_t seen = lg_load(token);

    if (seen && atomic_compare_exchange_strong_explicit(token, &seen, seen | LG_TOKEN_AWAITED,
                                                        memory_order_relaxed, memory_order_relaxed))
        lg_futex_wait(token, seen | LG_TOKEN_AWAITED, LG_FUTEX_ANY, deadline_ns);
}
