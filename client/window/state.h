/* What a rank keeps for a window and for each target that it has touched.
 *
 * The window's mutex covers every field that is neither constant nor atomic. Nobody waits for a
 * lock or a reply while holding it. Operations that the rank carries out itself, and flushes with
 * nothing pending, do not take it. */
#pragma once

#include "client/job.h"
#include "client/window/window.h"
#include "core/window/record.h"

#include <pthread.h>
#include <sys/queue.h>

enum lg_epoch {
    LG_EPOCH_NONE,
    LG_EPOCH_GROUP,    /* From start to complete. */
    LG_EPOCH_LOCKS,    /* On single targets. */
    LG_EPOCH_LOCK_ALL, /* Each target is locked when it is first used. */
    /* In these, every target is open. */
    LG_EPOCH_UNCHECKED_ALL,
    LG_EPOCH_FENCE
};

/* This rank's hold on a target. */
enum lg_hold {
    LG_HOLD_NONE,
    LG_HOLD_QUEUED, /* Near: it has a ticket. */
    /* With these, operations may start. */
    LG_HOLD_UNSENT, /* Far: the next order asks for the lock. */
    LG_HOLD_LOCKED,
    LG_HOLD_OPEN /* It needs no lock. */
};

/* A near target is one whose memory this rank reaches itself. A far one gets orders. */
struct lg_target {
    int32_t rank;
    _Atomic int hold; /* enum lg_hold */
    enum lg_lock_kind lock;
    LIST_ENTRY(lg_target) held_link;

    /* A far target's size may not be known yet. The rank has then checked no more than `least`. */
    _Atomic uint64_t bytes;
    _Atomic uint32_t unit;

    /* Near. */
    struct lg_window_part *part; /* nullptr if far. */
    char *mapped;                /* The part's memory, unless it takes a system call or a check. */
    struct lg_memory memory;
    struct lg_ticket ticket;

    /* Far. */
    struct lg_window_receipts *receipts;
    struct lg_window_answer *first, *last; /* Those not yet collected. */
    uint64_t asked;                        /* Answers, ever. */
    uint64_t asked_for_data;               /* `asked`, just after the latest that has a result. */
    uint64_t granted_by;                   /* The count of answers that proves the lock granted. */
    uint64_t backlog_bytes;                /* Sent, or set aside for results, and not confirmed. */
    bool unconfirmed;                      /* An operation went after the latest answer, */
    bool trailing;                         /* or any order did. */
    bool busy;                             /* A flush has something to do. */
    LIST_ENTRY(lg_target) busy_link;

    /* For a far lock that may not be granted yet. See lock_order.c. */
    struct lugger_window *_Atomic promised_in;
    pthread_t promised_to;
    LIST_ENTRY(lg_target) promise_link;
};

/* An open hash table. It only grows, and is read without the mutex. */
struct lg_targets {
    struct lg_targets *smaller; /* Kept, since a reader may still be in it. */
    uint32_t count, bits;
    struct lg_target *_Atomic slots[];
};

struct lugger_window {
    _Atomic int epoch;             /* enum lg_epoch */
    _Atomic uint32_t busy_targets; /* The length of `busy`. */
    _Atomic uint32_t fetches;      /* Uncollected answers that have a result. */
    _Atomic uint32_t idle_calls;   /* Roughly. */
    struct lg_targets *_Atomic targets;
    struct lg_heap *heap;
    struct lg_node *node;
    struct lg_comm comm;
    bool dynamic;
    bool threaded; /* Threads may call at the same time. */
    /* Unless `threaded`: the rank has put since its last flush. The guard fences the rest. */
    _Atomic bool stored;
    struct lg_window_part *part;  /* This rank's. */
    struct lg_window_shape least; /* The smallest part, if all have one unit. Otherwise 0. */

    pthread_mutex_t mutex;
    LIST_HEAD(, lg_target) held, busy;
    bool exposed;         /* From post to wait, */
    uint32_t completions; /* which ends when the part has counted so many. */
    void *allocated;      /* By lugger_window_allocate(). */

    uint32_t pins; /* Threads that keep a promise here. The mutex of lock_order.c covers it. */
};

/* For a rank of the window that is on this node. */
static inline struct lg_rank_state *lg_window_state_of(struct lugger_window *window, int32_t rank)
{
    const struct lg_node *node = window->node;

    return &node->segment->ranks[node->places[lg_comm_member(&window->comm, rank)].local];
}

static inline const struct lg_layout *lg_window_layout(const struct lugger_window *window,
                                                       const struct lg_buffer *buffer)
{
    return buffer->layout ? lg_at(window->heap, buffer->layout) : nullptr;
}

/* This rank, as a struct lg_window_lock numbers it. */
static inline uint32_t lg_window_waiter(const struct lugger_window *window)
{
    return window->node->places[window->comm.job->rank.id].local + 1;
}

/* Tags of the messages between a window's ranks. */
enum lg_window_tag {
    LG_TAG_AGREE,
    LG_TAG_POST
};

/* window.c */

int lg_window_barrier(struct lugger_window *window);

/* target.c */

static inline uint32_t lg_target_home(const struct lg_targets *table, int32_t rank)
{
    return (uint32_t)rank * 0x9e3779b9U >> (32 - table->bits);
}

