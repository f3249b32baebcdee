/* The windows of lugger.h, on three or more ranks under a PMIx launcher. */
#include <lugger.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) CHECK((call) == LUGGER_OK)
#define REFUSED(code, words, call) CHECK((call) == (code) && strstr(lugger_last_error(), words))

#define CELLS 100000
#define THREADS 3
#define TURNS 200

static lugger_t *job;
static int32_t me, ranks, next, previous;

[[noreturn]] static void fail(int line, const char *condition)
{
    fprintf(stderr, "rank %d, line %d: %s (%s)\n", me, line, condition, lugger_last_error());
    exit(1);
}

static void move_data(lugger_window_t *window, const int64_t *cells, uint64_t offset)
{
    static int64_t data[CELLS], back[CELLS];
    lugger_request_t *request;
    int32_t done = 0;

    for (int i = 0; i < CELLS; i++)
        data[i] = next * 1000000 + i;
    OK(lugger_window_fence(window));
    OK(lugger_put(window, data, sizeof(data), next, offset));
    OK(lugger_window_fence(window));
    CHECK(cells[0] == me * 1000000 && cells[CELLS - 1] == me * 1000000 + CELLS - 1);

    OK(lugger_window_post(window, &previous, 1));
    OK(lugger_window_start(window, &next, 1));
    OK(lugger_accumulate(window, data, CELLS, LUGGER_INT64, LUGGER_SUM, next, offset));
    OK(lugger_window_complete(window));
    while (!done)
        OK(lugger_window_test(window, &done));
    CHECK(cells[7] == 2 * (me * 1000000 + 7));

    OK(lugger_window_lock(window, next, LUGGER_LOCK_EXCLUSIVE));
    OK(lugger_get(window, back, sizeof(back), next, offset, &request));
    OK(lugger_wait(job, &request, nullptr));
    for (int i = 0; i < CELLS; i++)
        CHECK(back[i] == 2 * data[i]);
    OK(lugger_compare_swap(window, &data[1], &data[2], &back[0], LUGGER_INT64, next, offset,
                           nullptr));
    OK(lugger_compare_swap(window, &data[3], &(int64_t){2 * data[0]}, &back[1], LUGGER_INT64, next,
                           offset, nullptr));
    OK(lugger_fetch_accumulate(window, nullptr, &back[2], 1, LUGGER_INT64, LUGGER_NO_OP, next,
                               offset, nullptr));
    OK(lugger_window_unlock(window, next));
    CHECK(back[0] == 2 * data[0] && back[1] == 2 * data[0] && back[2] == data[3]);
}

static void each_kind_of_window_moves_data(void)
{
    static int64_t own[CELLS];
    uint64_t address = (uintptr_t)own, theirs;
    lugger_window_t *window;
    void *cells;

    OK(lugger_window_allocate(job, sizeof(own), &cells, &window));
    move_data(window, cells, 0);
    OK(lugger_window_free(window));

    OK(lugger_window_create(job, own, sizeof(own), &window));
    move_data(window, own, 0);
    OK(lugger_window_free(window));

    OK(lugger_window_create_dynamic(job, &window));
    OK(lugger_window_attach(window, own, sizeof(own) / 2));
    OK(lugger_window_attach(window, own + CELLS / 2, sizeof(own) / 2));
    OK(lugger_send(job, &address, sizeof(address), previous, 0));
    OK(lugger_recv(job, &theirs, sizeof(theirs), next, 0, nullptr));
    move_data(window, own, theirs);
    OK(lugger_window_fence(window));
    OK(lugger_window_detach(window, own));
    OK(lugger_window_fence(window));
    OK(lugger_window_lock(window, next, LUGGER_LOCK_SHARED));
    REFUSED(LUGGER_ERR_RANGE, "outside",
            lugger_put(window, own, 8, next, theirs) ?: lugger_window_flush(window, next));
    OK(lugger_window_unlock(window, next));
    OK(lugger_window_free(window));
}

