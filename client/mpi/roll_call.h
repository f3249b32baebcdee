/* The check that all ranks of a job run under `lugger COMMAND`. */
#pragma once

#include <stdint.h>

/* First after the native MPI_Init(), where PMPI_ calls pass through to the library. If some rank
 * does not get here in time, it aborts the job with a message. */
void lg_mpi_roll_call(const char *command, uint64_t timeout_ns);
