/* Relates each rank's monotonic clock to rank 0's, at the start and at the end of the job. */
#pragma once

#include "client/mpi/abi.h"
#include "core/base.h"

static inline uint64_t lg_clock_ns(clockid_t id)
{
    struct timespec t;

    clock_gettime(id, &t);
    return (uint64_t)t.tv_sec * LG_NS_PER_S + (uint64_t)t.tv_nsec;
}

struct lg_clock {
    uint64_t origin_ns; /* The start of the job on rank 0's clock. */
    struct lg_clock_point {
        uint64_t own_ns;
        int64_t offset_ns; /* Gives rank 0's time when added. */
    } first, last;
};

/* Both are collective, and take a time in proportion to the logarithm of the number of ranks. */
void lg_clock_start(struct lg_clock *clock, MPI_Comm comm);
void lg_clock_end(struct lg_clock *clock, MPI_Comm comm);

/* The time since the start of the job. Drift between the two points counts as even. */
int64_t lg_clock_job_ns(const struct lg_clock *clock, uint64_t own_ns);

/* Equal for processes on one kernel that have the same host name. */
uint64_t lg_clock_node(void);
