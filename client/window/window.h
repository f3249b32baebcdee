/* Windows and one-sided operations, as the public API and the MPI layer use them.
 *
 * The rules of client/session.h hold: callers check ranks, counts, types and operations. Epochs and
 * ranges are checked here, and give -ENOLCK and -ERANGE. A fault that only the target can see is
 * reported by the call that completes the operation. */
#pragma once

#include "client/session.h"
#include "core/window/part.h"

/* Start and end (window.c). */

/* Collective. `comm` has a context of its own, and its members must outlast the window. If any rank
 * passes no `memory`, or fails here, all get -ENOMEM. */
int lg_window_open(const struct lg_comm *comm, const struct lg_window_memory *memory,
                   struct lugger_window **window);

/* Collective. Frees the window, unless it gives -ENOLCK. */
int lg_window_close(struct lugger_window *window);

/* Promises that no two threads use the window at the same time, which makes flushes cheaper. */
void lg_window_serialize(struct lugger_window *window);

/* For dynamic windows. They give -EINVAL for an overlap, or for an address that is not attached. */
int lg_window_attach(struct lugger_window *window, uint64_t address, uint64_t bytes);
int lg_window_detach(struct lugger_window *window, uint64_t address);

/* Operations (access.c). */

struct lg_access {
    struct lg_window_action action;
    int32_t rank;
    int64_t displacement;           /* In the target's units. */
    struct lg_buffer target;        /* Its address counts from the displacement. */
    struct lg_buffer input, result; /* As the action needs them, and long enough for it. */
};

/* It is done with the input and with all layouts when it returns. Unless `request` is nullptr, it
 * sets *request to one that finishes when the result is in place, or to nullptr if it is already.
 */
int lg_window_access(struct lugger_window *window, const struct lg_access *access,
                     struct lugger_request **request);

/* A result with a layout is in place only after this call, or a flush, has followed its request. */
void lg_window_collect(struct lugger_window *window, int32_t rank);

/* For a thread that waits or polls, once lg_chores_are_due(). */
void lg_window_do_chores(struct lugger *job);

/* Epochs (epoch.c). */

/* In these, `rank` may be LUGGER_ALL_RANKS. A lock on all is shared. */
int lg_window_lock(struct lugger_window *window, int32_t rank, unsigned flags);
int lg_window_unlock(struct lugger_window *window, int32_t rank);
int lg_window_flush(struct lugger_window *window, int32_t rank);
int lg_window_flush_local(struct lugger_window *window, int32_t rank);

int lg_window_sync(struct lugger_window *window);

/* Collective. `ends` and `begins` say whether it may end and begin an epoch. */
int lg_window_fence(struct lugger_window *window, bool ends, bool begins);

/* With `unchecked`, the program promises on both sides that the post comes before the start. */
int lg_window_post(struct lugger_window *window, const int32_t *ranks, int32_t count,
                   bool unchecked);
int lg_window_start(struct lugger_window *window, const int32_t *ranks, int32_t count,
                    bool unchecked);
int lg_window_complete(struct lugger_window *window);
int lg_window_wait(struct lugger_window *window);
int lg_window_test(struct lugger_window *window); /* Returns 1 if the exposure has ended. */
