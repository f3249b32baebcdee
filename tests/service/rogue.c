/* Gives lugger input that no correct program or peer would, and prints each answer.
 *
 *   rogue calls             bad arguments and a truncated receive, in a job of one rank
 *   rogue record KIND       a malformed record in the rank's outbox: type, rank or length
 *   rogue frames PORT KIND [KEY]
 *                           frames for the engine of node 0, on that port of 127.0.0.1: keyless,
 *                           stale, malformed or version. The last three take the job's key, in
 * hexadecimal. */
#include "client/session.h"
#include "daemon/fabric/fabric.h"
#include "daemon/wire/frame.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FRAMES 100
#define PATIENCE_NS (20 * LG_NS_PER_S)

#define SHOW(call) show(#call, call)

static void show(const char *call, int32_t rc)
{
    printf("%s: %d: %s\n", call, rc, rc ? lugger_last_error() : "");
}

static int32_t alone(const void *mine, void *all, uint64_t bytes, void *)
{
    memmove(all, mine, bytes);
    return 0;
}

static void make_bad_calls(lugger_t *job)
{
    static char text[3 << 20] = "0123456789";
    lugger_request_t *request = nullptr;
    char small[8] = "-------";
    lugger_status_t status;
    void *memory;

    SHOW(lugger_init_with(2, 2, alone, nullptr, &job));
    SHOW(lugger_send(nullptr, text, 1, 0, 0));
    SHOW(lugger_send(job, text, 1, 1, 0));
    SHOW(lugger_send(job, text, 1, LUGGER_ANY_SOURCE, 0));
    SHOW(lugger_send(job, text, 1, 0, LUGGER_ANY_TAG));
    SHOW(lugger_send(job, nullptr, 1, 0, 0));
    SHOW(lugger_recv(job, text, UINT64_MAX, 0, 0, nullptr));
    SHOW(lugger_irecv(job, text, 1, 0, 0, nullptr));
    SHOW(lugger_alloc(job, UINT64_MAX, &memory));
    SHOW(lugger_free(job, small));
    for (uint64_t bytes = 10; bytes <= sizeof(text); bytes *= 300000) {
        lugger_isend(job, text, bytes, 0, 5, &request);
        SHOW(lugger_recv(job, small, 4, 0, 5, &status));
        printf("stored %d: %s\n", (int)status.bytes, small);
        SHOW(lugger_wait(job, &request, nullptr));
    }
}

static void write_bad_record(lugger_t *job, const char *kind)
{
    struct lg_rank *rank = lg_session_rank(job);
    struct lg_record head = {.bytes = 64, .type = LG_RECORD_EAGER};
    struct lg_record *record = lg_ring_reserve(&rank->state->outbox, head.bytes);

    if (strcmp(kind, "type") == 0)
        head.type = UINT8_MAX;
    else if (strcmp(kind, "rank") == 0)
        head.to = 1;
    else
        head.bytes = UINT32_MAX;
    lg_ring_publish(record, &head);
    SHOW(lugger_recv(job, nullptr, 0, 0, 1, nullptr));
}

static int deliver(struct lg_fabric *fabric, void *data, size_t bytes, struct lg_error *err)
{
    const uint64_t deadline_ns = lg_now_ns() + PATIENCE_NS;
    struct lg_completion completion;
    int rc = -EAGAIN;

    while (rc <= 0 && lg_now_ns() < deadline_ns) {
        if (rc == -EAGAIN)
            rc = fabric->send(fabric, 0, &(struct lg_transfer){data, bytes, data, bytes}, err);
        if (rc < 0 && rc != -EAGAIN)
            return rc;
        if (fabric->poll(fabric, &completion, 1, err) > 0)
            return 0;
        usleep(100);
    }
    return rc > 0 ? 0 : lg_fail(err, ETIMEDOUT, "the engine takes no frames");
}

static int send_frames(struct lg_fabric *fabric, const char *kind, const char *key,
                       struct lg_error *err)
{
    static struct {
        struct lg_frame head;
        struct lg_envelope message;
        char rest[2 * LG_RECORD_MOST];
    } frame = {{.version = LG_PROTOCOL_VERSION, .from = 1, .bytes = sizeof(struct lg_envelope)},
               {{sizeof(struct lg_envelope), LG_RECORD_EAGER, .to = 0, .from = 1}, {0, 1, 1}},
               ""};
    const size_t whole = sizeof(frame.head) + sizeof(frame.message);
    const size_t lengths[] = {whole, 0, 1, sizeof(frame.head), 70000};
    int rc = 0;

    for (size_t i = 0; key && i < sizeof(frame.head.key); i++)
        ((uint8_t *)&frame.head.key)[i] =
            (uint8_t)strtoul((char[3]){key[2 * i], key[2 * i + 1]}, nullptr, 16);
    frame.head.version += strcmp(kind, "version") == 0;
    for (uint32_t i = 0; i < FRAMES && rc == 0; i++) {
        if (strcmp(kind, "malformed") == 0) { /* One of these has the number that is due. */
            frame.head.sequence = i;
            frame.message.head.bytes = 4096;
        }
        rc = deliver(fabric, &frame, key ? whole : lengths[i % LG_COUNT(lengths)], err);
    }
    return rc == 0 && !key ? deliver(fabric, &frame, sizeof(frame), err) : rc;
}

static int visit_port(uint16_t port, const char *kind, const char *key)
{
    union {
        struct sockaddr_in ip;
        uint8_t bytes[LG_ADDRESS_BYTES];
    } engine = {.ip = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}};
    struct lg_settings settings;
    struct lg_fabric *fabric;
    struct lg_error err;

    lg_settings_defaults(&settings);
    if (lg_fabric_open(&(struct lg_fabric_request){&settings, "lo", .peers = 1}, &fabric, &err) ||
        fabric->add_peer(fabric, 0, engine.bytes, &err) || send_frames(fabric, kind, key, &err))
        puts(err.text);
    puts("sent");
    fflush(stdout);
    sleep(60); /* Hanging up could lose the last frames. The test ends this process. */
    return 0;
}

int main(int argc, char **argv)
{
    lugger_t *job;

    if (argc > 3)
        return visit_port((uint16_t)strtol(argv[2], nullptr, 10), argv[3], argv[4]);
    if (argc < 2 || lugger_init_with(0, 1, alone, nullptr, &job) < 0)
        return 2;
    if (argc == 3)
        write_bad_record(job, argv[2]);
    else
        make_bad_calls(job);
    SHOW(lugger_finalize(job));
    return 0;
}
