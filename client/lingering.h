/* Whether a thread should give its core to the engine after each send. It is given the time.
 *
 * A message waits for as long as its sender keeps the core, and its receiver may wait with it. So
 * the thread keeps a balance of what giving way would have saved and what it would have cost. */
#pragma once

#include "core/base.h"

#define LG_GIVING_WAY_NS (8 * (int64_t)LG_NS_PER_US) /* Two switches, and a frame of its own. */
#define LG_GAIN_MOST_NS (100 * (int64_t)LG_NS_PER_US)

/* Starts out zeroed. The thread counts its sends here, and notes the time of the first. */
struct lg_lingering {
    uint32_t sends;
    uint64_t sent_ns;
    int64_t gain_ns;
};

static inline bool lg_lingers(const struct lg_lingering *lingering)
{
    return lingering->gain_ns > 0;
}

/* The thread is back, and the sends that it has counted would leave now. */
static inline void lg_lingering_settle(struct lg_lingering *lingering, uint64_t now_ns)
{
    if (!lingering->sends)
        return;
    lingering->gain_ns += (int64_t)lg_min(now_ns - lingering->sent_ns, LG_GAIN_MOST_NS) -
                          LG_GIVING_WAY_NS * lingering->sends;
    if (lingering->gain_ns > LG_GAIN_MOST_NS)
        lingering->gain_ns = LG_GAIN_MOST_NS;
    if (lingering->gain_ns < -LG_GAIN_MOST_NS)
        lingering->gain_ns = -LG_GAIN_MOST_NS;
    lingering->sends = 0;
}
