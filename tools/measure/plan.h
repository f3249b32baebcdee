/* What `lugger bench` asks of a job, and what rank 0 answers.
 *
 * The plan travels as the program's arguments, such as "time=30000000 latency:8,64". The answers
 * are lines on standard output, where a launcher may add lines and prefixes of its own:
 *
 *     lugger-bench: fact KEY TEXT
 *     lugger-bench: begin TEST BYTES
 *     lugger-bench: figure TEST BYTES PART NANOSECONDS
 *     lugger-bench: end
 */
#pragma once

#include "tools/measure/tests.h"

#include <stdio.h>

#define LG_ANSWER_MARK "lugger-bench: "
#define LG_MOST_ITEMS 192

struct lg_item {
    const struct lg_test *test;
    uint64_t bytes, work_ns;
};

struct lg_plan {
    struct lg_method method;
    uint32_t ranks, partner;
    /* For MPI, which is to cross the same transport as the others. */
    bool tcp, one_host;
    char interface[64]; /* Or empty. */

    size_t count;
    struct lg_item items[LG_MOST_ITEMS];
};

/* Writes each word with a zero byte after it. */
void lg_plan_write(const struct lg_plan *plan, FILE *words);
int lg_plan_parse(char **words, struct lg_plan *plan, struct lg_error *err);

uint64_t lg_plan_span(const struct lg_plan *plan); /* For lg_buffers_map(). */

/* All ranks call it, and rank 0 answers. */
void lg_plan_run(const struct lg_plan *plan, const struct lg_contender *contender,
                 const struct lg_buffers *buffers);

/* Rank 0 alone. The line ends where the text has a line break. */
void lg_answer(const char *format, ...) __attribute__((format(printf, 1, 2)));
