/* One step of each test. Data is written before the clock starts and checked after it stops. */
#include "tools/measure/tests.h"

#include <inttypes.h>

#define COUNTER_PIECE_NS (2 * LG_NS_PER_MS)   /* The target computes so long between its calls, */
#define COUNTER_PAUSE_NS (300 * LG_NS_PER_US) /* and the origin so long. */
#define SHORT_COLLECTIVE_BYTES 4096
#define SHORT_COLLECTIVE_REPEATS 8

/* Messages */

double lg_step_latency(struct lg_trial *t)
{
    uint64_t start_ns;
    double ns;

    lg_trial_stamp(t, t->buffers.out, t->step);
    start_ns = lg_now_ns();
    if (t->leads) {
        t->via->send(t->buffers.out, t->bytes, t->peer, t->tag);
        t->via->recv(t->buffers.in, t->bytes, t->peer, t->tag);
    } else {
        t->via->recv(t->buffers.in, t->bytes, t->peer, t->tag);
        t->via->send(t->buffers.out, t->bytes, t->peer, t->tag);
    }
    ns = lg_since_ns(start_ns);
    lg_trial_verify(t, t->buffers.in, t->step, t->peer);
    return ns / 2;
}

static void acknowledge(struct lg_trial *t)
{
    if (t->leads)
        t->via->recv(t->buffers.control, sizeof(*t->buffers.control), t->peer, t->tag);
    else
        t->via->send(t->buffers.control, sizeof(*t->buffers.control), t->peer, t->tag);
}

/* A window of messages, each in a place of its own, and one reply. */
double lg_step_stream(struct lg_trial *t)
{
    const uint32_t window = lg_method_window(t->method, t->bytes);
    uint64_t start_ns;
    double ns;

    for (uint32_t i = 0; t->leads && i < window; i++)
        lg_trial_stamp(t, t->buffers.out + i * t->bytes, t->step + i);
    start_ns = lg_now_ns();
    for (uint32_t i = 0; i < window; i++) {
        if (t->leads)
            t->via->isend(t->buffers.out + i * t->bytes, t->bytes, t->peer, t->tag);
        else
            t->via->irecv(t->buffers.in + i * t->bytes, t->bytes, t->peer, t->tag);
    }
    t->via->wait();
    acknowledge(t);
    ns = lg_since_ns(start_ns);
    for (uint32_t i = 0; !t->leads && i < window; i++)
        lg_trial_verify(t, t->buffers.in + i * t->bytes, t->step + i, t->peer);
    return ns / window;
}

double lg_step_compute(struct lg_trial *t)
{
    uint64_t start_ns;

    lg_trial_meet(t);
    start_ns = lg_now_ns();
    lg_trial_compute(t, t->work_ns);
    return lg_since_ns(start_ns);
}

/* Both start a send and a receive, compute, and wait. The step ends when both have their data. */
double lg_step_exchange(struct lg_trial *t)
{
    uint64_t start_ns;
    double ns;

    lg_trial_stamp(t, t->buffers.out, t->step);
    lg_trial_meet(t);
    start_ns = lg_now_ns();
    t->via->irecv(t->buffers.in, t->bytes, t->peer, t->tag);
    t->via->isend(t->buffers.out, t->bytes, t->peer, t->tag);
    lg_trial_compute(t, t->work_ns);
    t->via->wait();
    acknowledge(t);
    ns = lg_since_ns(start_ns);
    lg_trial_verify(t, t->buffers.in, t->step, t->peer);
    return ns;
}

/* Blocking code: one sends and then computes, the other computes and then receives. */
double lg_step_blocking(struct lg_trial *t)
{
    uint64_t start_ns;
    double ns;

    lg_trial_stamp(t, t->buffers.out, t->step);
    lg_trial_meet(t);
    start_ns = lg_now_ns();
    if (t->leads)
        t->via->send(t->buffers.out, t->bytes, t->peer, t->tag);
    lg_trial_compute(t, t->work_ns);
    if (!t->leads)
        t->via->recv(t->buffers.in, t->bytes, t->peer, t->tag);
    acknowledge(t);
    ns = lg_since_ns(start_ns);
    if (!t->leads)
        lg_trial_verify(t, t->buffers.in, t->step, t->peer);
    return ns;
}

/* One-sided operations. For put and get, the target waits in the library for the next batch. */

static bool checks_round_trip(const struct lg_trial *t)
{
    return t->method->validate || t->step == 0;
}

double lg_step_put(struct lg_trial *t)
{
    uint64_t start_ns;
    double ns;

    if (!t->leads)
        return 0;
    lg_trial_stamp(t, t->buffers.out, t->step);
    start_ns = lg_now_ns();
    t->via->put(t->buffers.out, t->bytes, t->peer);
    ns = lg_since_ns(start_ns);
    if (checks_round_trip(t)) {
        lg_trial_stamp(t, t->buffers.in, t->step + 1);
        t->via->get(t->buffers.in, t->bytes, t->peer);
        lg_trial_verify(t, t->buffers.in, t->step, t->leader);
    }
    return ns;
}

