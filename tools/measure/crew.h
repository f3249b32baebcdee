/* The ranks of a job that uses no MPI, and the two contenders that they can measure. */
#pragma once

#include "client/pmix.h"
#include "client/start/network.h"
#include "daemon/fabric/fabric.h"
#include "include/lugger.h"
#include "tools/measure/pmi.h"
#include "tools/measure/trial.h"

#include <limits.h>

struct lg_member {
    char host[HOST_NAME_MAX + 1];
    struct lg_network network;
};

struct lg_crew {
    int32_t rank, size;
    int32_t partner; /* Of rank 0: the last rank on another host, or else the last rank. */
    int32_t hosts;
    struct lg_member *members;
    int32_t *firsts; /* The lowest rank of each host. */
    struct lg_settings settings;
    struct lg_interface_names interfaces; /* This host's. */

    lugger_allgather_fn allgather;
    void *connection;
    struct lg_pmix *pmix; /* nullptr under PMI. */
    struct lg_pmi pmi;
};

/* Joins the launcher's job, which must have two ranks or more. Call lg_crew_leave() in any case. */
int lg_crew_join(struct lg_crew *crew, const struct lg_settings *settings, struct lg_error *err);
void lg_crew_leave(struct lg_crew *crew);

int lg_crew_gather(struct lg_crew *crew, const void *mine, void *all, uint64_t bytes,
                   struct lg_error *err);

/* Gives every rank the first failure among their results `rc`, or 0. */
int lg_crew_agree(struct lg_crew *crew, int rc, struct lg_error *err);

/* For a failure to start, which all ranks share: one of them prints it, and the others return only
 * then, since a launcher ends the job at the first exit. */
void lg_crew_complain(struct lg_crew *crew, const char *program, const struct lg_error *err);

/* All ranks call these, and opening succeeds on all or on none. */

/* Only rank 0 and its partner get an endpoint, and *fabric is nullptr in the others. */
int lg_fabric_contender_open(struct lg_crew *crew, const struct lg_buffers *buffers,
                             struct lg_contender *contender, const struct lg_fabric **fabric,
                             struct lg_error *err);
void lg_fabric_contender_close(void);

/* On one host, each rank gets an engine of its own unless the settings say otherwise. */
int lg_lugger_contender_open(struct lg_crew *crew, struct lg_contender *contender,
                             const char **provider, struct lg_error *err);
void lg_lugger_contender_close(void);
