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

/* A yield to a thread that computes costs its whole time slice, whereas a sleeper that is woken
 * preempts it. So a poller whose yields keep coming back late turns shy, and sleeps instead. It
 * tries again after an eighth of the time that this has gone on, and so soon notices its end. */

#define LG_LATE_YIELD_NS LG_NS_PER_MS
#define LG_PROMPT_YIELDS 32 /* So many sleeps still cost far less than one late yield. */
#define LG_SHY_MOST_NS (256 * LG_NS_PER_MS)

/* Starts out zeroed. */
struct lg_shyness {
    uint32_t probation; /* Prompt yields until the latest late one is forgotten. */
    uint64_t since_ns;  /* The first of this run of late yields. */
    uint64_t until_ns;
};

static inline bool lg_is_shy(const struct lg_shyness *shyness, uint64_t now_ns)
{
    return now_ns < shyness->until_ns;
}

static inline void lg_shyness_note_yield(struct lg_shyness *shyness, uint64_t before_ns,
                                         uint64_t after_ns)
{
    if (after_ns - before_ns < LG_LATE_YIELD_NS) {
        shyness->probation -= shyness->probation > 0;
        return;
    }
    if (shyness->probation)
        shyness->until_ns = after_ns + lg_min((after_ns - shyness->since_ns) / 8, LG_SHY_MOST_NS);
    else
        shyness->since_ns = before_ns;
    shyness->probation = LG_PROMPT_YIELDS;
}
