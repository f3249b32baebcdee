/* What the bodies of the collective wrappers share.
 *
 * A body serves the blocking, nonblocking and large-count forms of a call. It returns an error
 * class, or LG_MPI_STAYS_NATIVE. That choice depends only on what all members know. */
#pragma once

#include "client/collective.h"
#include "client/mpi/request.h"

#define LG_MPI_STAYS_NATIVE (-1)

struct lg_mpi_call {
    struct lg_mpi_comm *comm;
    MPI_Request *request; /* nullptr in a blocking call. */
    enum lg_kind kind;
};

/* The buffer on one side of a call, which has a part for each peer. */
struct lg_mpi_parts {
    const void *address;
    MPI_Datatype type;
    MPI_Count count; /* Of each part, which follow each other, unless these two are given: */
    struct lg_mpi_array {
        const void *at;
        size_t width; /* Of an element. 0: there is no array. */
    } counts, displacements;
    const MPI_Datatype *types; /* If given instead of `type`, displacements count bytes. */
    bool shared;               /* All peers have the same part. */
};

static inline int64_t lg_mpi_array_at(struct lg_mpi_array array, int index)
{
    if (array.width == sizeof(int))
        return ((const int *)array.at)[index];
    return ((const int64_t *)array.at)[index];
}

/* Checking arguments (arguments.c). */

/* As lg_mpi_data(), where MPI_IN_PLACE is not allowed. */
int lg_mpi_check_data(const void *address, MPI_Count count, MPI_Datatype type,
                      struct lg_mpi_data *data);

/* Checks a buffer with a part for each member, and gives it as a whole. */
int lg_mpi_check_whole(const struct lg_mpi_call *call, const struct lg_mpi_parts *parts,
                       struct lg_mpi_data *whole);

/* Checks and gives the part of peer `index`. */
int lg_mpi_part(const struct lg_mpi_parts *parts, int index, struct lg_mpi_data *data);

int lg_mpi_check_root(const struct lg_mpi_call *call, int root);

/* Calls that the node makes as one (slices.c). */

int lg_mpi_barrier(const struct lg_mpi_call *call);
int lg_mpi_bcast(const struct lg_mpi_call *call, const struct lg_mpi_parts *buffer, int root);
int lg_mpi_reduce(const struct lg_mpi_call *call, const void *in, const struct lg_mpi_parts *out,
                  MPI_Op op, int root);
int lg_mpi_allreduce(const struct lg_mpi_call *call, const void *in, const struct lg_mpi_parts *out,
                     MPI_Op op);
int lg_mpi_reduce_scatter(const struct lg_mpi_call *call, const struct lg_mpi_parts *in, void *out,
                          MPI_Op op);
int lg_mpi_allgather(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                     const struct lg_mpi_parts *out);
int lg_mpi_alltoall(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                    const struct lg_mpi_parts *out);

/* Calls that are messages between ranks (messages.c). */

int lg_mpi_gather(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                  const struct lg_mpi_parts *out, int root);
int lg_mpi_scatter(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                   const struct lg_mpi_parts *out, int root);
int lg_mpi_with_all(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                    const struct lg_mpi_parts *out);
int lg_mpi_with_neighbours(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                           const struct lg_mpi_parts *out);

/* A communicator's neighbours (neighbours.c). */

struct lg_mpi_neighbours {
    bool is_cartesian;
    int sources, destinations;
    int ranks[]; /* The sources, and then the destinations. Some may be MPI_PROC_NULL. */
};

int lg_mpi_neighbours(struct lg_mpi_comm *comm, const struct lg_mpi_neighbours **neighbours);

/* Which blocking calls stay native (route.c). */

/* Counts the call as native, and returns LG_MPI_STAYS_NATIVE. */
int lg_mpi_stay_native(const struct lg_mpi_call *call, enum lg_route reason);

enum lg_mpi_pattern {
    /* The values of enum lg_call_kind, and then those that go as messages: */
    LG_MPI_GATHER = LG_CALL_KINDS,
    LG_MPI_SCATTER,
    LG_MPI_EXCHANGE,
    LG_MPI_PATTERNS
};

/* Returns MPI_SUCCESS, or as lg_mpi_stay_native() if the library is faster. `bytes` is that of the
 * data or of a mean part, or LG_MPI_BYTES_UNKNOWN if not all know it. */
#define LG_MPI_BYTES_UNKNOWN UINT64_MAX
int lg_mpi_route(const struct lg_mpi_call *call, unsigned pattern, uint64_t bytes);
