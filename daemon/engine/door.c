#include "daemon/engine/door.h"
#include "daemon/engine/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

#define EVENTS 32
#define STRANGERS_MOST 64 /* Connections, beyond the ranks', that have not proved the key. */

enum stage {
    STAGE_STRANGER,
    STAGE_MAPPING,
    STAGE_ASKED_FOR_MEMORY,
    STAGE_ATTACHED
};

struct guest {
    struct guest *prev, *next;
    int socket, pidfd;
    pid_t pid;
    enum stage stage;
    struct lg_rank *rank;
};

struct lg_door {
    struct lg_door_options options;
    int epoll, listener;
    struct guest *guests; /* Oldest first. */
    uint32_t guest_count, attached;
};

static int watch(struct lg_door *door, int fd, void *guest, uint32_t events)
{
    return epoll_ctl(door->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){events, {guest}});
}

int lg_door_open(const struct lg_door_options *options, struct lg_door **out, uint64_t *name,
                 struct lg_error *err)
{
    struct lg_door *door = calloc(1, sizeof(*door));
    struct sockaddr_un address;

    if (!door)
        return lg_fail(err, ENOMEM, "the engine is out of memory");
    door->options = *options;
    door->epoll = epoll_create1(EPOLL_CLOEXEC);
    door->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* By edge, so that a connection that we have no descriptor for does not keep us awake. */
    if (door->epoll < 0 || door->listener < 0 || getrandom(name, sizeof(*name), 0) < 0 ||
        bind(door->listener, (struct sockaddr *)&address, lg_control_address(*name, &address)) ||
        listen(door->listener, LG_LOCAL_MOST) ||
        watch(door, door->listener, nullptr, EPOLLIN | EPOLLET)) {
        lg_error_set(err, errno, "the engine cannot open its socket: %m; check `ulimit -n`");
        lg_door_close(door);
        return lg_error_result(err);
    }
    *out = door;
    return 0;
}

static void dismiss(struct lg_door *door, struct guest *guest)
{
    if (guest->rank && guest->rank->memory.fd >= 0) {
        close(guest->rank->memory.fd);
        guest->rank->memory.fd = -1;
    }
    if (guest->pidfd >= 0)
        close(guest->pidfd);
    close(guest->socket);
    DL_DELETE(door->guests, guest);
    door->guest_count--;
    free(guest);
}

void lg_door_close(struct lg_door *door)
{
    while (door->guests)
        dismiss(door, door->guests);
    close(door->listener);
    close(door->epoll);
    free(door);
}

int lg_door_fd(const struct lg_door *door)
{
    return door->epoll;
}

bool lg_door_has_all_ranks(const struct lg_door *door)
{
    return door->attached == door->options.engine->node->shape.local_count;
}

static void make_room(struct lg_door *door)
{
    struct guest *guest = door->guests;

    if (door->guest_count < door->options.engine->node->shape.local_count + STRANGERS_MOST)
        return;
    while (guest->stage != STAGE_STRANGER)
        guest = guest->next;
    dismiss(door, guest);
}

/* Only the job's user and root get further than this. */
static void admit(struct lg_door *door, int socket)
{
    struct ucred peer;
    socklen_t bytes = sizeof(peer);
    struct guest *guest = nullptr;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) ||
        (peer.uid != geteuid() && peer.uid != 0) || !(guest = calloc(1, sizeof(*guest))) ||
        watch(door, socket, guest, EPOLLIN)) {
        free(guest);
        close(socket);
        return;
    }
    make_room(door);
    *guest = (struct guest){.socket = socket, .pidfd = -1, .pid = peer.pid};
    DL_APPEND(door->guests, guest);
    door->guest_count++;
}

