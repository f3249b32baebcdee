#include "client/start/launch.h"
#include "client/service.h"
#include "core/control.h"
#include "core/launcher.h"
#include "core/paths.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define CONTROL_FD 3

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED true
#else
#define SANITIZED false
#endif

static int ahead_fd = -1; /* Leads to the engine of lg_launch_ahead(). */

/* Copies "NAME=a:b" without lugger's own libraries. Others may be what makes the fabric work. */
static char *without_our_libraries(const char *variable)
{
    size_t used = strcspn(variable, "=") + 1;
    char *copy = calloc(strlen(variable) + 2, 1);

    if (!copy)
        return nullptr;
    memcpy(copy, variable, used);
    for (const char *at = variable + used; *(at += strspn(at, ": ")); at += strcspn(at, ": ")) {
        size_t length = strcspn(at, ": ");
        const char *slash = memrchr(at, '/', length);

        if (strncmp(slash ? slash + 1 : at, "lugger-", strlen("lugger-")) == 0)
            continue;
        memcpy(copy + used, at, length);
        used += length;
        copy[used++] = ':';
    }
    return copy;
}

static void free_environment(char **variables)
{
    for (char **at = variables; at && *at; at++)
        free(*at);
    free(variables);
}

static char **engine_environment(bool ahead)
{
    size_t count = 0;
    char **variables;

    while (environ && environ[count])
        count++;
    variables = calloc(count + 2, sizeof(*variables));
    for (size_t i = 0; variables && i < count; i++) {
        bool loads = strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) == 0 ||
                     strncmp(environ[i], "LD_AUDIT=", strlen("LD_AUDIT=")) == 0;

        if (!(variables[i] = loads ? without_our_libraries(environ[i]) : strdup(environ[i]))) {
            free_environment(variables);
            return nullptr;
        }
    }
    if (variables && ahead)
        variables[count] = strdup(LG_ENGINE_AHEAD "=1");
    return variables;
}

/* Returns 0 or a positive errno value. */
static int spawn(char *path, int engine_fd, bool ahead, pid_t *pid)
{
    char **variables = engine_environment(ahead);
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t signals;
    int rc;

    if (!variables)
        return ENOMEM;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, engine_fd, CONTROL_FD);
    posix_spawn_file_actions_addclosefrom_np(&files, CONTROL_FD + 1);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fd < STDERR_FILENO || !(SANITIZED || getenv("FI_LOG_LEVEL")))
            posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    rc = posix_spawn(pid, path, &files, &attributes, (char *[]){path, "--engine", nullptr},
                     variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free_environment(variables);
    return rc;
}

static int launch(bool ahead, int *control_fd, struct lg_error *err)
{
    char path[PATH_MAX];
    int ends[2], rc = lg_path_find("luggerd", path, err);
    pid_t pid;

    if (rc < 0)
        return rc;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return lg_fail(err, errno, "cannot make a socket for the engine: %m; check `ulimit -n`");
    rc = spawn(path, ends[1], ahead, &pid);
    close(ends[1]);
    if (rc) {
        close(ends[0]);
        return lg_fail(err, rc, "cannot start %s: %s", path, strerror(rc));
    }
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0)); /* It forks the engine and exits. */
    *control_fd = ends[0];
    return 0;
}

void lg_launch_ahead(void)
{
    struct lg_error ignored; /* lg_launch_engine() meets the same fault, and reports it. */

    if (ahead_fd < 0 && lg_launcher_leads_one_of_many_nodes())
        launch(true, &ahead_fd, &ignored);
}

void lg_launch_forget(void)
{
    if (ahead_fd >= 0)
        close(ahead_fd);
    ahead_fd = -1;
}

int lg_launch_engine(struct lg_settings *settings, int *control_fd, struct lg_error *err)
{
    const int rc = lg_service_get_engine(settings, control_fd, err);

    if (rc < 0 || *control_fd >= 0)
        return rc;
    if (ahead_fd < 0)
        return launch(false, control_fd, err);
    *control_fd = ahead_fd;
    ahead_fd = -1;
    return 0;
}
