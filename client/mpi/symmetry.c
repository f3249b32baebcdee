/* Over TCP, MPICH's UCX device shuts down by asking each rank that it has sent to for an
 * acknowledgement, and answers only until it has its own. So a rank hangs if it sent to one that
 * did not send to it, as in lugger's own collectives. Here every rank sends to every other. */
#include "client/mpi/symmetry.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* A larger job is probably on RDMA, where so many connections cost time and nothing hangs. */
#define UNASKED_MOST_RANKS 256

void lg_mpi_even_out_traffic(bool known_to_use_tcp)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING + 1];
    int length, ranks;

    PMPI_Get_library_version(version, &length);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (!strstr(version, "ch4:ucx") || (!known_to_use_tcp && ranks > UNASKED_MOST_RANKS))
        return;
    int *counts = calloc(3 * (size_t)ranks, sizeof(*counts));

    if (!counts) {
        PMPI_Abort(MPI_COMM_WORLD, 1);
        return;
    }
    int *places = counts + ranks, *in = places + ranks;

    for (int rank = 0; rank < ranks; rank++)
        counts[rank] = 1, places[rank] = rank;
    PMPI_Alltoallv(places, counts, places, MPI_INT, in, counts, places, MPI_INT, MPI_COMM_WORLD);
    free(counts);
}
