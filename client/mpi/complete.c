/* Every wait and test form, over any mix of lugger's requests and the library's. */
#include "client/mpi/request.h"

#include <stdlib.h>

#define FEW 16

/* The array of one call. */
struct batch {
    int count;
    MPI_Request *handles;
    bool keeps;     /* MPI_Request_get_status_all() and its like leave the requests as they are. */
    bool has_kinds; /* Some of lugger's are more than a core request. */
    int ours;       /* lugger's, */
    int active;     /* and how many of those are not inactive. */
    int natives;    /* Not counting null handles. */
    int finished;   /* The first of ours that is active and done, or MPI_UNDEFINED. */
    _Atomic int settled_below;     /* Only saves all_are_done() from starting over. */
    struct lg_mpi_request *failed; /* The first that was collected with an error. */
};

static MPI_Status *status_at(MPI_Status *statuses, int i)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + i;
}

static void set_empty(MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE)
        lg_mpi_status_empty(status);
}

static bool is_persistent(const struct lg_mpi_request *request)
{
    return request->kind && request->kind->start;
}

static inline struct lg_mpi_request *find(MPI_Request handle)
{
    return handle == MPI_REQUEST_NULL ? nullptr : lg_mpi_request_find(handle);
}

static inline bool is_finished(const struct lg_mpi_request *request)
{
    return request && request->phase != LG_MPI_INACTIVE && lg_mpi_request_is_done(request);
}

/* Returns false if the call is the library's alone, which it also is with a bad array. */
static inline bool survey(struct batch *batch, int count, MPI_Request *handles, bool keeps)
{
    *batch = (struct batch){
        .count = count, .handles = handles, .keeps = keeps, .finished = MPI_UNDEFINED};
    for (int i = 0; handles && i < count; i++) {
        const struct lg_mpi_request *request = find(handles[i]);

        if (!request) {
            batch->natives += handles[i] != MPI_REQUEST_NULL;
            continue;
        }
        batch->ours++;
        batch->has_kinds |= request->kind != nullptr;
        batch->active += request->phase != LG_MPI_INACTIVE;
        if (batch->finished == MPI_UNDEFINED && is_finished(request))
            batch->finished = i;
    }
    return batch->ours;
}

static inline int first_finished(const struct batch *batch)
{
    for (int i = 0; i < batch->count; i++)
        if (is_finished(find(batch->handles[i])))
            return i;
    return MPI_UNDEFINED;
}

static bool one_is_done(void *batch)
{
    return first_finished(batch) != MPI_UNDEFINED;
}

static bool all_are_done(void *arg)
{
    struct batch *batch = arg;
    int i = lg_load(&batch->settled_below);

    for (; i < batch->count; i++) {
        const struct lg_mpi_request *request = find(batch->handles[i]);

        if (request && !lg_mpi_request_is_done(request))
            break;
    }
    lg_store(&batch->settled_below, i);
    return i == batch->count;
}

/* Takes what a wait or a poll returned. Once the job has failed, every request is done. */
static inline void check_job(const struct batch *batch, int rc)
{
    if (lg_likely(rc >= 0))
        return;
    const int error_class = lg_mpi_failure(rc);

    for (int i = 0; i < batch->count; i++) {
        struct lg_mpi_request *request = find(batch->handles[i]);

        if (request)
            lg_mpi_request_fail(request, error_class);
    }
}

static inline void poll_once(const struct batch *batch)
{
    check_job(batch, lg_poll(lg_mpi.job));
}

/* Hands a request that is done to the program. Returns its error class. */
static inline int collect(struct batch *batch, struct lg_mpi_request *request, int i,
                          MPI_Status *status)
{
    if (request->phase == LG_MPI_INACTIVE) {
        set_empty(status);
        return MPI_SUCCESS;
    }
    lg_mpi_request_settle(request);
    const int rc = request->error_class;

    lg_mpi_status_copy(status, &request->status);
    if (lg_unlikely(rc != MPI_SUCCESS) && !batch->failed)
        batch->failed = request;
    if (batch->keeps)
        return rc;
    if (is_persistent(request)) {
        request->phase = LG_MPI_INACTIVE;
        return rc;
    }
    batch->handles[i] = MPI_REQUEST_NULL;
    if (batch->failed != request)
        lg_mpi_request_drop(request);
    return rc;
}

