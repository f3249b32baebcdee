#include "daemon/engine/main.h"
#include "daemon/engine/loop.h"
#include "daemon/engine/placement.h"
#include "daemon/fabric/fabric.h"
#include "daemon/fabric/haste.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#define FOR_EVER_NS (INT32_MAX * LG_NS_PER_S) /* The ranks keep the deadlines, and hang up. */
#define OWN_DESCRIPTORS 32
#define DESCRIPTORS_PER_RANK 3 /* Its socket, its pidfd and perhaps its memory. */

struct process {
    int control_fd, segment_fd, doorbell;
    struct lg_setup setup;
    struct lg_endpoint endpoint;
    struct lg_node node;
    struct lg_fabric *fabric;
    struct lg_door *door;
    struct lg_engine engine;
    bool own_core;
};

/* Leaves the rank's family and process group, but not its session, which is its scheduling group.
 */
static int detach(struct lg_error *err)
{
    pid_t child = fork();

    if (child < 0)
        return lg_fail(err, errno, "cannot start the engine: %m; check `ulimit -u`");
    if (child)
        _exit(0);
    setpgid(0, 0);
    return 0;
}

static void raise_limit(int resource)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* Past this point a shortage would show as a missing library, provider or interface. */
static int check_descriptors(const struct lg_node_shape *shape, struct lg_error *err)
{
    const uint32_t needed = OWN_DESCRIPTORS + DESCRIPTORS_PER_RANK * shape->local_count;
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) < 0 || limit.rlim_cur >= needed)
        return 0;
    return lg_fail(err, EMFILE,
                   "the engine needs %u descriptors, and over TCP one for each node that it talks "
                   "to, but may have %u; raise `ulimit -n`",
                   needed, (unsigned)limit.rlim_cur);
}

static int take_setup(struct process *process, const struct lg_settings *policy,
                      struct lg_error *err)
{
    struct lg_setup *setup = &process->setup;
    struct lg_control_message message = {LG_CONTROL_SETUP, setup, sizeof(*setup), .fd_count = 1};
    int rc = lg_control_expect(process->control_fd, &message, FOR_EVER_NS, err);

    if (rc < 0)
        return rc;
    process->segment_fd = message.fds[0];
    setup->ip_interface[sizeof(setup->ip_interface) - 1] = '\0';
    setup->fi_provider[sizeof(setup->fi_provider) - 1] = '\0';
    if (setup->fi_provider[0])
        setenv("FI_PROVIDER", setup->fi_provider, 1);
    if ((rc = lg_settings_check(&setup->settings, err)) < 0)
        return rc;
    if (policy)
        lg_settings_overlay(&setup->settings, policy, LG_SCOPE_JOB | LG_SCOPE_CONFIG);
    if ((rc = lg_node_open(&process->node, process->segment_fd, err)) < 0)
        return rc;
    if (policy && policy->memory_budget &&
        lg_load(&process->node.segment->budget_bytes) > policy->memory_budget)
        return lg_fail(err, EPERM, "the job takes a larger memory budget than the service granted");
    return check_descriptors(&process->node.shape, err);
}

static int open_fabric(struct process *process, struct lg_error *err)
{
    const struct lg_setup *setup = &process->setup;
    struct lg_fabric_request request = {.settings = &setup->settings,
                                        .ip_interface =
                                            setup->ip_interface[0] ? setup->ip_interface : nullptr,
                                        .peers = process->node.shape.nodes};
    struct lg_endpoint *endpoint = &process->endpoint;
    int rc;

    gethostname(endpoint->site.host, sizeof(endpoint->site.host));
    process->node.sites[process->node.shape.index] = endpoint->site;
    strcpy(endpoint->provider, "none");
    if (process->node.shape.nodes == 1)
        return 0;
    memcpy(request.uuid, setup->uuid, sizeof(request.uuid));
    lg_fabric_load_in_haste();
    if ((rc = lg_fabric_open(&request, &process->fabric, err)) < 0)
        return rc;
    snprintf(endpoint->provider, sizeof(endpoint->provider), "%s", process->fabric->provider);
    endpoint->protocol = process->fabric->protocol;
    memcpy(endpoint->site.address, process->fabric->address, LG_ADDRESS_BYTES);
    return 0;
}

