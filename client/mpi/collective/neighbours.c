/* The neighbours in a communicator's topology, asked of the library once. */
#include "client/mpi/collective/collective.h"

#include <stdlib.h>

static int count_neighbours(const struct lg_mpi_comm *comm, int topology, int *sources,
                            int *destinations, int *weighted)
{
    if (topology == MPI_DIST_GRAPH)
        return PMPI_Dist_graph_neighbors_count(comm->handle, sources, destinations, weighted);
    const int rc = topology == MPI_CART
                       ? PMPI_Cartdim_get(comm->handle, sources)
                       : PMPI_Graph_neighbors_count(comm->handle, comm->core.rank, sources);

    *sources *= topology == MPI_CART ? 2 : 1;
    *destinations = *sources;
    return rc;
}

/* `ranks` has room for as many weights again. */
static int list_neighbours(const struct lg_mpi_comm *comm, int topology, bool weighted,
                           struct lg_mpi_neighbours *found)
{
    int *sources = found->ranks, *destinations = sources + found->sources;
    int *weights = destinations + found->destinations;
    int rc = MPI_SUCCESS;

    if (topology == MPI_DIST_GRAPH)
        return PMPI_Dist_graph_neighbors(comm->handle, found->sources, sources,
                                         weighted ? weights : MPI_UNWEIGHTED, found->destinations,
                                         destinations,
                                         weighted ? weights + found->sources : MPI_UNWEIGHTED);
    if (topology == MPI_GRAPH)
        rc = PMPI_Graph_neighbors(comm->handle, comm->core.rank, found->sources, sources);
    for (int i = 0; !rc && topology == MPI_CART && i < found->sources; i += 2)
        rc = PMPI_Cart_shift(comm->handle, i / 2, 1, &sources[i], &sources[i + 1]);
    for (int i = 0; !rc && i < found->sources; i++)
        destinations[i] = sources[i];
    return rc;
}

static int learn(struct lg_mpi_comm *comm)
{
    int topology = MPI_UNDEFINED, sources = 0, destinations = 0, weighted = 0;

    if (PMPI_Topo_test(comm->handle, &topology) || topology == MPI_UNDEFINED ||
        count_neighbours(comm, topology, &sources, &destinations, &weighted))
        return lg_mpi_error(MPI_ERR_TOPOLOGY,
                            "a neighbourhood collective needs a communicator with a topology");
    struct lg_mpi_neighbours *found =
        calloc(1, sizeof(*found) + 2 * ((size_t)sources + (size_t)destinations + 1) * sizeof(int));

    if (!found)
        return lg_mpi_error(MPI_ERR_NO_MEM, "no memory for a communicator's neighbours");
    *found = (struct lg_mpi_neighbours){topology == MPI_CART, sources, destinations};
    if (list_neighbours(comm, topology, weighted, found)) {
        free(found);
        return lg_mpi_error(MPI_ERR_TOPOLOGY,
                            "the MPI library did not list this rank's neighbours");
    }
    comm->collectives = found;
    comm->free_collectives = free;
    return MPI_SUCCESS;
}

int lg_mpi_neighbours(struct lg_mpi_comm *comm, const struct lg_mpi_neighbours **neighbours)
{
    const int rc = comm->collectives ? MPI_SUCCESS : learn(comm);

    *neighbours = comm->collectives;
    return rc;
}