/* nullptr if this rank has never touched it. */
static inline struct lg_target *lg_target_find(struct lugger_window *window, int32_t rank)
{
    /* P2, here and below, pairs with P1: a table or target is filled in before it can be found. */
    struct lg_targets *table = atomic_load_explicit(&window->targets, memory_order_acquire);

    for (uint32_t i = lg_target_home(table, rank);; i = (i + 1) & ((1U << table->bits) - 1)) {
        struct lg_target *target = atomic_load_explicit(&table->slots[i], memory_order_acquire);

        if (lg_likely(!target || target->rank == rank))
            return target;
    }
}

static inline enum lg_hold lg_target_hold(struct lg_target *target)
{
    return atomic_load_explicit(&target->hold, memory_order_acquire); /* P4, pairs with P3 */
}

static inline void lg_target_set_hold(struct lg_target *target, enum lg_hold hold)
{
    /* P3, pairs with P4: other threads' operations come after the grant that this one saw. */
    atomic_store_explicit(&target->hold, hold, memory_order_release);
}

/* Whether a far target's lock may not be granted yet. Under the mutex. */
static inline bool lg_target_lacks_grant(const struct lg_target *target)
{
    return lg_load(&target->hold) == LG_HOLD_UNSENT ||
           lg_load(&target->receipts->answered) < target->granted_by;
}

int lg_targets_start(struct lugger_window *window);
void lg_targets_end(struct lugger_window *window);

/* Walks them from position 0, and ends with nullptr. No other thread may add one meanwhile. */
struct lg_target *lg_target_next(struct lugger_window *window, uint32_t *position);

/* Finds or makes it. Under the mutex. */
int lg_target_touch(struct lugger_window *window, int32_t rank, struct lg_target **target);

/* near.c */

int lg_near_guard_slowly(struct lugger *job, struct lg_window_part *part);

static inline int lg_near_guard(struct lugger *job, struct lg_window_part *part)
{
    return lg_likely(lg_guard_try(&part->guard)) ? 0 : lg_near_guard_slowly(job, part);
}

static inline void lg_near_unguard(struct lugger *job, struct lg_window_part *part)
{
    if (lg_unlikely(lg_guard_leave(&part->guard)))
        lg_node_ring(&job->node, true);
}

/* `offset` is that of the target buffer, and has been checked unless the window is dynamic. */
int lg_near_access(struct lugger_window *window, struct lg_target *target,
                   const struct lg_access *access, uint64_t offset);

int lg_near_await_lock(struct lugger_window *window, struct lg_target *target);
void lg_near_complete(struct lugger_window *window, struct lg_target *target);

/* chore.c */

/* Offers a piece to a near target. Returns 1 if the target did it, and 0 if the caller must. */
int lg_near_delegate(struct lugger_window *window, struct lg_target *target,
                     const struct lg_access *access, const struct lg_buffer *there, uint64_t skip,
                     uint32_t bytes);

/* far.c */

int lg_far_access(struct lugger_window *window, struct lg_target *target,
                  const struct lg_access *access, uint64_t offset, struct lugger_request **request);

/* Learns the target's size and unit, in one round trip. */
int lg_far_describe(struct lugger_window *window, struct lg_target *target);

/* Sends an order with only `steps`, and with an answer if `confirms`. Under the mutex. */
int lg_far_step(struct lugger_window *window, struct lg_target *target, unsigned steps,
                bool confirms);

/* answers.c */

/* Under the mutex. An answer is new, then expected once its order is sure to go, then collected. */
struct lg_window_answer *lg_answer_new(struct lugger_window *window, uint32_t bytes, bool staged);
void lg_answer_free(struct lugger_window *window, struct lg_window_answer *answer);
void lg_answer_expect(struct lugger_window *window, struct lg_target *target,
                      struct lg_window_answer *answer);
void lg_answers_collect(struct lugger_window *window, struct lg_target *target);
void lg_target_mark_busy(struct lugger_window *window, struct lg_target *target);

enum lg_depth {
    LG_SETTLE_RESULTS, /* Until they are in place. */
    LG_SETTLE_ALL      /* Until the target has applied every operation. */
};

/* Waits for one far target, or for all if it is nullptr. Reports the faults that they sent. */
int lg_answers_settle(struct lugger_window *window, struct lg_target *target, enum lg_depth depth);

/* Waits for a far target as LG_SETTLE_ALL does, but leaves its faults to the call that finishes the
 * operations. Under the mutex, which it gives up meanwhile. */
int lg_answers_await(struct lugger_window *window, struct lg_target *target);

/* lock_order.c */

/* Counts a lock that the process is about to take, and chooses its kind. */
enum lg_lock_kind lg_locks_add(bool exclusive);
void lg_locks_remove(struct lg_target *target);

/* Notes that this thread's lock call has returned before the lock was granted. */
void lg_locks_promise(struct lugger_window *window, struct lg_target *target);

/* Waits for those of this thread's promised locks that must come before a new one. */
int lg_locks_keep_promises(bool exclusive);

/* Another thread may unlock and free a window during that wait, and must call this first. */
void lg_locks_await_unpinned(struct lugger_window *window);

/* epoch.c */

/* Opens the target for an operation, if the epoch allows. */
int lg_epoch_open(struct lugger_window *window, int32_t rank, struct lg_target **target);
bool lg_epoch_is_open(struct lugger_window *window); /* A fence's does not count. */

/* Errors (target.c). */

int lg_window_no_memory(void) __attribute__((cold));
int lg_window_fault(int code, int32_t rank) __attribute__((cold)); /* A negative errno value. */
