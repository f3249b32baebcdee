/* The token and the handshakes by which ranks and engine sleep and wake. Each inline follows the
 * function of its name in core/token.h, core/wake.c, core/progress.c or client/wait.c, and the
 * labels are those of their memory orderings.
 *
 * spin interleaves whole statements, as if a fence stood between any two. So this checks the logic
 * of the handshakes. A mutant that swaps a store and a load shows what a missing fence would allow.
 * No sleep here has a deadline, so a lost wake-up is a deadlock.
 *
 * The including file defines THREADS and RECORDS. Thread i waits for record i. */

#define AWAKE 0
#define ASLEEP 1
#define HELD 1
#define DIRTY 2

byte token, holders, pollers, sleepers;
bit asleep, urgent, engine_state, doorbell;

/* The inbox, which ring.pml treats in full. A slot holds its record's number plus one. */
byte slots[RECORDS + 1], head, tail;
bit handled[RECORDS];
#define HAS_RECORD (slots[head] != 0)

/* The futex. `rung` stands for a bell that has changed since the thread read it. */
bit rung[THREADS], parked[THREADS], listed[THREADS], woken[THREADS];
byte each;

inline ring_bell() /* W5 */
{
    d_step { for (each : 0 .. THREADS - 1) { rung[each] = 1 } each = 0 }
}

inline wake_sleeper()
{
    if
    :: atomic { asleep -> asleep = 0 }
        ring_bell();
        if
        :: d_step { parked[0] -> parked[0] = 0 }
        :: d_step { parked[THREADS - 1] -> parked[THREADS - 1] = 0 }
        :: else
        fi
    :: else
    fi
}

inline lg_node_ring()
{
    if /* After W3. */
    :: atomic { !is_engine && engine_state != AWAKE -> engine_state = AWAKE }
        doorbell = 1
    :: else
    fi
}

inline lg_node_call_stand_in()
{
    if
    :: urgent ->
        if
        :: pollers + sleepers == 0 ->
            if
            :: head != tail -> lg_node_ring()
            :: else
            fi
        :: else
        fi
    :: else
    fi
}

/* For an engine without a core of its own. One with a core is only called more often. */
inline lg_node_alert(is_urgent)
{
    if
    :: is_urgent -> urgent = 1 /* After U1. */
    :: else
    fi;
    wake_sleeper() /* After W1 and U3. */
}

inline lg_token_release()
{
    d_step { assert(holders == 1); holders = 0; seen = token & DIRTY; token = 0 } /* T2 */
#ifndef RELEASE_IGNORES_THE_MARK
    if
    :: seen -> seen = 0; wake_sleeper(); lg_node_call_stand_in()
    :: else
    fi
#endif
}

/* To post a receive, say. Its sleep on the token is a plain futex lock, and is left out. */
inline lock_and_unlock()
{
    d_step { token == 0 -> token = HELD; holders++ } /* T3 */
    lg_token_release()
}

/* It takes one record, which is the least that a bounded drain may do. */
inline lg_progress()
{
    if /* T1 */
    :: d_step { token != 0 -> token = token | DIRTY }
    :: d_step { token == 0 -> token = HELD; holders++; progressed = 1 }
        if
        :: d_step { HAS_RECORD -> seen = slots[head]; head++ }
            d_step { handled[seen - 1] = 1; seen = 0 }
        :: else
        fi;
        if
#ifdef URGENCY_CLEARED_AFTER_THE_LOOK
        :: urgent -> left = head != tail; urgent = 0
#else
        :: urgent -> urgent = 0; left = head != tail /* After U2. */
#endif
        :: else
        fi;
        lg_token_release();
#ifndef PROGRESS_ALERTS_NOBODY
        lg_node_alert(left);
#endif
        left = 0
    fi
}

inline progress_if_due()
{
    if
    :: HAS_RECORD -> lg_progress(); progressed = 0
    :: else
    fi
}

inline wake_ready_sleepers()
{
    d_step { /* Under the sleepers' lock. */
        for (each : 0 .. THREADS - 1) {
            if
            :: listed[each] && !woken[each] && handled[each] ->
                woken[each] = 1; seen = seen | 1 << each
            :: else
            fi
        }
        each = 0
    }
    if
    :: seen ->
        ring_bell();
        d_step {
            for (each : 0 .. THREADS - 1) { parked[each] = parked[each] && !(seen >> each & 1) }
            each = 0; seen = 0
        }
    :: else
    fi
}

inline stop_polling()
{
#ifdef LOOK_BEFORE_ASLEEP
    progress_if_due(); asleep = 1;
#else
    asleep = 1; progress_if_due(); /* After W2. */
#endif
    wake_ready_sleepers()
}

inline sleep_until()
{
#ifndef BELL_READ_LATE
    rung[me] = 0; /* W6 */
#endif
    listed[me] = 1;
    if
    :: d_step { pollers == 1 -> pollers--; sleepers++ } stop_polling()
    :: d_step { pollers > 1 -> pollers--; sleepers++ }
    fi;
#ifdef BELL_READ_LATE
    rung[me] = 0;
#endif
    parked[me] = !rung[me];
    d_step { !parked[me] -> pollers++; sleepers--; rung[me] = 1 }
    asleep = 0;
    d_step { listed[me] = 0; woken[me] = 0 }
}

/* After any turn, a patient poller may go to sleep, and another may give up. */
inline lg_wait_for(is_patient)
{
    if
    :: d_step { sleepers > 0 -> pollers++ } asleep = 0
    :: d_step { sleepers == 0 -> pollers++ }
    fi;
    do
    :: progress_if_due();
        if
        :: sleepers -> wake_ready_sleepers()
        :: skip /* The lock was taken. */
        fi;
        if
        :: handled[me] -> break
        :: !handled[me] && is_patient -> sleep_until()
        :: !handled[me]
        :: !is_patient -> break
        fi
    od;
    if /* U4 */
    :: d_step { pollers > 1 -> pollers-- }
    :: d_step { pollers == 1 && sleepers > 0 -> pollers-- }
#ifndef LAST_POLLER_JUST_LEAVES
        stop_polling()
#endif
    :: d_step { pollers == 1 && sleepers == 0 -> pollers-- }
#ifndef URGENT_RECORD_LEFT_BEHIND
        if
        :: urgent -> progress_if_due(); lg_node_call_stand_in()
        :: else
        fi
#endif
    fi
}

inline lg_poll()
{
    if
    :: HAS_RECORD -> lg_wait_for(false)
    :: else
    fi
}

/* lg_post_begin() and lg_post_commit(), for a rank of the same node. */
inline post(record, is_urgent)
{
    d_step { seen = tail; tail++ }
    d_step { slots[seen] = record + 1; seen = 0 }
    lg_node_alert(is_urgent)
}
