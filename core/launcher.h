/* What the launcher's variables say. For use where neither MPI nor PMIx can be asked. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

int32_t lg_launcher_rank(void); /* 0 without a known launcher. */

/* Whether Open MPI's mpirun started this rank as its node's first, in a job of several nodes. */
bool lg_launcher_leads_one_of_many_nodes(void);

/* The nearest ancestor of a rank that is no rank or wrapper itself, such as mpirun or its daemon.
 * 0 if there is none, or it is another user's, like slurmstepd. */
pid_t lg_launcher_of(pid_t rank);
