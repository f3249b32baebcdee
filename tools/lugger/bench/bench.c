/* `lugger bench`: gets reports, by measuring or from saved files, and writes the views asked for.
 */
#include "tools/lugger/bench/contest.h"
#include "tools/lugger/bench/report.h"
#include "tools/lugger/output.h"

#include <stdlib.h>
#include <string.h>

#define MOST_BYTES LG_GIB /* MPI counts bytes in an int. */
#define USUAL_TIMEOUT_NS (120 * LG_NS_PER_S)

enum {
    OPTION_ROUNDS = LG_SWEEP_OPTIONS,
    OPTION_ONLY,
    OPTION_CONTENDERS,
    OPTION_MPI,
    OPTION_TIMEOUT,
    OPTION_FULL, /* This and the rest apply to saved reports too. */
    OPTION_JSON,
    OPTION_CSV,
    OPTION_HTML,
    OPTION_SVG,
    OPTION_FROM,
    OPTION_COMPARE
};

static const struct lg_option options[] = {
    LG_SWEEP_OPTION_ROWS,
    {"rounds", 0, "N", "Turns for each contender. Unset: up to 5, within 45 seconds."},
    {"only", 0, "LIST",
     "Some of latency, rate, bandwidth, overlap, threads, one-sided and collectives."},
    {"contenders", 0, "LIST", "Some of fabric, lugger, mpi-over-lugger and native-mpi."},
    {"mpi", 0, "NAME", "openmpi or mpich. Unset: the one that goes with the launcher."},
    {"timeout", 0, "TIME", "Give up a job that measures nothing for so long (120s)."},
    {"full", 'f', nullptr, "Show every size in the table."},
    {"json", 0, nullptr, "Print one JSON document instead of the table."},
    {"csv", 0, nullptr, "Print CSV instead of the table."},
    {"html", 0, "FILE", "Also write a page with plots, the machine and the commands."},
    {"svg", 0, "FILE", "Also write the plots as one picture."},
    {"from", 0, "FILE", "Show a report that --json saved, and measure nothing."},
    {"compare", 0, "A B", "Set two saved reports side by side, and measure nothing."},
    {},
};

static int read_list(const struct lg_arguments *arguments, int option, const char *const *words,
                     uint32_t *bits, struct lg_error *err)
{
    const char *text = arguments->values[option];
    struct lg_error why;

    if (lg_parse_set(text ? text : "all", words, bits, &why) < 0)
        return lg_fail(err, EINVAL, "--%s: %s", options[option].name, why.text);
    if (*bits == 0)
        return lg_fail(err, EINVAL, "--%s leaves nothing to measure", options[option].name);
    return 0;
}

static int read_flags(const struct lg_arguments *arguments, struct lg_contest *contest,
                      struct lg_error *err)
{
    const char *const *values = arguments->values;
    struct lg_error why;
    uint32_t mpi;

    contest->launcher = arguments->operands;
    contest->settings = &arguments->settings;
    contest->suite.sizes_given = values[LG_SWEEP_SIZES];
    contest->timeout_ns = USUAL_TIMEOUT_NS;
    if (lg_sweep_parse(arguments, MOST_BYTES, &contest->sweep, err) < 0 ||
        lg_command_count("rounds", values[OPTION_ROUNDS], 1, LG_MOST_ROUNDS, &contest->rounds,
                         err) < 0 ||
        read_list(arguments, OPTION_ONLY, lg_group_names, &contest->suite.groups, err) < 0 ||
        read_list(arguments, OPTION_CONTENDERS, lg_entrant_ids, &contest->entrants, err) < 0)
        return lg_error_result(err);
    if (values[OPTION_TIMEOUT] &&
        lg_parse_duration(values[OPTION_TIMEOUT], &contest->timeout_ns, &why) < 0)
        return lg_fail(err, EINVAL, "--timeout: %s", why.text);
    if (values[OPTION_MPI]) {
        if (lg_parse_choice(values[OPTION_MPI], lg_mpi_names, &mpi, &why) < 0)
            return lg_fail(err, EINVAL, "--mpi: %s", why.text);
        contest->mpi = lg_mpi_names[mpi];
    }
    /* Slurm sets its rank for a batch script too, so it does not count here. */
    if (!contest->launcher[0] && (getenv("OMPI_COMM_WORLD_RANK") || getenv("PMI_FD")))
        return lg_fail(
            err, EINVAL,
            "this command starts the launcher itself; write 'lugger bench -- mpirun ...'");
    return 0;
}

/* A contender's failure goes to `failure`, and the report still has what the others measured. */
static int measure(const struct lg_arguments *arguments, json_t **reports, struct lg_error *failure,
                   struct lg_error *err)
{
    static struct lg_contest contest;
    int rc = read_flags(arguments, &contest, err);

