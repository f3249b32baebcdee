/* Collectives on a communicator, as the public API and the MPI layer use them.
 *
 * All members start the same calls in the same order, one thread at a time; finishing a call is
 * free of that rule. As in session.h, arguments are not checked and failures leave their message
 * in lg_last_error(). A communicator needs no set-up, but its owner calls lg_collective_forget().
 */
#pragma once

#include "client/session.h"
#include "core/collective/call.h"

/* Blocking calls on contiguous data. `in` may be `out`, and `mine` may lie in its place in `all`.
 */
int lg_barrier(struct lg_comm *comm);
int lg_broadcast(struct lg_comm *comm, void *data, uint64_t bytes, int32_t root);
int lg_allreduce(struct lg_comm *comm, const void *in, void *out, uint64_t count, uint32_t type,
                 uint32_t op);
int lg_allgather(struct lg_comm *comm, const void *mine, void *all, uint64_t bytes);

/* Once no call on `comm` is unfinished, and before lg_session_end(). It does not wait. */
void lg_collective_forget(struct lg_comm *comm);
