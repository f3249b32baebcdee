#include "client/start/attach.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int connect_to_engine(struct lugger *job, uint64_t name, struct lg_error *err)
{
    struct sockaddr_un address;
    socklen_t length = lg_control_address(name, &address), bytes = sizeof(struct ucred);
    struct ucred peer;

    job->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (job->socket < 0)
        return lg_fail(err, errno, "cannot make a socket for the engine: %m; check `ulimit -n`");
    if (TEMP_FAILURE_RETRY(connect(job->socket, (struct sockaddr *)&address, length)) ||
        getsockopt(job->socket, SOL_SOCKET, SO_PEERCRED, &peer, &bytes))
        return lg_fail(err, errno, "cannot reach the engine: %m; see the host's system log");
    /* It is about to get the job's key and this process's memory. */
    if (peer.uid != geteuid())
        return lg_fail(err, EACCES, "the engine runs as user %u, not %u; run all ranks as one user",
                       peer.uid, geteuid());
    return 0;
}

static int map_segment(struct lugger *job, const struct lg_attach *request, struct lg_error *err)
{
    struct lg_endpoint endpoint;
    struct lg_control_message ask = {LG_CONTROL_ATTACH, (void *)request, .bytes = sizeof(*request)};
    struct lg_control_message answer = {LG_CONTROL_SEGMENT, &endpoint, sizeof(endpoint),
                                        .fd_count = 2};
    int rc;

    if ((rc = lg_control_send(job->socket, &ask, err)) < 0 ||
        (rc = lg_control_expect(job->socket, &answer, job->settings.start_timeout_ns, err)) < 0)
        return rc;
    if ((rc = lg_node_open(&job->node, answer.fds[0], err)) == 0) {
        job->node.doorbell = answer.fds[--answer.fd_count];
        job->rank = lg_node_rank(&job->node, request->local);
        snprintf(job->provider, sizeof(job->provider), "%.*s", (int)sizeof(endpoint.provider),
                 endpoint.provider);
    }
    lg_control_close_fds(&answer);
    return rc;
}

/* Returns the engine's answer, an enum lg_way. */
static int offer_memory(struct lugger *job, int memory_fd, struct lg_error *err)
{
    struct lg_mapped mapped = {(uintptr_t)job->node.heap};
    uint32_t way = 0;
    struct lg_control_message ask = {
        LG_CONTROL_MAPPED, &mapped, sizeof(mapped), {memory_fd}, memory_fd >= 0};
    struct lg_control_message answer = {LG_CONTROL_WAY, &way, .bytes = sizeof(way)};
    int rc;

    if ((rc = lg_control_send(job->socket, &ask, err)) < 0 ||
        (rc = lg_control_expect(job->socket, &answer, job->settings.start_timeout_ns, err)) < 0)
        return rc;
    return way == LG_WAY_PROCFS ? LG_WAY_PROCFS : LG_WAY_SYSCALL;
}

int lg_attach(struct lugger *job, uint64_t socket, const struct lg_attach *request,
              struct lg_error *err)
{
    int rc, memory_fd;

    if ((rc = connect_to_engine(job, socket, err)) < 0 ||
        (rc = map_segment(job, request, err)) < 0 ||
        (rc = offer_memory(job, -1, err)) != LG_WAY_PROCFS)
        return rc < 0 ? rc : 0;
    if ((memory_fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC)) < 0)
        return lg_fail(err, errno,
                       "the engine may not copy this process's memory, and /proc/self/mem does not "
                       "open: %m; allow one of them");
    rc = offer_memory(job, memory_fd, err);
    close(memory_fd);
    return rc < 0 ? rc : 0;
}

void lg_detach(struct lugger *job)
{
    if (job->socket >= 0)
        close(job->socket);
    job->socket = -1;
    /* MPI programs read MPI_Win_allocate() memory after MPI_Finalize(). */
    if (lg_load(&job->allocations))
        close(job->node.doorbell);
    else
        lg_node_close(&job->node);
}
