/* lugger: messages that keep moving while the ranks compute.
 *
 * A function that returns int32_t gives 0 or a negative errno value, unless its comment says
 * otherwise. lugger_last_error() then names the cause and the remedy. Every function may be
 * called from any thread, except that nothing may run beside or after lugger_finalize(). */
#ifndef LUGGER_H
#define LUGGER_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default)
#endif

typedef struct lugger lugger_t;                 /* This process's part in a job. */
typedef struct lugger_request lugger_request_t; /* An operation in flight. */
typedef struct lugger_window lugger_window_t;   /* Memory that other ranks may access. */

enum {
    LUGGER_ANY_SOURCE = -1,
    LUGGER_ANY_TAG = -1,
    LUGGER_ALL_RANKS = -1
};

enum {
    LUGGER_OK = 0,
    LUGGER_ERR_MEMORY = -12,      /* ENOMEM: the shared heap is used up. */
    LUGGER_ERR_BUFFER = -14,      /* EFAULT: a window or a buffer is not accessible memory. */
    LUGGER_ERR_UNAVAILABLE = -19, /* ENODEV: no such provider or interface, or no PMIx server. */
    LUGGER_ERR_ARGUMENT = -22,    /* EINVAL */
    LUGGER_ERR_RANGE = -34,       /* ERANGE: the access lies outside the window. */
    LUGGER_ERR_EPOCH = -37,       /* ENOLCK: the window's epoch does not allow the call. */
    LUGGER_ERR_VERSION = -71,     /* EPROTO: parts of the job come from different releases. */
    LUGGER_ERR_TRUNCATED = -90,   /* EMSGSIZE: the message is longer than the buffer. */
    LUGGER_ERR_JOB_FAILED = -103  /* ECONNABORTED: a rank, an engine or a link is gone. */
};

/* Element types, for reductions and accumulates. */
enum {
    LUGGER_INT8 = 1,
    LUGGER_INT16,
    LUGGER_INT32,
    LUGGER_INT64,
    LUGGER_UINT8,
    LUGGER_UINT16,
    LUGGER_UINT32,
    LUGGER_UINT64,
    LUGGER_FLOAT,
    LUGGER_DOUBLE,
    LUGGER_FLOAT_COMPLEX,
    LUGGER_DOUBLE_COMPLEX
};

/* Operations on them. Integers wrap. */
enum {
    LUGGER_SUM = 1,
    LUGGER_PROD,
    LUGGER_MAX, /* This and the next: not for complex types. */
    LUGGER_MIN,
    LUGGER_LAND, /* Logical and bitwise operations: for integers. */
    LUGGER_LOR,
    LUGGER_LXOR,
    LUGGER_BAND,
    LUGGER_BOR,
    LUGGER_BXOR,
    LUGGER_REPLACE, /* This and the next: for accumulates. */
    LUGGER_NO_OP
};

typedef struct lugger_status {
    int32_t source;
    int32_t tag;
    int32_t error;
    int32_t cancelled;
    uint64_t bytes; /* Those stored in the buffer; for a probe, the length of the message. */
} lugger_status_t;

/* Start and end. Every rank of the job calls these. */

/* Joins the job through the launcher's PMIx server. */
int32_t lugger_init(lugger_t **job);

/* Gathers `bytes` from each rank into `all`, in rank order, and returns 0 on success. */
typedef int32_t (*lugger_allgather_fn)(const void *mine, void *all, uint64_t bytes, void *arg);

/* Joins the job through the caller's allgather, which is not used after this call returns. */
int32_t lugger_init_with(int32_t rank, int32_t size, lugger_allgather_fn allgather, void *arg,
                         lugger_t **job);

/* Delivers what this rank has sent, waits for all ranks, and frees `job` whatever it returns. */
int32_t lugger_finalize(lugger_t *job);

int32_t lugger_rank(const lugger_t *job); /* Returns the rank. */
int32_t lugger_size(const lugger_t *job); /* Returns the number of ranks. */

