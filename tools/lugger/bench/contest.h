/* The measuring half of `lugger bench`: it surveys the job, sets the work, and lets the contenders
 * take turns, each in jobs of its own. */
#pragma once

#include "tools/lugger/bench/suite.h"

extern const char *const lg_mpi_names[]; /* The ABIs, up to a nullptr. */

struct lg_contest {
    /* What the user asks for. */
    struct lg_sweep sweep;
    struct lg_suite suite;
    uint32_t entrants;     /* A bit for each enum lg_entrant. */
    uint32_t rounds;       /* 0: as many as fit in the usual time. Afterwards, those that ran. */
    const char *mpi;       /* One of lg_mpi_names, or nullptr to go by the launcher. */
    char *const *launcher; /* Empty for this machine. */
    uint64_t timeout_ns;
    const struct lg_settings *settings;

    /* What it finds. */
    json_t *survey; /* The facts of a job, by key. */
    struct {
        json_t *facts, *commands;
        struct lg_error failure; /* Its code is 0 if there is none. */
    } outcomes[LG_ENTRANTS];
};

/* A contender that fails later than the first job leaves its failure, and the others go on. */
int lg_contest_run(struct lg_contest *contest, struct lg_error *err);
void lg_contest_free(struct lg_contest *contest);

/* describe.c */
extern const char *const lg_entrant_names[LG_ENTRANTS];
json_t *lg_contest_report(const struct lg_contest *contest);
