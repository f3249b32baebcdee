/* The flags that `lugger pingpong` and `lugger bench` share with the OSU benchmarks. */
#pragma once

#include "tools/lugger/command.h"
#include "tools/measure/trial.h"

#define LG_MOST_SIZES 40

/* A command's options start with these, and its own follow from LG_SWEEP_OPTIONS on. */
enum {
    LG_SWEEP_SIZES,
    LG_SWEEP_ITERATIONS,
    LG_SWEEP_WARMUP,
    LG_SWEEP_WINDOW,
    LG_SWEEP_VALIDATE,
    LG_SWEEP_TIME,
    LG_SWEEP_OPTIONS
};

/* clang-format off */
#define LG_SWEEP_OPTION_ROWS \
    {"message-size", 'm', "[MIN:]MAX", "Sizes in bytes, doubling from MIN to MAX, such as 8:64K."}, \
    {"iterations", 'i', "N", "Timed steps at each size. Unset: as many as fit in --time."}, \
    {"warmup", 'x', "N", "Untimed steps before them. Unset: a fifth of --time."}, \
    {"window-size", 'W', "N", "Messages in flight for bandwidth and rate (64), within 16 MiB."}, \
    {"validation", 'c', nullptr, "Check every byte. That takes time, so do not quote the figures."}, \
    {"time", 0, "TIME", "How long each figure is measured (30ms)."}
/* clang-format on */

struct lg_sweep {
    struct lg_method method;
    size_t count;
    uint64_t sizes[LG_MOST_SIZES]; /* Rising. */
};

/* Without -m, the sizes run from 1 byte to 4 MiB. */
int lg_sweep_parse(const struct lg_arguments *arguments, uint64_t most_bytes,
                   struct lg_sweep *sweep, struct lg_error *err);
