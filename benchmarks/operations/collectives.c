#include "benchmarks/operations/operation.h"

static int *counts, *offsets;
static int root; /* Moves at each step, so that a root cannot run ahead of the others. */

static void open_blocks(void)
{
    root = 0;
    counts = allocate(ranks, sizeof(*counts));
    offsets = allocate(ranks, sizeof(*offsets));
    for (int i = 0; i < ranks; i++) {
        counts[i] = count;
        offsets[i] = (ranks - 1 - i) * count;
    }
}

static void close_blocks(void)
{
    free(offsets);
    free(counts);
}

#define BLOCKS out, count, type, in, count, type
#define SUM out, in, doubles(), MPI_DOUBLE, MPI_SUM

/* clang-format off */
#define API_COLLECTIVES(X) \
    X(barrier, Barrier, BYTES, WORLD) \
    X(bcast, Bcast, BYTES, rank == root ? out : in, count, type, root, WORLD) \
    X(reduce, Reduce, BYTES, SUM, root, WORLD) \
    X(allreduce, Allreduce, BYTES, SUM, WORLD) \
    X(allgather, Allgather, BYTES_PER_RANK, BLOCKS, WORLD)
#ifdef LUGGER_H
#define COLLECTIVES API_COLLECTIVES
#else
#define COLLECTIVES(X) API_COLLECTIVES(X) \
    X(allgatherv, Allgatherv, BYTES_PER_RANK, out, count, type, in, counts, offsets, type, WORLD) \
    X(alltoall, Alltoall, BYTES_PER_RANK, BLOCKS, WORLD) \
    X(alltoallv, Alltoallv, BYTES_PER_RANK, out, counts, offsets, type, in, counts, offsets, type, \
      WORLD) \
    X(gather, Gather, BYTES_PER_RANK, BLOCKS, root, WORLD) \
    X(scatter, Scatter, BYTES_PER_RANK, BLOCKS, root, WORLD) \
    X(reduce_scatter_block, Reduce_scatter_block, BYTES_PER_RANK, SUM, WORLD) \
    X(scan, Scan, BYTES, SUM, WORLD)
#endif

#define STEPS(name, Name, kind, ...) \
    static void step_##name(void) \
    { \
        MPI_##Name(__VA_ARGS__); \
        root = (root + 1) % ranks; \
    } \
    static void step_i##name(void) \
    { \
        MPI_Request request; \
        MPI_I##name(__VA_ARGS__, &request); \
        MPI_Wait(&request, MPI_STATUS_IGNORE); \
        root = (root + 1) % ranks; \
    }
#define ROWS(name, Name, kind, ...) \
    {#name, step_##name, kind, open_blocks, close_blocks}, \
    {"i" #name, step_i##name, kind, open_blocks, close_blocks},
/* clang-format on */

COLLECTIVES(STEPS)

#ifndef LUGGER_H
static void split(void)
{
    MPI_Comm half;

    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Comm_free(&half);
}

/* Makes `size` communicators that live at once, and uses each. */
static void communicators(void)
{
    const long living = size;
    MPI_Comm *made = allocate(living, sizeof(MPI_Comm));

    for (long i = 0; i < living; i++)
        MPI_Comm_dup(WORLD, &made[i]);
    for (long i = 0; i < living; i++)
        MPI_Allreduce((double *)out + i, (double *)in + i, 1, MPI_DOUBLE, MPI_SUM, made[i]);
    for (long i = 0; i < living; i++)
        MPI_Comm_free(&made[i]);
    free(made);
}
#endif

const struct operation collective_operations[] = {
#ifndef LUGGER_H
    {"split", split, ITEMS, nullptr, nullptr},
    {"communicators", communicators, ITEMS, nullptr, nullptr},
#endif
    COLLECTIVES(ROWS){},
};
