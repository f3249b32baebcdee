/* Locks and groups: who waits for whom, and who does not. */
#include "cases.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define TURNS 60

static long get(const struct window *window, int rank, int cell)
{
    long value;

    MPI_Get(&value, 1, MPI_LONG, rank, window->starts[rank] + cell * sizeof(long), 1, MPI_LONG,
            window->handle);
    MPI_Win_flush(rank, window->handle);
    return value;
}

static void put(const struct window *window, int rank, int cell, long value)
{
    MPI_Put(&value, 1, MPI_LONG, rank, window->starts[rank] + cell * sizeof(long), 1, MPI_LONG,
            window->handle);
    MPI_Win_flush(rank, window->handle);
}

static long cell(const struct window *window, int index)
{
    return __atomic_load_n((long *)window->base + index, __ATOMIC_ACQUIRE);
}

static void tell(int rank)
{
    MPI_Send(nullptr, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD);
}

static void hear(int rank)
{
    MPI_Recv(nullptr, 0, MPI_BYTE, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Writers raise two cells, one after the other. Rank 0 does it with plain stores. */
void locks_exclude(enum flavor flavor)
{
    struct window window = window_open(flavor, 2 * sizeof(long));
    MPI_Win win = window.handle;

    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        for (int i = 0; i < 2; i++) {
            if (me)
                put(&window, 0, i, get(&window, 0, i) + 1);
            else
                ((long *)window.base)[i]++;
        }
        MPI_Win_unlock(0, win);

        turn % 2 ? MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win) : MPI_Win_lock_all(0, win);
        CHECK(get(&window, 0, 0) == get(&window, 0, 1));
        turn % 2 ? MPI_Win_unlock(0, win) : MPI_Win_unlock_all(win);
    }
    window_settle(&window);
    CHECK(me || cell(&window, 0) == ranks * TURNS);
    window_close(&window);
}

/* Readers take the lock over and over until they see the writer's mark, so a writer that could be
 * overtaken for ever would hang this. Before that, all hold the shared lock at once. */
void locks_are_fair(enum flavor flavor)
{
    struct window window = window_open(flavor, sizeof(long));
    MPI_Win win = window.handle;

    for (int writer = 0; writer < ranks; writer++) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        CHECK(get(&window, 0, 0) == writer);
        MPI_Barrier(MPI_COMM_WORLD);
        while (me != writer && get(&window, 0, 0) == writer) {
            usleep(300);
            MPI_Win_unlock(0, win);
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        }
        MPI_Win_unlock(0, win);
        if (me == writer) {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
            put(&window, 0, 0, writer + 1);
            MPI_Win_unlock(0, win);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    window_close(&window);
}

/* Ranks lock two windows in the same order, and use them in either. */
static void lock_in_order(const struct window *first, const struct window *second)
{
    const int last = ranks - 1;

    for (int turn = 0; turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, first->handle);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, second->handle);

        const long count = me % 2 ? get(second, last, 0) : get(first, 0, 0);

        put(second, last, 0, count + 1);
        put(first, 0, 0, count + 1);
        MPI_Win_unlock(0, first->handle);
        MPI_Win_unlock(last, second->handle);
    }
    window_settle(first);
    CHECK(me || cell(first, 0) == ranks * TURNS);
}

/* Ranks 0 and 1 each hold their own lock for reading, a writer waits for each, and then they read
 * each other. It takes four ranks to close the circle. */
static void read_across_waiting_writers(const struct window *window)
{
    if (me < 2)
        MPI_Win_lock_all(0, window->handle);
    MPI_Barrier(MPI_COMM_WORLD);
    if (me < 2) {
        usleep(20000);
        get(window, 1 - me, 0);
        MPI_Win_unlock_all(window->handle);
    } else {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me % 2, 0, window->handle);
        put(window, me % 2, 0, 1);
        MPI_Win_unlock(me % 2, window->handle);
    }
}

/* Ranks 0 and 1 lock ranks 2 and 3 for reading, in opposite orders. Each uses its second lock
 * first, and its first only once a writer waits for it. */
