/* core/ring.[ch]: two producers and a consumer on a ring that wraps, fills and spills.
 *
 * Every record arrives once and whole, in its producer's order. Once it has found nothing, the
 * consumer looks again only when lg_ring_has_record() says so: a lost hint shows as a deadlock.
 *
 * Mutants: HINT_BEFORE_SPILL LENGTH_BEFORE_RECORD RESERVE_PAST_SPILL SPILL_OVERTAKES
 * Mutants: ROOM_BEFORE_CLEARING */

#define LINES 3
#define RECYCLE_LINES 2
#define EACH 3 /* Records from each producer. They are numbered from 1 and from EACH + 1. */
#define RECORDS (2 * EACH)
#define PAYLOAD 99 /* Where a later line of a record lies over a length. */

byte tail, spill; /* The two halves of one word. */
byte cleared, head, backlog;
bit spilled;
byte length[LINES + 1], content[LINES + 1]; /* The last line is the spare room. */
byte next[RECORDS + 1];                     /* A block has the number of its record. */

#define SLOT(position) ((position) % LINES)
#define HAS_RECORD (length[SLOT(head)] || backlog || (spilled && spill && tail == head))

inline put_in_spill()
{
#ifdef HINT_BEFORE_SPILL
    spilled = 1;
#endif
    d_step { next[record] = spill; spill = record } /* R5 */
#ifndef HINT_BEFORE_SPILL
    spilled = 1 /* After R7. */
#endif
}

inline put_in_ring()
{
#ifdef LENGTH_BEFORE_RECORD
    length[at] = lines;
#endif
    d_step {
        content[at] = record;
        if
        :: lines == 2 -> content[at + 1] = record; length[at + 1] = PAYLOAD
        :: else
        fi
    }
    length[at] = lines /* R1 */
}

active [2] proctype producer()
{
    byte record = 1 + _pid * EACH, lines, at, room;

    do
    :: record > (_pid + 1) * EACH -> break
    :: else ->
        room = cleared + LINES; /* R3 */
        atomic {                /* The exchange on `tail`. One that fails only starts again. */
            if
            :: lines = 1
            :: lines = 2
            fi;
            if
#ifdef RESERVE_PAST_SPILL
            :: tail + lines <= room ->
#else
            :: !spill && tail + lines <= room ->
#endif
                at = SLOT(tail); tail = tail + lines
            :: else -> lines = 0
            fi;
            room = 0
        }
        if
        :: lines -> put_in_ring()
        :: else -> put_in_spill()
        fi;
        d_step { record++; lines = 0; at = 0 }
    od
}

inline deliver(number)
{
    assert(number > 0 && number == expected[(number - 1) / EACH]);
    expected[(number - 1) / EACH]++;
    received++;
    delivered = 1
}

inline take_spill()
{
    spilled = 0;
    if /* After R8. */
    :: !spill
#ifndef SPILL_OVERTAKES
    :: spill && tail != head -> spilled = 1
    :: spill && tail == head ->
#else
    :: spill ->
#endif
        d_step { /* R6 */
            do
            :: spill -> older = next[spill]; next[spill] = backlog; backlog = spill; spill = older
            :: else -> break
            od;
            older = 0
        }
    fi
}

inline recycle()
{
#ifdef ROOM_BEFORE_CLEARING
    cleared = head;
#endif
    do
    :: d_step { uncleared > 0 -> length[SLOT(head - uncleared)] = 0; uncleared-- }
    :: else -> break
    od;
    cleared = head /* R4 */
}

active proctype consumer()
{
    byte expected[2], received, uncleared, older, lines;
    bit delivered;

    d_step { expected[0] = 1; expected[1] = EACH + 1 }
    do
    :: received == RECORDS -> break
    :: atomic { received < RECORDS && (delivered || HAS_RECORD) -> delivered = 0 }
        if
        :: d_step { backlog -> deliver(backlog); backlog = next[backlog] }
        :: else ->
            lines = length[SLOT(head)]; /* R2 */
            if
            :: d_step {
                lines ->
                assert(lines <= 2 && content[SLOT(head)] == content[SLOT(head) + lines - 1]);
                deliver(content[SLOT(head)]);
                head = head + lines;
                uncleared = uncleared + lines;
                lines = 0
            }
                if
                :: uncleared >= RECYCLE_LINES -> recycle()
                :: else
                fi
            :: !lines && spilled -> take_spill()
            :: else
            fi
        fi
    od;
    assert(!HAS_RECORD)
}
