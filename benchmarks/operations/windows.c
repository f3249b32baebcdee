#include "benchmarks/operations/operation.h"

static MPI_Win window;

/* The window holds the values of `out` at first. */
static void open_window(void)
{
    void *memory;

    MPI_Win_allocate(buffer_bytes, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    memcpy(memory, out, buffer_bytes);
    MPI_Barrier(WORLD);
}

static void close_window(void)
{
    MPI_Win_free(&window);
}

/* Lets each rank reach all others until the window closes. */
static void open_epoch(void)
{
    open_window();
    MPI_Win_lock_all(0, window);
}

static void close_epoch(void)
{
    MPI_Win_unlock_all(window);
    close_window();
}

static void start_put(void)
{
    MPI_Put(out, count, type, partner, 0, count, type, window);
}

static void put(void)
{
    start_put();
    MPI_Win_flush(partner, window);
}

static void put_stream(void)
{
    for (int i = 0; i < 64; i++)
        start_put();
    MPI_Win_flush(partner, window);
}

static void get(void)
{
    MPI_Get(in, count, type, partner, 0, count, type, window);
    MPI_Win_flush(partner, window);
}

static void accumulate_at(int target)
{
    MPI_Accumulate(out, doubles(), MPI_DOUBLE, target, 0, doubles(), MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_flush(target, window);
}

static void accumulate(void)
{
    accumulate_at(partner);
}

static void accumulate_self(void)
{
    accumulate_at(rank);
}

static void get_accumulate(void)
{
    MPI_Get_accumulate(out, doubles(), MPI_DOUBLE, in, doubles(), MPI_DOUBLE, partner, 0, doubles(),
                       MPI_DOUBLE, MPI_SUM, window);
    MPI_Win_flush(partner, window);
}

static void fetch_and_op(void)
{
    MPI_Fetch_and_op(out, in, MPI_LONG, partner, 0, MPI_SUM, window);
    MPI_Win_flush(partner, window);
}

static void compare_and_swap(void)
{
    MPI_Compare_and_swap(out, out + sizeof(long), in, MPI_LONG, partner, 0, window);
    MPI_Win_flush(partner, window);
}

static void locked_put(void)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, partner, 0, window);
    start_put();
    MPI_Win_unlock(partner, window);
}

static void win_allocate(void)
{
    void *memory;

    MPI_Win_allocate(size, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    close_window();
}

static void win_create(void)
{
    MPI_Win_create(in, size, 1, MPI_INFO_NULL, WORLD, &window);
    close_window();
}

#ifndef LUGGER_H
static void fenced_put(void)
{
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    start_put();
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void posted_put(void)
{
    MPI_Group all, other;

    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &partner, &other);
    MPI_Win_post(other, 0, window);
    MPI_Win_start(other, 0, window);
    start_put();
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    MPI_Group_free(&other);
    MPI_Group_free(&all);
}
#endif

const struct operation window_operations[] = {
    {"put", put, BYTES, open_epoch, close_epoch},
    {"put_stream", put_stream, BYTES, open_epoch, close_epoch},
    {"get", get, BYTES, open_epoch, close_epoch},
    {"accumulate", accumulate, BYTES, open_epoch, close_epoch},
    {"accumulate_self", accumulate_self, BYTES, open_epoch, close_epoch},
    {"get_accumulate", get_accumulate, BYTES, open_epoch, close_epoch},
    {"fetch_and_op", fetch_and_op, BYTES, open_epoch, close_epoch},
    {"compare_and_swap", compare_and_swap, BYTES, open_epoch, close_epoch},
    {"locked_put", locked_put, BYTES, open_window, close_window},
    {"win_allocate", win_allocate, BYTES, nullptr, nullptr},
    {"win_create", win_create, BYTES, nullptr, nullptr},
#ifndef LUGGER_H
    {"fenced_put", fenced_put, BYTES, open_window, close_window},
    {"posted_put", posted_put, BYTES, open_window, close_window},
#endif
    {},
};