/* libfabric's name for the provider in use, or "none" for a job within one node. */
const char *lugger_provider(const lugger_t *job);

/* Messages. Tags run from 0 to INT32_MAX. Messages from one rank that match the same receive
 * arrive in the order sent. Any `status` may be NULL. */

int32_t lugger_send(lugger_t *job, const void *data, uint64_t bytes, int32_t to, int32_t tag);
int32_t lugger_recv(lugger_t *job, void *data, uint64_t bytes, int32_t from, int32_t tag,
                    lugger_status_t *status);
int32_t lugger_isend(lugger_t *job, const void *data, uint64_t bytes, int32_t to, int32_t tag,
                     lugger_request_t **request);
int32_t lugger_irecv(lugger_t *job, void *data, uint64_t bytes, int32_t from, int32_t tag,
                     lugger_request_t **request);

/* Describe the message that a receive with these arguments would get. */
int32_t lugger_probe(lugger_t *job, int32_t from, int32_t tag, lugger_status_t *status);
int32_t lugger_iprobe(lugger_t *job, int32_t from, int32_t tag, int32_t *found,
                      lugger_status_t *status);

/* A finished request is freed and its handle set to NULL. A NULL handle counts as finished. */
int32_t lugger_test(lugger_t *job, lugger_request_t **request, int32_t *done,
                    lugger_status_t *status);
int32_t lugger_wait(lugger_t *job, lugger_request_t **request, lugger_status_t *status);
int32_t lugger_waitall(lugger_t *job, uint64_t count, lugger_request_t **requests,
                       lugger_status_t *statuses);

/* Withdraws an unmatched operation. Wait for it as usual; status.cancelled gives the outcome. */
int32_t lugger_cancel(lugger_t *job, lugger_request_t *request);

/* Memory that the engine reaches without a system call, aligned to 64 bytes. It lasts until
 * lugger_finalize(), and a forked child does not inherit it. */
int32_t lugger_alloc(lugger_t *job, uint64_t bytes, void **memory);
int32_t lugger_free(lugger_t *job, void *memory);

/* Collectives. All ranks start the same ones in the same order, so a rank starts them from one
 * thread at a time. The forms with a request go on while the rank computes; they match only each
 * other, and cannot be cancelled. */

int32_t lugger_barrier(lugger_t *job);
int32_t lugger_ibarrier(lugger_t *job, lugger_request_t **request);

int32_t lugger_broadcast(lugger_t *job, void *data, uint64_t bytes, int32_t root);
int32_t lugger_ibroadcast(lugger_t *job, void *data, uint64_t bytes, int32_t root,
                          lugger_request_t **request);

/* Combine `count` elements. `out` may be `in`, and for a reduce matters only at the root. All ranks
 * get the same bits, and so does every run that places the ranks in the same way. */
int32_t lugger_reduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                      int32_t op, int32_t root);
int32_t lugger_ireduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                       int32_t op, int32_t root, lugger_request_t **request);
int32_t lugger_allreduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                         int32_t op);
int32_t lugger_iallreduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                          int32_t op, lugger_request_t **request);

/* Gather `bytes` from each rank into `all`, in rank order. `mine` may lie in its place in `all`. */
int32_t lugger_allgather(lugger_t *job, const void *mine, void *all, uint64_t bytes);
int32_t lugger_iallgather(lugger_t *job, const void *mine, void *all, uint64_t bytes,
                          lugger_request_t **request);

/* As above, but rank r gives bytes[r], which go to offsets[r] in `all`. NULL offsets put the parts
 * one after another. Neither array is used after the call returns. */
int32_t lugger_allgatherv(lugger_t *job, const void *mine, void *all, const uint64_t *bytes,
                          const uint64_t *offsets);
int32_t lugger_iallgatherv(lugger_t *job, const void *mine, void *all, const uint64_t *bytes,
                           const uint64_t *offsets, lugger_request_t **request);

/* Windows. Other ranks access a window's memory without any help from its owner. Every rank makes
 * and frees the same windows in the same order, one thread at a time. Making one fails on all
 * ranks or on none. */

