#include "tools/lugger/bench/job.h"

#include "core/value.h"

#include <argz.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_TAIL_BYTES 4000
#define ENDING_NS (10 * LG_NS_PER_S) /* For a job to end once it has all its figures. */
#define TICK_MS 20
#define STOP_TICKS 250 /* What a launcher gets to end its ranks. */

static const int stop_signals[] = {SIGHUP, SIGINT, SIGTERM};
static volatile sig_atomic_t stop_signal;

struct child {
    pid_t pid; /* 0 once it has ended. */
    int status;
    int output, log;
    bool complete; /* It has answered "end". */
    uint64_t heard_ns;
    size_t held;
    char line[4096];
};

static void note_signal(int number)
{
    stop_signal = number;
}

/* Launchers differ in which variables they take to other hosts, so `env` sets those that count. */
static void write_words(const struct lg_bench_job *job, FILE *words)
{
    bool any = false;

    for (char *const *word = job->launcher; *word; word++)
        fprintf(words, "%s%c", *word, '\0');
    for (char **variable = environ; *variable; variable++) {
        if (strncmp(*variable, "LUGGER_", 7) != 0 && strncmp(*variable, "FI_", 3) != 0)
            continue;
        if (!any)
            fprintf(words, "env%c", '\0');
        fprintf(words, "%s%c", *variable, '\0');
        any = true;
    }
    /* `env` would take a program with = in its path for one more variable. */
    if (any && strchr(job->program[0], '='))
        fprintf(words, "sh%c-c%cexec \"$@\"%csh%c", '\0', '\0', '\0', '\0');
    for (const char *const *word = job->program; *word; word++)
        fprintf(words, "%s%c", *word, '\0');
    if (job->plan)
        lg_plan_write(job->plan, words);
}

static char *quote_for_shell(char *const *argv)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_@%+=:,./-";
    char *text = nullptr;
    size_t bytes;
    FILE *out = open_memstream(&text, &bytes);

    for (; out && *argv; argv++) {
        const char *quote = **argv && !(*argv)[strspn(*argv, plain)] ? "" : "'";

        fputs(quote, out);
        for (const char *at = *argv; *at; at++)
            *at == '\'' ? fputs("'\\''", out) : fputc(*at, out);
        fprintf(out, "%s%s", quote, argv[1] ? " " : "");
    }
    if (out)
        fclose(out);
    return text;
}

