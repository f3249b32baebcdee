/* What lies behind a lugger_t. */
#pragma once

#include "client/session.h"
#include "core/control.h"
#include "core/spin.h"
#include "core/token.h"

#include <pthread.h>

struct lg_pmix;
struct lg_sleeper;

struct lugger {
    struct lg_node node;
    struct lg_rank rank;
    struct lg_comm world, own;

    bool is_crowded; /* The node has more ranks than CPUs for them. Set once all have attached. */

    bool is_serial;       /* See struct lg_start. The unused requests are then in this list, */
    lg_ref spare_request; /* and not in the rank's stack. */

    /* See wait.c. */
    bool (*tend)(void *arg);
    void *tend_arg;
    _Atomic bool tending;
    _Atomic uint64_t next_check_ns;
    pthread_mutex_t sleepers_lock;
    struct lg_sleeper *sleepers;
    uint32_t sleeps;

    int socket; /* To the engine. It is silent until the engine exits. */
    _Atomic uint64_t allocations;
    uint32_t windows_made;
    struct lg_pmix *pmix; /* If lugger_init() opened it. */
    char provider[LG_NAME_BYTES];
    struct lg_settings settings;
};

/* Waiting (wait.c). */

/* As lg_wait(), but after `patience_ns` it returns -ETIMEDOUT, with no message. */
int lg_wait_for(struct lugger *job, lg_condition *condition, void *arg, uint64_t patience_ns);

bool lg_request_condition(void *request); /* That it is done. */

/* Takes the rank's token, unless the job has failed. */
int lg_job_lock(struct lugger *job);

/* Giving way after sends (hand_over.c). */

/* For a call that has left data for another node with the engine, and returns without a wait. */
void lg_job_note_far_send(struct lugger *job);
void lg_job_note_idling(uint64_t now_ns);

/* Failing (failure.c). */

#define LG_CHECK_NS (250 * LG_NS_PER_MS)

static inline bool lg_job_has_failed(struct lugger *job)
{
    return lg_unlikely(lg_load(&job->node.segment->failing));
}

/* Fails the job if its engine has died. It looks once in LG_CHECK_NS. */
void lg_job_check_engine(struct lugger *job, uint64_t now_ns);

/* For a failed job. Waits until nothing can touch the rank's buffers, and reports the cause. */
int lg_job_failure(struct lugger *job);

/* Fails the job with this thread's latest error, and then does the above. */
int lg_job_fail(struct lugger *job);

/* Returns false if the engine still runs after `timeout_ms`. */
bool lg_job_engine_has_gone(struct lugger *job, int timeout_ms);

/* Releases the token, after a step that gave `rc`. */
static inline int lg_job_unlock(struct lugger *job, int64_t rc)
{
    lg_token_release(&job->rank);
    return lg_unlikely(rc < 0) ? lg_job_failure(job) : 0;
}

/* Returns once the send is done, or it is slow and the heap has taken what it can (slow_send.c). */
int lg_send_while_quick(struct lugger *job, struct lugger_request *request);
