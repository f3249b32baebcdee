/* The life of the job, as its engines agree on it along a tree of nodes.
 *
 * HELLO tests the links to the neighbours, which then exchange heartbeats. FINISH goes up once all
 * ranks below have finished, RELEASE comes down, and GOODBYE answers it. FAIL spreads from wherever
 * the job fails. */
#pragma once

#include "daemon/engine/engine.h"

extern const struct lg_handler lg_job_handler;

/* When the handler's step is next due. */
uint64_t lg_job_deadline(const struct lg_engine *engine);