/* The last step of a call. The handler gets the request's own class, whatever the call returns. */
static inline int conclude(const struct batch *batch, int rc)
{
    struct lg_mpi_request *request = batch->failed;

    if (lg_likely(!request))
        return rc;
    const bool drops = !batch->keeps && !is_persistent(request);

    if (request->kind && request->kind->raise)
        request->kind->raise(request, request->error_class);
    else
        lg_mpi_raise(request->comm, request->error_class);
    if (drops)
        lg_mpi_request_drop(request);
    return rc;
}

/* The library's share of a call */

enum form {
    ALL,
    ANY,
    SOME
};

/* The outputs of any form. */
struct outcome {
    int *number;  /* The flag, or for SOME the count. */
    int *indices; /* For ANY, one. */
    MPI_Status *statuses;
};

static int call_library(const struct batch *batch, MPI_Request *handles, enum form form,
                        bool blocks, struct outcome o)
{
    const int count = batch->count;

#if LG_MPI_LARGE
    if (batch->keeps && form == ALL)
        return lg_pmpi.Request_get_status_all(count, handles, o.number, o.statuses);
    if (batch->keeps && form == ANY)
        return lg_pmpi.Request_get_status_any(count, handles, o.indices, o.number, o.statuses);
    if (batch->keeps)
        return lg_pmpi.Request_get_status_some(count, handles, o.number, o.indices, o.statuses);
#endif
    if (form == SOME)
        return (blocks ? lg_pmpi.Waitsome : lg_pmpi.Testsome)(count, handles, o.number, o.indices,
                                                              o.statuses);
    if (!blocks)
        return form == ALL ? lg_pmpi.Testall(count, handles, o.number, o.statuses)
                           : lg_pmpi.Testany(count, handles, o.indices, o.number, o.statuses);
    *o.number = true;
    return form == ALL ? lg_pmpi.Waitall(count, handles, o.statuses)
                       : lg_pmpi.Waitany(count, handles, o.indices, o.statuses);
}

static int count_completed(const struct batch *batch, enum form form, struct outcome o)
{
    if (!o.number || (form == ANY && !o.indices)) /* The library need not check. */
        return 0;
    if (form == SOME)
        return *o.number;
    return !*o.number ? 0 : form == ALL ? batch->natives : *o.indices != MPI_UNDEFINED;
}

/* Makes the call with null handles in place of lugger's. */
static int ask_library(const struct batch *batch, enum form form, bool blocks, struct outcome o)
{
    MPI_Request few[FEW], *handles = batch->handles;

    if (batch->ours) {
        handles = batch->count <= FEW ? few : calloc((size_t)batch->count, sizeof(*handles));
        if (!handles)
            lg_mpi_abort("out of memory for %d requests", batch->count);
        for (int i = 0; i < batch->count; i++)
            handles[i] = find(batch->handles[i]) ? MPI_REQUEST_NULL : batch->handles[i];
    }
    const int rc = call_library(batch, handles, form, blocks, o);

    if (rc == MPI_SUCCESS && !batch->keeps)
        lg_mpi_native_completed(count_completed(batch, form, o));
    if (handles == batch->handles)
        return rc;
    for (int i = 0; i < batch->count && !batch->keeps; i++)
        if (!find(batch->handles[i]))
            batch->handles[i] = handles[i];
    if (handles != few)
        free(handles);
    return rc;
}

/* One request */

static int complete_one(struct lg_mpi_request *request, MPI_Request *handle, bool keeps,
                        MPI_Status *status)
{
    struct batch batch = {.count = 1, .handles = handle, .keeps = keeps};

    return conclude(&batch, collect(&batch, request, 0, status));
}

