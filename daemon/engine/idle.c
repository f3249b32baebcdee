#include "daemon/engine/idle.h"

#define GAP_NS (500 * LG_NS_PER_US) /* Without work for this long, polling ends. */
#define OWN_CORE_GAP_NS LG_NS_PER_S
#define WATCH_NS (500 * LG_NS_PER_US)
#define LATE_NS (500 * LG_NS_PER_US)

/* The balance. A pass that did not follow a yield earns a little too, so that a debt ends. */
#define SAVED_NS (10 * (int64_t)LG_NS_PER_US)
#define FORGIVEN_NS (4 * (int64_t)LG_NS_PER_US)
#define OPENING_NS ((int64_t)LG_NS_PER_MS)
#define CREDIT_MOST_NS (10 * (int64_t)LG_NS_PER_MS)
#define DEBT_MOST_NS (3 * (int64_t)LG_NS_PER_MS)

/* So long a spell of talk ends a debt at once. A pause ends the spell, since a rank has computed.
 * On a crowded core it must outlast a round of turns, which the debt itself makes longer. */
#define PARDON_NS (7 * LG_NS_PER_MS)
#define PAUSE_NS LATE_NS
#define CROWDED_PAUSE_NS LG_NS_PER_MS

#define HOLD_NS (30 * LG_NS_PER_US)
#define VAIN_HOLDS_MOST 10 /* Each doubles the number of chances that are passed up. */
#define POLL_LEAST_NS (20 * LG_NS_PER_US)
#define POLL_MOST_NS LG_NS_PER_MS

void lg_idle_init(struct lg_idle *idle, bool own_core, uint64_t now_ns)
{
    *idle = (struct lg_idle){own_core, .balance_ns = OPENING_NS, .worked_ns = now_ns};
}

void lg_idle_note_work(struct lg_idle *idle, uint64_t now_ns, bool bursting)
{
    const uint64_t pause_ns = (idle->dozing_ns ?: now_ns) - idle->worked_ns;

    if (pause_ns > (idle->crowded ? CROWDED_PAUSE_NS : PAUSE_NS))
        idle->talking_ns = now_ns;
    if (idle->balance_ns < 0 && now_ns - idle->talking_ns > PARDON_NS)
        idle->balance_ns = 0;
    if (idle->balance_ns < CREDIT_MOST_NS)
        idle->balance_ns += idle->polling ? SAVED_NS : idle->balance_ns <= 0 ? FORGIVEN_NS : 0;
    if (idle->holding_ns)
        idle->holding_ns = idle->vain_holds = 0;
    idle->worked_ns = now_ns;
    idle->dozing_ns = 0;
    idle->bursting |= bursting;
}

void lg_idle_note_nap(struct lg_idle *idle)
{
    idle->bursting = false;
}

bool lg_idle_note_absence(struct lg_idle *idle, uint64_t wanted_ns, uint64_t now_ns)
{
    if (now_ns < wanted_ns + LATE_NS)
        return false;
    idle->balance_ns -= (int64_t)(now_ns - wanted_ns);
    if (idle->balance_ns < -DEBT_MOST_NS)
        idle->balance_ns = -DEBT_MOST_NS;
    return true;
}

enum lg_idle_action lg_idle_choose(struct lg_idle *idle, uint64_t now_ns, enum lg_idle_ranks ranks)
{
    const bool dozing = ranks == LG_RANKS_DOZE;

    if (!dozing || !idle->dozing_ns)
        idle->dozing_ns = dozing ? now_ns : 0;
    idle->polling = ranks != LG_RANKS_COMPUTE && idle->balance_ns > 0 &&
                    now_ns - idle->worked_ns <= (idle->own_core ? OWN_CORE_GAP_NS : GAP_NS);
    if (idle->polling || (dozing && now_ns - idle->dozing_ns < WATCH_NS)) {
        idle->bursting = false;
        return idle->polling ? LG_IDLE_POLL : LG_IDLE_WATCH;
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
