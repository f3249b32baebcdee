/* Runs the schedules of one team's slices: sends their pieces, and applies those that arrive. */
#pragma once

#include "core/collective/record.h"
#include "daemon/collective/schedule.h"
#include "daemon/engine/engine.h"

/* Starts out zeroed, but for the first two fields. Pieces may come before `team` is attached. */
struct lg_runner {
    struct lg_engine *engine;
    struct lg_team *team;
    uint32_t running;
    uint32_t stalled; /* Runs that wait for the wire to catch up. */
    struct lg_runner_slot {
        struct lg_run *run;
        struct lg_early_piece *early; /* Those that came before their step. */
    } slots[LG_TEAM_SLOTS];
};

/* These three check what they are given, and a failure ends the job. */
int lg_runner_start(struct lg_runner *runner, lg_ref ref, struct lg_error *err);
int lg_runner_receive(struct lg_runner *runner, const struct lg_collective_piece *piece,
                      struct lg_parcel *parcel, struct lg_error *err);
int lg_runner_retry(struct lg_runner *runner, struct lg_error *err); /* Returns 1 if it sent any. */

void lg_runner_clear(struct lg_runner *runner);
