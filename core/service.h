/* What a job and the node service say to each other: one request and one reply, each a packet on a
 * SOCK_SEQPACKET socket.
 *
 * A cluster runs jobs of several releases under one service, so these layouts never change and the
 * policy travels as text. */
#pragma once

#include "core/record.h"
#include "core/settings.h"

#define LG_SERVICE_MAGIC UINT32_C(0x5347474c) /* "LGGS" */
#define LG_RELEASE_BYTES 32

enum lg_service_op {
    LG_SERVICE_LAUNCH = 1, /* An engine, from the service if it has a CPU to give. */
    LG_SERVICE_ENLIST,     /* The policy for an engine that the job starts. */
    LG_SERVICE_DESCRIBE
};

/* All that the privileged code takes from a caller. */
struct lg_service_request {
    uint32_t magic;
    uint32_t op;
    uint64_t memory_budget; /* 0: the service chooses. */
    char release[LG_RELEASE_BYTES];
};

enum lg_service_verdict {
    LG_SERVICE_STARTED = 1, /* The connection now leads to the engine. `text` is the policy. */
    LG_SERVICE_POLICY,      /* No engine was started. `text` is the policy. */
    LG_SERVICE_REFUSED      /* `text` is the reason. */
};

struct lg_service_reply {
    uint32_t magic;
    uint32_t verdict;
    char release[LG_RELEASE_BYTES];
    char text[1024]; /* A policy is lines of NAME=VALUE. */
};

/* A release names a build, as far as a rank and its engine must agree. */
bool lg_service_is_our_release(const char release[LG_RELEASE_BYTES]);

/* Sends a reply without blocking. A caller that has gone is no error. */
void lg_service_answer(int fd, enum lg_service_verdict verdict, const char *text);

/* Checks a packet from anybody. */
int lg_service_parse_request(const void *packet, size_t bytes, struct lg_service_request *request,
                             struct lg_error *err);

/* Returns the connection, on which `reply` came. -ENOENT means that no service is set up. */
int lg_service_ask(const char *path, enum lg_service_op op, uint64_t memory_budget,
                   uint64_t timeout_ns, struct lg_service_reply *reply, struct lg_error *err);

/* Asks for the service's release and its luggerd.conf. -ENOENT means that no service is set up. */
int lg_service_describe(const char *path, uint64_t timeout_ns, char release[LG_RELEASE_BYTES],
                        struct lg_settings *config, struct lg_error *err);

/* Writes the given settings that have one of `scopes`. */
void lg_policy_format(const struct lg_settings *settings, unsigned scopes, char *text, size_t room);

/* Gives the defaults, overridden by `text`. It passes over the names of a later release. */
int lg_policy_parse(const char *text, struct lg_settings *policy, struct lg_error *err);
