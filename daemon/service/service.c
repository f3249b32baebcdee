#include "daemon/service/service.h"

#include "daemon/service/config.h"
#include "daemon/service/log.h"
#include "daemon/service/requests.h"

#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

/* Callers that have connected and not yet spoken. Past either limit the oldest is dropped, so
 * silent ones need no timer and cannot keep another user out. */
#define MOST_CALLERS 256
#define MOST_CALLERS_PER_USER 32
#define SHORTAGE_PAUSE_MS 100
#define STOP_GRACE_NS (320 * LG_NS_PER_MS) /* For callers that have connected to speak. */

struct caller {
    int fd;
    struct ucred who;
};

struct service {
    const struct lg_service_options *options;
    struct lg_settings config;
    struct lg_ledger *ledger;
    struct sockaddr_un address;
    int listener, signals;
    bool activated, stopping;
    struct caller callers[MOST_CALLERS]; /* Oldest first. */
    size_t caller_count;
};

int lg_service_read_config(const struct lg_service_options *options, struct lg_settings *config,
                           struct lg_error *err)
{
    const int rc = lg_config_read(options->config_path ?: LG_CONFIG_PATH, config, err);

    if (rc != -ENOENT || options->config_path)
        return rc;
    lg_settings_defaults(config);
    return 0;
}

static int adopt_listener(struct service *s, struct lg_error *err)
{
    socklen_t bytes = sizeof(s->address) - 1;

    s->listener = SD_LISTEN_FDS_START;
    if (sd_is_socket_unix(s->listener, SOCK_SEQPACKET, 1, nullptr, 0) <= 0 ||
        getsockname(s->listener, &s->address, &bytes) < 0 || s->address.sun_path[0] != '/' ||
        fcntl(s->listener, F_SETFL, O_NONBLOCK) < 0)
        return lg_fail(err, EINVAL, "luggerd.socket must have one ListenSequentialPacket=PATH");
    return 0;
}

static int name_listener(struct service *s, struct lg_error *err)
{
    const char *path = s->options->socket_path;
    char folder[sizeof(s->address.sun_path)];

    if (!path[0] || strlen(path) >= sizeof(folder))
        return lg_fail(err, EINVAL, "the socket's path must have 1 to %zu characters",
                       sizeof(folder) - 1);
    s->address.sun_family = AF_UNIX;
    snprintf(s->address.sun_path, sizeof(folder), "%s", path);
    snprintf(folder, sizeof(folder), "%s", path);
    if (mkdir(dirname(folder), 0755) < 0 && errno != EEXIST)
        return lg_fail(err, errno, "cannot make the folder of %s: %m; run luggerd as root", path);
    return 0;
}

/* The ledger's lock shows that a socket which is there is a dead service's. */
static int bind_listener(struct service *s, struct lg_error *err)
{
    const char *path = s->address.sun_path;
    struct stat file;

    if (lstat(path, &file) == 0 && S_ISSOCK(file.st_mode))
        unlink(path);
    s->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (s->listener < 0 || bind(s->listener, &s->address, sizeof(s->address)) < 0 ||
        chmod(path, 0666) < 0 || listen(s->listener, SOMAXCONN) < 0)
        return lg_fail(err, errno, "cannot listen on %s: %m", path);
    return 0;
}

static int open_service(struct service *s, struct lg_error *err)
{
    static const int handled[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE};
    char ledger_path[sizeof(s->address.sun_path) + 16];
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < LG_COUNT(handled); i++)
        sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    umask(022);
    s->activated = sd_listen_fds(true) > 0;
    s->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (s->signals < 0)
        return lg_fail(err, errno, "cannot watch signals: %m");
    if (lg_service_read_config(s->options, &s->config, err) < 0 ||
        (s->activated ? adopt_listener(s, err) : name_listener(s, err)) < 0)
        return lg_error_result(err);
    snprintf(ledger_path, sizeof(ledger_path), "%s.engines", s->address.sun_path);
    if (lg_ledger_open(ledger_path, &s->ledger, err) < 0)
        return lg_error_result(err);
    return s->activated ? 0 : bind_listener(s, err);
}

static void announce_ready(struct service *s, const char *event)
{
    const char *cpus = s->config.reserved_cpus[0] ? s->config.reserved_cpus : "none";

    lg_log(LOG_NOTICE, "%s; reserved CPUs: %s; engines running: %u", event, cpus,
           lg_ledger_count(s->ledger));
    sd_notifyf(false, "READY=1\nSTATUS=Serving; reserved CPUs: %s", cpus);
}

static void reload(struct service *s)
{
    struct lg_error err;

    sd_notify(false, "RELOADING=1");
    if (lg_service_read_config(s->options, &s->config, &err) == 0) {
        announce_ready(s, "reloaded");
        return;
    }
    lg_log(LOG_ERR, "%s; the old settings stay", err.text);
    sd_notify(false, "READY=1\nSTATUS=Serving with the old settings: the last reload failed");
}

