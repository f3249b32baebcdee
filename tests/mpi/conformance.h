/* MPI programs' rules as tests. Each holds natively and under lugger. Most need two ranks. */
#pragma once

#include "client/mpi/abi.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define LARGE_BYTES (1 << 20) /* Past every eager limit. */

extern int rank, size;
extern int next, previous; /* Neighbours in a ring. */
extern unsigned seed;

/* Set under lugger, for what the standard allows or asks but some library does not do. */
extern bool carried;

struct test {
    const char *name;
    void (*run)(void);
};

#define TEST(function) {#function, function}

extern const struct test message_tests[], request_tests[], communicator_tests[], datatype_tests[],
    error_tests[], thread_tests[], traffic_tests[], progress_tests[], large_tests[], newer_tests[],
    file_tests[], fatal_tests[], failure_tests[];

extern const struct test collective_tests[], rounding_tests[], mismatch_tests[], death_tests[];

[[noreturn]] void fail(const char *file, int line, const char *what, long long got,
                       long long wanted);

static inline void check_equal(const char *file, int line, const char *what, long long got,
                               long long wanted)
{
    if (got != wanted)
        fail(file, line, what, got, wanted);
}

#define EQUAL(got, wanted) check_equal(__FILE__, __LINE__, #got, got, wanted)
#define CHECK(condition) check_equal(__FILE__, __LINE__, #condition, !!(condition), true)

void *allocate(size_t bytes); /* Zeroed. */

/* Bytes that differ with `mark` and with their place. */
unsigned char *patterned(size_t bytes, unsigned mark);
bool has_pattern(const unsigned char *data, size_t bytes, unsigned mark);

bool library_is(const char *name);
int count_of(const MPI_Status *status, MPI_Datatype type);
bool is_cancelled(const MPI_Status *status);
bool is_empty(const MPI_Status *status);
int pick(unsigned *state, int low, int high);

/* Signals by a file, for a rank that waits outside MPI. */
void tell(const char *name);
void await(const char *name);

/* Joins the even ranks to the odd ones. lugger leaves it to the library. */
MPI_Comm intercommunicator(void);

/* A native request that is done once the test says so. */
MPI_Request generalized_request(void);
