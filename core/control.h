/* What ranks and their engine say over sockets, to start. Each message is one packet. */
#pragma once

#include "core/node.h"
#include "core/settings.h"

#include <sys/socket.h>
#include <sys/un.h>

#define LG_SOCKET_PREFIX "lugger-engine-" /* Of an engine's abstract socket. */
#define LG_NAME_BYTES 64
#define LG_CONTROL_FDS 2

struct lg_job_key {
    uint64_t words[2];
};

/* In constant time. */
static inline bool lg_job_key_equals(const struct lg_job_key *a, const struct lg_job_key *b)
{
    return !((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]));
}

/* Set for an engine that starts before its job is known, and will probably need the fabric. */
#define LG_ENGINE_AHEAD "_LUGGER_ENGINE_AHEAD"

enum lg_control_type {
    LG_CONTROL_REFUSAL = 1, /* struct lg_error, in place of any answer. */

    /* On the socket pair, between the node's lowest rank and the engine. */
    LG_CONTROL_SETUP,    /* struct lg_setup, with the segment. */
    LG_CONTROL_ENDPOINT, /* struct lg_endpoint */
    LG_CONTROL_CONNECT,  /* Empty: the segment now has every engine's address. */

    /* On the abstract socket. */
    LG_CONTROL_ATTACH,  /* struct lg_attach */
    LG_CONTROL_SEGMENT, /* struct lg_endpoint, with the segment and the doorbell. */
    LG_CONTROL_MAPPED,  /* struct lg_mapped; the second time, with /proc/self/mem. */
    LG_CONTROL_WAY,     /* uint32_t: LG_WAY_PROCFS asks for that descriptor, once. */
    LG_CONTROL_STATUS   /* Empty, from `lugger status`. */
};

struct lg_setup {
    struct lg_settings settings;
    struct lg_job_key key;
    uint8_t uuid[16];
    char ip_interface[LG_NAME_BYTES]; /* Or empty. */
    char fi_provider[256];            /* FI_PROVIDER, which an engine of the service cannot see. */
};

struct lg_endpoint {
    uint64_t socket; /* Completes the name of the abstract socket. */
    uint32_t protocol;
    char provider[28];
    struct lg_site site;
};

struct lg_attach {
    struct lg_job_key key;
    uint32_t local;
};

struct lg_mapped {
    uint64_t heap_address;
};

struct lg_control_message {
    uint32_t type;
    void *body;
    size_t bytes;
    int fds[LG_CONTROL_FDS];
    unsigned fd_count;
};

int lg_control_send(int socket, const struct lg_control_message *message, struct lg_error *err);
void lg_control_refuse(int socket, const struct lg_error *cause);

/* Takes a message of any type with at most `bytes` and `fd_count`, and sets all three. A refusal
 * becomes the error. It gives -EPIPE if the other side is gone, and -ETIMEDOUT. */
int lg_control_receive(int socket, struct lg_control_message *message, uint64_t timeout_ns,
                       struct lg_error *err);

/* Takes exactly the message described. */
int lg_control_expect(int socket, struct lg_control_message *message, uint64_t timeout_ns,
                      struct lg_error *err);

void lg_control_close_fds(struct lg_control_message *message);

socklen_t lg_control_address(uint64_t socket, struct sockaddr_un *address);
