#include "tools/measure/trial.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define LEAST_SAMPLES 3
#define MOST_TIMED_STEPS 1000000
#define WARMUP_SHARE 5 /* Warm-up takes a fifth as long as the measurement. */

void lg_measure_fail(const char *format, ...)
{
    char text[2 * LG_ERROR_BYTES];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    fflush(stdout);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
    _exit(EXIT_FAILURE); /* A library's exit handler might wait for the other ranks. */
}

int lg_buffers_map(uint64_t span_bytes, struct lg_buffers *buffers, struct lg_error *err)
{
    const uint64_t span = lg_round_up(span_bytes + 1, PAGE_BYTES), bytes = PAGE_BYTES + 2 * span;
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint8_t *memory = MAP_FAILED;

    errno = ENOMEM;
    if (bytes < installed / 2) /* The partner may be on this machine too. */
        memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return lg_fail(err, ENOMEM,
                       "cannot have %" PRIu64 " MiB of buffers (%m); give -m a smaller size",
                       bytes / LG_MIB);
    memset(memory, 0, bytes);
    *buffers = (struct lg_buffers){memory, bytes, (uint64_t *)memory, memory + PAGE_BYTES,
                                   memory + PAGE_BYTES + span};
    return 0;
}

void lg_buffers_unmap(struct lg_buffers *buffers)
{
    if (buffers->memory)
        munmap(buffers->memory, buffers->bytes);
}

uint32_t lg_method_window(const struct lg_method *method, uint64_t bytes)
{
    return (uint32_t)lg_max(1, lg_min(method->window, LG_WINDOW_BYTES / lg_max(bytes, 1)));
}

/* The leader's `count` reaches the others. */
static uint64_t announce(struct lg_trial *trial, uint64_t count)
{
    const struct lg_contender *via = trial->via;
    uint64_t *word = &trial->buffers.control[trial->tag];

    *word = count;
    if (!trial->leads)
        via->recv(word, sizeof(*word), trial->leader, trial->tag);
    else if (!trial->everyone)
        via->send(word, sizeof(*word), trial->partner, trial->tag);
    else
        for (int32_t rank = 0; rank < via->size; rank++)
            if (rank != via->rank)
                via->send(word, sizeof(*word), rank, trial->tag);
    return *word;
}

void lg_trial_meet(struct lg_trial *trial)
{
    uint64_t *word = &trial->buffers.control[trial->tag];

    if (trial->everyone) {
        trial->via->collective(LG_TEST_BARRIER, true, nullptr, nullptr, 0);
        return;
    }
    announce(trial, 0);
    if (trial->leads)
        trial->via->recv(word, sizeof(*word), trial->peer, trial->tag);
    else
        trial->via->send(word, sizeof(*word), trial->peer, trial->tag);
}

struct phase {
    uint32_t steps; /* Or LG_AUTOMATIC: at least `least_steps`, and then until the time is up. */
    uint32_t least_steps;
    uint64_t time_ns;
    double *samples; /* Or nullptr. */
};

/* Batches grow, so that a few fast first steps cannot commit all ranks to a long one. */
static uint64_t next_batch(const struct phase *phase, uint64_t done, uint64_t elapsed_ns)
{
    double fitting;

    if (phase->steps != LG_AUTOMATIC)
        return phase->steps - done;
    if (done < phase->least_steps)
        return phase->least_steps - done;
    if (elapsed_ns >= phase->time_ns)
        return 0;
    fitting = (double)(phase->time_ns - elapsed_ns) / (double)(elapsed_ns + 1) * (double)done;
    return lg_min(lg_min((uint64_t)fitting, 4 * done), MOST_TIMED_STEPS - done);
}

static uint32_t run_phase(struct lg_trial *trial, lg_step *step, const struct phase *phase)
{
    const uint64_t start_ns = lg_now_ns();
    uint32_t done = 0;
    uint64_t batch;

    while ((batch = announce(trial, next_batch(phase, done, lg_now_ns() - start_ns)))) {
        for (; batch > 0; batch--, done++, trial->step++) {
            const double ns = step(trial);

            if (phase->samples)
                phase->samples[done] = ns;
        }
    }
    return done;
}

