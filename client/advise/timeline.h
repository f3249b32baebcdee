/* When a rank was in MPI, in bounded memory: shares of time for the whole run, and single calls for
 * its start and for one later stretch, which begins at the same time on all ranks. */
#pragma once

#include "client/advise/site.h"

void lg_timeline_start(uint64_t now_ns);

/* Whether a call that begins now would be kept as an event. */
bool lg_timeline_wants_events(uint64_t now_ns);

void lg_timeline_add_time(enum lg_call_kind kind, uint64_t begin_ns, uint64_t end_ns);
void lg_timeline_add_event(const struct lg_site *site, uint64_t begin_ns, uint64_t end_ns,
                           uint64_t bytes);

/* Fills in the buckets and the counts of events. The events' times are still this rank's own. */
struct lg_profile_event *lg_timeline_finish(struct lg_profile_rank *rank);
