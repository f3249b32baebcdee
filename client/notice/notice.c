#include "client/notice/notice.h"

#include "core/base.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void lg_notice_send(const struct lg_notice *notice)
{
    const char *name = getenv(LG_RUN_SOCKET);
    struct sockaddr_un to = {.sun_family = AF_UNIX};
    socklen_t length;
    int fd;

    if (!name || strlen(name) >= sizeof(to.sun_path))
        return;
    memcpy(to.sun_path + 1, name, strlen(name));
    length = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
    fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    while (sendto(fd, notice, sizeof(*notice), MSG_NOSIGNAL, (struct sockaddr *)&to, length) < 0 &&
           errno == EINTR)
        ;
    close(fd);
}

void lg_notice_set_library(struct lg_notice *notice, const char *version)
{
    const char *end = version + strcspn(version, ",\n");
    size_t length = 0;

    for (const char *at = version; at < end && length + 1 < sizeof(notice->library); at++)
        if (!isblank((unsigned char)*at))
            notice->library[length++] = *at;
        else if (at + 1 < end && !isblank((unsigned char)at[1]))
            notice->library[length++] = ' ';
    notice->library[length] = '\0';
}

void lg_notice_native(struct lg_notice *notice, const struct lg_error *cause, bool required)
{
    notice->type = LG_NOTICE_NATIVE;
    memcpy(notice->reason, cause->text, sizeof(notice->reason));
    lg_notice_send(notice);
    /* Any rank speaks here, since the launcher may end rank 0 before it gets this far. */
    if (required) {
        fprintf(stderr, "lugger: %s; stopping because of --require\n", cause->text);
        exit(EXIT_FAILURE);
    }
    if (notice->rank == 0)
        fprintf(stderr, "lugger: %s; running on the native MPI\n", cause->text);
}
