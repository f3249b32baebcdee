#include "client/advise/call.h"

#include "client/advise/meeting.h"
#include "client/advise/slack.h"
#include "client/advise/timeline.h"

#include <pthread.h>

/* Reading the fine clock twice and the accounts that follow take about 0.1 us. Where calls come
 * faster than this, short ones are timed by the coarse clock: right on average, and far cheaper. */
#define DENSE_PERIOD_NS (10 * LG_NS_PER_US)
#define ALWAYS_TIMED_CALLS 64
#define SMALL_CALL_BYTES (16 * LG_KIB)

static _Atomic bool is_recording;
static bool is_threaded;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static thread_local bool is_inside __attribute__((tls_model("initial-exec")));

static struct {
    uint64_t start_ns;
    uint64_t paused_ns, paused_at_ns; /* The latter is 0 while the profile is on. */
    unsigned threads_inside;          /* In timed calls. While there is one, no work is done. */
    struct lg_site *last_site;
    uint64_t left_ns; /* The end of the last timed call, plus the untimed calls since. */
    uint64_t work_ns;
    uint64_t held_ns; /* Spent in MPI since the last computation to speak of. */
    uint64_t tick_ns, tick_calls;
    bool is_dense;
} rank;

static inline void lock(void)
{
    if (is_threaded)
        pthread_mutex_lock(&mutex);
}

static inline void unlock(void)
{
    if (is_threaded)
        pthread_mutex_unlock(&mutex);
}

void lg_calls_start(bool threaded)
{
    is_threaded = threaded;
    rank.start_ns = rank.left_ns = lg_now_ns();
    lg_timeline_start(rank.start_ns);
    lg_store(&is_recording, true);
}

static struct lg_gap end_gap(uint64_t now_ns)
{
    struct lg_gap gap = {.end_ns = now_ns};

    if (!rank.threads_inside && now_ns > rank.left_ns) {
        gap.after = rank.last_site;
        gap.ns = now_ns - rank.left_ns;
    }
    if (gap.after)
        gap.after->following_ns += gap.ns;
    if (gap.ns > rank.held_ns / 4)
        rank.held_ns = 0;
    rank.work_ns += gap.ns;
    return gap;
}

void lg_calls_pause(bool paused)
{
    const uint64_t now_ns = lg_now_ns();

    if (!lg_load(&is_recording))
        return;
    lock();
    if (paused && !rank.paused_at_ns) {
        const struct lg_gap gap = end_gap(now_ns);

        lg_slack_gap_ends(&gap);
        lg_slack_stop();
        rank.paused_at_ns = now_ns;
    } else if (!paused && rank.paused_at_ns) {
        rank.paused_ns += now_ns - rank.paused_at_ns;
        rank.paused_at_ns = 0;
        rank.left_ns = now_ns;
        rank.last_site = nullptr;
    }
    unlock();
}

void lg_calls_end(struct lg_profile_rank *profile)
{
    lg_calls_pause(true);
    lg_store(&is_recording, false);
    profile->start_ns = rank.start_ns;
    profile->span_ns = lg_now_ns() - rank.start_ns;
    profile->wall_ns = rank.paused_at_ns - rank.start_ns - rank.paused_ns;
}

static inline bool needs_timing(const struct lg_site *site, uint64_t coarse_ns)
{
    if (coarse_ns != rank.tick_ns) {
        rank.is_dense = coarse_ns - rank.tick_ns < rank.tick_calls * DENSE_PERIOD_NS;
        rank.tick_ns = coarse_ns;
        rank.tick_calls = 0;
    }
    rank.tick_calls++;
    return !rank.is_dense || lg_slack_is_watching || site->calls < ALWAYS_TIMED_CALLS ||
           site->blocked_ns > site->calls * DENSE_PERIOD_NS ||
           site->latest_bytes > SMALL_CALL_BYTES || lg_timeline_wants_events(coarse_ns);
}

bool lg_call_begin(struct lg_call *call, const char *function, enum lg_call_kind kind,
                   const void *return_address, const void *frame)
{
    if (is_inside || !lg_load(&is_recording))
        return false;

    const int saved_errno = errno;

    lock();
    *call = (struct lg_call){.site = lg_site_find((uintptr_t)return_address, frame, function, kind),
                             .begin_ns = lg_clock_ns(CLOCK_MONOTONIC_COARSE),
                             .is_counted = !rank.paused_at_ns};
    if (call->site && call->is_counted && needs_timing(call->site, call->begin_ns)) {
        const struct lg_gap gap = end_gap(lg_now_ns());

        lg_slack_gap_ends(&gap);
        rank.threads_inside++;
        call->is_timed = true;
        call->begin_ns = lg_slack_call_begins(call->site) ? lg_now_ns() : gap.end_ns;
        call->work_ns = rank.work_ns;
        call->held_ns = rank.held_ns;
    }
    unlock();
    errno = saved_errno;
    is_inside = call->site;
    return is_inside;
}