static int open_engine(struct process *process, struct lg_error *err)
{
    struct lg_control_message answer = {LG_CONTROL_ENDPOINT, &process->endpoint,
                                        .bytes = sizeof(process->endpoint)};
    struct lg_door_options door = {
        &process->engine, &process->setup,   &process->endpoint, process->segment_fd, -1,
        process->fabric,  &process->own_core};
    int rc;

    if ((door.doorbell = process->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return lg_fail(err, errno, "the engine cannot make its doorbell: %m; check `ulimit -n`");
    if ((rc = lg_engine_open(&process->engine, &process->node, process->fabric, &process->setup.key,
                             process->setup.settings.peer_timeout_ns, err)) < 0 ||
        (rc = lg_door_open(&door, &process->door, &process->endpoint.socket, err)) < 0)
        return rc;
    if (lg_node_failed(&process->node))
        return lg_fail(err, process->node.segment->failure.code, "%s",
                       process->node.segment->failure.text);
    return lg_control_send(process->control_fd, &answer, err);
}

/* Returns once all ranks have attached, or the job has failed. */
static int admit_ranks(struct process *process, struct lg_error *err)
{
    struct pollfd watched[] = {{process->control_fd, POLLIN, 0},
                               {lg_door_fd(process->door), POLLIN, 0}};
    bool connect = false;

    while (!(connect && lg_door_has_all_ranks(process->door)) && !lg_node_failed(&process->node)) {
        struct lg_control_message message = {.type = LG_CONTROL_CONNECT};

        poll(watched, LG_COUNT(watched), -1);
        lg_door_serve(process->door);
        if (!watched[0].revents)
            continue;
        if (lg_control_expect(process->control_fd, &message, 0, err) < 0)
            return lg_error_result(err);
        connect = true;
    }
    return 0;
}

static int serve(struct process *process, const struct lg_settings *policy, struct lg_error *err)
{
    const struct lg_settings *settings = &process->setup.settings;
    struct lg_loop_options loop;
    int rc;

    if (!policy && (rc = detach(err)) < 0)
        return rc;
    if (!policy && getenv(LG_ENGINE_AHEAD))
        lg_fabric_load_in_haste();
    if ((rc = take_setup(process, policy, err)) < 0 ||
        (rc = lg_placement_begin(settings, err)) < 0 || (rc = open_fabric(process, err)) < 0 ||
        (rc = open_engine(process, err)) < 0 || (rc = admit_ranks(process, err)) < 0)
        return rc;
    loop = (struct lg_loop_options){&process->engine, process->fabric, process->door,
                                    process->doorbell, .short_slice = settings->short_slice};
    if (lg_door_has_all_ranks(process->door))
        loop.own_core = process->own_core = lg_placement_apply(
            settings, process->engine.ranks, process->node.shape.local_count, process->fabric);
    return lg_loop_run(&loop, err);
}

int lg_engine_main(int control_fd, const struct lg_settings *policy)
{
    struct process process = {.control_fd = control_fd};
    struct lg_error err;
    bool failed;

    signal(SIGPIPE, SIG_IGN);
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
    if ((failed = serve(&process, policy, &err) < 0)) {
        lg_control_refuse(control_fd, &err);
        if (process.node.segment)
            lg_node_fail(&process.node, &err);
    }
    failed = failed || lg_node_failed(&process.node);
    if (process.fabric)
        process.fabric->close(process.fabric);
    if (process.door)
        lg_door_close(process.door);
    lg_engine_close(&process.engine);
    lg_node_close(&process.node);
    return failed;
}
