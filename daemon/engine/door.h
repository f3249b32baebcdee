/* The engine's abstract socket: admits the ranks, watches them, and answers visitors. */
#pragma once

#include "core/control.h"
#include "daemon/engine/engine.h"

struct lg_door;

struct lg_door_options {
    struct lg_engine *engine;
    const struct lg_setup *setup;
    const struct lg_endpoint *endpoint;
    int segment_fd, doorbell;       /* What each rank gets. */
    const struct lg_fabric *fabric; /* These two for the status report. May be nullptr. */
    const bool *own_core;
};

/* Listens at once, and sets *socket to the random part of its name. */
int lg_door_open(const struct lg_door_options *options, struct lg_door **door, uint64_t *socket,
                 struct lg_error *err);
void lg_door_close(struct lg_door *door);

int lg_door_fd(const struct lg_door *door); /* Readable when lg_door_serve() has work. */

/* Never waits. It fails the job if a rank has ended. */
void lg_door_serve(struct lg_door *door);

bool lg_door_has_all_ranks(const struct lg_door *door);
