/* Accumulates: their arithmetic, their atomicity and their order. */
#include "cases.h"

#include <complex.h>
#include <pthread.h>

#define ELEMENTS 5
#define ROOM (ELEMENTS * 32) /* Bytes, for the largest type. */
#define THREADS 3
#define TURNS 150

#define INTEGER_OPS MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN, MPI_BAND, MPI_BOR, MPI_BXOR
#define LOGICAL_OPS MPI_LAND, MPI_LOR, MPI_LXOR
#define REAL_OPS MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN

static void *packed(const void *data, MPI_Datatype type)
{
    void *bytes = zeroed(ROOM);

    MPI_Pack(data, ELEMENTS, type, bytes, ROOM, &(int){}, MPI_COMM_SELF);
    return bytes;
}

/* Returns in `got` what the next rank's window holds after the operation, and checks the fetch. */
static void accumulate(const struct window *window, MPI_Datatype type, MPI_Op op, const void *first,
                       const void *second, void *got)
{
    const int next = (me + 1) % ranks;
    const MPI_Aint at = window->starts[next];
    alignas(32) char old[ROOM] = {};

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window->handle);
    MPI_Accumulate(first, ELEMENTS, type, next, at, ELEMENTS, type, MPI_REPLACE, window->handle);
    MPI_Get_accumulate(second, ELEMENTS, type, old, ELEMENTS, type, next, at, ELEMENTS, type, op,
                       window->handle);
    MPI_Get_accumulate(nullptr, 0, MPI_DATATYPE_NULL, got, ELEMENTS, type, next, at, ELEMENTS, type,
                       MPI_NO_OP, window->handle);
    MPI_Win_unlock(next, window->handle);

    void *fetched = packed(old, type), *stored = packed(first, type);

    CHECK(!memcmp(fetched, stored, ROOM));
    free(fetched);
    free(stored);
}

/* The library's own MPI_Reduce_local() is the reference. */
#define TRY(Type, type, VALUE, SAME, ...)                             \
    do {                                                              \
        const MPI_Op ops[] = {__VA_ARGS__};                           \
                                                                      \
        for (int op = 0; op < COUNT(ops); op++) {                     \
            Type first[ELEMENTS], second[ELEMENTS], got[ELEMENTS];    \
                                                                      \
            memset(first, 0, sizeof(first));                          \
            for (int i = 0; i < ELEMENTS; i++) {                      \
                first[i] = (Type)VALUE(i, 1);                         \
                second[i] = (Type)VALUE(ELEMENTS - 1 - i, 0);         \
            }                                                         \
            accumulate(&window, type, ops[op], first, second, got);   \
            MPI_Reduce_local(second, first, ELEMENTS, type, ops[op]); \
            for (int i = 0; i < ELEMENTS; i++)                        \
                CHECK(SAME(got[i], first[i]));                        \
        }                                                             \
    } while (0)

#define NUMBER(i, side) ((i) * 2 + (side) * ((i) > 2))
#define COMPLEX(i, side) ((i) + ((side) + 2) * I)
#define PAIR(i, side) {i, 7 - (side)}
#define EQUAL(a, b) ((a) == (b))
#define EQUAL_PAIRS(a, b) ((a).value == (b).value && (a).index == (b).index)

#define TRY_INTEGER(Type, type) TRY(Type, type, NUMBER, EQUAL, INTEGER_OPS, LOGICAL_OPS)
#define TRY_PAIR(Value, type)                                              \
    do {                                                                   \
        struct pair {                                                      \
            Value value;                                                   \
            int index;                                                     \
        };                                                                 \
        TRY(struct pair, type, PAIR, EQUAL_PAIRS, MPI_MAXLOC, MPI_MINLOC); \
    } while (0)

/* Pairs with a hole, in a datatype too long to travel whole, keep the hole and their neighbours. */
static void scatter_pairs(enum flavor flavor)
{
    enum {
        PAIRS = 3001
    };
    static struct {
        short value, hole;
        int index;
    } given[PAIRS], *cells;
    static int places[PAIRS];
    struct window window = window_open(flavor, 3 * sizeof(given));
    const int next = (me + 1) % ranks;
    MPI_Datatype scattered;

    for (int i = 0; i < PAIRS; i++) {
        places[i] = 3 * i + i * i % 7 % 3;
        given[i].value = given[i].hole = (short)(i + 1);
        given[i].index = -i;
    }
    MPI_Type_create_indexed_block(PAIRS, 1, places, MPI_SHORT_INT, &scattered);
    MPI_Type_commit(&scattered);
    MPI_Win_fence(0, window.handle);
    MPI_Accumulate(given, PAIRS, MPI_SHORT_INT, next, window.starts[next], 1, scattered, MPI_MAXLOC,
                   window.handle);
    MPI_Win_fence(0, window.handle);
    cells = (void *)window.base;
    for (int i = 0; i < 3 * PAIRS; i++) {
        const bool hit = places[i / 3] == i;

        CHECK(cells[i].value == hit * (i / 3 + 1) && cells[i].index == hit * -(i / 3) &&
              !cells[i].hole);
    }
    MPI_Type_free(&scattered);
    window_close(&window);
}

