#include "core/launcher.h"

#include "core/base.h"

#include <stdlib.h>

int32_t lg_launcher_rank(void)
{
    /* Slurm's comes last: mpirun inside a Slurm job leaves it set. */
    static const char *const variables[] = {"PMIX_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK",
                                            "SLURM_PROCID"};

    for (size_t i = 0; i < LG_COUNT(variables); i++) {
        const char *rank = getenv(variables[i]);

        if (rank)
            return (int32_t)strtol(rank, NULL, 10);
    }
    return 0;
}
