/* The idle policy: what the engine does when a pass finds no work. It is given the time.
 *
 * Yielding hands the core to a rank and back fastest, but if that rank goes on to compute, the
 * engine is away for a whole time slice. A sleeping engine is woken on time. So it keeps a balance
 * of what yielding has saved and what being late has cost, and yields while that is positive and no
 * rank computes. Otherwise it polls only while all ranks doze, and sleeps as soon as one has work.
 * With a core of its own it polls, and backs off in the same way if it has to compete. */
#pragma once

#include "core/base.h"

#define LG_NAP_NS (50 * LG_NS_PER_US)

enum lg_idle_action {
    LG_IDLE_POLL,  /* Yield, or spin if nobody else wants the core. */
    LG_IDLE_WATCH, /* The same, but only for as long as all ranks doze. */
    LG_IDLE_NAP,   /* Sleep for LG_NAP_NS at most, so that a burst need not ring again. */
    LG_IDLE_SLEEP
};

/* What the ranks on the engine's core are doing. */
enum lg_idle_ranks {
    LG_RANKS_COMPUTE, /* One at least. */
    LG_RANKS_TALK,    /* All wait, or keep coming straight back. */
    LG_RANKS_DOZE     /* See lg_node_dozes(). */
};

struct lg_idle {
    bool own_core, bursting, polling;
    bool crowded; /* Ranks outnumber their CPUs. The caller keeps it up to date while in debt. */
    int64_t balance_ns;
    uint64_t worked_ns;  /* The latest pass with work. */
    uint64_t talking_ns; /* Since then, work has come without a pause. */
    uint64_t dozing_ns;  /* Since then, all ranks have dozed and there has been no work; or 0. */
    uint64_t holding_ns; /* Since then, it has kept the core from dozing ranks; or 0. */
    uint32_t vain_holds, holds_to_skip;
};

void lg_idle_init(struct lg_idle *idle, bool own_core, uint64_t now_ns);

void lg_idle_note_work(struct lg_idle *idle, uint64_t now_ns, bool bursting);
void lg_idle_note_nap(struct lg_idle *idle);

/* After a yield, during which the engine was wanted. Returns true if it came back late. */
bool lg_idle_note_absence(struct lg_idle *idle, uint64_t wanted_ns, uint64_t now_ns);

enum lg_idle_action lg_idle_choose(struct lg_idle *idle, uint64_t now_ns, enum lg_idle_ranks ranks);

/* For a poll. Whether to keep the core from dozing ranks instead of yielding it: that saves two
 * switches if a frame comes soon, but it is no use if its sender needs this core. */
bool lg_idle_hold(struct lg_idle *idle, uint64_t now_ns);

/* The longest sleep on a fabric that cannot wake the engine. */
uint64_t lg_idle_poll_interval(const struct lg_idle *idle, uint64_t now_ns);
