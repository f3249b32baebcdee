#include "core/service.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void name_release(char release[LG_RELEASE_BYTES])
{
    memset(release, 0, LG_RELEASE_BYTES);
    snprintf(release, LG_RELEASE_BYTES, LG_VERSION "/%d", LG_PROTOCOL_VERSION);
}

bool lg_service_is_our_release(const char release[LG_RELEASE_BYTES])
{
    char ours[LG_RELEASE_BYTES];

    name_release(ours);
    return memcmp(release, ours, sizeof(ours)) == 0;
}

void lg_service_answer(int fd, enum lg_service_verdict verdict, const char *text)
{
    struct lg_service_reply reply = {.magic = LG_SERVICE_MAGIC, .verdict = verdict};

    name_release(reply.release);
    snprintf(reply.text, sizeof(reply.text), "%s", text);
    send(fd, &reply, sizeof(reply), MSG_DONTWAIT | MSG_NOSIGNAL);
}

int lg_service_parse_request(const void *packet, size_t bytes, struct lg_service_request *request,
                             struct lg_error *err)
{
    struct lg_service_request copy;

    if (bytes != sizeof(copy))
        return lg_fail(err, EPROTO, "a request has %zu bytes, not %zu", sizeof(copy), bytes);
    memcpy(&copy, packet, sizeof(copy));
    if (copy.magic != LG_SERVICE_MAGIC)
        return lg_fail(err, EPROTO, "this is no request for luggerd");
    if (copy.op < LG_SERVICE_LAUNCH || copy.op > LG_SERVICE_DESCRIBE)
        return lg_fail(err, EPROTO, "luggerd " LG_VERSION " knows no request %u", copy.op);
    if (copy.memory_budget > LG_HEAP_MOST_BYTES)
        copy.memory_budget = LG_HEAP_MOST_BYTES;
    *request = copy;
    return 0;
}

static void set_timeouts(int fd, uint64_t ns)
{
    const struct timeval limit = {.tv_sec = (time_t)(ns / LG_NS_PER_S),
                                  .tv_usec = (suseconds_t)(ns % LG_NS_PER_S / LG_NS_PER_US)};

    /* The one for sending also bounds connect(). */
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
}

/* Limits the next call on `fd`, however often a signal has restarted it. */
static int until(int fd, uint64_t deadline_ns)
{
    const uint64_t now_ns = lg_now_ns();

    set_timeouts(fd, now_ns + LG_NS_PER_MS < deadline_ns ? deadline_ns - now_ns : LG_NS_PER_US);
    return fd;
}

static int converse(int fd, const char *path, const struct lg_service_request *request,
                    uint64_t deadline_ns, struct lg_service_reply *reply, struct lg_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct ucred peer;
    socklen_t peer_bytes = sizeof(peer);
    ssize_t got;

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
    if (TEMP_FAILURE_RETRY(connect(until(fd, deadline_ns), &address, sizeof(address))) < 0)
        return lg_fail(err, errno == ECONNREFUSED ? ENOENT : errno, "cannot connect to %s: %m",
                       path);
    /* An engine gets at the memory of its ranks. Under socket activation the peer is systemd. */
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_bytes) < 0 ||
        (peer.uid != 0 && peer.uid != geteuid()))
        return lg_fail(err, EPERM, "%s belongs to neither root nor you, and is not trusted", path);
    got = TEMP_FAILURE_RETRY(send(fd, request, sizeof(*request), MSG_NOSIGNAL));
    if (got > 0)
        got = TEMP_FAILURE_RETRY(recv(until(fd, deadline_ns), reply, sizeof(*reply), 0));
    if (got < 0 && errno == EAGAIN)
        return lg_fail(err, ETIMEDOUT, "the service at %s does not answer", path);
    if (got != sizeof(*reply) || reply->magic != LG_SERVICE_MAGIC)
        return lg_fail(err, EPROTO, "the service at %s ended the call without an answer", path);
    reply->release[sizeof(reply->release) - 1] = '\0';
    reply->text[sizeof(reply->text) - 1] = '\0';
    set_timeouts(fd, 0);
    return 0;
}

int lg_service_ask(const char *path, enum lg_service_op op, uint64_t memory_budget,
                   uint64_t timeout_ns, struct lg_service_reply *reply, struct lg_error *err)
{
    struct lg_service_request request = {LG_SERVICE_MAGIC, op, memory_budget, ""};
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

    if (fd < 0)
        return lg_fail(err, errno, "cannot make a socket: %m");
    name_release(request.release);
    if (converse(fd, path, &request, lg_now_ns() + timeout_ns, reply, err) < 0) {
        close(fd);
        return lg_error_result(err);
    }
    return fd;
}

void lg_policy_format(const struct lg_settings *settings, unsigned scopes, char *text, size_t room)
{
    text[0] = '\0';
    for (const struct lg_setting *s = nullptr; (s = lg_setting_next(s, scopes));) {
        const size_t used = strlen(text);
        char value[LG_VALUE_BYTES];

        if (lg_setting_is_given(s, settings))
            snprintf(text + used, room - used, "%s=%s\n", s->name,
                     lg_setting_format(s, settings, value));
    }
}

int lg_policy_parse(const char *text, struct lg_settings *policy, struct lg_error *err)
{
    lg_settings_defaults(policy);
    while (*(text += strspn(text, "\n"))) {
        const size_t length = strcspn(text, "\n");
        const struct lg_setting *setting;
        struct lg_error cause;
        char line[256], *value = line;

        snprintf(line, sizeof(line), "%.*s", (int)length, text);
        text += length;
        setting = lg_setting_find(strsep(&value, "="), LG_SCOPE_JOB | LG_SCOPE_CONFIG, &cause);
        if (setting && value && lg_setting_parse(setting, value, policy, &cause) < 0)
            return lg_fail(err, EPROTO, "the node service sets %s, but %s", setting->name,
                           cause.text);
    }
    return 0;
}

int lg_service_describe(const char *path, uint64_t timeout_ns, char release[LG_RELEASE_BYTES],
                        struct lg_settings *config, struct lg_error *err)
{
    struct lg_service_reply reply;
    const int fd = lg_service_ask(path, LG_SERVICE_DESCRIBE, 0, timeout_ns, &reply, err);

    if (fd < 0)
        return fd;
    close(fd);
    memcpy(release, reply.release, LG_RELEASE_BYTES);
    return lg_policy_parse(reply.text, config, err);
}