static void read_in_reverse(const struct window *window)
{
    MPI_Win win = window->handle;

    if (me < 2) {
        MPI_Win_lock(MPI_LOCK_SHARED, 2 + me, 0, win);
        MPI_Win_lock(MPI_LOCK_SHARED, 3 - me, 0, win);
        get(window, 3 - me, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (me < 2) {
        usleep(20000);
        get(window, 2 + me, 0);
        MPI_Win_unlock(3 - me, win);
        MPI_Win_unlock(2 + me, win);
    } else if (me < 4) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, win);
        MPI_Win_unlock(me, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void *unlock_later(void *win)
{
    usleep(150000); /* Longer than a second shared lock gives way. */
    MPI_Win_unlock(5 - me, *(MPI_Win *)win);
    return nullptr;
}

/* The same, but each first lock is queued behind its writer before the second is asked for. Ranks 2
 * and 3 keep each other's writers waiting meanwhile. */
static void read_past_a_queued_lock(const struct window *window)
{
    MPI_Win win = window->handle;
    MPI_Request request;
    pthread_t thread;
    long value;

    if (me == 2 || me == 3) {
        MPI_Win_lock(MPI_LOCK_SHARED, 5 - me, 0, win);
        get(window, 5 - me, 0);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (me < 2) {
        usleep(20000);
        MPI_Win_lock(MPI_LOCK_SHARED, 2 + me, 0, win);
        MPI_Rget(&value, 1, MPI_LONG, 2 + me, window->starts[2 + me], 1, MPI_LONG, win, &request);
        MPI_Win_lock(MPI_LOCK_SHARED, 3 - me, 0, win);
        get(window, 3 - me, 0);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Win_unlock(3 - me, win);
        MPI_Win_unlock(2 + me, win);
    } else if (me < 4) {
        CHECK(!pthread_create(&thread, nullptr, unlock_later, &win));
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, me, 0, win);
        MPI_Win_unlock(me, win);
        pthread_join(thread, nullptr);
    }
}

void nested_locks_do_not_deadlock(enum flavor flavor)
{
    struct window first = window_open(flavor, sizeof(long)),
                  second = window_open(flavor, sizeof(long));

    lock_in_order(&first, &second);
    read_across_waiting_writers(&second);
    if (ranks >= 4) {
        read_in_reverse(&first);
        read_past_a_queued_lock(&first);
    }
    window_close(&first);
    window_close(&second);
}

/* Rank 0 makes no MPI call until the others have finished. */
void an_absent_target_delays_nobody(enum flavor flavor)
{
    enum {
        CELLS = 400000
    };
    struct window window = window_open(flavor, CELLS * sizeof(long));
    long *copy = zeroed(CELLS * sizeof(long)), number;
    MPI_Datatype tail, some;

    /* Small blocks up to the last cell, which are first offered to rank 0 itself. */
    MPI_Type_vector(200, 1, 2, MPI_LONG, &tail);
    MPI_Type_create_hindexed_block(1, 1, &(MPI_Aint){(CELLS - 400) * sizeof(long)}, tail, &some);
    MPI_Type_commit(&some);
    while (!me && cell(&window, 0) < (ranks - 1) * TURNS)
        usleep(500);
    for (int turn = 0; me && turn < TURNS; turn++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        if (!turn) {
            MPI_Get(copy, CELLS, MPI_LONG, 0, window.starts[0], CELLS, MPI_LONG, window.handle);
            MPI_Win_flush(0, window.handle);
            copy[CELLS - 1]++;
            MPI_Put(copy + 1, 1, some, 0, window.starts[0] + sizeof(long), 1, some, window.handle);
            MPI_Win_flush(0, window.handle);
        }
        MPI_Fetch_and_op(&(long){1}, &number, MPI_LONG, 0, window.starts[0], MPI_SUM,
                         window.handle);
        MPI_Win_unlock(0, window.handle);
    }
    window_settle(&window);
    CHECK(me || cell(&window, CELLS - 1) == ranks - 1);
    window_close(&window);
    MPI_Type_free(&tail);
    MPI_Type_free(&some);
    free(copy);
}

/* While rank 1 holds a lock of rank 0, the last rank asks for it. Its other traffic goes on. */
void a_held_lock_delays_only_its_waiters(enum flavor flavor)
{
    struct window held = window_open(flavor, sizeof(long)),
                  other = window_open(flavor, sizeof(long));
    const int last = ranks - 1;
    MPI_Request request;
    long seen;

    if (me == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, held.handle);
        put(&held, 0, 0, 1);
        tell(last);
        for (int turn = 0; turn < 20 && !cell(&other, 0); turn++)
            usleep(1000); /* On rank 0's own node, the lock call itself waits. */
        put(&held, 0, 0, 2);
        MPI_Win_unlock(0, held.handle);
    } else if (me == last) {
        hear(1);
        MPI_Win_lock_all(0, other.handle); /* After the other lock, it would wait for that. */
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, held.handle);
        MPI_Rget(&seen, 1, MPI_LONG, 0, held.starts[0], 1, MPI_LONG, held.handle, &request);
        put(&other, 0, 0, 1);
        put(&other, 1, 0, 1);
        MPI_Win_unlock_all(other.handle);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(seen == 2);
        MPI_Win_unlock(0, held.handle);
    }
    window_close(&held);
    window_close(&other);
}

/* Each rank writes to the next one, which changes the cell between its epochs. */
void groups_order_their_epochs(enum flavor flavor)
{
    struct window window = window_open(flavor, sizeof(long));
    const int next = (me + 1) % ranks, previous = (me + ranks - 1) % ranks;
    MPI_Group all, targets, origins;

    MPI_Win_get_group(window.handle, &all);
    MPI_Group_incl(all, 1, &next, &targets);
    MPI_Group_incl(all, 1, &previous, &origins);
    for (long turn = 1; turn <= TURNS; turn++) {
        const int promise = turn % 3 ? 0 : MPI_MODE_NOCHECK;

        *(long *)window.base = 1000 * turn;
        MPI_Win_post(origins, promise, window.handle);
        if (promise)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_start(targets, promise, window.handle);
        if (turn % 5)
            MPI_Accumulate(&turn, 1, MPI_LONG, next, window.starts[next], 1, MPI_LONG, MPI_SUM,
                           window.handle);
        MPI_Win_complete(window.handle);
        if (turn % 2)
            MPI_Win_wait(window.handle);
        for (int done = turn % 2; !done;)
            MPI_Win_test(window.handle, &done);
        CHECK(cell(&window, 0) == 1000 * turn + (turn % 5 ? turn : 0));
    }
    MPI_Group_free(&all);
    MPI_Group_free(&targets);
    MPI_Group_free(&origins);
    window_close(&window);
}

void a_lock_holder_dies(enum flavor flavor)
{
    struct window window = window_open(flavor, sizeof(long));

    if (me == 1) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        put(&window, 0, 0, 1);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (me == 1) {
        usleep(100000);
        raise(SIGKILL);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
    printf("rank %d took the lock and read %ld\n", me, get(&window, 0, 0));
    window_close(&window);
}
