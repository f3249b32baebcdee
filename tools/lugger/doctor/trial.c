#include "tools/lugger/doctor/doctor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRIAL_TIMEOUT_S 60

struct lg_trial lg_trial_start(lg_trial_fn *function, const void *arg)
{
    struct lg_trial trial = {.pid = -1, .fd = -1};
    int ends[2];

    fflush(NULL);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return trial;
    trial = (struct lg_trial){.pid = fork(), .fd = ends[0]};
    if (trial.pid == 0) {
        struct lg_error result = {0};

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO); /* Providers print, and the report may be JSON. */
        result.code = -function(arg, &result);
        _exit(write(ends[1], &result, sizeof(result)) != sizeof(result));
    }
    close(ends[1]);
    return trial;
}

int lg_trial_finish(struct lg_trial trial, struct lg_error *out)
{
    struct pollfd answer = {.fd = trial.fd, .events = POLLIN};
    const bool ended = trial.pid > 0 && poll(&answer, 1, TRIAL_TIMEOUT_S * 1000) > 0;
    const bool answered = ended && read(trial.fd, out, sizeof(*out)) == sizeof(*out);
    int status = 0;

    if (trial.fd >= 0)
        close(trial.fd);
    if (trial.pid < 0)
        return lg_fail(out, EAGAIN, "cannot start a process to try it");
    if (!ended)
        kill(trial.pid, SIGKILL);
    waitpid(trial.pid, &status, 0);
    if (answered)
        return -out->code;
    if (!ended)
        return lg_fail(out, ETIMEDOUT, "the trial hung for %d s", TRIAL_TIMEOUT_S);
    return lg_fail(out, EIO, "the trial ended early: %s",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it called exit()");
}
