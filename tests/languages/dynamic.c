/* dynamic LIBRARY: reaches MPI only through dlopen() and dlsym(), as .NET, Julia and ctypes do. */
#include <mpi.h>

#include <dlfcn.h>
#include <stdio.h>

#define CALL(name) ((typeof(&(name)))dlsym(library, #name))

static void *library;

#ifdef OPEN_MPI
#define WORLD dlsym(library, "ompi_mpi_comm_world")
#define INT dlsym(library, "ompi_mpi_int")
#else
#define WORLD MPI_COMM_WORLD
#define INT MPI_INT
#endif

int main(int argc, char **argv)
{
    MPI_Request request;
    int rank, size, received = -1;

    /* Programs ask this to learn whether an MPI is loaded already. */
    if (argc != 2 || dlsym(RTLD_DEFAULT, "MPI_Init") || !dlerror())
        return 2;
    library = dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL);
    if (!library || dlsym(library, "MPI_No_such_call"))
        return 3;
    CALL(MPI_Init)(nullptr, nullptr);
    CALL(MPI_Comm_rank)(WORLD, &rank);
    CALL(MPI_Comm_size)(WORLD, &size);
    CALL(PMPI_Irecv)(&received, 1, INT, MPI_ANY_SOURCE, 0, WORLD, &request);
    CALL(MPI_Send)(&rank, 1, INT, (rank + 1) % size, 0, WORLD);
    CALL(MPI_Wait)(&request, MPI_STATUS_IGNORE);
    CALL(MPI_Finalize)();
    if (received != (rank + size - 1) % size)
        return 4;
    if (rank == 0)
        puts("ok");
    return 0;
}
