/* What every benchmark program needs: its place in the job, a clock and a way to fail. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))

extern int rank, ranks;
extern double job_start_s; /* How long job_start() took. */

void job_start(bool threaded);
[[noreturn]] void job_fail(const char *why);

/* Zeroed memory. Its pages are not yet touched. */
void *allocate(size_t count, size_t bytes);

/* The process id of this host's engine, or 0 if there is none. */
int find_engine(void);

/* A size in /proc/PID/status, such as "VmRSS:". */
double status_bytes(int pid, const char *key);

/* Sorts the values, and gives the lower middle one. */
double median(double *values, int count);

static inline void expect(bool right)
{
    if (!right)
        job_fail("wrong data");
}

static inline double clock_s(clockid_t clock)
{
    struct timespec time;

    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static inline double now_s(void)
{
    return clock_s(CLOCK_MONOTONIC);
}
