/* `lugger advise`: starts a program with the profiler. On rank 0 it stays as the program's parent,
 * and writes the report from the profile that the program leaves in a file in memory. */
#include "core/launcher.h"
#include "tools/lugger/advise/report.h"
#include "tools/lugger/command.h"
#include "tools/lugger/output.h"
#include "tools/lugger/run/child.h"
#include "tools/lugger/run/program.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEFAULT_TOP 20

enum {
    JSON,
    OUTPUT,
    HTML,
    TRACE,
    TOP,
    START_TIMEOUT
};

static const struct lg_option options[] = {
    [JSON] = {"json", 0, nullptr, "Report as JSON, on standard output unless --output is given."},
    [OUTPUT] = {"output", 'o', "FILE", "Write the report there, not to standard error."},
    [HTML] = {"html", 0, "FILE", "Also write a page with the table and a timeline of each rank."},
    [TRACE] = {"trace", 0, "FILE", "Also write a trace that Perfetto opens."},
    [TOP] = {"top", 0, "N", "How many call sites the text and the page show (20)."},
    [START_TIMEOUT] = {"start-timeout", 0, "TIME", "How long ranks wait for each other (30s)."},
    {}};

struct wishes {
    bool json;
    const char *report; /* nullptr: standard error. */
    const char *page, *trace;
    uint32_t top;
};

typedef void writer_fn(const struct lg_analysis *analysis, size_t top, FILE *out);

static int read_wishes(const struct lg_arguments *arguments, struct wishes *wishes,
                       struct lg_error *err)
{
    const char *const *values = arguments->values;
    struct lg_settings settings = arguments->settings;

    *wishes =
        (struct wishes){values[JSON], values[OUTPUT], values[HTML], values[TRACE], DEFAULT_TOP};
    if (wishes->json && !wishes->report)
        wishes->report = "-";
    if (values[START_TIMEOUT]) {
        if (lg_settings_set(&settings, "start-timeout", values[START_TIMEOUT], err) < 0)
            return lg_error_result(err);
        setenv("LUGGER_START_TIMEOUT", values[START_TIMEOUT], 1);
    }
    return lg_command_count("top", values[TOP], 1, INT32_MAX, &wishes->top, err);
}

/* Sets *takes_stdout if one of the files is standard output. */
static int check_files(const struct wishes *wishes, bool is_first, bool *takes_stdout,
                       struct lg_error *err)
{
    const char *const paths[] = {wishes->report, wishes->page, wishes->trace};

    for (size_t i = 0; i < LG_COUNT(paths); i++) {
        if (!paths[i])
            continue;
        for (size_t other = 0; other < i; other++)
            if (paths[other] && strcmp(paths[other], paths[i]) == 0)
                return lg_fail(err, EINVAL, "two reports would go to '%.200s'; give each a file",
                               paths[i]);
        if (is_first && lg_output_check(paths[i], err) < 0)
            return lg_error_result(err);
        *takes_stdout |= strcmp(paths[i], "-") == 0;
    }
    return 0;
}

static int write_file(const char *path, writer_fn *writer, const struct lg_analysis *analysis,
                      size_t top, struct lg_error *err)
{
    FILE *out;

    if (!path)
        return 0;
    if (lg_output_open(path, &out, err) < 0)
        return lg_error_result(err);
    writer(analysis, top, out);
    return lg_output_close(path, out, err);
}

/* Returns whether `rc` is a success, and prints the error if not. */
static bool succeeded(int rc, const struct lg_error *err)
{
    if (rc < 0)
        fprintf(stderr, "lugger advise: %s\n", err->text);
    return rc == 0;
}

/* A file that cannot be written does not cost the others. */
static bool write_reports(const struct lg_analysis *analysis, const struct wishes *wishes)
{
    const size_t top = wishes->top;
    struct lg_error err;
    bool ok = true;

    if (wishes->json)
        ok = succeeded(lg_advice_write_json(analysis, wishes->report, &err), &err);
    else if (wishes->report)
        ok = succeeded(write_file(wishes->report, lg_advice_write_text, analysis, top, &err), &err);
    else
        lg_advice_write_text(analysis, top, stderr);
    ok &= succeeded(write_file(wishes->page, lg_advice_write_page, analysis, top, &err), &err);
    ok &= succeeded(write_file(wishes->trace, lg_advice_write_trace, analysis, top, &err), &err);
    return ok;
}

static bool report(FILE *in, char *const *command, const struct wishes *wishes)
{
    struct lg_analysis analysis;
    struct lg_profile profile;
    struct lg_error err;
    bool ok = succeeded(lg_profile_load(in, &profile, &err), &err);

    if (ok) {
        lg_analyse(&profile, command, &analysis);
        ok = write_reports(&analysis, wishes);
        lg_analysis_free(&analysis);
    }
    lg_profile_free(&profile);
    fflush(stderr);
    return ok;
}

[[noreturn]] static void start_program(char *const *command, bool takes_stdout)
{
    if (takes_stdout)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    lg_program_exec(command);
}

static int profile_program(char *const *command, const struct wishes *wishes, bool takes_stdout,
                           struct lg_error *err)
{
    static char buffer[BUFSIZ];
    const int fd = memfd_create("lugger-profile", MFD_CLOEXEC);
    FILE *in = fd < 0 ? nullptr : fdopen(fd, "r");
    struct lg_child child;
    char path[64];

    if (!in)
        return lg_fail(err, errno, "cannot make a file for the profile: %m");
    /* By this name it can be reached through scripts and interpreters that close descriptors. */
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
    setenv(LG_PROFILE_PATH, path, 1);
    if (lg_child_fork(&child, err) < 0) {
        fclose(in);
        return lg_error_result(err);
    }
    if (child.pid == 0)
        start_program(command, takes_stdout);
    while (!child.ended) {
        poll(&(struct pollfd){child.signals, POLLIN, 0}, 1, -1);
        lg_child_tend(&child);
    }
    lg_child_allow_interrupt();
    setvbuf(stderr, buffer, _IOFBF, sizeof(buffer));

    const bool reported = report(in, command, wishes);

    fclose(in);

    const int status = lg_child_follow(&child);

    return status == 0 && !reported ? EXIT_FAILURE : status;
}

static int run(const struct lg_arguments *arguments, struct lg_error *err)
{
    const bool is_first = lg_launcher_rank() == 0;
    bool takes_stdout = false;
    struct wishes wishes;

    if (lg_program_check(arguments->operands, "advise", err) < 0 ||
        read_wishes(arguments, &wishes, err) < 0 ||
        check_files(&wishes, is_first, &takes_stdout, err) < 0 ||
        lg_program_preload("advise", err) < 0)
        return lg_error_result(err);
    if (!is_first)
        start_program(arguments->operands, takes_stdout);
    return profile_program(arguments->operands, &wishes, takes_stdout, err);
}

const struct lg_command lg_advise_command = {
    .name = "advise",
    .summary = "Name the source lines where overlap would save time, and how much.",
    .operands = "PROGRAM [ARGUMENT...]",
    .description =
        "Put it between the launcher and the program, for every rank of the job. The program\n"
        "runs on its native MPI, and the report comes at the end. If a report goes to standard\n"
        "output, the program's own output goes to standard error.\n",
    .example = "mpirun -np 64 lugger advise --html advice.html ./app input.dat",
    .options = options,
    .run = run,
};
