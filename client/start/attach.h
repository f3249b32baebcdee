/* A rank's first contact with its engine. */
#pragma once

#include "client/job.h"

/* Fills in the job's node, rank, socket and provider. */
int lg_attach(struct lugger *job, uint64_t socket, const struct lg_attach *request,
              struct lg_error *err);

/* Undoes whatever part of that succeeded. */
void lg_detach(struct lugger *job);