static void *count(void *window)
{
    for (int turn = 0; turn < TURNS; turn++) {
        int64_t before = -1;

        OK(lugger_fetch_accumulate(window, &(int64_t){1}, &before, 1, LUGGER_INT64, LUGGER_SUM,
                                   turn % ranks, 0, nullptr));
        OK(turn % 2 ? lugger_window_flush_local(window, turn % ranks)
                    : lugger_window_flush(window, LUGGER_ALL_RANKS));
        CHECK(before >= 0);
    }
    return nullptr;
}

static void threads_share_an_epoch(void)
{
    pthread_t threads[THREADS];
    lugger_window_t *window;
    int64_t counter = 0;

    OK(lugger_window_create(job, &counter, sizeof(counter), &window));
    OK(lugger_window_lock(window, LUGGER_ALL_RANKS, LUGGER_LOCK_SHARED));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], nullptr, count, window));
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], nullptr);
    OK(lugger_window_unlock(window, LUGGER_ALL_RANKS));
    OK(lugger_window_free(window));
    CHECK(counter == ranks * THREADS * ((TURNS + ranks - 1 - me) / ranks));
}

static void bad_calls_are_refused(void)
{
    const int32_t falling[] = {1, 0};
    lugger_window_t *window;
    int64_t cell = 0;
    void *base;

    REFUSED(LUGGER_ERR_MEMORY, "heap",
            lugger_window_allocate(job, me == 1 ? UINT64_C(1) << 60 : 8, &base, &window));
    OK(lugger_window_create(job, &cell, sizeof(cell), &window));
    REFUSED(LUGGER_ERR_EPOCH, "no access epoch", lugger_put(window, &cell, 8, next, 0));
    REFUSED(LUGGER_ERR_ARGUMENT, "exclusive",
            lugger_window_lock(window, LUGGER_ALL_RANKS, LUGGER_LOCK_EXCLUSIVE));
    REFUSED(LUGGER_ERR_ARGUMENT, "rising", lugger_window_post(window, falling, 2));
    REFUSED(LUGGER_ERR_ARGUMENT, "not dynamic", lugger_window_attach(window, &cell, 8));
    OK(lugger_window_lock(window, LUGGER_ALL_RANKS, LUGGER_LOCK_UNCHECKED));
    REFUSED(LUGGER_ERR_RANGE, "which has 8 bytes", lugger_put(window, &cell, 8, next, 1));
    REFUSED(LUGGER_ERR_RANGE, "outside", lugger_put(window, &cell, 8, next, UINT64_MAX - 3));
    REFUSED(LUGGER_ERR_ARGUMENT, "no rank", lugger_put(window, &cell, 8, ranks, 0));
    REFUSED(LUGGER_ERR_ARGUMENT, "NULL", lugger_get(window, nullptr, 8, next, 0, nullptr));
    REFUSED(LUGGER_ERR_ARGUMENT, "NULL", lugger_put(nullptr, &cell, 8, next, 0));
    REFUSED(LUGGER_ERR_ARGUMENT, "not defined",
            lugger_accumulate(window, &cell, 1, LUGGER_DOUBLE, LUGGER_BOR, next, 0));
    REFUSED(LUGGER_ERR_ARGUMENT, "integer",
            lugger_compare_swap(window, &cell, &cell, &cell, LUGGER_DOUBLE, next, 0, nullptr));
    REFUSED(LUGGER_ERR_EPOCH, "still in an epoch", lugger_window_free(window));
    OK(lugger_window_unlock(window, LUGGER_ALL_RANKS));
    OK(lugger_window_free(window));
}

int main(void)
{
    OK(lugger_init(&job));
    me = lugger_rank(job);
    ranks = lugger_size(job);
    next = (me + 1) % ranks;
    previous = (me + ranks - 1) % ranks;
    each_kind_of_window_moves_data();
    threads_share_an_epoch();
    bad_calls_are_refused();
    OK(lugger_finalize(job));
    if (!me)
        puts("passed");
    return 0;
}
