#include "tools/lugger/run/child.h"

#include "core/base.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* Slurm signals a job's processes one after the other. */
#define WITNESS_PATIENCE_NS (20 * LG_NS_PER_MS)
#define EXIT_BY_SIGNAL 128

static sigset_t only(int number)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

/* SIGKILL cannot be forwarded, so the kernel passes it on. */
static pid_t fork_bound(void)
{
    const pid_t parent = getpid(), pid = fork();

    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(EXIT_FAILURE);
    return pid;
}

[[noreturn]] static void bear_witness(int questions)
{
    const struct timespec patience = {.tv_nsec = WITNESS_PATIENCE_NS};
    int number;

    /* A signal to all processes named lugger is not one to the whole job. */
    prctl(PR_SET_NAME, "signal-witness");
    while (read(questions, &number, sizeof(number)) == sizeof(number)) {
        const sigset_t set = only(number);
        const bool seen = sigtimedwait(&set, nullptr, &patience) == number;

        if (write(questions, &seen, sizeof(seen)) < 0)
            break;
    }
    _exit(EXIT_SUCCESS);
}

static bool witness_saw(const struct lg_child *child, int number)
{
    bool seen = false;

    return send(child->to_witness, &number, sizeof(number), MSG_NOSIGNAL) > 0 &&
           read(child->to_witness, &seen, sizeof(seen)) > 0 && seen;
}

static int start_witness(struct lg_child *child)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    child->witness = fork_bound();
    if (child->witness == 0)
        bear_witness(ends[1]);
    close(ends[1]);
    child->to_witness = ends[0];
    return child->witness;
}

int lg_child_fork(struct lg_child *child, struct lg_error *err)
{
    const struct sigaction reported = {.sa_handler = SIG_DFL};
    struct sigaction inherited_action;
    sigset_t all, inherited_mask;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &inherited_mask);
    sigaction(SIGCHLD, &reported, &inherited_action);
    *child = (struct lg_child){.signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK)};
    if (child->signals < 0)
        return lg_fail(err, EIO, "cannot watch for signals: %m");
    child->pid = fork_bound();
    if (child->pid == 0) {
        sigaction(SIGCHLD, &inherited_action, nullptr);
        sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
        return 0;
    }
    /* Second, so that it cannot see a signal that the program came too late for. */
    if (child->pid < 0 || start_witness(child) < 0)
        return lg_fail(err, EAGAIN, "cannot start a process: %m");
    return 0;
}

static void read_state(struct lg_child *child)
{
    const int changes = WNOHANG | WUNTRACED | WCONTINUED;

    while (!child->ended && waitpid(child->pid, &child->status, changes) > 0) {
        child->stopped = WIFSTOPPED(child->status);
        child->ended = WIFEXITED(child->status) || WIFSIGNALED(child->status);
    }
}

static void forward(struct lg_child *child, int number)
{
    if (number == SIGCONT) {
        /* The witness may be stopped, and a second SIGCONT does no harm. */
        child->asked_to_stop = false;
        kill(child->witness, SIGCONT);
    } else {
        child->asked_to_stop |= number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
        if (witness_saw(child, number))
            return;
    }
    kill(child->pid, number);
}

void lg_child_tend(struct lg_child *child)
{
    struct signalfd_siginfo received;

    while (read(child->signals, &received, sizeof(received)) == sizeof(received))
        if (received.ssi_signo != SIGCHLD)
            forward(child, (int)received.ssi_signo);
    read_state(child);
    if (child->ended) {
        kill(child->witness, SIGKILL);
        waitpid(child->witness, nullptr, 0);
    } else if (child->stopped && child->asked_to_stop) {
        /* Only then: whoever stops the program alone will not know to continue this process. */
        raise(SIGSTOP);
    }
}

void lg_child_allow_interrupt(void)
{
    const sigset_t set = only(SIGINT);

    sigprocmask(SIG_UNBLOCK, &set, nullptr);
}

int lg_child_follow(const struct lg_child *child)
{
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);

    const int number = WTERMSIG(child->status);
    const sigset_t set = only(number);

    prctl(PR_SET_DUMPABLE, 0); /* The core file is the program's. */
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &set, nullptr);
    return EXIT_BY_SIGNAL + number;
}
