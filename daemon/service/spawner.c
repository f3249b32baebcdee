#include "daemon/service/spawner.h"

#include "core/paths.h"
#include "core/service.h"
#include "daemon/service/log.h"

#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PROVIDER_BYTES (2 * LG_GIB) /* Private memory for libfabric's buffers in a large job. */

static bool shares_namespace(pid_t pid, const char *kind)
{
    struct stat theirs, ours;
    char path[64];

    snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
    if (stat(path, &ours) < 0)
        return errno == ENOENT; /* The kernel has none of this kind. */
    snprintf(path, sizeof(path), "/proc/%d/ns/%s", pid, kind);
    return stat(path, &theirs) == 0 && theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

bool lg_spawn_is_possible(const struct ucred *caller)
{
    return (geteuid() == 0 || (caller->uid == geteuid() && caller->gid == getegid())) &&
           shares_namespace(caller->pid, "net") && shares_namespace(caller->pid, "pid") &&
           shares_namespace(caller->pid, "user");
}

pid_t lg_spawn(int connection, const char *policy, struct lg_error *err)
{
    char path[PATH_MAX], *argv[] = {"luggerd", LG_SPAWN_FLAG, (char *)policy, nullptr};
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    pid_t pid = 0;

    if (lg_path_find("luggerd", path, err) < 0)
        return lg_error_result(err);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    /* A group of its own, so that Ctrl-C on a service in a terminal ends no job. */
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&files);
    errno = posix_spawn_file_actions_adddup2(&files, connection, LG_CONTROL_FD);
    if (errno == 0)
        errno = posix_spawn(&pid, path, &files, &attributes, argv, environ);
    if (errno != 0)
        pid = lg_fail(err, errno, "cannot start %s: %m", path);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return pid;
}

/* The groups that the caller had when it connected, which a scheduler may have chosen. */
static int take_groups(void)
{
    static gid_t groups[NGROUPS_MAX];
    socklen_t bytes = sizeof(groups);

    if (getsockopt(LG_CONTROL_FD, SOL_SOCKET, SO_PEERGROUPS, groups, &bytes) < 0)
        return -1;
    return setgroups(bytes / sizeof(*groups), groups);
}

static int become_caller(struct lg_error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{}};
    struct ucred caller;
    socklen_t bytes = sizeof(caller);

    if (getsockopt(LG_CONTROL_FD, SOL_SOCKET, SO_PEERCRED, &caller, &bytes) < 0)
        return lg_fail(err, errno, "cannot learn who calls: %m");
    if ((geteuid() == 0 && take_groups() < 0) ||
        setresgid(caller.gid, caller.gid, caller.gid) < 0 ||
        setresuid(caller.uid, caller.uid, caller.uid) < 0)
        return lg_fail(err, errno, "cannot become user %u: %m", caller.uid);
    /* A caller who is root keeps no capability either. */
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0 || chdir("/") < 0)
        return lg_fail(err, errno, "cannot give up the service's rights: %m");
    return 0;
}

/* The budget bounds the messages, which lie in shared memory. This bounds all the rest. */
static int limit_private_memory([[maybe_unused]] struct lg_error *err)
{
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) /* Their shadow counts too. */
    struct rlimit limit;

    getrlimit(RLIMIT_DATA, &limit);
    if (limit.rlim_max == RLIM_INFINITY) /* Or else the unit has a LimitDATA= of its own. */
        limit = (struct rlimit){PROVIDER_BYTES, PROVIDER_BYTES};
    if (setrlimit(RLIMIT_DATA, &limit) < 0)
        return lg_fail(err, errno, "cannot limit the engine's memory: %m");
#endif
    return 0;
}

bool lg_spawn_enter(const char *policy_text, struct lg_settings *policy)
{
    struct lg_error err;

    closefrom(LG_CONTROL_FD + 1);
    unsetenv("NOTIFY_SOCKET");
    if (limit_private_memory(&err) < 0 || become_caller(&err) < 0 ||
        lg_policy_parse(policy_text, policy, &err) < 0) {
        lg_log(LOG_ERR, "%s", err.text);
        lg_service_answer(LG_CONTROL_FD, LG_SERVICE_REFUSED, err.text);
        return false;
    }
    lg_service_answer(LG_CONTROL_FD, LG_SERVICE_STARTED, policy_text);
    return true;
}
