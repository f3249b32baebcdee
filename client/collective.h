/* Collectives on a communicator, as the public API and the MPI layer use them.
 *
 * All members start the same calls in the same order, one thread at a time; finishing a call is
 * free of that rule. As in session.h, arguments are not checked and failures leave their message
 * in lg_last_error(). A communicator needs no set-up, but its owner calls lg_collective_forget().
 */
#pragma once

#include "client/session.h"
#include "core/collective/task.h"

/* Blocking calls on contiguous data. `in` may be `out`. */
int lg_barrier(struct lg_comm *comm);
int lg_allreduce(struct lg_comm *comm, const void *in, void *out, uint64_t count, uint32_t type,
                 uint32_t op);

/* Once no call on `comm` is unfinished, and before lg_session_end(). It does not wait. */
void lg_collective_forget(struct lg_comm *comm);

/* How the members lie on nodes, or nullptr if the job has failed. */
const struct lg_spread *lg_collective_spread(struct lg_comm *comm);

/* Makes the call's parts vary, and returns their table to fill in, or nullptr if the job has
 * failed. Starting the call takes the table over; otherwise drop it. */
struct lg_part *lg_collective_add_parts(struct lg_comm *comm, struct lg_collective *collective);
void lg_collective_drop_parts(struct lg_comm *comm, struct lg_collective *collective);

int lg_collective_run(struct lg_comm *comm, const struct lg_collective *collective);

/* Starts a call that goes on without its rank. Sets *loan to nullptr if it has finished already. */
int lg_collective_start(struct lg_comm *comm, const struct lg_collective *collective,
                        struct lg_loan **loan);

/* Whether lg_collective_finish() would not wait. It only reads, as an lg_condition must. */
bool lg_collective_is_done(const struct lg_comm *comm, const struct lg_loan *loan);

/* Waits, and meanwhile takes the rank's share of the work back from the engine. */
int lg_collective_attend(struct lg_comm *comm, struct lg_loan *loan);

/* As above, and then frees the loan. */
int lg_collective_finish(struct lg_comm *comm, struct lg_loan *loan);
