/* Preloaded into an MPI program, it flips one bit in the middle of what the call named in
 * CORRUPT_CALL delivers, from 1 KiB up. */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

static void corrupt(const char *call, void *data, int bytes)
{
    const char *chosen = getenv("CORRUPT_CALL");

    if (bytes >= 1024 && chosen && strcmp(call, chosen) == 0)
        ((char *)data)[bytes / 2] ^= 1;
}

int MPI_Recv(void *data, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    const int rc = PMPI_Recv(data, count, type, from, tag, comm, status);

    corrupt("Recv", data, count);
    return rc;
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    const int rc = PMPI_Bcast(data, count, type, root, comm);

    corrupt("Bcast", data, count);
    return rc;
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    const int rc = PMPI_Allreduce(in, out, count, type, op, comm);

    corrupt("Allreduce", out, count * 8);
    return rc;
}

int MPI_Put(const void *data, int count, MPI_Datatype type, int rank, MPI_Aint offset,
            int target_count, MPI_Datatype target_type, MPI_Win window)
{
    corrupt("Put", (void *)data, count);
    return PMPI_Put(data, count, type, rank, offset, target_count, target_type, window);
}
