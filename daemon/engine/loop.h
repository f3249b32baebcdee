/* Runs an engine on the real clock and the real scheduler, as the idle policy says. */
#pragma once

#include "daemon/engine/door.h"

struct lg_loop_options {
    struct lg_engine *engine;
    struct lg_fabric *fabric; /* Or nullptr. */
    struct lg_door *door;
    int doorbell;
    bool own_core, short_slice;
};

/* Returns when the job is over. An error means that it could not begin. */
int lg_loop_run(const struct lg_loop_options *options, struct lg_error *err);