static void reap_engines(struct service *s)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        lg_ledger_remove(s->ledger, pid);
        if (WIFSIGNALED(status))
            lg_log(LOG_WARNING, "engine %d was ended by a signal: %s", pid,
                   strsignal(WTERMSIG(status)));
        else
            lg_log(LOG_INFO, "engine %d has ended%s", pid, status ? "; its job failed" : "");
    }
}

static void take_signals(struct service *s)
{
    struct signalfd_siginfo signal;

    while (read(s->signals, &signal, sizeof(signal)) == sizeof(signal)) {
        if (signal.ssi_signo == SIGCHLD)
            reap_engines(s);
        else if (signal.ssi_signo == SIGHUP)
            reload(s);
        else if (signal.ssi_signo != SIGPIPE)
            s->stopping = true;
    }
}

/* Answers the caller if it has spoken, and hangs up. */
static void finish_caller(struct service *s, size_t i)
{
    lg_request_serve(s->callers[i].fd, &s->callers[i].who, &s->config, s->ledger);
    close(s->callers[i].fd);
    memmove(&s->callers[i], &s->callers[i + 1], (--s->caller_count - i) * sizeof(*s->callers));
}

static void accept_caller(struct service *s)
{
    struct caller caller = {.fd = accept4(s->listener, nullptr, nullptr, SOCK_CLOEXEC)};
    socklen_t bytes = sizeof(caller.who);
    size_t same_user = 0, oldest = 0;

    if (caller.fd < 0) {
        if (errno == EAGAIN || errno == ECONNABORTED)
            return;
        if (s->caller_count > 0) {
            finish_caller(s, 0);
        } else {
            lg_log(LOG_ERR, "cannot accept a caller: %m; check LimitNOFILE= and free memory");
            poll(nullptr, 0, SHORTAGE_PAUSE_MS);
        }
        return;
    }
    if (getsockopt(caller.fd, SOL_SOCKET, SO_PEERCRED, &caller.who, &bytes) < 0) {
        close(caller.fd);
        return;
    }
    for (size_t i = s->caller_count; i-- > 0;) {
        if (s->callers[i].who.uid == caller.who.uid) {
            same_user++;
            oldest = i;
        }
    }
    if (same_user == MOST_CALLERS_PER_USER || s->caller_count == MOST_CALLERS)
        finish_caller(s, oldest);
    s->callers[s->caller_count++] = caller;
}

static void serve_once(struct service *s, int timeout_ms)
{
    struct pollfd fds[2 + MOST_CALLERS] = {{s->signals, POLLIN, 0},
                                           {s->stopping ? -1 : s->listener, POLLIN, 0}};

    for (size_t i = 0; i < s->caller_count; i++)
        fds[2 + i] = (struct pollfd){s->callers[i].fd, POLLIN, 0};
    if (poll(fds, 2 + s->caller_count, timeout_ms) <= 0)
        return;
    if (fds[0].revents)
        take_signals(s);
    for (size_t i = s->caller_count; i-- > 0;)
        if (fds[2 + i].revents)
            finish_caller(s, i);
    if (fds[1].revents && !s->stopping)
        accept_caller(s);
}

/* A job that has just connected must not lose the policy to a restart. */
static void finish_callers(struct service *s)
{
    const uint64_t deadline_ns = lg_now_ns() + STOP_GRACE_NS;

    for (uint64_t now_ns; s->caller_count > 0 && (now_ns = lg_now_ns()) < deadline_ns;)
        serve_once(s, (int)((deadline_ns - now_ns) / LG_NS_PER_MS) + 1);
}

int lg_service_run(const struct lg_service_options *options, struct lg_error *err)
{
    static struct service s;
    uint64_t watchdog_us = 0, due_ns = 0;

    s = (struct service){.options = options}; /* All of it, for QEMU: see tests/rigs/README.md. */
    if (open_service(&s, err) < 0)
        return lg_error_result(err);
    sd_watchdog_enabled(true, &watchdog_us);
    announce_ready(&s, "ready");
    while (!s.stopping) {
        const uint64_t now_ns = lg_now_ns();

        if (watchdog_us && now_ns >= due_ns) {
            sd_notify(false, "WATCHDOG=1");
            due_ns = now_ns + watchdog_us * LG_NS_PER_US / 2;
        }
        serve_once(&s, watchdog_us ? (int)((due_ns - now_ns) / LG_NS_PER_MS) + 1 : -1);
    }
    sd_notify(false, "STOPPING=1");
    if (!s.activated)
        unlink(s.address.sun_path);
    finish_callers(&s);
    lg_log(LOG_NOTICE,
           "stopping; engines running: %u. They go on until their jobs end. While nothing listens, "
           "new jobs start their own",
           lg_ledger_count(s.ledger));
    return 0;
}
