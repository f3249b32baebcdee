/* Errors, and what a window's handle tells. */
#include "cases.h"

#define WINDOWS 60

static int raised, raised_class;

static void count_error(MPI_Win *, int *code, ...)
{
    raised++;
    MPI_Error_class(*code, &raised_class);
}

static void catch_errors(MPI_Win win)
{
    MPI_Errhandler handler;

    MPI_Win_create_errhandler(count_error, &handler);
    MPI_Win_set_errhandler(win, handler);
    MPI_Errhandler_free(&handler);
}

#define RAISES(error_class, call)                            \
    do {                                                     \
        raised = 0;                                          \
        CHECK((call) == (error_class));                      \
        CHECK(raised == 1 && raised_class == (error_class)); \
    } while (0)

/* Only the target of a dynamic window knows its range, so the flush may be the one to fail. */
#define STRAYS(call) RAISES(MPI_ERR_RMA_RANGE, (call) ?: MPI_Win_flush(rank, win))

static void stray(const struct window *window, int rank, int bytes, char *data)
{
    const MPI_Aint start = window->starts[rank], end = start + bytes;
    const int blocks = bytes / 16 + 1;
    int *places = zeroed(blocks * sizeof(int));
    MPI_Win win = window->handle;
    MPI_Datatype backwards, scattered;
    MPI_Request request;
    long old = 5;

    for (int i = 0; i < blocks; i++)
        places[i] = i * 16 + i * i % 7; /* Only the last lies outside. */
    MPI_Type_create_indexed_block(blocks, 1, places, MPI_BYTE, &scattered);
    MPI_Type_vector(2, 1, -1, MPI_BYTE, &backwards);
    MPI_Type_commit(&scattered);
    MPI_Type_commit(&backwards);
    STRAYS(MPI_Put(data, 1, MPI_BYTE, rank, end, 1, MPI_BYTE, win));
    STRAYS(MPI_Put(data, bytes + 1, MPI_BYTE, rank, start, bytes + 1, MPI_BYTE, win));
    STRAYS(MPI_Put(data, blocks, MPI_BYTE, rank, start, 1, scattered, win));
    STRAYS(MPI_Put(data, 2, MPI_BYTE, rank, start, 1, backwards, win));
    STRAYS(MPI_Put(data, 8, MPI_BYTE, rank, INT64_MAX - 3, 8, MPI_BYTE, win));
    STRAYS(MPI_Accumulate(data, 2, MPI_INT, rank, end - 4, 2, MPI_INT, MPI_SUM, win));
    STRAYS(MPI_Get(&old, 1, MPI_LONG, rank, end - 7, 1, MPI_LONG, win));
    STRAYS(MPI_Compare_and_swap(data, &(long){}, &old, MPI_LONG, rank, end - 4, win));
    RAISES(MPI_ERR_RMA_RANGE, MPI_Rget(&old, 1, MPI_LONG, rank, end, 1, MPI_LONG, win, &request)
                                  ?: MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(old == 5);
    CHECK(!MPI_Get(&old, 1, MPI_LONG, rank, end - 8, 1, MPI_LONG, win));
    CHECK(!MPI_Win_flush(rank, win) && old == 0);
    MPI_Type_free(&scattered);
    MPI_Type_free(&backwards);
    free(places);
}

/* A second lock waits for the first, and so do many operations under a lock not yet granted.
 * Neither fails for an earlier stray. */
static void stray_before_a_wait(const struct window *window, int rank, int bytes, bool locks)
{
    enum {
        OPERATIONS = 5000
    };
    const MPI_Aint start = window->starts[rank];
    MPI_Win win = window->handle;
    const long zero = 0;

    raised = 0;
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);

    const int rc = MPI_Put(&zero, 1, MPI_LONG, rank, start + bytes, 1, MPI_LONG, win);

    if (locks)
        CHECK(!MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win) && !MPI_Win_unlock(0, win));
    for (int i = 0; i < OPERATIONS && !locks; i++)
        CHECK(!MPI_Accumulate(&zero, 1, MPI_LONG, rank, start, 1, MPI_LONG, MPI_SUM, win));
    CHECK((MPI_Win_unlock(rank, win) ?: rc) == MPI_ERR_RMA_RANGE && raised == 1);
}

static int bytes_of(int rank)
{
    return 64 + rank * 320000;
}

void strays_change_nothing(enum flavor flavor)
{
    struct window window = window_open(flavor, bytes_of(me));
    char *data = zeroed(bytes_of(ranks));

    catch_errors(window.handle);
    memset(data, 1, bytes_of(ranks));
    MPI_Win_lock_all(0, window.handle);
    for (int rank = 0; rank < ranks; rank++)
        stray(&window, rank, bytes_of(rank), data);
    CHECK(!MPI_Win_unlock_all(window.handle));
    for (int locks = 0; locks < 2; locks++)
        stray_before_a_wait(&window, ranks - 1, bytes_of(ranks - 1), locks);
    window_settle(&window);
    for (int i = 0; i < bytes_of(me); i++)
        CHECK(!window.base[i]);
    window_close(&window);
    free(data);
}

