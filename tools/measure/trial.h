/* One test at one size on one contender: its buffers, its data and its timing.
 *
 * The leader holds the clock. It tells the others how many steps to take next, so that a test
 * lasts about as long on a slow link as on a fast one. */
#pragma once

#include "core/error.h"
#include "tools/measure/contender.h"

#define LG_AUTOMATIC UINT32_MAX
#define LG_MOST_ITERATIONS 10000000
#define LG_WINDOW_BYTES (16 * LG_MIB) /* A window of large messages holds no more. */
#define LG_LANES 8                    /* Threads that may run trials at once. */

struct lg_method {
    uint32_t iterations, warmup; /* Steps, or LG_AUTOMATIC to go by `time_ns`. */
    uint64_t time_ns;
    uint32_t window;      /* Messages in flight in a stream. */
    bool validate;        /* Check every byte, and not only the last of each message. */
    uint64_t spins_per_s; /* The same for all contenders, so that they do the same work. */
};

/* One mapping of ordinary memory, which a fabric registers as a whole. */
struct lg_buffers {
    void *memory;
    uint64_t bytes;
    uint64_t *control; /* A word for each lane. */
    uint8_t *out, *in;
};

struct lg_trial {
    const struct lg_contender *via;
    const struct lg_method *method;
    struct lg_buffers buffers;
    int32_t leader, partner;
    uint64_t bytes;
    uint64_t work_ns; /* The computation in a step. */

    /* Set while it runs. */
    bool everyone; /* All ranks take part, and not only the pair. */
    bool leads;
    int32_t peer; /* The other one of the pair. */
    int32_t tag;  /* Also the lane. */
    int variant;
    uint64_t step; /* Counts from 0, alike on all ranks. */
    int64_t counted;
};

/* Nanoseconds for one operation. Known to the leader alone. */
struct lg_figures {
    double median, mean, p99, least;
    uint32_t samples;
};

/* Takes one step, and returns the time of one operation. */
typedef double lg_step(struct lg_trial *trial);

/* Gives `out` and `in` room for `span_bytes` each, with all pages present. */
int lg_buffers_map(uint64_t span_bytes, struct lg_buffers *buffers, struct lg_error *err);
void lg_buffers_unmap(struct lg_buffers *buffers);

uint32_t lg_method_window(const struct lg_method *method, uint64_t bytes);

void lg_trial_sample(struct lg_trial *trial, lg_step *step, struct lg_figures *figures);
void lg_trial_meet(struct lg_trial *trial); /* Returns once all who take part have come. */

/* Write and check a message of `trial->bytes`. Its content depends on `seed` and its sender. */
void lg_trial_stamp(const struct lg_trial *trial, uint8_t *data, uint64_t seed);
void lg_trial_verify(const struct lg_trial *trial, const uint8_t *data, uint64_t seed,
                     int32_t sender);

/* A fixed amount of work, not of time, so that CPU time which a daemon takes from it shows. */
void lg_trial_compute(const struct lg_trial *trial, uint64_t work_ns);
uint64_t lg_spins_per_s(void);

/* Sorts `values`, and interpolates between them. `count` is not 0. */
void lg_figures_of(double *values, uint32_t count, struct lg_figures *figures);

static inline double lg_since_ns(uint64_t start_ns)
{
    return (double)(lg_now_ns() - start_ns);
}
