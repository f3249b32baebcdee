/* `lugger run`: starts a program with the preload. It becomes the program, unless there is
 * something to check or to write at the end; then it stays as the program's parent. */
#include "core/launcher.h"
#include "tools/lugger/command.h"
#include "tools/lugger/output.h"
#include "tools/lugger/run/child.h"
#include "tools/lugger/run/listener.h"
#include "tools/lugger/run/program.h"
#include "tools/lugger/run/report.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NEVER_ENTERED "the program did not call MPI_Init through a shared MPI library"
#define NEVER_FINISHED "the program ended before MPI_Finalize"

struct watch {
    const struct lg_settings *settings;
    struct lg_listener listener;
    struct lg_child child;
    struct lg_notice last;
    bool failed;
};

/* If this process is killed, an earlier run's file must not pass for this one's. */
static int clear_stats(const char *path, struct lg_error *err)
{
    if (lg_output_check(path, err) < 0)
        return lg_error_result(err);
    /* EINVAL is a pipe or a device. */
    if (strcmp(path, "-") != 0 && truncate(path, 0) != 0 && errno != ENOENT && errno != EINVAL)
        return lg_fail(err, EIO, "cannot write %s: %m", path);
    return 0;
}

static void write_stats(struct watch *watch)
{
    struct lg_error err;

    if (!watch->settings->stats[0] ||
        lg_report_write_stats(&watch->last, watch->settings->stats, &err) == 0)
        return;
    fprintf(stderr, "lugger: %s\n", err.text);
    watch->failed = true;
}

static void take_notices(struct watch *watch)
{
    struct lg_notice notice;

    while (lg_listener_receive(&watch->listener, &notice)) {
        lg_notice_send(&notice); /* A script under `lugger run` may use `lugger run` again. */
        watch->last = notice;
        /* At once: the launcher kills this process if another rank exits with an error. */
        if (notice.type == LG_NOTICE_TOTALS)
            write_stats(watch);
    }
}

static void report(struct watch *watch)
{
    struct lg_notice *last = &watch->last;

    if (last->type == LG_NOTICE_NONE || last->type == LG_NOTICE_STARTED)
        snprintf(last->reason, sizeof(last->reason), "%s",
                 last->type == LG_NOTICE_NONE ? NEVER_ENTERED : NEVER_FINISHED);
    if (last->type != LG_NOTICE_TOTALS) {
        if (last->rank != 0)
            return;
        write_stats(watch);
    }
    if (watch->settings->summary)
        lg_report_print_summary(last, stderr);
}

static int conclude(struct watch *watch)
{
    const bool carried =
        watch->last.type == LG_NOTICE_STARTED || watch->last.type == LG_NOTICE_TOTALS;
    int status;

    report(watch);
    status = lg_child_follow(&watch->child);
    if (status != 0)
        return status;
    if (watch->settings->require && !carried) {
        fprintf(stderr, "lugger: %s; failing because of --require\n", watch->last.reason);
        return EXIT_FAILURE;
    }
    return watch->failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int watch_program(const struct lg_arguments *arguments, struct lg_error *err)
{
    struct watch watch = {.settings = &arguments->settings, .last.rank = lg_launcher_rank()};

    if (watch.settings->stats[0] && watch.last.rank == 0 &&
        clear_stats(watch.settings->stats, err) < 0)
        return lg_error_result(err);
    if (lg_listener_open(&watch.listener, err) < 0 || lg_child_fork(&watch.child, err) < 0)
        return lg_error_result(err);
    if (watch.child.pid == 0) {
        setenv(LG_RUN_SOCKET, watch.listener.name, 1);
        lg_program_exec(arguments->operands);
    }
    while (!watch.child.ended) {
        struct pollfd ready[] = {{watch.child.signals, POLLIN, 0}, {watch.listener.fd, POLLIN, 0}};

        poll(ready, LG_COUNT(ready), -1);
        lg_child_tend(&watch.child);
        take_notices(&watch);
    }
    return conclude(&watch);
}

static int run(const struct lg_arguments *arguments, struct lg_error *err)
{
    const struct lg_settings *settings = &arguments->settings;

    if (lg_program_check(arguments->operands, "run", err) < 0 || lg_program_preload("mpi", err) < 0)
        return lg_error_result(err);
    if (settings->require)
        setenv(LG_RUN_REQUIRE, "1", 1);
    else
        unsetenv(LG_RUN_REQUIRE);
    if (!settings->require && !settings->summary && !settings->stats[0])
        lg_program_exec(arguments->operands);
    return watch_program(arguments, err);
}

const struct lg_command lg_run_command = {
    .name = "run",
    .summary = "Run an unmodified MPI program through the daemon.",
    .operands = "PROGRAM [ARGUMENT...]",
    .description =
        "Put it between the launcher and the program, for every rank of the job. If\n"
        "lugger cannot carry the job, it says why and the program runs on the native MPI.\n",
    .example = "mpirun -np 64 lugger run ./app input.dat",
    .scopes = LG_SCOPE_JOB | LG_SCOPE_RUN,
    .run = run,
};
