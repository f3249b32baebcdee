/* lugger.h: start, end, errors and version. */
#include "client/api/check.h"
#include "client/pmix.h"

#include <stdio.h>
#include <string.h>

/* The variables are read before the exchange, but a bad one must fail all ranks together. */
static int start(struct lg_start *how, struct lg_settings *settings, int settings_rc,
                 const struct lg_error *veto, lugger_t **job)
{
    struct lg_error note;

    if (how->rank == 0 && lg_settings_find_stray(&note))
        fprintf(stderr, "lugger: %s\n", note.text);
    how->veto = settings_rc < 0 ? veto : nullptr;
    return lg_session_start(how, settings, job);
}

int32_t lugger_init(lugger_t **job)
{
    struct lg_start how = {.allgather = lg_pmix_allgather};
    struct lg_settings settings;
    struct lg_error veto;
    struct lg_pmix *pmix;
    int settings_rc = lg_settings_from_environment(&settings, &veto);
    int rc = lg_check_given(job, "the place for the job");

    if (rc < 0 || (rc = lg_pmix_open(&pmix, &how.rank, &how.size, settings.start_timeout_ns,
                                     lg_last_error())) < 0)
        return rc;
    how.arg = pmix;
    if ((rc = start(&how, &settings, settings_rc, &veto, job)) < 0)
        lg_pmix_close(pmix);
    else
        (*job)->pmix = pmix;
    return rc;
}

int32_t lugger_init_with(int32_t rank, int32_t size, lugger_allgather_fn allgather, void *arg,
                         lugger_t **job)
{
    struct lg_start how = {rank, size, allgather, .arg = arg};
    struct lg_settings settings;
    struct lg_error veto;

    if (!allgather || !job)
        return LG_REFUSE("the allgather function or the place for the job is NULL");
    if (rank < 0 || rank >= size)
        return LG_REFUSE("there is no rank %d in a job of %d", rank, size);
    return start(&how, &settings, lg_settings_from_environment(&settings, &veto), &veto, job);
}

int32_t lugger_finalize(lugger_t *job)
{
    struct lg_pmix *pmix;
    int rc = lg_check_job(job);

    if (rc < 0)
        return rc;
    pmix = job->pmix;
    rc = lg_session_end(job);
    lg_pmix_close(pmix);
    return rc;
}

int32_t lugger_rank(const lugger_t *job)
{
    return job ? job->world.rank : lg_check_job(job);
}

int32_t lugger_size(const lugger_t *job)
{
    return job ? job->world.size : lg_check_job(job);
}

const char *lugger_provider(const lugger_t *job)
{
    return job ? job->provider : "none";
}

const char *lugger_strerror(int32_t code)
{
    switch (code) {
    case LUGGER_OK:
        return "success";
    case LUGGER_ERR_MEMORY:
        return "out of memory";
    case LUGGER_ERR_BUFFER:
        return "a window or a buffer is not accessible memory";
    case LUGGER_ERR_UNAVAILABLE:
        return "no such provider, interface or PMIx server";
    case LUGGER_ERR_ARGUMENT:
        return "a bad argument or setting";
    case LUGGER_ERR_RANGE:
        return "the access lies outside the window";
    case LUGGER_ERR_EPOCH:
        return "the window's epoch does not allow the call";
    case LUGGER_ERR_VERSION:
        return "parts of the job do not speak the same protocol";
    case LUGGER_ERR_TRUNCATED:
        return "the message is longer than the buffer";
    case LUGGER_ERR_JOB_FAILED:
        return "the job has failed";
    default:
        return (code < 0 && code > INT32_MIN ? strerrordesc_np(-code) : nullptr)
                   ?: "not an error code";
    }
}

const char *lugger_last_error(void)
{
    return lg_last_error()->text;
}

const char *lugger_version(void)
{
    return LG_VERSION;
}
