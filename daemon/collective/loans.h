/* The tasks that one team's absent ranks have lent to the engine. */
#pragma once

#include "core/collective/task.h"
#include "daemon/engine/engine.h"

/* Starts out zeroed, but for the first two fields. */
struct lg_loans {
    struct lg_engine *engine;
    struct lg_team *team;
    uint64_t count;
    uint32_t next_seat;
    struct lg_borrowed **seats; /* A list for each, oldest first. */
};

/* Checks the loan. A failure of this and the next ends the job. */
int lg_loans_add(struct lg_loans *loans, lg_ref ref, uint32_t from, struct lg_error *err);

/* Does a few slices' work. Returns 0 if there was none. */
int lg_loans_work(struct lg_loans *loans, struct lg_error *err);

void lg_loans_clear(struct lg_loans *loans);
