/* How a thread that polls treats its core.
 *
 * Alone on the core, it spins and yields only now and then. Once a yield has let somebody else run,
 * it yields at every turn, since spinning then only keeps the awaited work from happening. */
#pragma once

#include "core/base.h"

#include <sched.h>

#define LG_SPIN_NS (5 * LG_NS_PER_US)
#define LG_LONE_YIELD_NS 1500 /* A yield that switches twice takes longer. */
#define LG_LONE_YIELDS 8      /* The scheduler may pass over a runnable thread for a while. */

/* Starts out zeroed. */
struct lg_spin {
    uint32_t lone_yields;
    uint64_t since_ns; /* When this spell of spinning began. */
};

static inline bool lg_spin_is_alone(const struct lg_spin *spin)
{
    return spin->lone_yields >= LG_LONE_YIELDS;
}

static inline bool lg_spin_goes_on(const struct lg_spin *spin, uint64_t now_ns)
{
    return lg_spin_is_alone(spin) && now_ns - spin->since_ns < LG_SPIN_NS;
}

/* One idle turn. Returns the time after it. */
static inline uint64_t lg_spin_turn(struct lg_spin *spin, uint64_t now_ns)
{
    if (lg_spin_goes_on(spin, now_ns))
        return now_ns;
    now_ns = lg_now_ns();
    sched_yield();
    spin->since_ns = lg_now_ns();
    if (spin->since_ns - now_ns > LG_LONE_YIELD_NS)
        spin->lone_yields = 0;
    else if (!lg_spin_is_alone(spin))
        spin->lone_yields++;
    return spin->since_ns;
}