void lg_trial_sample(struct lg_trial *trial, lg_step *step, struct lg_figures *figures)
{
    const struct lg_method *method = trial->method;
    const struct phase warmup = {method->warmup, 1, method->time_ns / WARMUP_SHARE, nullptr};
    struct phase timed = {method->iterations, LEAST_SAMPLES, method->time_ns, nullptr};
    uint32_t count = timed.steps == LG_AUTOMATIC ? MOST_TIMED_STEPS : timed.steps;

    if (trial->leads && !(timed.samples = malloc(count * sizeof(double))))
        lg_measure_fail("out of memory for %u samples", count);
    run_phase(trial, step, &warmup);
    count = run_phase(trial, step, &timed);
    if (timed.samples)
        lg_figures_of(timed.samples, count, figures);
    free(timed.samples);
}

static int by_value(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

static double quantile(const double *sorted, uint32_t count, double share)
{
    const double place = share * (count - 1);
    const uint32_t below = (uint32_t)place, above = (uint32_t)lg_min(below + 1, count - 1);

    return sorted[below] + (place - below) * (sorted[above] - sorted[below]);
}

void lg_figures_of(double *values, uint32_t count, struct lg_figures *figures)
{
    double sum = 0;

    qsort(values, count, sizeof(*values), by_value);
    for (uint32_t i = 0; i < count; i++)
        sum += values[i];
    *figures = (struct lg_figures){quantile(values, count, 0.5), sum / count,
                                   quantile(values, count, 0.99), values[0], count};
}

/* Every byte changes with the next seed, and a block that lands in the wrong place shows. */
static uint8_t pattern(uint64_t seed, int32_t sender, uint64_t at)
{
    return (uint8_t)(1 + seed + 59 * (uint64_t)sender + (at * UINT64_C(0x9e3779b97f4a7c15) >> 56));
}

static uint64_t first_checked(const struct lg_trial *trial)
{
    return trial->method->validate || trial->bytes == 0 ? 0 : trial->bytes - 1;
}

void lg_trial_stamp(const struct lg_trial *trial, uint8_t *data, uint64_t seed)
{
    const int32_t sender = trial->via->rank;

    for (uint64_t at = first_checked(trial), end = trial->bytes; at < end; at++)
        data[at] = pattern(seed, sender, at);
}

void lg_trial_verify(const struct lg_trial *trial, const uint8_t *data, uint64_t seed,
                     int32_t sender)
{
    for (uint64_t at = first_checked(trial); at < trial->bytes; at++)
        if (data[at] != pattern(seed, sender, at))
            lg_measure_fail("wrong data: byte %" PRIu64 " of %" PRIu64
                            " from rank %d to rank %d is 0x%02x, not 0x%02x",
                            at, trial->bytes, sender, trial->via->rank, data[at],
                            pattern(seed, sender, at));
}

/* Each turn needs the one before, so its speed depends on neither caches nor alignment. */
static void spin(uint64_t turns)
{
    for (uint64_t x = 1; turns > 0; turns--) {
        x = x * x + 1;
        __asm__ volatile("" : "+r"(x));
    }
}

void lg_trial_compute(const struct lg_trial *trial, uint64_t work_ns)
{
    spin((uint64_t)((double)work_ns * (double)trial->method->spins_per_s / LG_NS_PER_S));
}

uint64_t lg_spins_per_s(void)
{
    const uint64_t turns = 1000000;
    double ns[15];
    struct lg_figures figures;

    for (size_t i = 0; i < LG_COUNT(ns); i++) {
        const uint64_t start_ns = lg_now_ns();

        spin(turns);
        ns[i] = lg_since_ns(start_ns);
    }
    lg_figures_of(ns, LG_COUNT(ns), &figures);
    return (uint64_t)((double)(turns * LG_NS_PER_S) / figures.least);
}
