/* A PMPI tool that counts sends. */
#include <mpi.h>

#include <stdio.h>

static int sends;

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    sends++;
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Finalize(void)
{
    fprintf(stderr, "profiled %d sends\n", sends);
    return PMPI_Finalize();
}
