/* Two origins each send an order that needs a window's guard, and that the engine may offer to the
 * target as a chore. Another rank takes the guard for itself. The target may leave for good at any
 * time, and the wire may fill, for a while or for good. No rank is left waiting, and each order is
 * applied once, unless the wire stays full.
 *
 * Each inline follows the function of its name in core/window/lock.c, core/window/chore.c or
 * daemon/window/order.c. A loop around a compare-and-swap is one step. The engine's sleep has no
 * deadline but an offer's, and a rank's has none, so a lost wake-up is a deadlock.
 *
 * Mutants: STANDING_OFFER_KEEPS_THE_GUARD CROWDED_ORDER_KEEPS_THE_GUARD
 * Mutants: LEAVER_DOES_NOT_RING DECLINE_WAKES_NOBODY CLAIM_FORGETS_THE_SLEEPERS
 * Mutants: CHORE_ENDS_IN_SILENCE BEGUN_CHORE_IS_WITHDRAWN */
#define ORDERS 2

#define HELD 1
#define SLEEPERS 2
#define WANTED 4

mtype = { UNSENT, PARKED, SERVED, NONE, OFFERED, TAKEN, DONE, WITHDRAWN };

byte guard, holders;
bit asleep[2];  /* On the guard's futex, by rank. */
bit rung;       /* Since the engine's pass began. engine.pml treats that handshake in full. */
bit crowded, misses_chores;

mtype order[ORDERS] = UNSENT, chore[ORDERS] = NONE;
bit listed[ORDERS]; /* On the target's stack of chores. */
byte applied[ORDERS];

inline wake_sleepers()
{
    if
    :: d_step { seen & SLEEPERS -> asleep[0] = 0; asleep[1] = 0; seen = 0 }
    :: else -> seen = 0
    fi
}

inline lg_guard_take(me)
{
    do
    :: d_step { guard == 0 -> guard = HELD; holders++ } break
    :: d_step { guard != 0 -> guard = guard | SLEEPERS; seen = guard }
        d_step { asleep[me] = guard == seen; seen = 0 }
        !asleep[me]
    od
}

/* With the ring of lg_near_unguard(). */
inline lg_guard_leave()
{
    d_step {
        assert(holders == 1); holders = 0;
        seen = guard; guard = (guard & WANTED -> guard & ~HELD : 0)
    }
    if
    :: seen & WANTED ->
        seen = 0;
#ifndef LEAVER_DOES_NOT_RING
        rung = 1
#endif
    :: else -> wake_sleepers()
    fi
}

inline lg_guard_decline()
{
    if
    :: d_step { (guard & (HELD | WANTED)) == WANTED -> seen = guard; guard = 0 }
#ifdef DECLINE_WAKES_NOBODY
        seen = 0;
#endif
        wake_sleepers()
    :: d_step { (guard & (HELD | WANTED)) != WANTED }
    fi
}

inline lg_chore_withdraw()
{
    misses_chores = 1; /* K4 */
    if
    :: d_step { chore[i] == OFFERED -> chore[i] = WITHDRAWN }
#ifdef BEGUN_CHORE_IS_WITHDRAWN
    :: d_step { chore[i] == TAKEN -> chore[i] = WITHDRAWN }
#endif
    :: d_step { chore[i] != OFFERED } misses_chores = 0; stands = 1
    fi
}

inline offer_stands()
{
    if
    :: chore[i] == OFFERED || chore[i] == TAKEN ->
        if
        :: !late[i] -> stands = 1; has_deadline = 1
        :: late[i] = 1; lg_chore_withdraw()
        fi
    :: else
    fi
}

/* Whether the order is long, or worth offering, may change from call to call. That covers a target
 * that misses the chores of others. */
inline begin()
{
    if
    :: crowded ->
#ifndef CROWDED_ORDER_KEEPS_THE_GUARD
        lg_guard_decline()
#endif
    :: chore[i] == NONE && !misses_chores ->
        d_step { chore[i] = OFFERED; listed[i] = 1; has_deadline = 1 }
        lg_guard_decline()
    :: d_step { guard & HELD -> guard = guard | WANTED } /* lg_guard_claim() */
#ifdef CLAIM_FORGETS_THE_SLEEPERS
    :: d_step { !(guard & HELD) -> guard = HELD; holders++ }
#else
    :: d_step { !(guard & HELD) -> guard = guard & SLEEPERS | HELD; holders++ }
#endif
        d_step { applied[i]++; order[i] = SERVED }
        lg_guard_leave()
    fi
}

inline lg_order_serve()
{
    offer_stands();
    if
    :: stands ->
        stands = 0;
#ifndef STANDING_OFFER_KEEPS_THE_GUARD
        lg_guard_decline()
#endif
    :: !stands && chore[i] == DONE -> order[i] = SERVED
    :: else -> begin()
    fi
}

/* A pass gives each parked order a turn. The real one is followed by another if it served any, which
 * nothing needs here. */
active proctype engine()
{
    byte i, seen;
    bit stands, has_deadline, late[ORDERS];

end:
    do
    :: d_step { rung || has_deadline -> rung = 0; has_deadline = 0 }
        for (i : 0 .. ORDERS - 1) {
            if
            :: order[i] == PARKED -> lg_order_serve()
            :: else
            fi
        }
    od
}

/* Each change of the wire brings a pass. */
active proctype wire()
{
    do
    :: d_step { order[0] == UNSENT -> order[0] = PARKED; rung = 1 }
    :: d_step { order[1] == UNSENT -> order[1] = PARKED; rung = 1 }
    :: d_step { crowded = !crowded; rung = 1 }
    :: order[0] != UNSENT && order[1] != UNSENT -> break
    od
}

inline lg_window_do_chores(k)
{
    if /* lg_chore_take() */
    :: d_step { chore[k] == WITHDRAWN -> listed[k] = 0 } misses_chores = 0 /* K5 */
    :: d_step { chore[k] == OFFERED -> listed[k] = 0; chore[k] = TAKEN }
        lg_guard_take(0);
        applied[k]++;
        lg_guard_leave();
        chore[k] = DONE; /* K1 */
#ifndef CHORE_ENDS_IN_SILENCE
        rung = 1
#endif
    fi
}

active proctype target()
{
    byte seen;

    do
    :: listed[0] -> lg_window_do_chores(0)
    :: listed[1] -> lg_window_do_chores(1)
    :: break
    od
}

active proctype neighbour()
{
    byte seen;

    do
    :: lg_guard_take(1); lg_guard_leave()
    :: break
    od
}

active proctype judge()
{
    byte i;

    timeout -> assert(!guard);
    for (i : 0 .. ORDERS - 1) { assert(applied[i] == (order[i] == SERVED)) }
    assert(crowded || order[0] == SERVED && order[1] == SERVED)
}
