/* The socket on which `lugger run` hears from the processes below it. */
#pragma once

#include "client/notice/notice.h"

#include <sys/un.h>

struct lg_listener {
    int fd;
    char name[sizeof(struct sockaddr_un)]; /* The value for LG_RUN_SOCKET. */
};

int lg_listener_open(struct lg_listener *listener, struct lg_error *err);

/* Returns false if no notice waits. Drops what other users send. */
bool lg_listener_receive(const struct lg_listener *listener, struct lg_notice *notice);