static int start(char **argv, struct child *child, struct lg_error *err)
{
    int ends[2];

    child->log = memfd_create("lugger-bench-log", MFD_CLOEXEC);
    if (child->log < 0 || fcntl(child->log, F_SETFL, O_APPEND) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return lg_fail(err, errno, "cannot take the launcher's output: %m");
    child->output = ends[0];
    child->pid = fork();
    if (child->pid == 0) {
        const int nothing = open("/dev/null", O_RDONLY);

        prctl(PR_SET_PDEATHSIG, SIGTERM);
        if (nothing >= 0)
            dup2(nothing, STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(child->log, STDERR_FILENO);
        execvp(argv[0], argv);
        dprintf(STDERR_FILENO, "cannot run %s: %m\n", argv[0]);
        _exit(127);
    }
    close(ends[1]);
    child->heard_ns = lg_now_ns();
    return child->pid < 0 ? lg_fail(err, errno, "cannot start %s: %m", argv[0]) : 0;
}

static void take_line(const struct lg_bench_job *job, struct child *child, char *line)
{
    char *answer = strstr(line, LG_ANSWER_MARK);

    line[strcspn(line, "\r")] = '\0'; /* From a launcher that gives ranks a terminal. */
    if (!answer) {
        dprintf(child->log, "%s\n", line);
        return;
    }
    answer += strlen(LG_ANSWER_MARK);
    child->heard_ns = lg_now_ns();
    child->complete |= strcmp(answer, "end") == 0;
    job->hear(answer, job->arg);
}

/* Returns false if nothing came for a tick. */
static bool read_output(const struct lg_bench_job *job, struct child *child)
{
    struct pollfd readable = {child->output, POLLIN, 0};
    char *line = child->line, *end;
    ssize_t bytes;

    if (poll(&readable, 1, child->pid && child->output >= 0 ? 10 * TICK_MS : TICK_MS) <= 0)
        return false;
    bytes = read(child->output, line + child->held, sizeof(child->line) - 1 - child->held);
    if (bytes <= 0) {
        close(child->output);
        child->output = -1;
        return false;
    }
    /* A zero byte in other output must not hide the answers behind it. */
    for (char *at = line + child->held; at < line + child->held + bytes; at++)
        if (*at == '\0')
            *at = '?';
    line[child->held + bytes] = '\0';
    for (; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        take_line(job, child, line);
    }
    child->held = strlen(line) % (sizeof(child->line) - 1); /* An endless line is dropped. */
    memmove(child->line, line, child->held);
    return true;
}

static bool has_ended(struct child *child)
{
    if (child->pid && waitpid(child->pid, &child->status, WNOHANG) != 0)
        child->pid = 0;
    return child->pid == 0;
}

static void stop(struct child *child)
{
    /* The terminal's interrupt has reached the launcher too, and a second signal would make it
     * leave without cleaning up. */
    const int term_tick = stop_signal == SIGINT ? STOP_TICKS / 2 : 0;

    for (int tick = 0; !has_ended(child); tick++) {
        if (tick == term_tick || tick == term_tick + STOP_TICKS)
            kill(child->pid, tick == term_tick ? SIGTERM : SIGKILL);
        poll(nullptr, 0, TICK_MS);
    }
}

static int follow(const struct lg_bench_job *job, struct child *child, struct lg_error *err)
{
    char time[32];

    for (bool ended = false; read_output(job, child) || !ended; ended = has_ended(child)) {
        const uint64_t limit_ns = lg_min(job->timeout_ns, child->complete ? ENDING_NS : LG_NEVER);

        if (!stop_signal && lg_now_ns() - child->heard_ns < limit_ns)
            continue;
        if (ended)
            break; /* A process that the launcher left behind keeps writing. */
        stop(child);
        if (child->complete)
            return 1;
        return lg_fail(err, ETIMEDOUT, "nothing was measured for %s; see --timeout",
                       lg_format_duration(job->timeout_ns, time, sizeof(time)));
    }
    if (WIFSIGNALED(child->status))
        return lg_fail(err, EIO, "%s was ended by signal %d", job->launcher[0],
                       WTERMSIG(child->status));
    if (WEXITSTATUS(child->status) != 0)
        return lg_fail(err, EIO, "%s ended with status %d", job->launcher[0],
                       WEXITSTATUS(child->status));
    if (!child->complete)
        return lg_fail(err, EIO, "%s ended without results; is it an MPI launcher?",
                       job->launcher[0]);
    return 0;
}

static void show_log(const struct child *child, const char *command)
{
    const off_t bytes = lseek(child->log, 0, SEEK_END);
    char text[LOG_TAIL_BYTES];
    const ssize_t got =
        pread(child->log, text, sizeof(text), bytes > LOG_TAIL_BYTES ? bytes - LOG_TAIL_BYTES : 0);

    fprintf(stderr, "%s$ %s\n%.*s", isatty(STDERR_FILENO) ? "\n" : "", command,
            got > 0 ? (int)got : 0, text);
}

static int run(const struct lg_bench_job *job, char **argv, const char *command,
               struct lg_error *err)
{
    const struct sigaction noting = {.sa_handler = note_signal};
    struct sigaction before[LG_COUNT(stop_signals)];
    struct child child = {.output = -1, .log = -1};
    int rc;

    signal(SIGCHLD, SIG_DFL); /* If it came ignored, there would be no status to wait for. */
    for (size_t i = 0; i < LG_COUNT(stop_signals); i++)
        if (sigaction(stop_signals[i], nullptr, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &noting, nullptr);
    rc = start(argv, &child, err);
    if (rc == 0)
        rc = follow(job, &child, err);
    for (size_t i = 0; i < LG_COUNT(stop_signals); i++)
        sigaction(stop_signals[i], &before[i], nullptr);
    if (stop_signal)
        raise(stop_signal);
    if (rc < 0)
        show_log(&child, command);
    if (child.output >= 0)
        close(child.output);
    if (child.log >= 0)
        close(child.log);
    return rc;
}

int lg_bench_job_run(const struct lg_bench_job *job, char **command, struct lg_error *err)
{
    char *words = nullptr, **argv = nullptr;
    size_t bytes;
    FILE *stream = open_memstream(&words, &bytes);
    int rc;

    *command = nullptr;
    if (stream) {
        write_words(job, stream);
        if (fclose(stream) == 0 && (argv = calloc(argz_count(words, bytes) + 1, sizeof(*argv)))) {
            argz_extract(words, bytes, argv);
            *command = quote_for_shell(argv);
        }
    }
    rc = *command ? run(job, argv, *command, err)
                  : lg_fail(err, ENOMEM, "out of memory for the launcher's command");
    free(argv);
    free(words);
    return rc;
}
