/* Measures how long a rank computes between a call and the nearest uses of its buffer.
 *
 * A watch follows one buffer from the end of a call until the same site starts on it again. The
 * first use gives the slack after the call, and the last use the slack before the next one. There
 * is one watch at a time, and watches get a small share of the run. All under the lock of call.c.
 */
#pragma once

#include "client/advise/operation.h"

/* Notes in `rank` what cannot be measured. */
void lg_slack_start(struct lg_profile_rank *rank, int index);
void lg_slack_stop(void); /* Closes the watch, if there is one. */

extern bool lg_slack_is_watching; /* Then every call must be timed, and come here. */

/* A timed call takes these steps in this order. */
void lg_slack_gap_ends(const struct lg_gap *gap);
/* This and lg_slack_call_ends() return whether they took time that counts for neither side. */
bool lg_slack_call_begins(const struct lg_site *site);
void lg_slack_operation_starts(struct lg_site *site, const struct lg_operation *operation);
void lg_slack_operation_completes(struct lg_site *site, const struct lg_operation *operation);
bool lg_slack_call_ends(struct lg_site *site, uint64_t blocked_ns, uint64_t now_ns);

uint64_t lg_slack_before_ns(const struct lg_site *site); /* For all of its buffers, or 0. */
void lg_slack_describe(const struct lg_site *site, struct lg_profile_site *out);
