/* Which tests `lugger bench` runs at which sizes, and how their times become results. */
#pragma once

#include "tools/lugger/json.h"
#include "tools/lugger/sweep.h"
#include "tools/measure/plan.h"

#define LG_MOST_ROUNDS 50

enum lg_entrant {
    LG_ENTRANT_FABRIC,
    LG_ENTRANT_LUGGER,
    LG_ENTRANT_MPI_OVER_LUGGER,
    LG_ENTRANT_NATIVE,
    LG_ENTRANTS
};

extern const char *const lg_entrant_ids[LG_ENTRANTS + 1]; /* Both lists end in nullptr. */
extern const char *const lg_group_names[];

struct lg_suite {
    uint32_t groups; /* A bit for each of lg_group_names. */
    bool sizes_given;
    struct lg_plan plan;
    /* By item of the plan. 0: not measured. */
    double ns[LG_MOST_ITEMS][LG_ENTRANTS][LG_MOST_ROUNDS][LG_PARTS];
};

/* Fills in the plan's method and items, from `groups`, `sizes_given` and the job's ranks. */
void lg_suite_plan(struct lg_suite *suite, const struct lg_sweep *sweep);

json_t *lg_suite_results(const struct lg_suite *suite);
