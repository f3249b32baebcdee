/* Runs one job of `lugger bench` through the launcher, and passes on what rank 0 answers. */
#pragma once

#include "core/error.h"
#include "tools/measure/plan.h"

struct lg_bench_job {
    char *const *launcher;      /* With its arguments, up to a nullptr. */
    const char *const *program; /* Likewise. */
    const struct lg_plan *plan; /* Or nullptr. */
    uint64_t timeout_ns;        /* For each answer. */
    void (*hear)(char *answer, void *arg);
    void *arg;
};

/* *command gets the command as a shell would take it, to be freed. On failure, the job's other
 * output has gone to standard error. A signal that ends this process ends the job first. Returns
 * 1 if the job gave all its answers and then had to be stopped. */
int lg_bench_job_run(const struct lg_bench_job *job, char **command, struct lg_error *err);