double lg_step_get(struct lg_trial *t)
{
    const uint64_t seed = t->method->validate ? t->step : 0;
    uint64_t start_ns;
    double ns;

    if (!t->leads)
        return 0;
    if (checks_round_trip(t)) {
        lg_trial_stamp(t, t->buffers.out, seed);
        t->via->put(t->buffers.out, t->bytes, t->peer);
    }
    lg_trial_stamp(t, t->buffers.in, seed + 1);
    start_ns = lg_now_ns();
    t->via->get(t->buffers.in, t->bytes, t->peer);
    ns = lg_since_ns(start_ns);
    lg_trial_verify(t, t->buffers.in, seed, t->leader);
    return ns;
}

static void count(struct lg_trial *t, int64_t addend)
{
    t->via->lock(t->partner);
    t->via->fetch_add(&addend, &t->counted, t->partner);
    t->via->unlock(t->partner);
}

/* The leader takes a number from a partner that computes, and only reads it between pieces. */
double lg_step_counter(struct lg_trial *t)
{
    uint64_t start_ns;

    if (!t->leads) {
        for (; t->counted <= (int64_t)t->step; count(t, 0))
            lg_trial_compute(t, COUNTER_PIECE_NS);
        return 0;
    }
    lg_trial_compute(t, COUNTER_PAUSE_NS);
    start_ns = lg_now_ns();
    count(t, 1);
    if (t->counted != (int64_t)t->step)
        lg_measure_fail("wrong data: the counter is %" PRId64 " after %" PRIu64 " additions",
                        t->counted, t->step);
    return lg_since_ns(start_ns);
}

/* Collectives */

static uint64_t first_summed(const struct lg_trial *t)
{
    const uint64_t count = t->bytes / sizeof(double);

    return t->method->validate || count == 0 ? 0 : count - 1;
}

static void stamp_collective(const struct lg_trial *t, uint64_t seed)
{
    const struct lg_contender *via = t->via;

    if (t->variant == LG_TEST_ALLREDUCE)
        for (uint64_t i = first_summed(t); i < t->bytes / sizeof(double); i++)
            ((double *)t->buffers.out)[i] = (double)(seed + i + (uint64_t)via->rank);
    else if (t->variant == LG_TEST_BROADCAST)
        lg_trial_stamp(t, t->buffers.in, seed + (via->rank != via->size - 1));
    else if (t->variant == LG_TEST_ALLGATHER)
        lg_trial_stamp(t, t->buffers.out, seed);
    else if (t->variant == LG_TEST_ALLTOALL)
        for (int32_t to = 0; to < via->size; to++)
            lg_trial_stamp(t, t->buffers.out + to * t->bytes, seed + to);
}

static void verify_sums(const struct lg_trial *t, uint64_t seed)
{
    const double ranks = t->via->size, *sums = (const double *)t->buffers.in;

    for (uint64_t i = first_summed(t); i < t->bytes / sizeof(double); i++) {
        const double right = ranks * (double)(seed + i) + ranks * (ranks - 1) / 2;

        if (sums[i] != right)
            lg_measure_fail("wrong data: sum %" PRIu64 " is %g on rank %d, not %g", i, sums[i],
                            t->via->rank, right);
    }
}

static void verify_collective(const struct lg_trial *t, uint64_t seed)
{
    const struct lg_contender *via = t->via;

    if (t->variant == LG_TEST_ALLREDUCE)
        verify_sums(t, seed);
    else if (t->variant == LG_TEST_BROADCAST)
        lg_trial_verify(t, t->buffers.in, seed, via->size - 1);
    else if (t->variant != LG_TEST_BARRIER)
        for (int32_t from = 0; from < via->size; from++)
            lg_trial_verify(t, t->buffers.in + from * t->bytes,
                            seed + (t->variant == LG_TEST_ALLTOALL ? via->rank : 0), from);
}

/* Short ones run back to back, since ranks leave a barrier further apart than one of them takes.
 * A broadcast never does: its root would run ahead. */
double lg_step_collective(struct lg_trial *t)
{
    const bool is_short = t->bytes <= SHORT_COLLECTIVE_BYTES && t->variant != LG_TEST_BROADCAST;
    const int repeats = is_short ? SHORT_COLLECTIVE_REPEATS : 1;
    uint64_t start_ns;
    double ns;

    stamp_collective(t, t->step);
    if (!is_short)
        lg_trial_meet(t);
    start_ns = lg_now_ns();
    for (int i = 0; i < repeats; i++)
        t->via->collective(t->variant, true, t->buffers.out, t->buffers.in, t->bytes);
    ns = lg_since_ns(start_ns);
    verify_collective(t, t->step);
    return ns / repeats;
}

double lg_step_nonblocking(struct lg_trial *t)
{
    uint64_t start_ns;
    double ns;

    stamp_collective(t, t->step);
    lg_trial_meet(t);
    start_ns = lg_now_ns();
    t->via->collective(t->variant, false, t->buffers.out, t->buffers.in, t->bytes);
    lg_trial_compute(t, t->work_ns);
    t->via->wait();
    lg_trial_meet(t); /* The step ends when the last rank is done. */
    ns = lg_since_ns(start_ns);
    verify_collective(t, t->step);
    return ns;
}
