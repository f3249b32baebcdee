/* A rank may wait for one record, tests once and computes for good. Another sender posts an urgent
 * record, and calls a stand-in once, as a waiter does before it sleeps. Whenever that happens, the
 * rank or the engine handles the record, although the engine sleeps when it can.
 *
 * Mutants: PASS_BEFORE_ANNOUNCING RELEASE_IGNORES_THE_MARK URGENT_RECORD_LEFT_BEHIND
 * Mutants: URGENCY_CLEARED_AFTER_THE_LOOK NO_TIMER_FOR_AN_UNPUBLISHED_RECORD
 * Mutants: PROGRESS_ALERTS_NOBODY */
#define THREADS 1
#define RECORDS 2
#define URGENT 1
#include "node.inc"

active proctype thread()
{
    byte me, seen;
    bit is_engine, left, progressed;

    if
    :: lg_wait_for(true)
    :: skip
    fi;
    if
    :: lock_and_unlock()
    :: lg_poll()
    fi
}

active proctype sender()
{
    byte seen;
    bit is_engine;

    if
    :: post(0, false)
    :: post(0, true)
    fi
}

active proctype urgent_sender()
{
    byte seen;
    bit is_engine;

    post(URGENT, true);
    lg_node_call_stand_in()
}

/* run() in daemon/engine/loop.c, with stand_in() for its pass. */
active proctype engine()
{
    byte seen;
    bit is_engine = 1, left, progressed, may_sleep;

    do
    ::
#ifndef PASS_BEFORE_ANNOUNCING
        if /* Then W4. */
        :: engine_state = ASLEEP; may_sleep = 1
        :: engine_state = AWAKE
        fi;
#endif
        if
        :: urgent ->
            if
            :: head != tail ->
                if
                :: pollers + sleepers == 0 ->
                    if
                    :: HAS_RECORD -> lg_progress()
#ifndef NO_TIMER_FOR_AN_UNPUBLISHED_RECORD
                    :: else -> progressed = 1 /* is_away() sets a timer. */
#else
                    :: else
#endif
                    fi
                :: else
                fi
            :: else
            fi
        :: else
        fi;
#ifdef PASS_BEFORE_ANNOUNCING
        engine_state = ASLEEP; may_sleep = 1;
#endif
        if
        :: may_sleep && !progressed ->
end_asleep: d_step { doorbell -> doorbell = 0 }
        :: else
        fi;
        d_step { progressed = 0; may_sleep = 0 }
    od
}

active proctype judge()
{
    timeout -> assert(handled[URGENT])
}
