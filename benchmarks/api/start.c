#include "benchmarks/api/mpi.h"

lugger_t *api_job;

int MPI_Init_thread(int *, char ***, int wanted, int *level)
{
    *level = wanted;
    return checked(lugger_init(&api_job));
}

int MPI_Comm_rank(lugger_t *job, int *rank)
{
    *rank = lugger_rank(job);
    return 0;
}

int MPI_Comm_size(lugger_t *job, int *ranks)
{
    *ranks = lugger_size(job);
    return 0;
}

int MPI_Barrier(lugger_t *job)
{
    return checked(lugger_barrier(job));
}

int MPI_Finalize(void)
{
    return checked(lugger_finalize(api_job));
}
