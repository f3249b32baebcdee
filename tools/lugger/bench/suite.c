#include "tools/lugger/bench/suite.h"

#include <math.h>
#include <string.h>

#define EVERY UINT64_MAX /* In a list of sizes: all that are measured. */
#define K LG_KIB
#define M LG_MIB

const char *const lg_entrant_ids[] = {"fabric", "lugger", "mpi-over-lugger", "native-mpi", nullptr};
const char *const lg_group_names[] = {"latency", "rate",      "bandwidth",   "overlap",
                                      "threads", "one-sided", "collectives", nullptr};

enum group {
    LATENCY,
    RATE,
    BANDWIDTH,
    OVERLAP,
    THREADS,
    ONE_SIDED,
    COLLECTIVES
};

static const char *const sections[] = {"Messages", "Messages",  "Messages",   "Overlap",
                                       "Threads",  "One-sided", "Collectives"};

enum unit {
    MICROSECONDS,
    MILLISECONDS,
    MB_PER_S,
    MILLIONS_PER_S,
    PERCENT
};

static const char *const unit_names[] = {"us", "ms", "MB/s", "Mmsg/s", "%"};

/* Lists of sizes end at a 0. */
static const uint64_t message_sizes[] = {8, 64, 512, 4 * K, 16 * K, 64 * K, 256 * K, M, 4 * M, 0};
static const uint64_t exchange_sizes[] = {4 * K, 64 * K, 256 * K, 2 * M, 8 * M, 0};

static const struct row {
    enum group group;
    const char *id, *test, *label;
    enum unit unit;
    uint64_t headline[3];  /* The sizes in the short table. None: the test has no size. */
    const uint64_t *sweep; /* All sizes, where there are more. -m replaces them. */
} rows[] = {
    {LATENCY, "latency", "latency", "latency", MICROSECONDS, {8, 64 * K, 4 * M}, message_sizes},
    {RATE, "rate", "stream", "message rate", MILLIONS_PER_S, {8, 512}, message_sizes},
    {BANDWIDTH, "bandwidth", "stream", "bandwidth", MB_PER_S, {64 * K, 4 * M}, message_sizes},
    {OVERLAP, "exchange", "exchange", "exchange", MILLISECONDS, {8 * M}, exchange_sizes},
    {OVERLAP, "blocking", "blocking", "blocking send", MILLISECONDS, {8 * M}, nullptr},
    {OVERLAP, "compute", "compute", "only computing", MILLISECONDS, {}, nullptr},
    {THREADS, "threads-1", "threads-1", "1 thread, 1 more waiting", MICROSECONDS, {8}, nullptr},
    {THREADS, "threads-4", "threads-4", "4 threads, 1 more waiting", MICROSECONDS, {8}, nullptr},
    {ONE_SIDED, "counter", "counter", "counter on a busy rank", MICROSECONDS, {8}, nullptr},
    {ONE_SIDED, "put", "put", "put and flush", MICROSECONDS, {8, M}, nullptr},
    {ONE_SIDED, "get", "get", "get and flush", MICROSECONDS, {8, M}, nullptr},
    {COLLECTIVES, "barrier", "barrier", "barrier", MICROSECONDS, {}, nullptr},
    {COLLECTIVES, "allreduce", "allreduce", "allreduce", MICROSECONDS, {8, M}, nullptr},
    {COLLECTIVES, "allgather", "allgather", "allgather", MICROSECONDS, {64}, nullptr},
    {COLLECTIVES, "alltoall", "alltoall", "alltoall", MICROSECONDS, {64}, nullptr},
    {COLLECTIVES, "broadcast", "broadcast", "broadcast", MICROSECONDS, {M}, nullptr},
    {COLLECTIVES, "iallreduce", "iallreduce", "iallreduce", MILLISECONDS, {4 * M}, nullptr},
    {COLLECTIVES, "ibroadcast", "ibroadcast", "ibroadcast", MILLISECONDS, {4 * M}, nullptr},
    {COLLECTIVES, "ialltoall", "ialltoall", "ialltoall", MILLISECONDS, {4 * M}, nullptr},
};

/* A test of overlap gives these results. The others give only the first, without its endings. */
static const struct view {
    const char *id_ending, *label_ending;
    enum lg_part part; /* LG_PARTS: the percentage. */
} views[] = {
    {"-alone", " alone", LG_PART_ALONE},
    {"-work", "'s work alone", LG_PART_WORK},
    {"-both", " with work", LG_PART_BOTH},
    {"-overlap", " overlap", LG_PARTS},
};

static bool is_chosen(const struct lg_suite *suite, const struct row *row)
{
    return suite->groups >> row->group & 1;
}

static void add_item(struct lg_plan *plan, const struct lg_test *test, uint64_t bytes)
{
    const bool only_computes = test->step == lg_step_compute;

    if (test->kind == LG_KIND_COLLECTIVE && test->variant == LG_TEST_ALLREDUCE)
        bytes = lg_round_up(bytes, sizeof(double));
    for (size_t i = 0; i < plan->count; i++)
        if (plan->items[i].test == test && plan->items[i].bytes == bytes)
            return;
    assert(plan->count < LG_MOST_ITEMS);
    plan->items[plan->count++] =
        (struct lg_item){test, bytes, only_computes ? plan->method.time_ns / 3 : 0};
}