/* Memory from lugger_alloc() is the fastest, and the first call takes it from there. */
int32_t lugger_window_allocate(lugger_t *job, uint64_t bytes, void **base,
                               lugger_window_t **window);
int32_t lugger_window_create(lugger_t *job, void *base, uint64_t bytes, lugger_window_t **window);

/* A dynamic window holds whatever its owner attaches, and its offsets are the owner's addresses. */
int32_t lugger_window_create_dynamic(lugger_t *job, lugger_window_t **window);
int32_t lugger_window_attach(lugger_window_t *window, void *base, uint64_t bytes);
int32_t lugger_window_detach(lugger_window_t *window, const void *base);

/* Frees the window whatever it returns, except for LUGGER_ERR_EPOCH. */
int32_t lugger_window_free(lugger_window_t *window);

/* One-sided operations, at `offset` bytes into the window of `rank`. They need an epoch (below).
 * `data` may be reused at once. A `result` is in place after a flush or the end of the epoch, or
 * when *request has finished, if `request` is not NULL. */

int32_t lugger_put(lugger_window_t *window, const void *data, uint64_t bytes, int32_t rank,
                   uint64_t offset);
int32_t lugger_get(lugger_window_t *window, void *result, uint64_t bytes, int32_t rank,
                   uint64_t offset, lugger_request_t **request);

/* These are atomic for each element, and those of one thread on one rank apply in order. A
 * `result` gets the old contents. Compare-and-swap takes one element of an integer type. */
int32_t lugger_accumulate(lugger_window_t *window, const void *data, uint64_t count, int32_t type,
                          int32_t op, int32_t rank, uint64_t offset);
int32_t lugger_fetch_accumulate(lugger_window_t *window, const void *data, void *result,
                                uint64_t count, int32_t type, int32_t op, int32_t rank,
                                uint64_t offset, lugger_request_t **request);
int32_t lugger_compare_swap(lugger_window_t *window, const void *desired, const void *expected,
                            void *result, int32_t type, int32_t rank, uint64_t offset,
                            lugger_request_t **request);

/* Epochs by lock. `rank` may be LUGGER_ALL_RANKS. Lockers are served in the order of arrival. A
 * lock on another rank may be taken as late as the first operation or flush. */

enum {
    LUGGER_LOCK_SHARED = 0,
    LUGGER_LOCK_EXCLUSIVE = 1, /* On one rank. */
    LUGGER_LOCK_UNCHECKED = 2  /* Add it to promise that no other lock conflicts. */
};

int32_t lugger_window_lock(lugger_window_t *window, int32_t rank, int32_t flags);
/* These two return once the target has applied this rank's operations, */
int32_t lugger_window_unlock(lugger_window_t *window, int32_t rank);
int32_t lugger_window_flush(lugger_window_t *window, int32_t rank);
/* and this one once their results are in place. */
int32_t lugger_window_flush_local(lugger_window_t *window, int32_t rank);

/* Orders this thread's own loads and stores in the window. Call it in a loop that polls. */
int32_t lugger_window_sync(lugger_window_t *window);

/* Epochs by fence. Every rank calls it. It completes all operations and opens all ranks to more. */
int32_t lugger_window_fence(lugger_window_t *window);

/* Epochs by group. A target posts for its origins, and each of those starts for its targets; both
 * list them in rising order. The target's wait or test ends once all have called complete. */
int32_t lugger_window_post(lugger_window_t *window, const int32_t *ranks, int32_t count);
int32_t lugger_window_start(lugger_window_t *window, const int32_t *ranks, int32_t count);
int32_t lugger_window_complete(lugger_window_t *window);
int32_t lugger_window_wait(lugger_window_t *window);
int32_t lugger_window_test(lugger_window_t *window, int32_t *done);

/* Errors and version. */

const char *lugger_strerror(int32_t code); /* The meaning of a code. */
const char *lugger_last_error(void);       /* The cause of this thread's latest failure. */
const char *lugger_version(void);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif

#endif
