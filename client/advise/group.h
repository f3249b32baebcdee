/* The members of communicators. Communicators with the same members share one group, whose id is
 * the same on all ranks without any message. */
#pragma once

#include "client/advise/site.h"
#include "client/mpi/abi.h"

struct lg_group {
    uint64_t id;
    uint64_t collectives; /* So far. Written under the lock of call.c. */
    int size;             /* Of the remote group, for an intercommunicator. */
    int rank;             /* This process, or MPI_UNDEFINED for an intercommunicator. */
    UT_hash_handle hh;
    int members[]; /* Their ranks in MPI_COMM_WORLD, or MPI_UNDEFINED. */
};

void lg_groups_start(void);
void lg_groups_end(void);

/* For a communicator that the library has accepted. Any thread, outside the lock. The result lasts
 * for good, and is nullptr if the program makes more different groups than are kept. */
struct lg_group *lg_group_of(MPI_Comm comm);
