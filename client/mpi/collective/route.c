/* Which blocking collectives stay native. docs/collectives.md has the same table. */
#include "client/mpi/collective/collective.h"

#define ANY LG_MPI_BYTES_UNKNOWN

/* lugger's root talks to every rank, where the libraries gather and scatter along a tree. They too
 * give up the tree where the parts vary. */
#define LINEAR_MOST_RANKS 64

enum placement {
    LONE,     /* One rank on each node, so there is nothing to combine. */
    OWN_CPUS, /* One node, with a CPU for each rank. */
    SHARED,   /* Several ranks share a network adapter, or a CPU. */
    PLACEMENTS
};

/* lugger carries sizes from `least` to `most`, and nothing of a pattern that is left out. */
static const struct span {
    uint64_t least, most;
} carried[PLACEMENTS][LG_MPI_PATTERNS] = {
    [LONE] = {[LG_CALL_ALLGATHER] = {64 * LG_KIB, ANY},
              [LG_CALL_REDUCE] = {64 * LG_KIB, ANY},
              [LG_CALL_ALLREDUCE] = {4 * LG_KIB, ANY},
              [LG_CALL_REDUCE_SCATTER] = {32 * LG_KIB, ANY}},
    [OWN_CPUS] = {[LG_CALL_BROADCAST] = {4 * LG_KIB, ANY},
                  [LG_CALL_ALLGATHER] = {4 * LG_KIB, ANY},
                  [LG_CALL_ALLTOALL] = {4 * LG_KIB, ANY},
                  [LG_CALL_REDUCE] = {4 * LG_KIB, ANY},
                  [LG_CALL_ALLREDUCE] = {4 * LG_KIB, ANY},
                  [LG_CALL_REDUCE_SCATTER] = {4 * LG_KIB, ANY},
                  [LG_MPI_GATHER] = {LG_KIB, ANY},
                  [LG_MPI_SCATTER] = {4 * LG_KIB, ANY - 1},
                  [LG_MPI_EXCHANGE] = {0, ANY}},
    [SHARED] = {[LG_CALL_BARRIER] = {0, ANY},
                [LG_CALL_BROADCAST] = {0, ANY},
                [LG_CALL_ALLGATHER] = {0, ANY},
                [LG_CALL_ALLTOALL] = {0, 32 * LG_KIB},
                [LG_CALL_REDUCE] = {0, ANY},
                [LG_CALL_ALLREDUCE] = {0, ANY},
                [LG_CALL_REDUCE_SCATTER] = {0, ANY},
                [LG_MPI_GATHER] = {0, ANY},
                [LG_MPI_SCATTER] = {0, 256 * LG_KIB},
                [LG_MPI_EXCHANGE] = {0, ANY}},
};

static enum placement placement_of(struct lg_mpi_comm *comm)
{
    const struct lg_spread *spread = lg_collective_spread(&comm->core);

    if (!spread) /* The job has failed, which a carried call reports. */
        return PLACEMENTS;
    /* A rank that spins in the library takes the core from an engine that serves its windows. */
    if (spread->widest == 1)
        return comm->has_had_windows ? SHARED : LONE;
    return spread->nodes > 1 || lg_session_is_crowded(lg_mpi.job) ? SHARED : OWN_CPUS;
}

static bool native_is_faster(const struct lg_mpi_call *call, unsigned pattern, uint64_t bytes)
{
    struct lg_comm *comm = &call->comm->core;

    if (call->request || lg_mpi.settings.collectives == LG_COLLECTIVES_ALL)
        return false;
    if (comm->size == 1 ||
        (pattern >= LG_MPI_GATHER && bytes != ANY && comm->size > LINEAR_MOST_RANKS))
        return true;
    const enum placement placement = placement_of(call->comm);

    if (placement == PLACEMENTS)
        return false;
    const struct span *span = &carried[placement][pattern];

    return !span->most || bytes < span->least || bytes > span->most;
}

int lg_mpi_stay_native(const struct lg_mpi_call *call, enum lg_route reason)
{
    lg_mpi_count_native(call->kind, reason);
    return LG_MPI_STAYS_NATIVE;
}

int lg_mpi_route(const struct lg_mpi_call *call, unsigned pattern, uint64_t bytes)
{
    return native_is_faster(call, pattern, bytes) ? lg_mpi_stay_native(call, LG_ROUTE_FASTER)
                                                  : MPI_SUCCESS;
}