static inline int test_one(struct lg_mpi_request *request, MPI_Request *handle, bool keeps,
                           int *flag, MPI_Status *status)
{
    if (!lg_mpi_request_is_done(request)) {
        const int rc = lg_poll(lg_mpi.job);

        if (lg_unlikely(rc < 0))
            lg_mpi_request_fail(request, lg_mpi_failure(rc));
        if (!lg_mpi_request_is_done(request)) {
            *flag = false;
            lg_mpi_missed();
            return MPI_SUCCESS;
        }
    }
    *flag = true;
    return complete_one(request, handle, keeps, status);
}

static int refuse_null(const struct lg_mpi_request *request)
{
    return lg_mpi_raise(request ? request->comm : nullptr,
                        lg_mpi_error(MPI_ERR_ARG, "an output of a wait or test is NULL"));
}

static bool is_null(const MPI_Status *status)
{
    return !status && status != MPI_STATUS_IGNORE;
}

int lg_MPI_Wait(MPI_Request *handle, MPI_Status *status)
{
    struct lg_mpi_request *request = handle ? find(*handle) : nullptr;

    if (lg_unlikely(!request)) {
        lg_mpi_native_completed(handle && *handle != MPI_REQUEST_NULL);
        return lg_pmpi.Wait(handle, status);
    }
    if (lg_unlikely(is_null(status)))
        return refuse_null(request);
    lg_mpi_request_await(request);
    return complete_one(request, handle, false, status);
}

int lg_MPI_Test(MPI_Request *handle, int *flag, MPI_Status *status)
{
    struct lg_mpi_request *request = handle ? find(*handle) : nullptr;

    if (lg_unlikely(!request)) {
        const bool is_live = handle && *handle != MPI_REQUEST_NULL;
        const int rc = lg_pmpi.Test(handle, flag, status);

        lg_mpi_native_completed(is_live && rc == MPI_SUCCESS && *flag);
        return rc;
    }
    if (lg_unlikely(!flag || is_null(status)))
        return refuse_null(request);
    return test_one(request, handle, false, flag, status);
}

int lg_MPI_Request_get_status(MPI_Request handle, int *flag, MPI_Status *status)
{
    struct lg_mpi_request *request = find(handle);

    if (!request)
        return lg_pmpi.Request_get_status(handle, flag, status);
    if (!flag || is_null(status))
        return refuse_null(request);
    return test_one(request, &handle, true, flag, status);
}

/* Many requests */

/* Collects lugger's finished requests: for ALL each in its place, for SOME after the library's.
 * Error fields are set only if the call fails, and then all of them are. */
static int collect_many(struct batch *batch, int native_rc, enum form form, struct outcome o)
{
    int filled = form == ALL ? batch->count : *o.number;
    bool fails = native_rc != MPI_SUCCESS;

    for (int i = 0; i < batch->count; i++) {
        struct lg_mpi_request *request = find(batch->handles[i]);

        if (!request && form == ALL && !batch->natives)
            set_empty(status_at(o.statuses, i));
        if (!request || !(is_finished(request) || form == ALL))
            continue;
        const int place = form == ALL ? i : filled++;
        const int rc = collect(batch, request, i, status_at(o.statuses, place));

        if (form == SOME)
            o.indices[place] = i;
        if (lg_likely(rc == MPI_SUCCESS && !fails))
            continue;
        for (int k = 0; o.statuses != MPI_STATUSES_IGNORE && k < filled && !fails; k++)
            o.statuses[k].MPI_ERROR = MPI_SUCCESS;
        if (o.statuses != MPI_STATUSES_IGNORE)
            o.statuses[place].MPI_ERROR = rc;
        fails = true;
    }
    if (form == SOME)
        *o.number = filled;
    return conclude(batch, native_rc != MPI_SUCCESS ? native_rc
                           : fails                  ? MPI_ERR_IN_STATUS
                                                    : MPI_SUCCESS);
}

static int test_all(struct batch *batch, struct outcome o)
{
    int rc = MPI_SUCCESS;

    if (!all_are_done(batch))
        poll_once(batch);
    *o.number = all_are_done(batch);
    if (*o.number && batch->natives)
        rc = ask_library(batch, ALL, false, o);
    if (*o.number || rc != MPI_SUCCESS)
        return collect_many(batch, rc, ALL, o);
    lg_mpi_missed();
    return MPI_SUCCESS;
}

