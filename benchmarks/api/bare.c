/* Stands in for start.c, and starts only the launcher's wire-up. What lugger adds to a rank's
 * memory and start-up time is measured from here. */
#include "benchmarks/api/mpi.h"
#include "client/pmix.h"
#include "core/base.h"

lugger_t *api_job;
static struct lg_pmix *pmix;
static int32_t my_rank, job_size;

int MPI_Init_thread(int *, char ***, int wanted, int *level)
{
    struct lg_error err;

    *level = wanted;
    return checked(lg_pmix_open(&pmix, &my_rank, &job_size, 30 * LG_NS_PER_S, &err));
}

int MPI_Comm_rank(lugger_t *, int *rank)
{
    *rank = my_rank;
    return 0;
}

int MPI_Comm_size(lugger_t *, int *ranks)
{
    *ranks = job_size;
    return 0;
}

int MPI_Barrier(lugger_t *)
{
    char mine = 0, *all = malloc(job_size);

    checked(all ? lg_pmix_allgather(&mine, all, 1, pmix) : LUGGER_ERR_MEMORY);
    free(all);
    return 0;
}

int MPI_Finalize(void)
{
    lg_pmix_close(pmix);
    return 0;
}
