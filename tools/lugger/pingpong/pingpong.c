/* `lugger pingpong`: latency, bandwidth and message rate, over the bare fabric and through the
 * daemon. It runs in every rank of a job, and rank 0 reports. */
#include "tools/lugger/json.h"
#include "tools/lugger/pingpong/pairs.h"
#include "tools/lugger/sweep.h"
#include "tools/measure/tests.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_VERSION 1
#define MOST_BYTES (64 * LG_GIB)
#define PAIRS_BYTES 8

enum {
    OPTION_PATH = LG_SWEEP_OPTIONS,
    OPTION_ALL_PAIRS,
    OPTION_JSON
};

enum {
    FABRIC,
    DAEMON,
    PATHS
};

static const char *const path_names[] = {"fabric", "daemon", nullptr};

struct pingpong {
    struct lg_sweep sweep;
    uint32_t paths; /* A bit for each. */
    bool all_pairs;
    FILE *table; /* nullptr but in rank 0, and with --json. */
    json_t *document;

    struct lg_crew crew;
    struct lg_buffers buffers;
    struct lg_contender contenders[PATHS];
    const struct lg_fabric *fabric;
    const char *daemon_provider;
};

static bool takes(const struct pingpong *p, int path)
{
    return p->paths >> path & 1;
}

static int read_flags(const struct lg_arguments *arguments, struct pingpong *p,
                      struct lg_error *err)
{
    const char *const *values = arguments->values;
    struct lg_error why;
    uint32_t path;

    if (lg_sweep_parse(arguments, MOST_BYTES, &p->sweep, err) < 0)
        return lg_error_result(err);
    p->paths = 1 << FABRIC | 1 << DAEMON;
    if (values[OPTION_PATH]) {
        if (lg_parse_choice(values[OPTION_PATH], path_names, &path, &why) < 0)
            return lg_fail(err, EINVAL, "--path: %s", why.text);
        p->paths = 1 << path;
    }
    p->all_pairs = values[OPTION_ALL_PAIRS];
    if (!p->all_pairs)
        return 0;
    if (!takes(p, DAEMON))
        return lg_fail(err, EINVAL, "--all-pairs goes through the daemon; leave --path out");
    p->paths = 1 << DAEMON;
    p->sweep.sizes[0] = values[LG_SWEEP_SIZES] ? p->sweep.sizes[p->sweep.count - 1] : PAIRS_BYTES;
    p->sweep.count = 1;
    return 0;
}

static int open_paths(struct pingpong *p, struct lg_error *err)
{
    const struct lg_test *widest = lg_test_find(p->all_pairs ? "latency" : "stream");
    uint64_t span = 0;

    if (p->all_pairs && lg_pairs_nodes(&p->crew) > LG_MOST_PAIRED_NODES)
        return lg_fail(err, EINVAL, "--all-pairs takes %d nodes at most, and the job has %d",
                       LG_MOST_PAIRED_NODES, lg_pairs_nodes(&p->crew));
    for (size_t i = 0; i < p->sweep.count; i++)
        span = lg_max(span, lg_test_span(widest, &p->sweep.method, p->sweep.sizes[i], 2));
    if (lg_crew_agree(&p->crew, lg_buffers_map(span, &p->buffers, err), err) < 0)
        return lg_error_result(err);
    /* The daemon first, so that it does not inherit what opening the fabric adds to the variables.
     */
    if (takes(p, DAEMON) &&
        lg_lugger_contender_open(&p->crew, &p->contenders[DAEMON], &p->daemon_provider, err) < 0)
        return lg_error_result(err);
    if (takes(p, FABRIC))
        return lg_fabric_contender_open(&p->crew, &p->buffers, &p->contenders[FABRIC], &p->fabric,
                                        err);
    return 0;
}

static struct lg_trial trial_of(const struct pingpong *p, int path, uint64_t bytes)
{
    return (struct lg_trial){.via = &p->contenders[path],
                             .method = &p->sweep.method,
                             .buffers = p->buffers,
                             .partner = p->crew.partner,
                             .bytes = bytes};
}

static void describe_paths(const struct pingpong *p)
{
    const char *provider = takes(p, DAEMON) ? p->daemon_provider : p->fabric->provider;

    json_object_set_new(p->document, "provider", lg_json_text(provider));
    json_object_set_new(p->document, "ranks", json_integer(p->crew.size));
    json_object_set_new(p->document, "validated", json_boolean(p->sweep.method.validate));
    if (p->fabric) {
        json_object_set_new(p->document, "fabric_provider", lg_json_text(p->fabric->provider));
        json_object_set_new(p->document, "interface", lg_json_text(p->fabric->interface));
    }
    if (!p->table)
        return;
    fprintf(p->table, "# lugger pingpong " LG_VERSION "%s\n",
            p->sweep.method.validate ? ", checking every byte" : "");
    if (p->fabric)
        fprintf(p->table, "# fabric: straight over libfabric %u.%u, provider %s on %s\n",
                p->fabric->version >> 16, p->fabric->version & 0xffff, p->fabric->provider,
                p->fabric->interface);
    if (takes(p, DAEMON))
        fprintf(p->table, "# daemon: through %s, provider %s\n",
                strcmp(provider, "none") ? "an engine on each side" : "shared memory", provider);
}

