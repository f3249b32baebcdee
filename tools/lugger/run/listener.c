#include "tools/lugger/run/listener.h"

#include "core/base.h"

#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

int lg_listener_open(struct lg_listener *listener, struct lg_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t length = sizeof(address);
    const int on = 1, fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    /* Bound without a name, the socket gets an abstract one from the kernel. */
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) != 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof(address.sun_family)) != 0 ||
        getsockname(fd, (struct sockaddr *)&address, &length) != 0) {
        lg_error_set(err, EIO, "cannot open a local socket: %m");
        if (fd >= 0)
            close(fd);
        return lg_error_result(err);
    }
    *listener = (struct lg_listener){.fd = fd};
    memcpy(listener->name, address.sun_path + 1, sizeof(address.sun_path) - 1);
    return 0;
}

static bool is_from_this_user(const struct msghdr *message)
{
    const struct cmsghdr *header = CMSG_FIRSTHDR(message);
    struct ucred sender;

    if (!header || header->cmsg_type != SCM_CREDENTIALS)
        return false;
    memcpy(&sender, CMSG_DATA(header), sizeof(sender));
    return sender.uid == getuid();
}

bool lg_listener_receive(const struct lg_listener *listener, struct lg_notice *notice)
{
    for (;;) {
        alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
        struct iovec part = {notice, sizeof(*notice)};
        struct msghdr message = {.msg_iov = &part,
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof(control)};
        const ssize_t bytes = recvmsg(listener->fd, &message, MSG_TRUNC);

        if (bytes < 0)
            return false;
        if (bytes != sizeof(*notice) || !is_from_this_user(&message))
            continue;
        notice->library[sizeof(notice->library) - 1] = '\0';
        notice->provider[sizeof(notice->provider) - 1] = '\0';
        notice->reason[sizeof(notice->reason) - 1] = '\0';
        return true;
    }
}
