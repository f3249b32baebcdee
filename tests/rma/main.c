/* windows CASE...: runs each case on each kind of window. "all" stands for those that return. */
#include "cases.h"

int me, ranks;
static const char *running;
static enum flavor running_flavor;

void fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "rank %d, %s, flavor %d: %s:%d: %s\n", me, running, running_flavor, file, line,
            condition);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

void *zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);

    CHECK(memory);
    return memory;
}

struct window window_open(enum flavor flavor, size_t bytes)
{
    struct window window = {.flavor = flavor, .starts = zeroed(ranks * sizeof(MPI_Aint))};
    MPI_Aint start = 0;

    if (flavor == ALLOCATED) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.base, &window.handle);
        for (size_t i = 0; i < bytes && i < 64 << 10; i++) /* The manual promises that. */
            CHECK(!((char *)window.base)[i]);
        if (bytes)
            memset(window.base, 0, bytes);
    } else if (flavor == CREATED) {
        window.base = zeroed(bytes);
        MPI_Win_create(window.base, bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle);
    } else {
        window.base = zeroed(bytes);
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window.handle);
        MPI_Win_attach(window.handle, window.base, bytes);
        MPI_Get_address(window.base, &start);
    }
    MPI_Allgather(&start, 1, MPI_AINT, window.starts, 1, MPI_AINT, MPI_COMM_WORLD);
    return window;
}

void window_close(struct window *window)
{
    CHECK(MPI_Win_free(&window->handle) == MPI_SUCCESS && window->handle == MPI_WIN_NULL);
    if (window->flavor != ALLOCATED)
        free(window->base);
    free(window->starts);
}

void window_settle(const struct window *window)
{
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, me, 0, window->handle);
    MPI_Win_unlock(me, window->handle);
}

#define CASE(name, returns) {#name, name, returns}

static const struct {
    const char *name;
    test_case *run;
    bool returns;
} cases[] = {
    CASE(traffic_matches_a_model, true),
    CASE(every_operation_works_on_every_type, true),
    CASE(counters_are_atomic, true),
    CASE(accumulates_keep_their_order, true),
    CASE(locks_exclude, true),
    CASE(locks_are_fair, true),
    CASE(nested_locks_do_not_deadlock, true),
    CASE(an_absent_target_delays_nobody, true),
    CASE(a_held_lock_delays_only_its_waiters, true),
    CASE(groups_order_their_epochs, true),
    CASE(strays_change_nothing, true),
    CASE(misuse_raises_its_class, true),
    CASE(handles_describe_the_window, true),
    CASE(a_datatype_spans_regions, true),
    CASE(many_windows_stay_apart, true),
    CASE(a_lock_holder_dies, false),
    CASE(a_stray_is_fatal_by_default, false),
};

int main(int argc, char **argv)
{
    int level, passed = 0;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &me);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(level == MPI_THREAD_MULTIPLE && ranks >= 3);
    for (int word = 1; word < argc; word++) {
        for (int i = 0; i < COUNT(cases); i++) {
            if (strcmp(argv[word], cases[i].name) &&
                !(cases[i].returns && !strcmp(argv[word], "all")))
                continue;
            running = cases[i].name;
            for (running_flavor = 0; running_flavor < FLAVORS; running_flavor++)
                cases[i].run(running_flavor);
            passed++;
        }
    }
    if (!me)
        printf("%d passed\n", passed);
    MPI_Finalize();
    return 0;
}
