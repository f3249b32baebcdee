#include "daemon/engine/idle.h"

#define GAP_NS (500 * LG_NS_PER_US) /* Without work for this long, a streak is over. */
#define OWN_CORE_GAP_NS LG_NS_PER_S
#define WATCH_NS (500 * LG_NS_PER_US)
#define LATE_NS (400 * LG_NS_PER_US)
#define TRIAL_LEAST_NS (200 * LG_NS_PER_US)
#define TRIAL_MOST_NS (20 * LG_NS_PER_MS)
#define FORGIVE_NS (25 * LG_NS_PER_MS) /* Each such time halves the trial. */
#define HOLD_NS (30 * LG_NS_PER_US)
#define VAIN_HOLDS_MOST 10 /* Each doubles the number of chances that are passed up. */
#define POLL_LEAST_NS (20 * LG_NS_PER_US)
#define POLL_MOST_NS LG_NS_PER_MS

void lg_idle_init(struct lg_idle *idle, bool own_core, uint64_t now_ns)
{
    *idle = (struct lg_idle){own_core, false, now_ns, now_ns, TRIAL_LEAST_NS, .late_ns = now_ns};
}

static bool streak_is_over(const struct lg_idle *idle, uint64_t now_ns)
{
    return now_ns - idle->worked_ns > (idle->own_core ? OWN_CORE_GAP_NS : GAP_NS);
}

void lg_idle_note_work(struct lg_idle *idle, uint64_t now_ns, bool bursting)
{
    if (!idle->own_core && streak_is_over(idle, now_ns))
        idle->streak_ns = now_ns;
    if (idle->holding_ns)
        idle->holding_ns = idle->vain_holds = 0;
    idle->worked_ns = now_ns;
    idle->dozing_ns = 0;
    idle->bursting |= bursting;
}

void lg_idle_note_computing_rank(struct lg_idle *idle, uint64_t now_ns)
{
    if (!idle->own_core)
        idle->streak_ns = now_ns;
}

void lg_idle_note_nap(struct lg_idle *idle)
{
    idle->bursting = false;
}

bool lg_idle_note_absence(struct lg_idle *idle, uint64_t wanted_ns, uint64_t now_ns)
{
    if (now_ns < wanted_ns + LATE_NS)
        return false;
    idle->trial_ns = lg_min(4 * idle->trial_ns, TRIAL_MOST_NS);
    idle->streak_ns = idle->late_ns = now_ns;
    return true;
}

enum lg_idle_action lg_idle_choose(struct lg_idle *idle, uint64_t now_ns, bool dozing)
{
    for (; idle->trial_ns > TRIAL_LEAST_NS && now_ns >= idle->late_ns + FORGIVE_NS;
         idle->late_ns += FORGIVE_NS)
        idle->trial_ns = lg_max(idle->trial_ns / 2, TRIAL_LEAST_NS);
    if (!dozing || !idle->dozing_ns)
        idle->dozing_ns = dozing ? now_ns : 0;
    /* A streak counts up to its latest work: a quiet spell earns no trust. */
    if (idle->worked_ns >= idle->streak_ns + idle->trial_ns && !streak_is_over(idle, now_ns)) {
        idle->bursting = false;
        return LG_IDLE_POLL;
    }
    if (dozing && now_ns - idle->dozing_ns < WATCH_NS) {
        idle->bursting = false;
        return LG_IDLE_WATCH;
    }
    return idle->bursting ? LG_IDLE_NAP : LG_IDLE_SLEEP;
}

bool lg_idle_hold(struct lg_idle *idle, uint64_t now_ns)
{
    if (!idle->dozing_ns) {
        idle->holding_ns = 0;
        return false;
    }
    if (idle->holds_to_skip) {
        idle->holds_to_skip--;
        return false;
    }
    if (!idle->holding_ns)
        idle->holding_ns = now_ns;
    if (now_ns - idle->holding_ns < HOLD_NS)
        return true;
    idle->holding_ns = 0;
    idle->holds_to_skip = (1U << idle->vain_holds) - 1;
    idle->vain_holds += idle->vain_holds < VAIN_HOLDS_MOST;
    return false;
}

uint64_t lg_idle_poll_interval(const struct lg_idle *idle, uint64_t now_ns)
{
    return lg_min(POLL_LEAST_NS + (now_ns - idle->worked_ns) / 8, POLL_MOST_NS);
}