void lg_call_settle(struct lg_call *call)
{
    call->end_ns = call->is_timed ? lg_now_ns() : lg_clock_ns(CLOCK_MONOTONIC_COARSE);
    lock();
}

void lg_call_start(struct lg_call *call, struct lg_operation *operation)
{
    operation->site = call->site;
    operation->started_ns = call->is_timed ? call->begin_ns : 0;
    operation->started_work_ns = rank.work_ns;
    operation->held_ns = call->held_ns;
    if (operation->role != LG_ROLE_RECEIVE)
        lg_meeting_number(operation);
    if (call->site->kind == LG_CALL_START)
        call->bytes += lg_operation_bytes(operation);
    if (call->is_timed)
        lg_slack_operation_starts(call->site, operation);
}

static void read_status(struct lg_operation *operation, const MPI_Status *status)
{
    struct lg_area *area = &operation->areas[LG_INCOMING];

    operation->peer = lg_mpi_status_is_cancelled(status) ? MPI_PROC_NULL : status->MPI_SOURCE;
    operation->tag = status->MPI_TAG;
    lg_area_shorten(area, operation->peer < 0 ? 0 : lg_mpi_status_bytes(status));
    lg_meeting_number(operation);
}

void lg_call_complete(struct lg_call *call, struct lg_operation *operation,
                      const MPI_Status *status)
{
    struct lg_site *site = call->site;

    if (operation->role == LG_ROLE_RECEIVE)
        read_status(operation, status);

    const uint64_t bytes = lg_operation_bytes(operation);

    call->bytes += bytes;
    if (!call->is_timed)
        return;
    if (operation->site != site && bytes >= call->largest_bytes) {
        call->largest_bytes = bytes;
        call->covered_ns = call->work_ns - lg_min(operation->started_work_ns, call->work_ns);
    }
    if (operation->site != site && bytes >= site->start_bytes) {
        site->start = operation->site;
        site->start_bytes = bytes;
    }
    lg_meeting_keep(site, operation, call->operations, call->begin_ns, call->end_ns);
    lg_slack_operation_completes(site, operation);
}

static void end_timed(const struct lg_call *call, uint64_t blocked_ns)
{
    const int saved_errno = errno;
    struct lg_site *site = call->site;

    site->covered_ns += lg_min(call->covered_ns, blocked_ns);
    lg_timeline_add_event(site, call->begin_ns, call->end_ns, call->bytes);
    rank.threads_inside--;
    rank.held_ns += blocked_ns;
    rank.last_site = site;
    rank.left_ns = lg_slack_call_ends(site, blocked_ns, call->end_ns) ? lg_now_ns() : call->end_ns;
    errno = saved_errno;
}

int lg_call_end(struct lg_call *call)
{
    const uint64_t blocked_ns = call->end_ns - call->begin_ns;
    struct lg_site *site = call->site;

    if (call->is_counted) {
        site->calls++;
        site->bytes += call->bytes;
        site->latest_bytes = call->bytes;
        site->blocked_ns += blocked_ns;
        if (blocked_ns)
            lg_timeline_add_time(site->kind, call->begin_ns, call->end_ns);
    }
    if (call->is_timed)
        end_timed(call, blocked_ns);
    else
        rank.left_ns += blocked_ns;
    unlock();
    is_inside = false;
    return call->rc;
}

int lg_call_blocking(struct lg_call *call, struct lg_operation *operations, size_t count,
                     const MPI_Status *status)
{
    lg_call_settle(call);
    call->operations = count;
    for (size_t i = 0; i < count; i++)
        lg_call_start(call, &operations[i]);
    for (size_t i = 0; i < count; i++)
        lg_call_complete(call, &operations[i], status);
    return lg_call_end(call);
}

int lg_call_simple(struct lg_call *call, const struct lg_area *area, enum lg_direction direction)
{
    lg_call_settle(call);
    if (area) {
        struct lg_operation operation = {};

        operation.areas[direction] = *area;
        lg_call_start(call, &operation);
        call->bytes = area->bytes;
    }
    return lg_call_end(call);
}
