/* Values as people write them: "64M", "1.5s", "2,4-5". Nothing here depends on the locale.
 *
 * Parsing changes its output only on success. What is formatted parses back to the same value. */
#pragma once

#include "core/base.h"
#include "core/error.h"

#include <sched.h>

#define LG_VALUE_BYTES 4096

struct lg_range {
    uint32_t low, high;
};

enum lg_value_type {
    LG_VALUE_SWITCH,   /* bool */
    LG_VALUE_COUNT,    /* uint32_t */
    LG_VALUE_SIZE,     /* uint64_t bytes */
    LG_VALUE_DURATION, /* uint64_t nanoseconds, not 0 */
    LG_VALUE_PORTS,    /* struct lg_range */
    LG_VALUE_CHOICE,   /* uint32_t: the index of a word */
    LG_VALUE_SET,      /* uint32_t: a bit for each word */
    LG_VALUE_NAME,     /* char[]: printable, with no space or slash */
    LG_VALUE_CPUS,     /* char[]: a CPU list */
    LG_VALUE_PATH      /* char[] */
};

int lg_parse_switch(const char *text, bool *on, struct lg_error *err);
int lg_parse_count(const char *text, uint32_t *count, struct lg_error *err);
int lg_parse_size(const char *text, uint64_t *bytes, struct lg_error *err);  /* K is 1024. */
int lg_parse_duration(const char *text, uint64_t *ns, struct lg_error *err); /* Seconds if bare. */
int lg_parse_ports(const char *text, struct lg_range *ports, struct lg_error *err);
int lg_parse_cpus(const char *text, cpu_set_t *cpus, struct lg_error *err);
/* `words` ends in nullptr. A set is a comma-separated list of them, or "all" or "none". */
int lg_parse_choice(const char *text, const char *const *words, uint32_t *index,
                    struct lg_error *err);
int lg_parse_set(const char *text, const char *const *words, uint32_t *bits, struct lg_error *err);

/* Each writes at most `room` bytes, and returns `text`. */
const char *lg_format_size(uint64_t bytes, char *text, size_t room);
const char *lg_format_duration(uint64_t ns, char *text, size_t room);
const char *lg_format_cpus(const cpu_set_t *cpus, char *text, size_t room);
const char *lg_format_set(uint32_t bits, const char *const *words, char *text, size_t room);
