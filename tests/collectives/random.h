/* One randomly chosen MPI collective. All members derive the same choices from its key. */
#pragma once

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#define MOST_PEERS 64

/* One side of a call. */
struct side {
    char *data;
    size_t bytes;
    MPI_Datatype type;
    int count, counts[MOST_PEERS], at[MOST_PEERS];
    MPI_Aint wide_at[MOST_PEERS];
    MPI_Datatype types[MOST_PEERS];
};

struct operation {
    uint64_t key;
    MPI_Comm comm;
    MPI_Request *request; /* nullptr for the blocking form. */
    int rank, size;
    int most_bytes;

    const char *name;
    int scale; /* The usual count. */
    bool in_place;
    struct side in, out;
    size_t result_bytes; /* Of `out`, what the standard defines. */
};

/* A number that depends on nothing but its arguments. */
uint64_t mix(uint64_t key, uint64_t a, uint64_t b);

void operation_start(struct operation *operation);

/* Frees a finished operation, and returns a hash of its result and of the gaps around that. */
uint64_t operation_end(struct operation *operation);
