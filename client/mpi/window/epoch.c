/* The synchronisation calls of windows. */
#include "client/mpi/window/window.h"

#include <stdlib.h>

#define ASSERTIONS \
    (MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED)

static int check_assertions(int assertions)
{
    return assertions & ~ASSERTIONS
               ? lg_mpi_error(MPI_ERR_ASSERT, "%d is no combination of assertions", assertions)
               : MPI_SUCCESS;
}

static unsigned lock_flags(int assertions)
{
    return assertions & MPI_MODE_NOCHECK ? LUGGER_LOCK_UNCHECKED : 0;
}

int lg_MPI_Win_lock(int type, int rank, int assertions, MPI_Win handle)
{
    const struct lg_mpi_window *window = lg_mpi_window_find(handle);
    const unsigned flags =
        lock_flags(assertions) | (type == MPI_LOCK_EXCLUSIVE ? LUGGER_LOCK_EXCLUSIVE : 0);

    if (!window)
        return lg_pmpi.Win_lock(type, rank, assertions, handle);

    int rc = check_assertions(assertions);

    if (type != MPI_LOCK_EXCLUSIVE && type != MPI_LOCK_SHARED)
        rc = lg_mpi_error(MPI_ERR_LOCKTYPE, "%d is no lock type", type);
    if (!rc && rank != MPI_PROC_NULL)
        rc = lg_mpi_window_check_rank(window, rank) ?: lg_window_lock(window->core, rank, flags);
    return lg_mpi_window_raise(window, rc);
}

int lg_MPI_Win_lock_all(int assertions, MPI_Win handle)
{
    const struct lg_mpi_window *window = lg_mpi_window_find(handle);

    if (!window)
        return lg_pmpi.Win_lock_all(assertions, handle);
    return lg_mpi_window_raise(
        window, check_assertions(assertions)
                    ?: lg_window_lock(window->core, LUGGER_ALL_RANKS, lock_flags(assertions)));
}

#define DEFINE_ON_WINDOW(name, call)                                                    \
    int lg_MPI_Win_##name(MPI_Win handle)                                               \
    {                                                                                   \
        const struct lg_mpi_window *window = lg_mpi_window_find(handle);                \
                                                                                        \
        return window ? lg_mpi_window_raise(window, call) : lg_pmpi.Win_##name(handle); \
    }

/* A call for one rank, and its form for all. */
#define DEFINE_ON_RANKS(name)                                                            \
    int lg_MPI_Win_##name(int rank, MPI_Win handle)                                      \
    {                                                                                    \
        const struct lg_mpi_window *window = lg_mpi_window_find(handle);                 \
                                                                                         \
        if (!window)                                                                     \
            return lg_pmpi.Win_##name(rank, handle);                                     \
        if (rank == MPI_PROC_NULL)                                                       \
            return MPI_SUCCESS;                                                          \
        return lg_mpi_window_raise(window, lg_mpi_window_check_rank(window, rank)        \
                                               ?: lg_window_##name(window->core, rank)); \
    }                                                                                    \
    DEFINE_ON_WINDOW(name##_all, lg_window_##name(window->core, LUGGER_ALL_RANKS))

DEFINE_ON_RANKS(unlock)
DEFINE_ON_RANKS(flush)
DEFINE_ON_RANKS(flush_local)
DEFINE_ON_WINDOW(sync, lg_window_sync(window->core))
DEFINE_ON_WINDOW(complete, lg_window_complete(window->core))
DEFINE_ON_WINDOW(wait, lg_window_wait(window->core))

int lg_MPI_Win_test(MPI_Win handle, int *done)
{
    const struct lg_mpi_window *window = lg_mpi_window_find(handle);

    if (!window || !done)
        return lg_pmpi.Win_test(handle, done);

    int rc = lg_window_test(window->core);

    if (rc < 0)
        return lg_mpi_window_raise(window, rc);
    if (!(*done = rc))
        lg_mpi_missed();
    return MPI_SUCCESS;
}

int lg_MPI_Win_fence(int assertions, MPI_Win handle)
{
    const struct lg_mpi_window *window = lg_mpi_window_find(handle);

    if (!window)
        return lg_pmpi.Win_fence(assertions, handle);
    return lg_mpi_window_raise(window, check_assertions(assertions)
                                           ?: lg_window_fence(window->core,
                                                              !(assertions & MPI_MODE_NOPRECEDE),
                                                              !(assertions & MPI_MODE_NOSUCCEED)));
}

typedef int group_call(struct lugger_window *window, const int32_t *ranks, int32_t count,
                       bool unchecked);

static int call_with_group(const struct lg_mpi_window *window, MPI_Group group, int assertions,
                           group_call *call)
{
    int count, rc = check_assertions(assertions);

    if (rc)
        return rc;
    if (group == MPI_GROUP_NULL || PMPI_Group_size(group, &count))
        return lg_mpi_error(MPI_ERR_GROUP, "the group is not valid");

    int *in_group = calloc(2 * (size_t)count + 1, sizeof(*in_group));

    if (!in_group)
        return lg_mpi_error(MPI_ERR_NO_MEM, "no memory is left for a group of %d", count);

    int *ranks = in_group + count;

    for (int i = 0; i < count; i++)
        in_group[i] = i;
    if (count)
        rc = PMPI_Group_translate_ranks(group, count, in_group, window->group, ranks);
    for (int i = 0; i < count && !rc; i++)
        if (ranks[i] == MPI_UNDEFINED)
            rc = lg_mpi_error(MPI_ERR_GROUP, "rank %d of the group has no part in the window", i);
    rc = rc ?: call(window->core, ranks, count, assertions & MPI_MODE_NOCHECK);
    free(in_group);
    return rc;
}

#define DEFINE_ON_GROUP(name)                                                                     \
    int lg_MPI_Win_##name(MPI_Group group, int assertions, MPI_Win handle)                        \
    {                                                                                             \
        const struct lg_mpi_window *window = lg_mpi_window_find(handle);                          \
                                                                                                  \
        if (!window)                                                                              \
            return lg_pmpi.Win_##name(group, assertions, handle);                                 \
        return lg_mpi_window_raise(window,                                                        \
                                   call_with_group(window, group, assertions, lg_window_##name)); \
    }

DEFINE_ON_GROUP(post)
DEFINE_ON_GROUP(start)
