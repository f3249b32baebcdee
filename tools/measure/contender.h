/* What is measured: the bare fabric, lugger's C API or an MPI library, behind one interface.
 *
 * A process has at most one of each, so their state is their own and no call takes a handle. A
 * call that fails ends the process with lg_measure_fail(), and the launcher then ends the job. */
#pragma once

#include "core/base.h"

#define LG_MOST_PENDING 4096 /* Operations between two calls of wait(). */

enum lg_collective_kind {
    LG_TEST_BARRIER,
    LG_TEST_BROADCAST, /* From the last rank, in place in `in`. */
    LG_TEST_ALLREDUCE, /* A sum of doubles. */
    LG_TEST_ALLGATHER,
    LG_TEST_ALLTOALL,
    LG_TEST_COLLECTIVES
};

struct lg_contender {
    int32_t rank, size;
    bool threads;         /* Several threads may be in send() and recv() at once. */
    unsigned collectives; /* A bit for each enum lg_collective_kind that it has. */

    void (*send)(const void *data, uint64_t bytes, int32_t to, int32_t tag);
    void (*recv)(void *data, uint64_t bytes, int32_t from, int32_t tag);
    void (*isend)(const void *data, uint64_t bytes, int32_t to, int32_t tag);
    void (*irecv)(void *data, uint64_t bytes, int32_t from, int32_t tag);
    void (*wait)(void); /* For all that was started. */

    /* The rest is nullptr where a contender lacks it. */

    /* A barrier in which early ranks sleep, so that they do not disturb a pair's measurement. */
    void (*rejoin)(void);
    /* `bytes` is what goes from one rank to one other. Unless it `blocks`, wait() follows. */
    void (*collective)(enum lg_collective_kind kind, bool blocks, const void *out, void *in,
                       uint64_t bytes);

    /* All ranks make one window of zeros. Returns nullptr, or why the library refuses. */
    const char *(*window_open)(uint64_t bytes);
    void (*window_close)(void);
    void (*lock)(int32_t target); /* Exclusive. */
    void (*unlock)(int32_t target);
    /* At the start of the window. Put and get are complete on return, the addition at unlock(). */
    void (*put)(const void *data, uint64_t bytes, int32_t target);
    void (*get)(void *data, uint64_t bytes, int32_t target);
    void (*fetch_add)(const int64_t *addend, int64_t *before, int32_t target);
};

[[noreturn]] void lg_measure_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