    if (rc == 0)
        rc = lg_contest_run(&contest, err);
    if (rc == 0)
        *reports = json_pack("[o]", lg_contest_report(&contest));
    for (int entrant = LG_ENTRANTS; entrant-- > 0;)
        if (contest.outcomes[entrant].failure.code)
            *failure = contest.outcomes[entrant].failure;
    lg_contest_free(&contest);
    if (rc < 0 || json_array_size(json_object_get(json_array_get(*reports, 0), "results")) > 0)
        return rc;
    if (failure->code)
        return lg_fail(err, EIO, "%s", failure->text);
    return lg_fail(err, EINVAL,
                   "these contenders can run none of these tests; widen --contenders or --only");
}

static int load(const struct lg_arguments *arguments, json_t **reports, struct lg_error *err)
{
    const char *const *values = arguments->values;
    const char *const paths[] = {values[OPTION_COMPARE], arguments->second_value};
    json_t *report;

    if (values[OPTION_FROM] && values[OPTION_COMPARE])
        return lg_fail(err, EINVAL, "give either --from or --compare");
    if (arguments->operands[0])
        return lg_fail(err, EINVAL, "unexpected '%.80s': saved reports need no launcher",
                       arguments->operands[0]);
    for (int option = 0; option < OPTION_FULL; option++)
        if (values[option])
            return lg_fail(err, EINVAL, "--%s does not apply to saved reports",
                           options[option].name);
    if (values[OPTION_COMPARE])
        return lg_reports_compare(paths, reports, err);
    if (lg_report_read(values[OPTION_FROM], &report, err) < 0)
        return lg_error_result(err);
    *reports = json_pack("[o]", report);
    return 0;
}

static bool is_stdout(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static int outputs_on_stdout(const char *const *values)
{
    return !!values[OPTION_JSON] + !!values[OPTION_CSV] + is_stdout(values[OPTION_HTML]) +
           is_stdout(values[OPTION_SVG]);
}

static int check_outputs(const char *const *values, struct lg_error *err)
{
    if (outputs_on_stdout(values) > 1)
        return lg_fail(err, EINVAL,
                       "only one format fits on standard output; save --json, and get the others "
                       "with --from");
    if (values[OPTION_HTML] && values[OPTION_SVG] &&
        strcmp(values[OPTION_HTML], values[OPTION_SVG]) == 0 &&
        strcmp(values[OPTION_HTML], "/dev/null") != 0)
        return lg_fail(err, EINVAL, "two reports would go to '%.200s'; give each a file",
                       values[OPTION_HTML]);
    for (int option = OPTION_HTML; option <= OPTION_SVG; option++)
        if (values[option] && lg_output_check(values[option], err) < 0)
            return lg_error_result(err);
    return 0;
}

static int write_file(const char *path, void (*view)(const json_t *, FILE *), const json_t *reports,
                      struct lg_error *err)
{
    FILE *out;

    if (!path)
        return 0;
    if (lg_output_open(path, &out, err) < 0)
        return lg_error_result(err);
    view(reports, out);
    return lg_output_close(path, out, err);
}

static int write_json(const char *const *values, json_t *reports, struct lg_error *err)
{
    json_t *document;
    int rc;

    if (!values[OPTION_COMPARE])
        return lg_json_write(json_array_get(reports, 0), "-", err);
    document = lg_json_document("bench-comparison", LG_REPORT_VERSION);
    json_object_set(document, "reports", reports);
    rc = lg_json_write(document, "-", err);
    json_decref(document);
    return rc;
}

static int write_views(const char *const *values, json_t *reports, struct lg_error *err)
{
    if (outputs_on_stdout(values) == 0)
        lg_reports_table(reports, values[OPTION_FULL], stdout);
    if (values[OPTION_CSV])
        lg_reports_csv(reports, stdout);
    if ((values[OPTION_JSON] && write_json(values, reports, err) < 0) ||
        write_file(values[OPTION_HTML], lg_reports_page, reports, err) < 0 ||
        write_file(values[OPTION_SVG], lg_reports_picture, reports, err) < 0)
        return lg_error_result(err);
    return lg_output_close("-", stdout, err);
}

static int bench(const struct lg_arguments *arguments, struct lg_error *err)
{
    const char *const *values = arguments->values;
    struct lg_error failure = {};
    json_t *reports = nullptr;
    int rc = check_outputs(values, err);

    if (rc == 0)
        rc = values[OPTION_FROM] || values[OPTION_COMPARE]
                 ? load(arguments, &reports, err)
                 : measure(arguments, &reports, &failure, err);
    if (rc == 0)
        rc = write_views(values, reports, err);
    json_decref(reports);
    return rc == 0 && failure.code ? lg_fail(err, EIO, "%s", failure.text) : rc;
}

const struct lg_command lg_bench_command = {
    .name = "bench",
    .summary = "Measure lugger beside the bare fabric and the native MPI.",
    .operands = "[-- LAUNCHER [ARGUMENT...]]",
    .description =
        "It starts the launcher itself, and takes under a minute. Without a launcher, two "
        "ranks on this\nmachine act as two nodes and talk over TCP.\n",
    .example = "lugger bench --html bench.html -- mpirun -H node1,node2",
    .options = options,
    .scopes = LG_SCOPE_JOB,
    .run = bench,
};
