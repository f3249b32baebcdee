#include "client/mpi/roll_call.h"

#include "core/base.h"

#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ROLL_CALL_YIELDS_NS (100 * LG_NS_PER_MS)
#define ROLL_CALL_NAP_US 1000

static bool barrier_within(uint64_t timeout_ns)
{
    const uint64_t start_ns = lg_now_ns();
    MPI_Request request;
    int done = 0;

    if (PMPI_Ibarrier(MPI_COMM_WORLD, &request) != MPI_SUCCESS)
        return false;
    while (PMPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        const uint64_t waited_ns = lg_now_ns() - start_ns;

        if (waited_ns > timeout_ns)
            break;
        if (waited_ns < ROLL_CALL_YIELDS_NS)
            sched_yield();
        else
            usleep(ROLL_CALL_NAP_US);
    }
    return done;
}

/* A rank without lugger is already running the program. A nonblocking barrier carries no data, and
 * matches none of its messages or blocking collectives. */
void lg_mpi_roll_call(const char *command, uint64_t timeout_ns)
{
    int rank;

    if (barrier_within(timeout_ns))
        return;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fprintf(stderr,
            "lugger: rank %d waited %g s for the other ranks to start lugger; put 'lugger %s' "
            "before every program of the job, or raise --start-timeout\n",
            rank, (double)timeout_ns / LG_NS_PER_S, command);
    PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    _exit(EXIT_FAILURE);
}