static void add_row(struct lg_suite *suite, const struct row *row, const struct lg_sweep *sweep)
{
    const struct lg_test *test = lg_test_find(row->test);
    const uint64_t most = suite->sizes_given ? sweep->sizes[sweep->count - 1] : EVERY;
    /* The listed size is what a rank sends in all, so that memory does not grow with the job. */
    const uint64_t shares =
        test->overlap && test->kind == LG_KIND_COLLECTIVE && test->variant == LG_TEST_ALLTOALL
            ? suite->plan.ranks
            : 1;

    if (row->sweep && suite->sizes_given)
        for (size_t i = 0; i < sweep->count; i++)
            add_item(&suite->plan, test, sweep->sizes[i]);
    else if (row->sweep)
        for (const uint64_t *bytes = row->sweep; *bytes; bytes++)
            add_item(&suite->plan, test, *bytes);
    else
        for (size_t i = 0; i < LG_COUNT(row->headline) && (i == 0 || row->headline[i]); i++)
            add_item(&suite->plan, test,
                     test->step == lg_step_counter ? row->headline[i]
                                                   : lg_min(row->headline[i] / shares, most));
}

void lg_suite_plan(struct lg_suite *suite, const struct lg_sweep *sweep)
{
    suite->plan.method = sweep->method;
    for (const struct row *row = rows; row < rows + LG_COUNT(rows); row++)
        if (is_chosen(suite, row))
            add_row(suite, row, sweep);
}

/* The OSU benchmarks' formula: the share of the transfer's own time that the work hid. */
static double overlap_percent(const double ns[LG_PARTS])
{
    const double percent = 100 - 100 * (ns[LG_PART_BOTH] - ns[LG_PART_WORK]) / ns[LG_PART_ALONE];

    return round(10 * fmax(0, fmin(100, percent))) / 10;
}

/* Gives a negative number if the round has no such figure. */
static double figure_of(const double ns[LG_PARTS], enum lg_part part, enum unit unit,
                        uint64_t bytes)
{
    if (part == LG_PARTS)
        return ns[LG_PART_ALONE] > 0 && ns[LG_PART_BOTH] > 0 ? overlap_percent(ns) : -1;
    if (ns[part] <= 0)
        return -1;
    if (unit == MB_PER_S || unit == MILLIONS_PER_S)
        return (unit == MB_PER_S ? (double)bytes : 1) * 1e3 / ns[part];
    return ns[part] / (unit == MICROSECONDS ? 1e3 : 1e6);
}

static json_t *values_of(const struct lg_suite *suite, size_t item, enum lg_part part,
                         enum unit unit)
{
    json_t *values = json_object();

    for (int entrant = 0; entrant < LG_ENTRANTS; entrant++) {
        json_t *listed = json_array();
        double rounds[LG_MOST_ROUNDS];
        struct lg_figures figures;
        uint32_t count = 0;

        for (int round = 0; round < LG_MOST_ROUNDS; round++) {
            rounds[count] = figure_of(suite->ns[item][entrant][round], part, unit,
                                      suite->plan.items[item].bytes);
            if (rounds[count] >= 0)
                json_array_append_new(listed, json_real(rounds[count++]));
        }
        if (count > 0) {
            lg_figures_of(rounds, count, &figures);
            json_object_set_new(values, lg_entrant_ids[entrant],
                                json_pack("{sf sf sf sO}", "median", figures.median, "min",
                                          rounds[0], "max", rounds[count - 1], "rounds", listed));
        }
        json_decref(listed);
    }
    return values;
}

static bool is_headline(const struct lg_suite *suite, const struct row *row, uint64_t bytes)
{
    for (size_t i = 0; i < LG_COUNT(row->headline); i++)
        if (row->headline[i] == bytes)
            return true;
    return suite->sizes_given || !row->sweep;
}

static void add_results(const struct lg_suite *suite, const struct row *row, size_t index,
                        json_t *results)
{
    const struct lg_item *item = &suite->plan.items[index];
    const bool overlap = item->test->overlap;

    for (const struct view *view = views; view < views + (overlap ? LG_COUNT(views) : 1); view++) {
        const enum unit unit = view->part == LG_PARTS ? PERCENT : row->unit;
        json_t *values = values_of(suite, index, view->part, unit);

        if (json_object_size(values) > 0)
            json_array_append_new(
                results,
                json_pack("{ss ss+ ss+ sI sb ss ss sb sO}", "section", sections[row->group], "test",
                          row->id, overlap ? view->id_ending : "", "label", row->label,
                          overlap ? view->label_ending : "", "bytes", (json_int_t)item->bytes,
                          "sized", row->headline[0] != 0, "unit", unit_names[unit], "better",
                          unit >= MB_PER_S ? "higher" : "lower", "headline",
                          view->part != LG_PART_WORK && is_headline(suite, row, item->bytes),
                          "values", values));
        json_decref(values);
    }
}

json_t *lg_suite_results(const struct lg_suite *suite)
{
    json_t *results = json_array();

    for (const struct row *row = rows; row < rows + LG_COUNT(rows); row++)
        for (size_t i = 0; i < suite->plan.count && is_chosen(suite, row); i++)
            if (strcmp(suite->plan.items[i].test->name, row->test) == 0)
                add_results(suite, row, i, results);
    return results;
}
