/* The requests that the program sees.
 *
 * Each handle is a native generalized request that says nothing of the operation and is used over
 * and over. The wait and test calls (complete.c) therefore never pass one to the library.
 *
 * To start an operation: lg_mpi_request_new(), fill in `core` or `kind`, and give the program
 * `handle`. If the operation does not start after all, call lg_mpi_request_drop(). */
#pragma once

#include "client/mpi/comm.h"
#include "client/mpi/datatype.h"

struct lg_mpi_request;

/* For operations that are more than one core request. Any hook may be nullptr. An operation must
 * get done without its rank's help, since the rank may be blocked in a native call. */
struct lg_mpi_request_kind {
    /* Asked once `core` is nullptr or done. It is an lg_condition: it only reads, on any thread. */
    bool (*is_done)(const struct lg_mpi_request *request);

    /* Runs when a thread is about to wait for this very request, and does not only test it or wait
     * for any of several. It may block until the operation is done, and share its work. */
    void (*attend)(struct lg_mpi_request *request);

    /* Runs once for each start, when the operation is done: copies results and frees `state`.
     * Returns an error class. After the job has failed, it is not called. */
    int (*finish)(struct lg_mpi_request *request);

    /* Calls the error handler, if that is not the one of `comm`. It runs after `finish`. */
    void (*raise)(struct lg_mpi_request *request, int error_class);

    /* Point-to-point only. `start` makes the request persistent, and `destroy` then frees `state`.
     */
    int (*start)(struct lg_mpi_request *request);
    void (*destroy)(struct lg_mpi_request *request);
};

enum lg_mpi_phase {
    LG_MPI_INACTIVE,
    LG_MPI_ACTIVE,
    LG_MPI_SETTLED /* Finished, but the program has not completed it yet. */
};

struct lg_mpi_request {
    MPI_Request handle;
    enum lg_mpi_phase phase;
    struct lugger_request *core;            /* Or nullptr. Gives the status, and is then freed. */
    const struct lg_mpi_request_kind *kind; /* Or nullptr. */
    void *state;                            /* The kind's own. */
    struct lg_mpi_comm *comm;               /* Or nullptr. Released with the request, */
    struct lg_mpi_type *types[2];           /* and so are these. */
    struct lg_mpi_request *next;            /* In the pool, or among the abandoned. */
    int error_class;                        /* Once settled, */
    MPI_Status status;                      /* and this too. It starts out empty. */
};

/* One handle for all operations that were done at once. Its status is empty. */
extern MPI_Request lg_mpi_done_handle;

/* An active request that holds `comm` and `type`, either of which may be nullptr. Returns nullptr
 * for lack of memory, which the caller reports as MPI_ERR_NO_MEM. */
struct lg_mpi_request *lg_mpi_request_new(struct lg_mpi_comm *comm, struct lg_mpi_type *type);

/* Returns it to the pool. Of its hooks, only `destroy` runs. */
void lg_mpi_request_drop(struct lg_mpi_request *request);

/* Takes over an active request that nobody will wait for, and settles it some time later. */
void lg_mpi_request_abandon(struct lg_mpi_request *request);

/* Waits for an active request that the program never saw, and drops it. Raises nothing. */
int lg_mpi_request_wait(struct lg_mpi_request *request, MPI_Status *status);

/* Settles the abandoned requests that are done, and waits for those that `awaits` chooses. */
typedef bool lg_mpi_request_filter(const struct lg_mpi_request *request, const void *arg);
void lg_mpi_abandoned_settle(lg_mpi_request_filter *awaits, const void *arg);

/* The steps of a wait. Settle a request once it is done; awaiting it includes that. Failing one
 * settles it unless it is done, and is only for a job that has failed. */
void lg_mpi_request_await(struct lg_mpi_request *request);
void lg_mpi_request_settle(struct lg_mpi_request *request);
void lg_mpi_request_fail(struct lg_mpi_request *request, int error_class);

static inline void lg_mpi_status_empty(MPI_Status *status)
{
    lg_mpi_status_set(status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, false);
    status->MPI_ERROR = MPI_SUCCESS;
}

/* These two leave MPI_ERROR alone, and take MPI_STATUS_IGNORE. */
static inline void lg_mpi_status_from(MPI_Status *status, const struct lugger_status *from)
{
    if (status != MPI_STATUS_IGNORE)
        lg_mpi_status_set(status, from->source, from->tag, from->bytes, from->cancelled);
}

static inline void lg_mpi_status_copy(MPI_Status *status, const MPI_Status *from)
{
    if (status == MPI_STATUS_IGNORE)
        return;
    const int error = status->MPI_ERROR;

    *status = *from;
    status->MPI_ERROR = error;
}

static inline void lg_mpi_request_activate(struct lg_mpi_request *request)
{
    request->phase = LG_MPI_ACTIVE;
    request->error_class = MPI_SUCCESS;
    lg_mpi_status_empty(&request->status);
}

/* A native request that stays incomplete until it is freed. */
bool lg_mpi_placeholder_new(MPI_Request *handle);
void lg_mpi_placeholder_free(MPI_Request *handle);

extern struct lg_handles lg_mpi_requests;

/* nullptr for a native or null handle. */
static inline struct lg_mpi_request *lg_mpi_request_find(MPI_Request handle)
{
    const struct lg_handle_slots *view = lg_handles_view(&lg_mpi_requests);

    return lg_likely(view) ? lg_handles_find_in(view, lg_mpi_key(handle)) : nullptr;
}

static inline bool lg_mpi_request_is_done(const struct lg_mpi_request *request)
{
    if (request->phase != LG_MPI_ACTIVE)
        return true;
    if (request->core && !lg_request_done(request->core))
        return false;
    return !request->kind || !request->kind->is_done || request->kind->is_done(request);
}

static inline void lg_mpi_request_attend(struct lg_mpi_request *request)
{
    if (request->kind && request->kind->attend && request->phase == LG_MPI_ACTIVE)
        request->kind->attend(request);
}

void lg_mpi_requests_start(void);
void lg_mpi_requests_end(void);
