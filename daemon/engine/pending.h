/* What a rank waits for, as `lugger status` shows it. */
#pragma once

#include "core/node.h"

#include <jansson.h>

/* Adds the depths of the rank's queues to `entry`, and a few of each one's operations. It never
 * waits for the rank's token: without that, it adds only the counts that need none. */
void lg_pending_describe(struct lg_rank *rank, json_t *entry);
