#include "tools/measure/tests.h"

#include <pthread.h>
#include <string.h>

#define WAITER_TAG (LG_LANES - 1)
#define THREADS_TIME_FACTOR 4 /* A mean needs several of the scheduler's slices. */

static const struct lg_test tests[] = {
    {"latency", lg_step_latency, .kind = LG_KIND_PAIR},
    {"stream", lg_step_stream, .kind = LG_KIND_PAIR},
    {"compute", lg_step_compute, .kind = LG_KIND_PAIR},
    {"exchange", lg_step_exchange, LG_KIND_PAIR, .overlap = true},
    {"blocking", lg_step_blocking, LG_KIND_PAIR, .overlap = true},
    {"threads-1", lg_step_latency, LG_KIND_THREADS, 1, .by_mean = true},
    {"threads-4", lg_step_latency, LG_KIND_THREADS, 4, .by_mean = true},
    {"counter", lg_step_counter, LG_KIND_WINDOW, .by_mean = true},
    {"put", lg_step_put, .kind = LG_KIND_WINDOW},
    {"get", lg_step_get, .kind = LG_KIND_WINDOW},
    {"barrier", lg_step_collective, LG_KIND_COLLECTIVE, .variant = LG_TEST_BARRIER},
    {"broadcast", lg_step_collective, LG_KIND_COLLECTIVE, .variant = LG_TEST_BROADCAST},
    {"allreduce", lg_step_collective, LG_KIND_COLLECTIVE, .variant = LG_TEST_ALLREDUCE},
    {"allgather", lg_step_collective, LG_KIND_COLLECTIVE, .variant = LG_TEST_ALLGATHER},
    {"alltoall", lg_step_collective, LG_KIND_COLLECTIVE, .variant = LG_TEST_ALLTOALL},
    {"ibroadcast", lg_step_nonblocking, LG_KIND_COLLECTIVE, LG_TEST_BROADCAST, .overlap = true},
    {"iallreduce", lg_step_nonblocking, LG_KIND_COLLECTIVE, LG_TEST_ALLREDUCE, .overlap = true},
    {"ialltoall", lg_step_nonblocking, LG_KIND_COLLECTIVE, LG_TEST_ALLTOALL, .overlap = true},
};

const struct lg_test *lg_test_find(const char *name)
{
    for (size_t i = 0; i < LG_COUNT(tests); i++)
        if (strcmp(name, tests[i].name) == 0)
            return &tests[i];
    return nullptr;
}

static uint64_t lane_bytes(uint64_t bytes)
{
    return lg_round_up(bytes, LG_LINE);
}

uint64_t lg_test_span(const struct lg_test *test, const struct lg_method *method, uint64_t bytes,
                      int32_t ranks)
{
    if (test->step == lg_step_stream)
        return bytes * lg_method_window(method, bytes);
    if (test->kind == LG_KIND_THREADS)
        return lane_bytes(bytes) * LG_LANES;
    if (test->kind == LG_KIND_COLLECTIVE &&
        (test->variant == LG_TEST_ALLGATHER || test->variant == LG_TEST_ALLTOALL))
        return bytes * (uint64_t)ranks;
    return bytes;
}

static bool in_pair(const struct lg_trial *trial)
{
    return trial->leads || trial->via->rank == trial->partner;
}

static int run_parts(const struct lg_test *test, struct lg_trial *trial, struct lg_figures *figures)
{
    const uint64_t work_ns = trial->work_ns;

    if (!trial->everyone && !in_pair(trial))
        return 0;
    trial->work_ns = test->overlap ? 0 : work_ns;
    lg_trial_sample(trial, test->step, &figures[LG_PART_ALONE]);
    if (!test->overlap || work_ns == 0)
        return 1;
    trial->work_ns = work_ns;
    lg_trial_sample(trial, test->step, &figures[LG_PART_BOTH]);
    lg_trial_sample(trial, lg_step_compute, &figures[LG_PART_WORK]);
    return LG_PARTS;
}

struct lane {
    pthread_t thread;
    struct lg_trial trial;
    struct lg_figures figures;
};

static void *talk(void *arg)
{
    struct lane *lane = arg;

    lg_trial_sample(&lane->trial, lg_step_latency, &lane->figures);
    return nullptr;
}

static void *wait_for_the_end(void *arg)
{
    const struct lg_trial *trial = &((struct lane *)arg)->trial;

    trial->via->recv(trial->buffers.in, 0, trial->peer, WAITER_TAG);
    return nullptr;
}

static void start_lane(struct lane *lane, const struct lg_trial *trial, int32_t tag,
                       void *(*body)(void *))
{
    *lane = (struct lane){.trial = *trial};
    lane->trial.tag = tag;
    lane->trial.buffers.out += tag * lane_bytes(trial->bytes);
    lane->trial.buffers.in += tag * lane_bytes(trial->bytes);
    errno = pthread_create(&lane->thread, nullptr, body, lane);
    if (errno)
        lg_measure_fail("cannot start a thread: %m");
}

static int run_threads(struct lg_trial trial, struct lg_figures *figures)
{
    struct lg_method method = *trial.method;
    struct lane talkers[LG_LANES], waiter;
    double means[LG_LANES];

    if (!trial.via->threads || !in_pair(&trial))
        return 0;
    method.time_ns *= THREADS_TIME_FACTOR;
    trial.method = &method;
    start_lane(&waiter, &trial, WAITER_TAG, wait_for_the_end);
    for (int i = 0; i < trial.variant; i++)
        start_lane(&talkers[i], &trial, i, talk);
    for (int i = 0; i < trial.variant; i++) {
        pthread_join(talkers[i].thread, nullptr);
        means[i] = talkers[i].figures.mean;
    }
    trial.via->send(trial.buffers.out, 0, trial.peer, WAITER_TAG);
    pthread_join(waiter.thread, nullptr);
    lg_figures_of(means, (uint32_t)trial.variant, figures);
    return 1;
}

static int run_on_window(const struct lg_test *test, struct lg_trial *trial,
                         struct lg_figures *figures, const char **refusal)
{
    const struct lg_contender *via = trial->via;
    const bool holds_lock = trial->leads && test->step != lg_step_counter;
    int parts;

    if (!via->window_open)
        return 0;
    via->rejoin();
    *refusal = via->window_open(lg_round_up(trial->bytes + 1, LG_LINE));
    if (*refusal)
        return 0;
    if (holds_lock)
        via->lock(trial->partner);
    parts = run_parts(test, trial, figures);
    if (holds_lock)
        via->unlock(trial->partner);
    via->rejoin();
    via->window_close();
    return parts;
}

int lg_test_run(const struct lg_test *test, struct lg_trial trial,
                struct lg_figures figures[LG_PARTS], const char **refusal)
{
    *refusal = nullptr;
    trial.leads = trial.via->rank == trial.leader;
    trial.peer = trial.leads ? trial.partner : trial.leader;
    trial.everyone = test->kind == LG_KIND_COLLECTIVE;
    trial.variant = test->variant;
    if (test->kind == LG_KIND_THREADS)
        return run_threads(trial, figures);
    if (test->kind == LG_KIND_WINDOW)
        return run_on_window(test, &trial, figures, refusal);
    if (trial.everyone) {
        if (!(trial.via->collectives & 1U << test->variant))
            return 0;
        trial.via->rejoin();
    }
    return run_parts(test, &trial, figures);
}