/* The library's come first: the engine moves lugger's meanwhile, but nothing would move those. */
static int wait_all(struct batch *batch, struct outcome o)
{
    int rc = MPI_SUCCESS;

    if (lg_unlikely(batch->natives)) {
        lg_session_flush(lg_mpi.job);
        rc = ask_library(batch, ALL, true, o);
    }
    for (int i = 0; batch->has_kinds && i < batch->count; i++)
        if (find(batch->handles[i]))
            lg_mpi_request_attend(find(batch->handles[i]));
    if (!all_are_done(batch))
        check_job(batch, lg_wait(lg_mpi.job, all_are_done, batch));
    if (batch->count > 1)
        lg_session_give_way(lg_mpi.job);
    return collect_many(batch, rc, ALL, o);
}

/* Gives the library's answer for ANY or SOME, and forgets its requests if none is active. Returns
 * whether one completed. */
static bool try_library(struct batch *batch, enum form form, bool blocks, struct outcome o, int *rc)
{
    *rc = ask_library(batch, form, blocks && !batch->active, o);
    if (*rc != MPI_SUCCESS)
        return true;
    if (form == ANY ? *o.number && *o.indices == MPI_UNDEFINED : *o.number == MPI_UNDEFINED) {
        batch->natives = 0;
        *o.number = 0;
    }
    return *o.number;
}

/* Returns once a request has finished, none is active, or one try has failed and `blocks` is false.
 * The library's answer is then in `o`, and lugger's in batch->finished. */
static inline int seek(struct batch *batch, enum form form, bool blocks, struct outcome o)
{
    int rc = MPI_SUCCESS;

    for (*o.number = 0; form == SOME || batch->finished == MPI_UNDEFINED;) {
        if (lg_unlikely(batch->natives) && try_library(batch, form, blocks, o, &rc))
            break;
        if (batch->finished != MPI_UNDEFINED || !batch->active)
            break;
        if (blocks && !batch->natives)
            check_job(batch, lg_wait(lg_mpi.job, one_is_done, batch));
        else
            poll_once(batch);
        batch->finished = first_finished(batch);
        if (batch->finished != MPI_UNDEFINED)
            break;
        lg_mpi_missed();
        if (!blocks)
            break;
    }
    return rc;
}

static inline int complete_any(struct batch *batch, bool blocks, struct outcome o)
{
    const int rc = seek(batch, ANY, blocks, o), i = batch->finished;

    if (*o.number || rc != MPI_SUCCESS)
        return rc;
    *o.indices = i;
    *o.number = i != MPI_UNDEFINED || !(batch->active || batch->natives);
    if (i != MPI_UNDEFINED)
        return conclude(batch, collect(batch, find(batch->handles[i]), i, o.statuses));
    if (*o.number)
        set_empty(o.statuses);
    return MPI_SUCCESS;
}

static int complete_some(struct batch *batch, bool blocks, struct outcome o)
{
    const int rc = seek(batch, SOME, blocks, o);

    if (batch->finished != MPI_UNDEFINED)
        return collect_many(batch, rc, SOME, o);
    if (!batch->active && !batch->natives)
        *o.number = MPI_UNDEFINED;
    return rc;
}

static __attribute__((noinline)) int complete_many(int count, MPI_Request *handles, enum form form,
                                                   bool blocks, bool keeps,
                                                   const struct outcome *outcome)
{
    const struct outcome o = *outcome;
    struct batch batch;

    if (!survey(&batch, count, handles, keeps))
        return ask_library(&batch, form, blocks, o);
    if (lg_unlikely(!o.number || (form != ALL && !o.indices) || is_null(o.statuses)))
        return refuse_null(nullptr);
    if (form == ALL)
        return blocks ? wait_all(&batch, o) : test_all(&batch, o);
    return form == ANY ? complete_any(&batch, blocks, o) : complete_some(&batch, blocks, o);
}

