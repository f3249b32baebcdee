/* The pool of requests, and those that nobody waits for. */
#include "client/mpi/request.h"

#include <stdlib.h>

/* Each abandoned request pays for a look at so many earlier ones, so the list cannot outgrow them.
 */
#define LOOKS_PER_ABANDONED 2

struct lg_handles lg_mpi_requests = LG_HANDLES_INITIALIZER;
MPI_Request lg_mpi_done_handle;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lg_mpi_request *pool;
static struct lg_mpi_request *abandoned, **abandoned_end = &abandoned;

static int query_placeholder(void *, MPI_Status *status)
{
    lg_mpi_status_empty(status);
    return MPI_SUCCESS;
}

static int free_placeholder(void *)
{
    return MPI_SUCCESS;
}

static int cancel_placeholder(void *, int)
{
    return MPI_SUCCESS;
}

bool lg_mpi_placeholder_new(MPI_Request *handle)
{
    return PMPI_Grequest_start(query_placeholder, free_placeholder, cancel_placeholder, nullptr,
                               handle) == MPI_SUCCESS;
}

void lg_mpi_placeholder_free(MPI_Request *handle)
{
    PMPI_Grequest_complete(*handle);
    lg_pmpi.Wait(handle, MPI_STATUS_IGNORE);
}

static void destroy(void *object)
{
    struct lg_mpi_request *request = object;

    if (lg_mpi.is_open_mpi_5)
        lg_pmpi.Wait(&request->handle, MPI_STATUS_IGNORE);
    else
        lg_mpi_placeholder_free(&request->handle);
    free(request);
}

static __attribute__((noinline)) struct lg_mpi_request *create(void)
{
    struct lg_mpi_request *request = malloc(sizeof(*request));

    if (!request || !lg_mpi_placeholder_new(&request->handle)) {
        free(request);
        return nullptr;
    }
    /* Open MPI 5's Fortran forms of MPI_Ialltoallv() and its like write into an incomplete request
     * as if it were a native collective's. They leave a complete one alone. */
    if (lg_mpi.is_open_mpi_5)
        PMPI_Grequest_complete(request->handle);
    if (lg_handles_add(&lg_mpi_requests, lg_mpi_key(request->handle), request))
        return request;
    destroy(request);
    return nullptr;
}

struct lg_mpi_request *lg_mpi_request_new(struct lg_mpi_comm *comm, struct lg_mpi_type *type)
{
    lg_mpi_lock(&lock);
    struct lg_mpi_request *request = pool;

    if (lg_likely(request))
        pool = request->next;
    lg_mpi_unlock(&lock);
    if (lg_unlikely(!request))
        request = create();
    if (lg_unlikely(!request))
        return nullptr;
    request->core = nullptr;
    request->kind = nullptr;
    request->state = nullptr;
    request->comm = comm ? lg_mpi_comm_hold(comm) : nullptr;
    request->types[0] = lg_mpi_type_hold(type);
    request->types[1] = nullptr;
    lg_mpi_request_activate(request);
    return request;
}

void lg_mpi_request_drop(struct lg_mpi_request *request)
{
    if (request->handle == lg_mpi_done_handle)
        return;
    if (request->kind && request->kind->destroy)
        request->kind->destroy(request);
    lg_mpi_type_release(request->types[0]);
    lg_mpi_type_release(request->types[1]);
    lg_mpi_comm_release(request->comm);
    request->kind = nullptr;
    request->comm = nullptr;
    request->phase = LG_MPI_INACTIVE;
    lg_mpi_lock(&lock);
    request->next = pool;
    pool = request;
    lg_mpi_unlock(&lock);
}

void lg_mpi_request_settle(struct lg_mpi_request *request)
{
    struct lugger_request *core = request->core;

    if (request->phase != LG_MPI_ACTIVE)
        return;
    request->phase = LG_MPI_SETTLED;
    if (core) {
        if (core->kind == LG_REQUEST_RECEIVE)
            lg_mpi_status_from(&request->status, &core->status);
        else if (core->kind == LG_REQUEST_SEND && core->status.cancelled)
            lg_mpi_status_set(&request->status, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, true);
        request->error_class = lg_mpi_result(core->status.error);
        request->core = nullptr;
        lg_request_free(lg_mpi.job, core);
    }
    if (request->kind && request->kind->finish) {
        const int rc = request->kind->finish(request);

        if (request->error_class == MPI_SUCCESS)
            request->error_class = rc;
    }
}

void lg_mpi_request_fail(struct lg_mpi_request *request, int error_class)
{
    if (lg_mpi_request_is_done(request))
        return;
    request->core = nullptr;
    request->phase = LG_MPI_SETTLED;
    request->error_class = error_class;
}

static bool is_done(void *request)
{
    return lg_mpi_request_is_done(request);
}

void lg_mpi_request_await(struct lg_mpi_request *request)
{
    const bool is_plain = !request->kind || !request->kind->is_done;
    int rc = 0;

    lg_mpi_request_attend(request);
    if (is_plain && request->phase == LG_MPI_ACTIVE && request->core)
        rc = lg_wait_request(lg_mpi.job, request->core);
    else if (!lg_mpi_request_is_done(request))
        rc = lg_wait(lg_mpi.job, is_done, request);
    if (lg_unlikely(rc < 0))
        lg_mpi_request_fail(request, lg_mpi_failure(rc));
    lg_mpi_request_settle(request);
}

int lg_mpi_request_wait(struct lg_mpi_request *request, MPI_Status *status)
{
    lg_mpi_request_await(request);
    const int rc = request->error_class;

    lg_mpi_status_copy(status, &request->status);
    lg_mpi_request_drop(request);
    return rc;
}

static void enlist(struct lg_mpi_request *request)
{
    request->next = nullptr;
    lg_mpi_lock(&lock);
    *abandoned_end = request;
    abandoned_end = &request->next;
    lg_mpi_unlock(&lock);
}

/* Gives the oldest as a list: all of them, or one. */
static struct lg_mpi_request *take_abandoned(bool all)
{
    lg_mpi_lock(&lock);
    struct lg_mpi_request *first = abandoned;

    abandoned = first && !all ? first->next : nullptr;
    if (!abandoned)
        abandoned_end = &abandoned;
    else
        first->next = nullptr;
    lg_mpi_unlock(&lock);
    return first;
}

static void sift(struct lg_mpi_request *list, lg_mpi_request_filter *awaits, const void *arg)
{
    while (list) {
        struct lg_mpi_request *request = list;

        list = list->next;
        if (lg_mpi_request_is_done(request) || (awaits && awaits(request, arg)))
            lg_mpi_request_wait(request, MPI_STATUS_IGNORE);
        else
            enlist(request);
    }
}

void lg_mpi_request_abandon(struct lg_mpi_request *request)
{
    for (int i = 0; i < LOOKS_PER_ABANDONED; i++)
        sift(take_abandoned(false), nullptr, nullptr);
    request->next = nullptr;
    sift(request, nullptr, nullptr);
}

void lg_mpi_abandoned_settle(lg_mpi_request_filter *awaits, const void *arg)
{
    sift(take_abandoned(true), awaits, arg);
}

void lg_mpi_requests_start(void)
{
    struct lg_mpi_request *done = lg_mpi_request_new(nullptr, nullptr);

    if (!done)
        lg_mpi_abort("out of memory for a request");
    done->phase = LG_MPI_SETTLED;
    lg_mpi_done_handle = done->handle;
}

void lg_mpi_requests_end(void)
{
    pool = nullptr;
    take_abandoned(true);
    lg_handles_clear(&lg_mpi_requests, destroy);
}
