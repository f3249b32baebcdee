#include "daemon/engine/claim.h"

#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A claim is the name of an abstract socket, which the kernel gives to one process at a time. */
bool lg_claim(const char *kind, unsigned number)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int length =
        snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "lugger-%s-%u", kind, number);
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return false;
    if (bind(fd, &address, offsetof(struct sockaddr_un, sun_path) + 1 + length) == 0)
        return true;
    close(fd);
    return false;
}
