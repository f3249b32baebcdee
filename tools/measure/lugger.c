/* lugger's public API, as a program that links liblugger uses it. */
#include "tools/measure/crew.h"

#include <stdlib.h>
#include <string.h>

static lugger_t *job;
static lugger_request_t *requests[LG_MOST_PENDING];
static uint64_t pending;
static lugger_window_t *window;

static void must(int32_t rc)
{
    if (rc < 0)
        lg_measure_fail("%s", lugger_last_error());
}

static void send_now(const void *data, uint64_t bytes, int32_t to, int32_t tag)
{
    must(lugger_send(job, data, bytes, to, tag));
}

static void recv_now(void *data, uint64_t bytes, int32_t from, int32_t tag)
{
    must(lugger_recv(job, data, bytes, from, tag, nullptr));
}

static void start_send(const void *data, uint64_t bytes, int32_t to, int32_t tag)
{
    must(lugger_isend(job, data, bytes, to, tag, &requests[pending++]));
}

static void start_recv(void *data, uint64_t bytes, int32_t from, int32_t tag)
{
    must(lugger_irecv(job, data, bytes, from, tag, &requests[pending++]));
}

static void wait_for_all(void)
{
    must(lugger_waitall(job, pending, requests, nullptr));
    pending = 0;
}

static void rejoin(void)
{
    must(lugger_barrier(job));
}

static void collective(enum lg_collective_kind kind, bool blocks, const void *out, void *in,
                       uint64_t bytes)
{
#define CALL(name, ...) \
    must(blocks ? lugger_##name(__VA_ARGS__) : lugger_i##name(__VA_ARGS__, &requests[pending++]))
    if (kind == LG_TEST_BARRIER)
        CALL(barrier, job);
    else if (kind == LG_TEST_BROADCAST)
        CALL(broadcast, job, in, bytes, lugger_size(job) - 1);
    else if (kind == LG_TEST_ALLREDUCE)
        CALL(allreduce, job, out, in, bytes / sizeof(double), LUGGER_DOUBLE, LUGGER_SUM);
    else
        CALL(allgather, job, out, in, bytes);
#undef CALL
}

static const char *window_open(uint64_t bytes)
{
    void *base;

    must(lugger_window_allocate(job, bytes, &base, &window));
    memset(base, 0, bytes);
    rejoin();
    return nullptr;
}

static void window_close(void)
{
    must(lugger_window_free(window));
}

static void lock(int32_t target)
{
    must(lugger_window_lock(window, target, LUGGER_LOCK_EXCLUSIVE));
}

static void unlock(int32_t target)
{
    must(lugger_window_unlock(window, target));
}

static void put(const void *data, uint64_t bytes, int32_t target)
{
    must(lugger_put(window, data, bytes, target, 0));
    must(lugger_window_flush(window, target));
}

static void get(void *data, uint64_t bytes, int32_t target)
{
    must(lugger_get(window, data, bytes, target, 0, nullptr));
    must(lugger_window_flush(window, target));
}

static void fetch_add(const int64_t *addend, int64_t *before, int32_t target)
{
    must(lugger_fetch_accumulate(window, addend, before, 1, LUGGER_INT64, LUGGER_SUM, target, 0,
                                 nullptr));
}

int lg_lugger_contender_open(struct lg_crew *crew, struct lg_contender *contender,
                             const char **provider, struct lg_error *err)
{
    int32_t rc;

    if (crew->hosts == 1 && crew->settings.ranks_per_engine == 0)
        setenv("LUGGER_RANKS_PER_ENGINE", "1", 1);
    rc = lugger_init_with(crew->rank, crew->size, crew->allgather, crew->connection, &job);
    if (rc < 0)
        return lg_fail(err, -rc, "%s", lugger_last_error());
    *contender = (struct lg_contender){.rank = crew->rank,
                                       .size = crew->size,
                                       .threads = true,
                                       .collectives = (1U << LG_TEST_ALLTOALL) - 1,
                                       .send = send_now,
                                       .recv = recv_now,
                                       .isend = start_send,
                                       .irecv = start_recv,
                                       .wait = wait_for_all,
                                       .rejoin = rejoin,
                                       .collective = collective,
                                       .window_open = window_open,
                                       .window_close = window_close,
                                       .lock = lock,
                                       .unlock = unlock,
                                       .put = put,
                                       .get = get,
                                       .fetch_add = fetch_add};
    *provider = lugger_provider(job);
    return 0;
}

void lg_lugger_contender_close(void)
{
    if (job)
        must(lugger_finalize(job));
    job = nullptr;
}