static void admit_all(struct lg_door *door)
{
    struct lg_error err;
    int socket;

    while ((socket = accept4(door->listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0)
        admit(door, socket);
    if (errno == EMFILE && !lg_door_has_all_ranks(door)) {
        lg_error_set(&err, EMFILE,
                     "the engine has no descriptors for its ranks; raise `ulimit -n`");
        lg_node_fail(door->options.engine->node, &err);
    }
}

static int attach(struct lg_door *door, struct guest *guest, const struct lg_attach *request,
                  struct lg_error *err)
{
    const struct lg_door_options *options = &door->options;
    struct lg_engine *engine = options->engine;
    struct lg_control_message answer = {LG_CONTROL_SEGMENT,
                                        (void *)options->endpoint,
                                        sizeof(*options->endpoint),
                                        {options->segment_fd, options->doorbell},
                                        2};

    if (!lg_job_key_equals(&request->key, &options->setup->key) ||
        request->local >= engine->node->shape.local_count ||
        engine->ranks[request->local].memory.pid)
        return lg_fail(err, EACCES, "this engine serves another job");
    guest->rank = &engine->ranks[request->local];
    guest->rank->memory.pid = guest->pid;
    guest->stage = STAGE_MAPPING;
    /* A forked child of the rank keeps the socket open. Before Linux 5.3 that is all there is. */
    guest->pidfd = (int)syscall(SYS_pidfd_open, guest->pid, 0);
    if (guest->pidfd >= 0)
        watch(door, guest->pidfd, guest, EPOLLIN);
    return lg_control_send(guest->socket, &answer, err);
}

/* Reads the start of the rank's own mapping of the segment, without taking the short cut. */
static bool reaches(const struct lg_rank *rank)
{
    struct lg_memory memory = rank->memory;
    struct lg_buffer shape = {memory.heap_address + offsetof(struct lg_segment, shape),
                              sizeof(struct lg_node_shape), 0};
    struct lg_node_shape copy;

    memory.heap_address += LG_HEAP_MOST_BYTES;
    return !lg_memory_read(&memory, &shape, 0, &copy, sizeof(copy)) &&
           !memcmp(&copy, &rank->node->shape, sizeof(copy));
}

static int choose_way(struct lg_door *door, struct guest *guest, struct lg_control_message *message,
                      struct lg_error *err)
{
    struct lg_memory *memory = &guest->rank->memory;
    uint32_t answer = LG_WAY_SYSCALL;

    memory->heap_address = ((const struct lg_mapped *)message->body)->heap_address;
    memory->way = message->fd_count ? LG_WAY_PROCFS : LG_WAY_SYSCALL;
    if (message->fd_count)
        memory->fd = message->fds[--message->fd_count];
    if ((memory->way == LG_WAY_PROCFS || door->options.setup->settings.copy == LG_COPY_AUTO) &&
        reaches(guest->rank)) {
        guest->stage = STAGE_ATTACHED;
        door->attached++;
    } else if (guest->stage == STAGE_MAPPING && memory->way == LG_WAY_SYSCALL) {
        guest->stage = STAGE_ASKED_FOR_MEMORY;
        answer = LG_WAY_PROCFS;
    } else {
        return lg_fail(err, EPERM,
                       "the engine can reach the memory of rank %u neither by process_vm_readv nor "
                       "through /proc; allow one of them",
                       guest->rank->id);
    }
    return lg_control_send(
        guest->socket,
        &(struct lg_control_message){LG_CONTROL_WAY, &answer, .bytes = sizeof(answer)}, err);
}

static int hear(struct lg_door *door, struct guest *guest, struct lg_error *err)
{
    union {
        struct lg_attach attach;
        struct lg_mapped mapped;
    } body;
    struct lg_control_message message = {.body = &body, .bytes = sizeof(body), .fd_count = 1};
    int rc = lg_control_receive(guest->socket, &message, 0, err);

    if (rc < 0)
        return rc;
    if (guest->stage == STAGE_STRANGER && message.type == LG_CONTROL_ATTACH &&
        message.bytes == sizeof(body.attach))
        rc = attach(door, guest, &body.attach, err);
    else if (guest->rank && guest->stage != STAGE_ATTACHED && message.type == LG_CONTROL_MAPPED &&
             message.bytes == sizeof(body.mapped))
        rc = choose_way(door, guest, &message, err);
    else if (guest->stage == STAGE_STRANGER && message.type == LG_CONTROL_STATUS)
        rc = lg_report_send(guest->socket, &door->options, err);
    else
        rc = lg_fail(err, EPROTO, "the engine did not expect a message of type %u", message.type);
    lg_control_close_fds(&message);
    return rc;
}

static void serve_guest(struct lg_door *door, struct guest *guest)
{
    struct lg_node *node = door->options.engine->node;
    struct lg_error err;
    int rc = hear(door, guest, &err);

    if (rc >= 0)
        return;
    /* With nothing to read, it was the pidfd. */
    if (guest->rank && (rc == -EPIPE || rc == -ETIMEDOUT))
        lg_error_set(&err, ECONNABORTED,
                     "rank %u on " LG_NODE_FORMAT " has ended before the job; see its own output",
                     guest->rank->id, LG_NODE_NAME(node, node->shape.index));
    if (guest->rank)
        lg_node_fail(node, &err);
    lg_control_refuse(guest->socket, &err);
    dismiss(door, guest);
}

void lg_door_serve(struct lg_door *door)
{
    struct epoll_event event;

    /* One at a time, since serving one guest may dismiss another. */
    for (int turn = 0; turn < EVENTS && epoll_wait(door->epoll, &event, 1, 0) == 1; turn++) {
        if (event.data.ptr)
            serve_guest(door, event.data.ptr);
        else
            admit_all(door);
    }
}