static void print_heading(const struct pingpong *p)
{
    const struct lg_crew *crew = &p->crew;

    fprintf(p->table, "# Rank 0 on %s and rank %d on %s. Latency is half a round trip.\n#\n#%10s",
            crew->members[0].host, crew->partner, crew->members[crew->partner].host, "");
    for (int path = 0; path < PATHS; path++)
        if (takes(p, path))
            fprintf(p->table, "  --------------------- %s ---------------------", path_names[path]);
    fprintf(p->table, "\n%-11s", "# Size");
    for (int path = 0; path < PATHS; path++)
        if (takes(p, path))
            fprintf(p->table, "  %9s %9s %9s %9s %10s", "p50(us)", "p99(us)", "min(us)", "MB/s",
                    "Messages/s");
    fputc('\n', p->table);
}

static void report(const struct pingpong *p, int path, uint64_t bytes,
                   const struct lg_figures *latency, const struct lg_figures *stream)
{
    const double us = LG_NS_PER_US, rate = LG_NS_PER_S / stream->median;
    const double mb_per_s = rate * (double)bytes / 1e6;

    json_array_append_new(json_object_get(p->document, "latency"),
                          json_pack("{ss sI sf sf sf si}", "path", path_names[path], "bytes",
                                    (json_int_t)bytes, "p50_us", latency->median / us, "p99_us",
                                    latency->p99 / us, "min_us", latency->least / us, "iterations",
                                    latency->samples));
    json_array_append_new(json_object_get(p->document, "bandwidth"),
                          json_pack("{ss sI sf sf si si}", "path", path_names[path], "bytes",
                                    (json_int_t)bytes, "mb_per_s", mb_per_s, "messages_per_s", rate,
                                    "window", lg_method_window(&p->sweep.method, bytes),
                                    "iterations", stream->samples));
    if (p->table)
        fprintf(p->table, "  %9.2f %9.2f %9.2f %9.2f %10.0f", latency->median / us,
                latency->p99 / us, latency->least / us, mb_per_s, rate);
}

static void measure_size(const struct pingpong *p, uint64_t bytes)
{
    if (p->table)
        fprintf(p->table, "%-11" PRIu64, bytes);
    for (int path = 0; path < PATHS; path++) {
        struct lg_figures latency[LG_PARTS], stream[LG_PARTS];
        const char *unused;

        if (!takes(p, path))
            continue;
        lg_test_run(lg_test_find("latency"), trial_of(p, path, bytes), latency, &unused);
        lg_test_run(lg_test_find("stream"), trial_of(p, path, bytes), stream, &unused);
        if (p->document)
            report(p, path, bytes, latency, stream);
    }
    if (p->table) {
        fputc('\n', p->table);
        fflush(p->table);
    }
}

static void measure_sweep(const struct pingpong *p)
{
    const struct lg_member *members = p->crew.members;

    if (p->document)
        json_object_update_new(p->document,
                               json_pack("{s[oo] s[] s[]}", "hosts", lg_json_text(members[0].host),
                                         lg_json_text(members[p->crew.partner].host), "latency",
                                         "bandwidth"));
    if (p->table)
        print_heading(p);
    for (size_t i = 0; i < p->sweep.count; i++)
        measure_size(p, p->sweep.sizes[i]);
}

static void measure_pairs(const struct pingpong *p)
{
    const uint64_t bytes = p->sweep.sizes[0];
    double *us = lg_pairs_measure(&p->crew, trial_of(p, DAEMON, bytes));

    if (!us)
        return;
    json_object_set_new(p->document, "bytes", json_integer((json_int_t)bytes));
    lg_pairs_describe(&p->crew, us, p->document);
    free(us);
    if (!p->table)
        return;
    fprintf(p->table, "# Median half round trip of %" PRIu64 " bytes, in us\n#\n", bytes);
    lg_pairs_print(p->document, p->table);
}

static int measure(struct pingpong *p, bool json, struct lg_error *err)
{
    if (p->crew.rank == 0) {
        p->table = json ? nullptr : stdout;
        p->document = lg_json_document("pingpong", FORMAT_VERSION);
        describe_paths(p);
    }
    if (p->all_pairs)
        measure_pairs(p);
    else
        measure_sweep(p);
    return json && p->crew.rank == 0 ? lg_json_write(p->document, "-", err) : 0;
}

static int pingpong(const struct lg_arguments *arguments, struct lg_error *err)
{
    static struct pingpong p;
    int rc;

    if (read_flags(arguments, &p, err) < 0)
        return lg_error_result(err);
    rc = lg_crew_join(&p.crew, &arguments->settings, err);
    if (rc == 0)
        rc = open_paths(&p, err);
    if (rc == 0) {
        rc = measure(&p, arguments->values[OPTION_JSON], err);
    } else {
        lg_crew_complain(&p.crew, "lugger pingpong", err);
        rc = rc == -EINVAL ? LG_EXIT_USAGE : EXIT_FAILURE;
    }
    lg_fabric_contender_close();
    lg_lugger_contender_close();
    lg_buffers_unmap(&p.buffers);
    lg_crew_leave(&p.crew);
    json_decref(p.document);
    return rc;
}

const struct lg_command lg_pingpong_command = {
    .name = "pingpong",
    .summary = "Measure latency, bandwidth and message rate, with and without the daemon.",
    .description = "Rank 0 talks to the last rank on another host. On one host, each rank gets an "
                   "engine of its\nown, so that the fabric is crossed.\n",
    .example = "mpirun -np 2 -H node1,node2 lugger pingpong -m 8:64K",
    .options =
        (const struct lg_option[]){
            LG_SWEEP_OPTION_ROWS,
            {"path", 0, "PATH", "Measure only one path: fabric or daemon."},
            {"all-pairs", 0, nullptr,
             "Show the latency between every two nodes, at 8 bytes or the size from -m, and mark "
             "slow links."},
            {"json", 0, nullptr, "Print one JSON document."},
            {},
        },
    .scopes = LG_SCOPE_JOB,
    .run = pingpong,
};
