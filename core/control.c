#include "core/control.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BODY_MOST sizeof(struct lg_setup)
static_assert(sizeof(struct lg_error) <= BODY_MOST && sizeof(struct lg_endpoint) <= BODY_MOST,
              "the set-up is the longest");

/* Every version starts a packet like this. */
struct preamble {
    uint32_t version, type;
};

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(LG_CONTROL_FDS * sizeof(int))];
};

int lg_control_send(int socket, const struct lg_control_message *message, struct lg_error *err)
{
    struct preamble preamble = {LG_PROTOCOL_VERSION, message->type};
    struct iovec parts[] = {{&preamble, sizeof(preamble)}, {message->body, message->bytes}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = LG_COUNT(parts)};
    size_t fd_bytes = message->fd_count * sizeof(int);
    union rights rights = {.room = {}};

    if (fd_bytes) {
        rights.header.cmsg_len = CMSG_LEN(fd_bytes);
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&rights.header), message->fds, fd_bytes);
        packet.msg_control = &rights;
        packet.msg_controllen = CMSG_SPACE(fd_bytes);
    }
    if (TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0)
        return lg_fail(err, errno, "cannot talk between rank and engine: %m");
    return 0;
}

void lg_control_refuse(int socket, const struct lg_error *cause)
{
    struct lg_error copy = {.code = cause->code}, ignored;

    snprintf(copy.text, sizeof(copy.text), "%s", cause->text);
    lg_control_send(socket,
                    &(struct lg_control_message){LG_CONTROL_REFUSAL, &copy, .bytes = sizeof(copy)},
                    &ignored);
}

void lg_control_close_fds(struct lg_control_message *message)
{
    while (message->fd_count)
        close(message->fds[--message->fd_count]);
}

static int await(int socket, uint64_t timeout_ns, struct lg_error *err)
{
    struct timespec timeout = lg_timespec(timeout_ns);
    struct pollfd watch = {.fd = socket, .events = POLLIN};
    /* The system call itself counts `timeout` down across signals, unlike its wrapper. */
    long ready = TEMP_FAILURE_RETRY(syscall(SYS_ppoll, &watch, 1, &timeout, nullptr, 0));

    if (ready > 0)
        return 0;
    return lg_fail(err, ETIMEDOUT, "the engine did not answer within %.0f s; raise --start-timeout",
                   (double)timeout_ns / LG_NS_PER_S);
}

static int unpack(const struct preamble *preamble, const void *body, size_t bytes,
                  struct lg_control_message *message, struct lg_error *err)
{
    const struct lg_error *refusal = body;

    if (preamble->version != LG_PROTOCOL_VERSION)
        return lg_fail(err, EPROTO,
                       "rank and engine speak versions %u and %u; install luggerd and liblugger "
                       "from one release",
                       preamble->version, LG_PROTOCOL_VERSION);
    if (preamble->type == LG_CONTROL_REFUSAL && bytes == sizeof(*refusal) && refusal->code > 0)
        return lg_fail(err, refusal->code, "%.*s", LG_ERROR_BYTES - 1, refusal->text);
    if (bytes > message->bytes)
        return lg_fail(err, EPROTO, "a control message of type %u is too long", preamble->type);
    if (bytes)
        memcpy(message->body, body, bytes);
    message->type = preamble->type;
    message->bytes = bytes;
    return 0;
}

int lg_control_receive(int socket, struct lg_control_message *message, uint64_t timeout_ns,
                       struct lg_error *err)
{
    struct preamble preamble = {};
    alignas(uint64_t) char body[BODY_MOST + 1];
    struct iovec parts[] = {{&preamble, sizeof(preamble)}, {body, sizeof(body)}};
    union rights rights;
    struct msghdr packet = {.msg_iov = parts,
                            .msg_iovlen = LG_COUNT(parts),
                            .msg_control = &rights,
                            .msg_controllen = CMSG_LEN(message->fd_count * sizeof(int))};
    ssize_t got;
    int rc = await(socket, timeout_ns, err);

    message->fd_count = 0;
    if (rc < 0)
        return rc;
    got = recvmsg(socket, &packet, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
    if (got <= 0)
        return lg_fail(err, EPIPE, "the connection between rank and engine has ended");
    if (CMSG_FIRSTHDR(&packet) && rights.header.cmsg_type == SCM_RIGHTS) {
        message->fd_count = (unsigned)((rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
        memcpy(message->fds, CMSG_DATA(&rights.header), message->fd_count * sizeof(int));
    }
    if ((size_t)got < sizeof(preamble))
        rc = lg_fail(err, EPROTO, "a control message is too short");
    else if (packet.msg_flags & MSG_CTRUNC)
        rc =
            lg_fail(err, EMFILE, "cannot take the descriptors that were passed; raise `ulimit -n`");
    else
        rc = unpack(&preamble, body, (size_t)got - sizeof(preamble), message, err);
    if (rc < 0)
        lg_control_close_fds(message);
    return rc;
}

int lg_control_expect(int socket, struct lg_control_message *message, uint64_t timeout_ns,
                      struct lg_error *err)
{
    const struct lg_control_message wanted = *message;
    int rc = lg_control_receive(socket, message, timeout_ns, err);

    if (rc < 0 || (message->type == wanted.type && message->bytes == wanted.bytes &&
                   message->fd_count == wanted.fd_count))
        return rc;
    lg_control_close_fds(message);
    return lg_fail(err, EPROTO,
                   "expected a control message of type %u, and got %zu bytes of type %u",
                   wanted.type, message->bytes, message->type);
}

socklen_t lg_control_address(uint64_t socket, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 +
           (socklen_t)snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
                               LG_SOCKET_PREFIX "%016" PRIx64, socket);
}
