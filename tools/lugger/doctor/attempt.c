#include "tools/lugger/doctor/doctor.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define ATTEMPT_TIMEOUT_S 60

struct lg_attempt lg_attempt_start(lg_attempt_fn *function, const void *arg)
{
    struct lg_attempt attempt = {.pid = -1, .fd = -1};
    int ends[2];

    fflush(nullptr);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return attempt;
    attempt = (struct lg_attempt){.pid = fork(), .fd = ends[0]};
    if (attempt.pid == 0) {
        struct lg_error result = {};

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO); /* Providers print, and the report may be JSON. */
        result.code = -function(arg, &result);
        _exit(write(ends[1], &result, sizeof(result)) != sizeof(result));
    }
    close(ends[1]);
    return attempt;
}

int lg_attempt_finish(struct lg_attempt attempt, struct lg_error *out)
{
    struct pollfd answer = {.fd = attempt.fd, .events = POLLIN};
    const bool ended = attempt.pid > 0 && poll(&answer, 1, ATTEMPT_TIMEOUT_S * 1000) > 0;
    const bool answered = ended && read(attempt.fd, out, sizeof(*out)) == sizeof(*out);
    int status = 0;

    if (attempt.fd >= 0)
        close(attempt.fd);
    if (attempt.pid < 0)
        return lg_fail(out, EAGAIN, "cannot start a process to try it");
    if (!ended)
        kill(attempt.pid, SIGKILL);
    waitpid(attempt.pid, &status, 0);
    if (answered)
        return -out->code;
    if (!ended)
        return lg_fail(out, ETIMEDOUT, "the attempt hung for %d s", ATTEMPT_TIMEOUT_S);
    return lg_fail(out, EIO, "the attempt ended early: %s",
                   WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it called exit()");
}