void every_operation_works_on_every_type(enum flavor flavor)
{
    struct window window = window_open(flavor, ROOM);

    TRY_INTEGER(signed char, MPI_SIGNED_CHAR);
    TRY_INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
    TRY_INTEGER(short, MPI_SHORT);
    TRY_INTEGER(uint16_t, MPI_UINT16_T);
    TRY_INTEGER(int, MPI_INT);
    TRY_INTEGER(unsigned, MPI_UNSIGNED);
    TRY_INTEGER(long, MPI_LONG);
    TRY_INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
    TRY(MPI_Aint, MPI_AINT, NUMBER, EQUAL, INTEGER_OPS);
    TRY(MPI_Fint, MPI_INTEGER, NUMBER, EQUAL, INTEGER_OPS);
    TRY(unsigned char, MPI_BYTE, NUMBER, EQUAL, MPI_BAND, MPI_BOR, MPI_BXOR);
    TRY(bool, MPI_C_BOOL, NUMBER, EQUAL, LOGICAL_OPS);
    TRY(float, MPI_FLOAT, NUMBER, EQUAL, REAL_OPS);
    TRY(double, MPI_DOUBLE, NUMBER, EQUAL, REAL_OPS);
    TRY(long double, MPI_LONG_DOUBLE, NUMBER, EQUAL, REAL_OPS);
    TRY(float complex, MPI_C_FLOAT_COMPLEX, COMPLEX, EQUAL, MPI_SUM, MPI_PROD);
    TRY(double complex, MPI_C_DOUBLE_COMPLEX, COMPLEX, EQUAL, MPI_SUM, MPI_PROD);
    TRY(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, EQUAL, MPI_SUM, MPI_PROD);
    TRY_PAIR(short, MPI_SHORT_INT);
    TRY_PAIR(int, MPI_2INT);
    TRY_PAIR(long, MPI_LONG_INT);
    TRY_PAIR(float, MPI_FLOAT_INT);
    TRY_PAIR(double, MPI_DOUBLE_INT);
    TRY_PAIR(long double, MPI_LONG_DOUBLE_INT);
    window_close(&window);
    scatter_pairs(flavor);
}

/* Rank 0 has a counter for fetch-and-op, one for compare-and-swap, and a row for accumulates. */
struct counters {
    long added, swapped, row[300];
};

struct worker {
    const struct window *window;
    long drawn; /* The sum of the numbers that it drew from `added`. */
};

static void swap_upwards(MPI_Aint at, MPI_Win win)
{
    for (long expected = 0, found;; expected = found) {
        MPI_Compare_and_swap(&(long){expected + 1}, &expected, &found, MPI_LONG, 0, at, win);
        MPI_Win_flush(0, win);
        if (found == expected)
            return;
    }
}

static void *count(void *arg)
{
    struct worker *worker = arg;
    const MPI_Aint at = worker->window->starts[0];
    MPI_Win win = worker->window->handle;
    struct counters ones;

    for (int i = 0; i < COUNT(ones.row); i++)
        ones.row[i] = 1;
    for (int turn = 0; turn < TURNS; turn++) {
        long number;

        MPI_Accumulate(ones.row, COUNT(ones.row), MPI_LONG, 0, at + 2 * sizeof(long),
                       COUNT(ones.row), MPI_LONG, MPI_SUM, win);
        MPI_Fetch_and_op(ones.row, &number, MPI_LONG, 0, at, MPI_SUM, win);
        turn % 2 ? MPI_Win_flush_local(0, win) : MPI_Win_flush_all(win);
        worker->drawn += number;
        if (turn % 10 == 0)
            swap_upwards(at + sizeof(long), win);
    }
    return nullptr;
}

void counters_are_atomic(enum flavor flavor)
{
    struct window window = window_open(flavor, me ? 0 : sizeof(struct counters));
    const struct counters *counters = (const void *)window.base;
    const long total = (long)ranks * THREADS * TURNS;
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    long drawn = 0;

    MPI_Win_lock_all(0, window.handle);
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){&window, 0};
        CHECK(!pthread_create(&threads[i], nullptr, count, &workers[i]));
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], nullptr);
        drawn += workers[i].drawn;
    }
    MPI_Win_unlock_all(window.handle);
    MPI_Allreduce(MPI_IN_PLACE, &drawn, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK(drawn == total * (total - 1) / 2);
    window_settle(&window);
    CHECK(me || (counters->added == total && counters->swapped == total / 10));
    for (int i = 0; !me && i < COUNT(counters->row); i++)
        CHECK(counters->row[i] == total);
    window_close(&window);
}

/* A short accumulate must not overtake the long one before it. */
void accumulates_keep_their_order(enum flavor flavor)
{
    enum {
        LONG = 200000,
        STEPS = 6
    };
    struct window window = window_open(flavor, LONG * sizeof(int));
    const int next = (me + 1) % ranks;
    const MPI_Aint last = window.starts[next] + (LONG - 1) * sizeof(int);
    int *rows = zeroed(sizeof(int) * LONG * STEPS), seen[STEPS];

    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window.handle);
    for (int step = 0; step < STEPS; step++) {
        int *row = rows + step * LONG;

        row[LONG - 1] = step + 1;
        MPI_Accumulate(row, LONG, MPI_INT, next, window.starts[next], LONG, MPI_INT, MPI_SUM,
                       window.handle);
        MPI_Fetch_and_op(row, &seen[step], MPI_INT, next, last, MPI_REPLACE, window.handle);
    }
    MPI_Win_unlock(next, window.handle);
    for (int step = 0; step < STEPS; step++)
        CHECK(seen[step] == step + 1);
    window_close(&window);
    free(rows);
}
