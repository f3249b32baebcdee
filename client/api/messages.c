/* lugger.h: messages and requests. */
#include "client/api/check.h"
#include "client/collective.h"

static const struct lugger_status empty_status = {LUGGER_ANY_SOURCE, LUGGER_ANY_TAG, .bytes = 0};

static inline int check_tag(int32_t tag)
{
    return tag >= 0 ? 0 : LG_REFUSE("the tag %d is negative", tag);
}

static inline int check_send(const lugger_t *job, const void *data, uint64_t bytes, int32_t to,
                             int32_t tag)
{
    return lg_check_rank(job, to) ?: check_tag(tag) ?: lg_check_data(data, bytes);
}

static inline int check_pattern(const lugger_t *job, int32_t from, int32_t tag)
{
    return (from == LUGGER_ANY_SOURCE ? lg_check_job(job) : lg_check_rank(job, from))
               ?: check_tag(tag == LUGGER_ANY_TAG ? 0 : tag);
}

static inline int check_handle(const void *request)
{
    return lg_check_given(request, "the place for the request");
}

int32_t lugger_send(lugger_t *job, const void *data, uint64_t bytes, int32_t to, int32_t tag)
{
    const struct lg_buffer buffer = lg_contiguous(data, bytes);

    return check_send(job, data, bytes, to, tag)
               ?: lg_send(&job->world, &buffer, to, tag, LG_CHANNEL_USER);
}

int32_t lugger_isend(lugger_t *job, const void *data, uint64_t bytes, int32_t to, int32_t tag,
                     lugger_request_t **request)
{
    const struct lg_buffer buffer = lg_contiguous(data, bytes);

    return check_send(job, data, bytes, to, tag) ?: check_handle(request) ?: lg_isend(&job->world, &buffer, to, tag, LG_CHANNEL_USER, request);
}

int32_t lugger_recv(lugger_t *job, void *data, uint64_t bytes, int32_t from, int32_t tag,
                    lugger_status_t *status)
{
    const struct lg_buffer buffer = lg_contiguous(data, bytes);

    return check_pattern(job, from, tag) ?: lg_check_data(data, bytes) ?: lg_recv(&job->world, &buffer, from, tag, LG_CHANNEL_USER, status);
}

int32_t lugger_irecv(lugger_t *job, void *data, uint64_t bytes, int32_t from, int32_t tag,
                     lugger_request_t **request)
{
    const struct lg_buffer buffer = lg_contiguous(data, bytes);

    return check_pattern(job, from, tag) ?: lg_check_data(data, bytes) ?: check_handle(request) ?: lg_irecv(&job->world, &buffer, from, tag, LG_CHANNEL_USER, request);
}

int32_t lugger_probe(lugger_t *job, int32_t from, int32_t tag, lugger_status_t *status)
{
    struct lugger_status unwanted;
    int rc = check_pattern(job, from, tag)
                 ?: lg_probe(&job->world, from, tag, true, status ?: &unwanted, nullptr);

    return rc < 0 ? rc : 0;
}

int32_t lugger_iprobe(lugger_t *job, int32_t from, int32_t tag, int32_t *found,
                      lugger_status_t *status)
{
    struct lugger_status unwanted;
    int rc = check_pattern(job, from, tag) ?: lg_check_given(found, "the place for the answer") ?: lg_probe(&job->world, from, tag, false, status ?: &unwanted, nullptr);

    if (rc < 0)
        return rc;
    if (!(*found = rc))
        lg_poll_missed(job);
    return 0;
}

static bool is_done(const lugger_t *job, const lugger_request_t *request)
{
    if (request && request->kind == LG_REQUEST_COLLECTIVE)
        return lg_collective_is_done(&job->world, request->loan);
    return !request || lg_request_done(request);
}

/* Waits for a request, which may be nullptr, and frees it unless the job has failed. */
static int finish(lugger_t *job, lugger_request_t **request, lugger_status_t *status)
{
    if (*request && ((*request)->kind == LG_REQUEST_COLLECTIVE
                         ? lg_collective_finish(&job->world, (*request)->loan)
                         : lg_wait_request(job, *request)) < 0)
        return LUGGER_ERR_JOB_FAILED;
    const struct lugger_status *result = *request ? &(*request)->status : &empty_status;
    int rc = lg_status_report(result);

    if (status)
        *status = *result;
    if (*request)
        lg_request_free(job, *request);
    *request = nullptr;
    return rc;
}

int32_t lugger_test(lugger_t *job, lugger_request_t **request, int32_t *done,
                    lugger_status_t *status)
{
    int rc = lg_check_job(job) ?: check_handle(request) ?: lg_check_given(done, "the place for the answer");

    if (rc < 0 || (!is_done(job, *request) && (rc = lg_poll(job)) < 0))
        return rc;
    if ((*done = is_done(job, *request)))
        return finish(job, request, status);
    lg_poll_missed(job);
    return 0;
}

int32_t lugger_wait(lugger_t *job, lugger_request_t **request, lugger_status_t *status)
{
    return lugger_waitall(job, 1, request, status);
}

int32_t lugger_waitall(lugger_t *job, uint64_t count, lugger_request_t **requests,
                       lugger_status_t *statuses)
{
    int rc = lg_check_job(job) ?: count ? check_handle(requests) : 0;

    if (rc < 0)
        return rc;
    for (uint64_t i = 0; i < count && rc != LUGGER_ERR_JOB_FAILED; i++)
        rc = finish(job, &requests[i], statuses ? &statuses[i] : nullptr) ?: rc;
    return rc;
}

int32_t lugger_cancel(lugger_t *job, lugger_request_t *request)
{
    int rc = lg_check_job(job);

    if (rc == 0 && request)
        lg_request_cancel(job, request);
    return rc;
}
