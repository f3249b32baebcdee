/* Progress: working through a rank's inbox. The rank does it while it is in the library, and the
 * engine while the rank is away. */
#pragma once

#include "core/node.h"

/* Whether the rank's own lg_progress() would find anything. It makes no system call. */
static inline bool lg_progress_is_due(struct lg_rank_state *state)
{
    return lg_ring_has_record(&state->inbox) || lg_load(&state->deferred);
}

/* Does a bounded amount. Returns false if somebody else has the token, who then sees to it. A rank
 * calls it as a waiter, and calls a stand-in for what is left when it stops waiting. */
bool lg_progress(struct lg_rank *rank);