/* Whether a test must come up empty, judging by core requests alone. */
static inline bool is_hopeless(int count, const MPI_Request *handles, enum form form)
{
    const struct lg_handle_slots *view = lg_handles_view(&lg_mpi_requests);
    bool has_pending = false;

    for (int i = 0; view && handles && i < count; i++) {
        if (handles[i] == MPI_REQUEST_NULL)
            continue;
        const struct lg_mpi_request *request = lg_handles_find_in(view, lg_mpi_key(handles[i]));

        has_pending = request && request->core && !lg_request_done(request->core);
        if (has_pending == (form == ALL))
            break;
    }
    return has_pending;
}

/* Programs test in their inner loops, and mostly in vain. */
static inline __attribute__((always_inline)) int test_many(int count, MPI_Request *handles,
                                                           enum form form, struct outcome o)
{
    if (!o.number || (form != ALL && !o.indices) || !lg_mpi.job || lg_poll(lg_mpi.job) < 0 ||
        !is_hopeless(count, handles, form))
        return complete_many(count, handles, form, false, false,
                             &(struct outcome){o.number, o.indices, o.statuses});
    *o.number = 0;
    if (form == ANY)
        *o.indices = MPI_UNDEFINED;
    lg_mpi_missed();
    return MPI_SUCCESS;
}

int lg_MPI_Waitall(int count, MPI_Request handles[], MPI_Status *statuses)
{
    int flag;

    return complete_many(count, handles, ALL, true, false,
                         &(struct outcome){&flag, nullptr, statuses});
}

int lg_MPI_Testall(int count, MPI_Request handles[], int *flag, MPI_Status *statuses)
{
    return test_many(count, handles, ALL, (struct outcome){flag, nullptr, statuses});
}

int lg_MPI_Waitany(int count, MPI_Request handles[], int *index, MPI_Status *status)
{
    int flag;

    return complete_many(count, handles, ANY, true, false, &(struct outcome){&flag, index, status});
}

int lg_MPI_Testany(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    return test_many(count, handles, ANY, (struct outcome){flag, index, status});
}

int lg_MPI_Waitsome(int count, MPI_Request handles[], int *done, int indices[],
                    MPI_Status *statuses)
{
    return complete_many(count, handles, SOME, true, false,
                         &(struct outcome){done, indices, statuses});
}

int lg_MPI_Testsome(int count, MPI_Request handles[], int *done, int indices[],
                    MPI_Status *statuses)
{
    return test_many(count, handles, SOME, (struct outcome){done, indices, statuses});
}

#if LG_MPI_LARGE
static int inspect_many(int count, const MPI_Request *handles, enum form form, struct outcome o)
{
    return complete_many(count, (MPI_Request *)handles, form, false, true, &o);
}

int lg_MPI_Request_get_status_all(int count, const MPI_Request *handles, int *flag,
                                  MPI_Status *statuses)
{
    return inspect_many(count, handles, ALL, (struct outcome){flag, nullptr, statuses});
}

int lg_MPI_Request_get_status_any(int count, const MPI_Request *handles, int *index, int *flag,
                                  MPI_Status *status)
{
    return inspect_many(count, handles, ANY, (struct outcome){flag, index, status});
}

int lg_MPI_Request_get_status_some(int count, const MPI_Request *handles, int *done, int *indices,
                                   MPI_Status *statuses)
{
    return inspect_many(count, handles, SOME, (struct outcome){done, indices, statuses});
}
#endif

/* Cancelling and freeing */

int lg_MPI_Cancel(MPI_Request *handle)
{
    const struct lg_mpi_request *request = handle ? find(*handle) : nullptr;

    if (!request)
        return lg_pmpi.Cancel(handle);
    struct lugger_request *core = request->core; /* Another thread may be waiting for it. */

    if (core && !lg_request_done(core))
        lg_request_cancel(lg_mpi.job, core);
    return MPI_SUCCESS;
}

int lg_MPI_Request_free(MPI_Request *handle)
{
    struct lg_mpi_request *request = handle ? find(*handle) : nullptr;

    if (!request) {
        lg_mpi_native_completed(handle && *handle != MPI_REQUEST_NULL);
        return lg_pmpi.Request_free(handle);
    }
    *handle = MPI_REQUEST_NULL;
    if (request->phase == LG_MPI_ACTIVE)
        lg_mpi_request_abandon(request);
    else
        lg_mpi_request_drop(request);
    return MPI_SUCCESS;
}
