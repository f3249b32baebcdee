/* Tells waiting for a late partner from transfer.
 *
 * Partners number their operations alike, so they can keep the same sample of them without adding a
 * byte to any message. When the job ends they compare the times of those meetings. */
#pragma once

#include "client/advise/clock.h"
#include "client/advise/operation.h"

/* A rank's own part in a meeting. */
struct lg_meeting {
    uint64_t key;
    uint64_t started_ns, held_ns; /* As in the operation. */
    uint64_t begin_ns, end_ns;    /* Of the call that completed it. */
    uint64_t bytes;
    uint32_t parties;
    uint32_t level;
};

void lg_meetings_start(int rank, int ranks);

/* Gives the operation its number and key. Every send, receive and collective must get here once. */
void lg_meeting_number(struct lg_operation *operation);

/* `operations` is how many the call completes in all. */
void lg_meeting_keep(struct lg_site *site, const struct lg_operation *operation, size_t operations,
                     uint64_t begin_ns, uint64_t end_ns);

/* Collective. Sets each site's `meetings.sums`, if memory allows. `node` is equal on ranks that
 * share memory. */
void lg_meetings_compare(MPI_Comm comm, const struct lg_clock *clock, uint64_t node);
