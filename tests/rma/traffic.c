/* Seeded operations of every kind, size and shape, in every kind of epoch. Each origin has a slice
 * of each target to itself, and keeps a model of it. */
#include "cases.h"

#define SLICE 300000 /* Elements. The longest operation takes several pieces. */
#define LANES 3      /* Operations on one target in an epoch, each in its own part of the slice. */
#define LANE (SLICE / LANES)
#define ROUNDS 15

enum verb {
    PUT,
    GET,
    ADD,
    REPLACE,
    FETCH_ADD,
    FETCH_REPLACE,
    FETCH_ONLY,
    VERBS
};

enum epoch {
    FENCE,
    GROUP,
    LOCKS,
    LOCK_ALL,
    LOCK_ALL_UNCHECKED,
    EPOCHS
};

/* `count` of `type` at element `start` name the elements in `places`, all below `span`. */
struct shape {
    MPI_Datatype type;
    int count, start, span;
    int *places;
};

struct operation {
    int elements;
    struct shape result;
    int64_t *data, *fetched, *expected;
    MPI_Request request;
};

static unsigned seed;

static int draw(int bound)
{
    return rand_r(&seed) % bound;
}

static int draw_length(void)
{
    static const int bounds[] = {1, 4, 40, 40, 700, 700, 6000, 6000, LANE / 2};

    return 2 * draw(bounds[draw(COUNT(bounds))] / 2 + 1) + !draw(3);
}

static struct shape draw_shape(int elements)
{
    struct shape shape = {MPI_INT64_T, elements, 0, 2 * elements, zeroed(elements * sizeof(int))};
    const int kind = elements % 2 ? draw(4) : draw(5);

    for (int i = 0, at = 0; i < elements; i++, at++) {
        at += kind == 2 && draw(2);
        shape.places[i] = kind == 1   ? 2 * i
                          : kind == 3 ? elements - 1 - i
                          : kind == 4 ? i / 2 * 3 + i % 2
                                      : at;
    }
    if (!kind || !elements)
        return shape;
    shape.count = 1;
    if (kind == 1) {
        MPI_Type_create_resized(MPI_INT64_T, 0, 2 * sizeof(int64_t), &shape.type);
        shape.count = elements;
    } else if (kind == 2) {
        MPI_Type_create_indexed_block(elements, 1, shape.places, MPI_INT64_T, &shape.type);
    } else if (kind == 3) {
        MPI_Type_vector(elements, 1, -1, MPI_INT64_T, &shape.type);
        shape.start = elements - 1;
    } else {
        MPI_Type_vector(elements / 2, 2, 3, MPI_INT64_T, &shape.type);
    }
    MPI_Type_commit(&shape.type);
    return shape;
}

/* A type may be freed while an operation uses it. */
static void free_type(struct shape *shape)
{
    if (shape->type != MPI_INT64_T)
        MPI_Type_free(&shape->type);
}

static void call(enum verb verb, struct operation *operation, const struct shape *origin,
                 const struct shape *target, int rank, MPI_Aint at, MPI_Win win, bool requests)
{
    static const MPI_Op ops[VERBS] = {[ADD] = MPI_SUM,
                                      [REPLACE] = MPI_REPLACE,
                                      [FETCH_ADD] = MPI_SUM,
                                      [FETCH_REPLACE] = MPI_REPLACE,
                                      [FETCH_ONLY] = MPI_NO_OP};
    const struct shape *result = &operation->result;
    MPI_Request *request = &operation->request;

#define ORIGIN operation->data + origin->start, origin->count, origin->type
#define RESULT operation->fetched + result->start, result->count, result->type
#define TARGET rank, at + target->start *(MPI_Aint)sizeof(int64_t), target->count, target->type
    *request = MPI_REQUEST_NULL;
    if (verb == PUT)
        requests ? MPI_Rput(ORIGIN, TARGET, win, request) : MPI_Put(ORIGIN, TARGET, win);
    else if (verb == GET)
        requests ? MPI_Rget(RESULT, TARGET, win, request) : MPI_Get(RESULT, TARGET, win);
    else if (verb < FETCH_ADD && requests)
        MPI_Raccumulate(ORIGIN, TARGET, ops[verb], win, request);
    else if (verb < FETCH_ADD)
        MPI_Accumulate(ORIGIN, TARGET, ops[verb], win);
    else if (requests)
        MPI_Rget_accumulate(ORIGIN, RESULT, TARGET, ops[verb], win, request);
    else
        MPI_Get_accumulate(ORIGIN, RESULT, TARGET, ops[verb], win);
}

