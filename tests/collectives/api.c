/* Runs every collective of lugger.h in both forms, under a PMIx launcher. With the argument
 * "death", the last rank dies in one, and the others report what their call returned. */
#include <lugger.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_COUNT 400009 /* More slices than one call keeps in flight. */
#define MOST_RANKS 64

static lugger_t *job;
static int32_t rank, size;
static bool blocks;
static int64_t *in, *out;

static void check(bool holds, int line, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "api.c:%d: rank %d: %s fails; last error: %s\n", line, rank, what,
            lugger_last_error());
    exit(1);
}

#define CHECK(condition) check(condition, __LINE__, #condition)

#define RUN(name, ...)                                                                         \
    do {                                                                                       \
        lugger_request_t *request = nullptr;                                                   \
        CHECK(!(blocks ? lugger_##name(__VA_ARGS__) : lugger_i##name(__VA_ARGS__, &request))); \
        CHECK(!lugger_wait(job, &request, nullptr));                                           \
    } while (0)

static int64_t value(int32_t owner, uint64_t index)
{
    return (owner + 1) * ((int64_t)index + 1);
}

static void reset(void)
{
    for (uint64_t i = 0; i < MOST_COUNT; i++)
        in[i] = value(rank, i);
    memset(out, 0, (MOST_COUNT + 2 * MOST_RANKS) * sizeof(*out));
}

/* Whether `data` holds `count` values of `owner`. A sum is the value of a rank beyond the last. */
static bool holds(const int64_t *data, uint64_t count, int32_t owner)
{
    for (uint64_t i = 0; i < count; i++)
        if (data[i] != value(owner, i))
            return false;
    return true;
}

static void broadcasts_and_reduces(uint64_t count)
{
    const int32_t root = (int32_t)(count % (uint64_t)size), sum = size * (size + 1) / 2 - 1;

    reset();
    RUN(reduce, job, in, rank == root ? out : nullptr, count, LUGGER_INT64, LUGGER_SUM, root);
    CHECK(rank != root || (holds(out, count, sum) && !out[count]));
    RUN(allreduce, job, in, out, count, LUGGER_INT64, LUGGER_MAX);
    CHECK(holds(out, count, size - 1) && !out[count]);
    RUN(broadcast, job, in, count * sizeof(*in), root);
    CHECK(holds(in, count, root) && in[count] == value(rank, count));
    RUN(allreduce, job, in, in, count, LUGGER_INT64, LUGGER_SUM);
    CHECK(holds(in, count, size * (root + 1) - 1));
    RUN(barrier, job);
}

static void gathers(uint64_t count)
{
    uint64_t bytes[MOST_RANKS] = {}, offsets[MOST_RANKS] = {};

    reset();
    RUN(allgather, job, in, out, count * sizeof(*in));
    for (int32_t i = 0; i < size; i++) {
        CHECK(holds(out + i * count, count, i));
        bytes[i] = count * (uint64_t)(i % 3) / 2 * sizeof(*in);
        offsets[i] = (uint64_t)(size - 1 - i) * (count + 1) * sizeof(*in);
    }
    reset();
    RUN(allgatherv, job, in, out, bytes, offsets);
    for (int32_t i = 0; i < size; i++)
        CHECK(holds(out + offsets[i] / 8, bytes[i] / 8, i) && !out[(offsets[i] + bytes[i]) / 8]);
    RUN(allgatherv, job, in, out, bytes, nullptr);
    for (uint64_t i = 0, at = 0; i < (uint64_t)size; at += bytes[i++] / 8)
        CHECK(holds(out + at, bytes[i] / 8, (int32_t)i));
}

/* Long and short calls in turn, more than the ring has slots, which finish last first. */
static void many_at_once(void)
{
    enum {
        CALLS = 40,
        LONG_COUNT = 300000
    };
    lugger_request_t *requests[CALLS];
    int64_t *sums[CALLS];

    for (int i = 0; i < CALLS; i++) {
        const uint64_t count = i % 16 == 3 ? LONG_COUNT : 2;

        CHECK((sums[i] = calloc(count, sizeof(int64_t))) != nullptr);
        sums[i][0] = sums[i][count - 1] = i;
        CHECK(!lugger_iallreduce(job, sums[i], sums[i], count, LUGGER_INT64, LUGGER_SUM,
                                 &requests[i]));
        CHECK(!lugger_cancel(job, requests[i]));
    }
    for (int i = CALLS; i-- > 0;) {
        for (int32_t done = (i + rank) % 2; !done;)
            CHECK(!lugger_test(job, &requests[i], &done, nullptr));
        CHECK(!lugger_wait(job, &requests[i], nullptr) && !requests[i]);
        CHECK(sums[i][0] == (int64_t)i * size &&
              sums[i][i % 16 == 3 ? LONG_COUNT - 1 : 1] == sums[i][0]);
        free(sums[i]);
    }
}

static void check_refused(int32_t rc, const char *words)
{
    check(rc == LUGGER_ERR_ARGUMENT && strstr(lugger_last_error(), words), __LINE__, words);
}

static void refusals(void)
{
    uint64_t bytes[MOST_RANKS] = {8, 8};

    check_refused(lugger_barrier(nullptr), "the job is NULL");
    check_refused(lugger_ibarrier(job, nullptr), "the place for the request");
    check_refused(lugger_broadcast(job, in, 8, size), "there is no rank");
    check_refused(lugger_broadcast(job, nullptr, 8, 0), "is NULL");
    check_refused(lugger_allreduce(job, in, nullptr, 1, LUGGER_INT64, LUGGER_SUM), "is NULL");
    check_refused(lugger_allreduce(job, in, out, 1, 0, LUGGER_SUM), "none of the element types");
    check_refused(lugger_allreduce(job, in, out, 1, LUGGER_FLOAT, LUGGER_BOR), "does not reduce");
    check_refused(lugger_reduce(job, in, out, 1, LUGGER_INT8, LUGGER_NO_OP, 0), "does not reduce");
    check_refused(lugger_reduce(job, in, out, UINT64_MAX / 4, LUGGER_INT64, LUGGER_SUM, 0),
                  "do not fit");
    check_refused(lugger_allgather(job, in, nullptr, 8), "is NULL");
    check_refused(lugger_allgatherv(job, in, out, nullptr, nullptr), "the array of lengths");
    check_refused(lugger_allgatherv(job, in, nullptr, bytes, nullptr), "is NULL");
    check_refused(lugger_allgatherv(job, in, out, bytes, (uint64_t[MOST_RANKS]){UINT64_MAX}),
                  "does not fit");
}

static void lose_a_rank(void)
{
    lugger_request_t *request;

    CHECK(!lugger_barrier(job));
    if (rank == 0) /* It joins too late, so the collective cannot end first. */
        lugger_recv(job, nullptr, 0, size - 1, 0, nullptr);
    int32_t rc =
        lugger_iallreduce(job, in, out, MOST_COUNT - 1, LUGGER_INT64, LUGGER_SUM, &request);

    if (rank == size - 1)
        raise(SIGKILL);
    rc = rc ? rc : lugger_wait(job, &request, nullptr);
    CHECK(rc == LUGGER_ERR_JOB_FAILED && lugger_barrier(job) == rc);
    printf("failed: %s\n", lugger_last_error());
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const uint64_t counts[] = {0, 1, 100, 5000, MOST_COUNT - 1};

    CHECK(!lugger_init(&job));
    rank = lugger_rank(job);
    size = lugger_size(job);
    in = calloc(MOST_COUNT, sizeof(*in));
    out = calloc(MOST_COUNT + 2 * MOST_RANKS, sizeof(*out));
    CHECK(in && out && size <= MOST_RANKS);
    if (argc > 1 && strcmp(argv[1], "death") == 0) {
        lose_a_rank();
        return lugger_finalize(job) != LUGGER_ERR_JOB_FAILED;
    }
    refusals();
    for (size_t i = 0; i < 2 * sizeof(counts) / sizeof(*counts); i++) {
        blocks = i % 2;
        broadcasts_and_reduces(counts[i / 2]);
        gathers((counts[i / 2] + (uint64_t)size - 1) / (uint64_t)size);
    }
    many_at_once();
    CHECK(!lugger_finalize(job));
    puts("ok");
    return 0;
}