static void misuse_epochs(struct window *window, int rank)
{
    MPI_Win win = window->handle;
    int one = 1;

#define PUT(to) MPI_Put(&one, 1, MPI_INT, to, window->starts[to], 1, MPI_INT, win)
    RAISES(MPI_ERR_RMA_SYNC, PUT(rank));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_unlock(rank, win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_unlock_all(win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_flush_all(win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_complete(win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_wait(win));
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    RAISES(MPI_ERR_RMA_SYNC, PUT(me));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_flush(me, win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_lock_all(0, win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_fence(0, win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_free(&window->handle));
    MPI_Win_unlock(rank, win);
    RAISES(MPI_ERR_RMA_SYNC, PUT(rank));
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    RAISES(MPI_ERR_RMA_SYNC, PUT(rank));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    MPI_Win_complete(win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    RAISES(MPI_ERR_RMA_SYNC, PUT(rank));
}

static void misuse_arguments(const struct window *window, int rank)
{
    const MPI_Aint at = window->starts[rank];
    MPI_Win win = window->handle;
    int two[2] = {1, 1};

    RAISES(MPI_ERR_LOCKTYPE, MPI_Win_lock(-7, rank, 0, win));
    RAISES(MPI_ERR_RANK, MPI_Win_lock(MPI_LOCK_SHARED, ranks, 0, win));
    RAISES(MPI_ERR_ASSERT, MPI_Win_lock_all(1 << 20, win));
    RAISES(MPI_ERR_GROUP, MPI_Win_post(MPI_GROUP_NULL, 0, win));
    MPI_Win_lock_all(0, win);
    RAISES(MPI_ERR_RANK, MPI_Put(two, 1, MPI_INT, -9, at, 1, MPI_INT, win));
    RAISES(MPI_ERR_COUNT, MPI_Put(two, 1, MPI_INT, rank, at, -1, MPI_INT, win));
    RAISES(MPI_ERR_TYPE, MPI_Put(two, 1, MPI_INT, rank, at, 1, MPI_DATATYPE_NULL, win));
    RAISES(MPI_ERR_TRUNCATE, MPI_Put(two, 2, MPI_INT, rank, at, 1, MPI_INT, win));
    RAISES(MPI_ERR_TRUNCATE, MPI_Get(two, 1, MPI_INT, rank, at, 2, MPI_INT, win));
    RAISES(MPI_ERR_TYPE, MPI_Accumulate(two, 1, MPI_INT, rank, at, 1, MPI_FLOAT, MPI_SUM, win));
    RAISES(MPI_ERR_OP, MPI_Accumulate(two, 1, MPI_FLOAT, rank, at, 1, MPI_FLOAT, MPI_BOR, win));
    RAISES(MPI_ERR_OP, MPI_Accumulate(two, 1, MPI_INT, rank, at, 1, MPI_INT, MPI_OP_NULL, win));
    RAISES(MPI_ERR_TYPE, MPI_Compare_and_swap(two, two, two + 1, MPI_FLOAT, rank, at, win));
    CHECK(!MPI_Put(two, 1, MPI_INT, MPI_PROC_NULL, 1000, 1, MPI_INT, win));
    if (window->flavor == DYNAMIC) {
        RAISES(MPI_ERR_RMA_ATTACH, MPI_Win_attach(win, window->base + 4, 16));
        RAISES(MPI_ERR_RMA_ATTACH, MPI_Win_detach(win, two));
    } else {
        RAISES(MPI_ERR_DISP, MPI_Put(two, 1, MPI_INT, rank, -4, 1, MPI_INT, win));
        RAISES(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, two, sizeof(two)));
    }
    MPI_Win_unlock_all(win);
}

void misuse_raises_its_class(enum flavor flavor)
{
    struct window window = window_open(flavor, sizeof(long));
    MPI_Comm comm;
    MPI_Win win;

    catch_errors(window.handle);
    misuse_epochs(&window, (me + 1) % ranks);
    misuse_arguments(&window, (me + 1) % ranks);
    window_settle(&window);
    CHECK(*(long *)window.base == 0);
    window_close(&window);

    /* One rank's bad size fails the call on all of them. */
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    int rc = MPI_Win_create(&raised, me == 1 ? -1 : 4, 1, MPI_INFO_NULL, comm, &win);

    CHECK(me == 1 ? rc == MPI_ERR_SIZE : rc != MPI_SUCCESS);
    MPI_Comm_free(&comm);
}

static void *attribute(MPI_Win win, int keyval)
{
    void *value;
    int found;

    MPI_Win_get_attr(win, keyval, &value, &found);
    CHECK(found);
    return value;
}

static int note_base(MPI_Win win, int, void *value, void *)
{
    *(void **)value = attribute(win, MPI_WIN_BASE);
    return MPI_SUCCESS;
}

/* The ranks are in reverse order, each has its own unit, and the communicator goes first. */
static void use_units(void)
{
    const int mirror = ranks - 1 - me, next = (mirror + 1) % ranks;
    MPI_Comm comm;
    MPI_Win win;
    char *base;

    MPI_Comm_split(MPI_COMM_WORLD, 0, mirror, &comm);
    MPI_Win_allocate(100, mirror + 2, MPI_INFO_NULL, comm, &base, &win);
    MPI_Comm_free(&comm);
    CHECK(*(int *)attribute(win, MPI_WIN_DISP_UNIT) == mirror + 2);
    memset(base, 0, 100);
    MPI_Win_fence(0, win);
    MPI_Put(&(char){(char)(next + 1)}, 1, MPI_CHAR, next, 3, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK(base[3 * (mirror + 2)] == mirror + 1);
    MPI_Win_free(&win);
}

void handles_describe_the_window(enum flavor flavor)
{
    static const int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_CREATE,
                                  MPI_WIN_FLAVOR_DYNAMIC};
    struct window window = window_open(flavor, 40 + me);
    void *base = flavor == DYNAMIC ? MPI_BOTTOM : window.base, *noted = &noted;
    MPI_Win win = window.handle;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Group group, world;
    MPI_Info info;
    int keyval, number;

    CHECK(attribute(win, MPI_WIN_BASE) == base);
    CHECK(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE) == (flavor == DYNAMIC ? 0 : 40 + me));
    CHECK(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR) == flavors[flavor]);
    CHECK(*(int *)attribute(win, MPI_WIN_MODEL) == MPI_WIN_UNIFIED);
    CHECK(MPI_Win_f2c(MPI_Win_c2f(win)) == win);

    MPI_Win_get_group(win, &group);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_compare(group, world, &number);
    CHECK(number == MPI_IDENT);
    MPI_Group_free(&group);
    MPI_Group_free(&world);

    MPI_Win_set_name(win, "grid");
    MPI_Win_get_name(win, name, &number);
    CHECK(!strcmp(name, "grid"));
    MPI_Win_get_info(win, &info);
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, note_base, &keyval, nullptr);
    MPI_Win_set_attr(win, keyval, &noted);
    CHECK(attribute(win, keyval) == &noted);
    window_close(&window);
    CHECK(noted == base);
    MPI_Win_free_keyval(&keyval);
    use_units();
}

/* One datatype reaches into two attached regions that lie gigabytes apart, but not between them. */
void a_datatype_spans_regions(enum flavor flavor)
{
    enum {
        BLOCKS = 200
    };
    static int in_data[BLOCKS];
    int on_stack[BLOCKS] = {}, values[BLOCKS];
    MPI_Aint mine[BLOCKS], theirs[BLOCKS];
    const int next = (me + 1) % ranks, previous = (me + ranks - 1) % ranks;
    MPI_Datatype type;

    if (flavor != DYNAMIC)
        return;

    struct window window = window_open(flavor, 1);

    MPI_Win_attach(window.handle, in_data, sizeof(in_data));
    MPI_Win_attach(window.handle, on_stack, sizeof(on_stack));
    for (int i = 0; i < BLOCKS; i++) {
        values[i] = i + 1;
        MPI_Get_address(i * i % 5 ? &in_data[i] : &on_stack[i], &mine[i]);
    }
    MPI_Sendrecv(mine, BLOCKS, MPI_AINT, previous, 0, theirs, BLOCKS, MPI_AINT, next, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_create_hindexed_block(BLOCKS, 1, theirs, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Win_fence(0, window.handle);
    MPI_Put(values, BLOCKS, MPI_INT, next, 0, 1, type, window.handle);
    MPI_Win_fence(0, window.handle);
    for (int i = 0; i < BLOCKS; i++)
        CHECK(in_data[i] == (i * i % 5 ? i + 1 : 0) && in_data[i] + on_stack[i] == i + 1);
    MPI_Type_free(&type);
    window_close(&window);
}

void many_windows_stay_apart(enum flavor flavor)
{
    struct window *windows = zeroed(WINDOWS * sizeof(*windows));
    const int next = (me + 1) % ranks;

    for (int i = 0; i < WINDOWS; i++)
        windows[i] = window_open(flavor, sizeof(int));
    for (int i = 0; i < WINDOWS; i += 3) {
        window_close(&windows[i]);
        windows[i] = window_open(flavor, sizeof(int));
    }
    for (int i = 0; i < WINDOWS; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, windows[i].handle);
        MPI_Put(&i, 1, MPI_INT, next, windows[i].starts[next], 1, MPI_INT, windows[i].handle);
        MPI_Win_unlock(next, windows[i].handle);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; i < WINDOWS; i++) {
        CHECK(*(int *)windows[i].base == i);
        window_close(&windows[i]);
    }
    free(windows);
}

void a_stray_is_fatal_by_default(enum flavor flavor)
{
    struct window window = window_open(flavor, 12);

    MPI_Win_fence(0, window.handle);
    if (!me)
        MPI_Put(&(long){}, 1, MPI_LONG, 2, 8, 1, MPI_LONG, window.handle);
    MPI_Win_fence(0, window.handle);
    window_close(&window);
}