static void start(struct operation *operation, int64_t *model, int rank, MPI_Aint at, MPI_Win win,
                  bool requests)
{
    const enum verb verb = draw(VERBS);
    const int elements = draw_length() % (LANE / 2);
    struct shape origin = draw_shape(elements), target = draw_shape(elements);
    const size_t bytes = origin.span * sizeof(int64_t);

    *operation = (struct operation){elements,      draw_shape(elements), zeroed(bytes),
                                    zeroed(bytes), zeroed(bytes),        MPI_REQUEST_NULL};
    for (int i = 0; i < elements; i++) {
        int64_t *cell = &model[target.places[i]], value = draw(1 << 30) + 1;

        operation->data[origin.places[i]] = value;
        if (verb == GET || verb >= FETCH_ADD)
            operation->expected[operation->result.places[i]] = *cell;
        if (verb != GET && verb != FETCH_ONLY)
            *cell = verb == ADD || verb == FETCH_ADD ? *cell + value : value;
    }
    call(verb, operation, &origin, &target, rank, at, win, requests);
    free_type(&origin);
    free_type(&target);
    free_type(&operation->result);
    free(origin.places);
    free(target.places);
}

static void check_result(const struct operation *operation)
{
    CHECK(
        !memcmp(operation->fetched, operation->expected, operation->result.span * sizeof(int64_t)));
}

static void begin_epoch(enum epoch epoch, MPI_Win win, MPI_Group all)
{
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    } else if (epoch == GROUP) {
        MPI_Win_post(all, 0, win);
        MPI_Win_start(all, 0, win);
    } else if (epoch == LOCKS) {
        for (int rank = 0; rank < ranks; rank++)
            MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    } else {
        MPI_Win_lock_all(epoch == LOCK_ALL ? 0 : MPI_MODE_NOCHECK, win);
    }
}

static void end_epoch(enum epoch epoch, MPI_Win win)
{
    if (epoch == FENCE) {
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    } else if (epoch == GROUP) {
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    } else if (epoch == LOCKS) {
        for (int rank = 0; rank < ranks; rank++)
            MPI_Win_unlock(rank, win);
    } else {
        MPI_Win_unlock_all(win);
    }
}

/* Each of these calls promises the results by itself. */
static void check_early(struct operation *operations, MPI_Win win, bool requests)
{
    const int how = draw(5);

    if (!requests && how < 2)
        how ? MPI_Win_flush_all(win) : MPI_Win_flush_local_all(win);
    for (int i = 0; i < ranks * LANES && (requests || how < 4); i++) {
        if (requests)
            MPI_Wait(&operations[i].request, MPI_STATUS_IGNORE);
        else if (how >= 2)
            how == 2 ? MPI_Win_flush(i / LANES, win) : MPI_Win_flush_local(i / LANES, win);
        check_result(&operations[i]);
    }
}

static void run_epoch(enum epoch epoch, const struct window *window, int64_t *models, MPI_Group all)
{
    struct operation *operations = zeroed(ranks * LANES * sizeof(*operations));
    const bool requests = epoch >= LOCKS && !draw(3);

    begin_epoch(epoch, window->handle, all);
    for (int i = 0; i < ranks * LANES; i++) {
        const int rank = i / LANES, lane = i % LANES * LANE;

        start(&operations[i], models + rank * SLICE + lane, rank,
              window->starts[rank] + (me * SLICE + lane) * sizeof(int64_t), window->handle,
              requests);
    }
    if (epoch >= LOCKS)
        check_early(operations, window->handle, requests);
    end_epoch(epoch, window->handle);
    for (int i = 0; i < ranks * LANES; i++) {
        check_result(&operations[i]);
        free(operations[i].result.places);
        free(operations[i].data);
        free(operations[i].fetched);
        free(operations[i].expected);
    }
    free(operations);
}

void traffic_matches_a_model(enum flavor flavor)
{
    const size_t bytes = (size_t)ranks * SLICE * sizeof(int64_t);
    struct window window = window_open(flavor, bytes);
    int64_t *models = zeroed(bytes), *expected = zeroed(bytes);
    const char *given = getenv("SEED");
    MPI_Group all;

    seed = (given ? strtoul(given, nullptr, 10) : 1) * 1000 + flavor * 100 + me;
    MPI_Win_get_group(window.handle, &all);
    for (int round = 0; round < ROUNDS; round++) {
        run_epoch(round % EPOCHS, &window, models, all);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    window_settle(&window);
    MPI_Alltoall(models, SLICE, MPI_INT64_T, expected, SLICE, MPI_INT64_T, MPI_COMM_WORLD);
    CHECK(!memcmp(window.base, expected, bytes));
    MPI_Group_free(&all);
    window_close(&window);
    free(models);
    free(expected);
}
