/* The tests. Each is written once, over struct lg_contender. */
#pragma once

#include "tools/measure/trial.h"

enum lg_test_kind {
    LG_KIND_PAIR,      /* Messages between the leader and its partner. */
    LG_KIND_THREADS,   /* The same from `variant` threads, while one more waits in a receive. */
    LG_KIND_WINDOW,    /* The leader works on its partner's window. */
    LG_KIND_COLLECTIVE /* All ranks; `variant` is the enum lg_collective_kind. */
};

/* A test of overlap has all three parts, and the others only the first. */
enum lg_part {
    LG_PART_ALONE,
    LG_PART_WORK, /* The computation by itself. */
    LG_PART_BOTH,
    LG_PARTS
};

struct lg_test {
    const char *name;
    lg_step *step;
    enum lg_test_kind kind;
    int variant;
    bool overlap;
    bool by_mean; /* Its delays come and go, and a median would hide them. */
};

const struct lg_test *lg_test_find(const char *name); /* Or nullptr. */

/* The room that the test needs in each buffer. */
uint64_t lg_test_span(const struct lg_test *test, const struct lg_method *method, uint64_t bytes,
                      int32_t ranks);

/* All ranks call it. Returns the number of parts measured: 0 if the contender lacks what the test
 * needs, and then *refusal may say why. Without work, a test of overlap has one part. */
int lg_test_run(const struct lg_test *test, struct lg_trial trial,
                struct lg_figures figures[LG_PARTS], const char **refusal);

/* The steps, for the table in tests.c. */
lg_step lg_step_latency, lg_step_stream, lg_step_exchange, lg_step_blocking, lg_step_compute;
lg_step lg_step_put, lg_step_get, lg_step_counter;
lg_step lg_step_collective, lg_step_nonblocking;
