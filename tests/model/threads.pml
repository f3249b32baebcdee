/* Two threads of a rank wait, each for its own record, and take turns at polling and sleeping.
 * Both get their record.
 *
 * Mutants: LOOK_BEFORE_ASLEEP BELL_READ_LATE LAST_POLLER_JUST_LEAVES */
#define THREADS 2
#define RECORDS 2
#include "node.inc"

active [THREADS] proctype thread()
{
    byte me = _pid, seen;
    bit is_engine, left, progressed;

    lock_and_unlock();
    lg_wait_for(true);
    lg_poll() /* A test of some other request. */
}

active proctype sender()
{
    byte seen;
    bit is_engine;

    post(0, false);
    post(1, false)
}
