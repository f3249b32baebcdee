/* The benchmarks' part of MPI, put straight onto lugger.h, so that one source measures both. There
 * is one communicator, types are lugger's element types, and any failure ends the program. */
#pragma once

#include <lugger.h>
#include <stdio.h>
#include <stdlib.h>

typedef int32_t MPI_Datatype, MPI_Op;
typedef lugger_request_t *MPI_Request;
typedef lugger_window_t *MPI_Win;
typedef lugger_status_t MPI_Status;

extern lugger_t *api_job;

int MPI_Init_thread(int *argc, char ***argv, int wanted, int *level);
int MPI_Comm_rank(lugger_t *job, int *rank);
int MPI_Comm_size(lugger_t *job, int *ranks);
int MPI_Barrier(lugger_t *job);
int MPI_Finalize(void);

static inline int checked(int32_t rc)
{
    if (rc < 0) {
        fprintf(stderr, "%s: %s\n", lugger_strerror(rc), lugger_last_error());
        exit(3);
    }
    return 0;
}

static inline uint64_t bytes_of(uint64_t count, MPI_Datatype type)
{
    return count * (type == LUGGER_UINT8 ? 1 : type == LUGGER_INT32 ? 4 : 8);
}

static inline int allgatherv(lugger_t *job, const void *mine, void *all, const int *counts,
                             const int *offsets, MPI_Datatype type)
{
    uint64_t bytes[1024], places[1024];
    const int32_t ranks = lugger_size(job);

    checked(ranks > 1024 ? LUGGER_ERR_ARGUMENT : 0);
    for (int32_t i = 0; i < ranks; i++) {
        bytes[i] = bytes_of(counts[i], type);
        places[i] = bytes_of(offsets[i], type);
    }
    return checked(lugger_allgatherv(job, mine, all, bytes, places));
}

/* clang-format off */
#define MPI_COMM_WORLD api_job
#define MPI_THREAD_SINGLE 0
#define MPI_THREAD_MULTIPLE 1
#define MPI_ANY_SOURCE LUGGER_ANY_SOURCE
#define MPI_ANY_TAG LUGGER_ANY_TAG
#define MPI_TAG tag
#define MPI_REQUEST_NULL nullptr
#define MPI_STATUS_IGNORE nullptr
#define MPI_STATUSES_IGNORE nullptr
#define MPI_BYTE LUGGER_UINT8
#define MPI_INT LUGGER_INT32
#define MPI_LONG LUGGER_INT64
#define MPI_DOUBLE LUGGER_DOUBLE
#define MPI_SUM LUGGER_SUM
#define MPI_MAX LUGGER_MAX
#define MPI_LOCK_SHARED LUGGER_LOCK_SHARED
#define MPI_LOCK_EXCLUSIVE LUGGER_LOCK_EXCLUSIVE

#define MPI_Send(data, n, type, to, tag, job) \
    checked(lugger_send(job, data, bytes_of(n, type), to, tag))
#define MPI_Recv(data, n, type, from, tag, job, status) \
    checked(lugger_recv(job, data, bytes_of(n, type), from, tag, status))
#define MPI_Isend(data, n, type, to, tag, job, request) \
    checked(lugger_isend(job, data, bytes_of(n, type), to, tag, request))
#define MPI_Irecv(data, n, type, from, tag, job, request) \
    checked(lugger_irecv(job, data, bytes_of(n, type), from, tag, request))
#define MPI_Probe(from, tag, job, status) checked(lugger_probe(job, from, tag, status))
#define MPI_Iprobe(from, tag, job, ...) checked(lugger_iprobe(job, from, tag, __VA_ARGS__))
#define MPI_Test(...) checked(lugger_test(api_job, __VA_ARGS__))
#define MPI_Wait(...) checked(lugger_wait(api_job, __VA_ARGS__))
#define MPI_Waitall(...) checked(lugger_waitall(api_job, __VA_ARGS__))

#define MPI_Ibarrier(...) checked(lugger_ibarrier(__VA_ARGS__))
#define MPI_Bcast(data, n, type, root, job) \
    checked(lugger_broadcast(job, data, bytes_of(n, type), root))
#define MPI_Ibcast(data, n, type, root, job, request) \
    checked(lugger_ibroadcast(job, data, bytes_of(n, type), root, request))
#define MPI_Reduce(out, in, n, type, op, root, job) \
    checked(lugger_reduce(job, out, in, n, type, op, root))
#define MPI_Ireduce(out, in, n, type, op, root, job, request) \
    checked(lugger_ireduce(job, out, in, n, type, op, root, request))
#define MPI_Allreduce(out, in, n, type, op, job) \
    checked(lugger_allreduce(job, out, in, n, type, op))
#define MPI_Iallreduce(out, in, n, type, op, job, request) \
    checked(lugger_iallreduce(job, out, in, n, type, op, request))
#define MPI_Allgather(mine, n, type, all, n2, type2, job) \
    checked(lugger_allgather(job, mine, all, bytes_of(n, type)))
#define MPI_Iallgather(mine, n, type, all, n2, type2, job, request) \
    checked(lugger_iallgather(job, mine, all, bytes_of(n, type), request))
#define MPI_Allgatherv(mine, n, type, all, counts, offsets, type2, job) \
    allgatherv(job, mine, all, counts, offsets, type)

/* Offsets count bytes, whatever the window's unit. */
#define MPI_Win_allocate(bytes, unit, info, job, base, window) \
    checked(lugger_window_allocate(job, bytes, (void **)(base), window))
#define MPI_Win_create(base, bytes, unit, info, job, window) \
    checked(lugger_window_create(job, base, bytes, window))
#define MPI_Win_free(window) checked(lugger_window_free(*(window)))
#define MPI_Win_lock(kind, at, promise, window) checked(lugger_window_lock(window, at, kind))
#define MPI_Win_unlock(at, window) checked(lugger_window_unlock(window, at))
#define MPI_Win_lock_all(promise, window) MPI_Win_lock(MPI_LOCK_SHARED, LUGGER_ALL_RANKS, 0, window)
#define MPI_Win_unlock_all(window) MPI_Win_unlock(LUGGER_ALL_RANKS, window)
#define MPI_Win_flush(at, window) checked(lugger_window_flush(window, at))
#define MPI_Put(data, n, type, at, offset, n2, type2, window) \
    checked(lugger_put(window, data, bytes_of(n, type), at, offset))
#define MPI_Get(data, n, type, at, offset, n2, type2, window) \
    checked(lugger_get(window, data, bytes_of(n, type), at, offset, nullptr))
#define MPI_Accumulate(data, n, type, at, offset, n2, type2, op, window) \
    checked(lugger_accumulate(window, data, n, type, op, at, offset))
#define MPI_Get_accumulate(data, n, type, old, n2, type2, at, offset, n3, type3, op, window) \
    checked(lugger_fetch_accumulate(window, data, old, n, type, op, at, offset, nullptr))
#define MPI_Fetch_and_op(data, old, type, at, offset, op, window) \
    checked(lugger_fetch_accumulate(window, data, old, 1, type, op, at, offset, nullptr))
#define MPI_Compare_and_swap(desired, expected, old, type, at, offset, window) \
    checked(lugger_compare_swap(window, desired, expected, old, type, at, offset, nullptr))
/* clang-format on */
