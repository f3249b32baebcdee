/* Wire-up through version 1 of the PMI wire protocol, for launchers that have no PMIx server:
 * MPICH's and Intel's mpiexec, and srun --mpi=pmi2. */
#pragma once

#include "core/error.h"

#include <stdint.h>
#include <stdio.h>

struct lg_pmi {
    int fd;
    FILE *in;
    int32_t rank, size;
    uint32_t exchanges;
    char space[256 + 1];
};

int lg_pmi_open(struct lg_pmi *pmi, uint64_t timeout_ns, struct lg_error *err);
int32_t lg_pmi_allgather(const void *mine, void *all, uint64_t bytes, void *pmi);
void lg_pmi_close(struct lg_pmi *pmi);
