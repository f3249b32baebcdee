/* The bare fabric: the rank posts its own buffers to libfabric and polls for their completion.
 *
 * There is no header, no copy and no matching. Receives take messages in the order sent, which is
 * enough for one partner and one thread. */
#include "core/spin.h"
#include "tools/measure/crew.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define LINGER_NS (20 * LG_NS_PER_MS)

static struct {
    struct lg_fabric *fabric;
    struct lg_buffers buffers;
    uint64_t pending, quiet_since_ns, timeout_ns;
    struct lg_spin spin;
    struct lg_error err;
} bare;

/* The partner may need this very CPU. */
static void idle(void)
{
    const uint64_t now_ns = lg_now_ns();

    if (!bare.quiet_since_ns)
        bare.quiet_since_ns = bare.spin.since_ns = now_ns;
    if (now_ns - bare.quiet_since_ns > bare.timeout_ns)
        lg_measure_fail("the partner does not answer over %s on %s; choose an interface that "
                        "reaches it with --interface, or raise --peer-timeout",
                        bare.fabric->provider, bare.fabric->interface);
    lg_spin_turn(&bare.spin, now_ns);
}

static void poll_once(void)
{
    struct lg_completion done[64];
    const int count = bare.fabric->poll(bare.fabric, done, LG_COUNT(done), &bare.err);

    if (count < 0)
        lg_measure_fail("%s", bare.err.text);
    for (int i = 0; i < count; i++)
        if (done[i].error)
            lg_measure_fail("a transfer over %s failed: %s", bare.fabric->provider,
                            strerror(done[i].error));
    bare.pending -= (uint64_t)count;
    if (count > 0)
        bare.quiet_since_ns = 0;
    else
        idle();
}

static void post(void *data, uint64_t bytes, bool sends)
{
    struct lg_fabric *fabric = bare.fabric;
    struct lg_transfer piece = {data, 0, bare.buffers.memory, bare.buffers.bytes};

    do {
        int rc;

        piece.bytes = lg_min(bytes, fabric->most_bytes);
        while ((rc = sends ? fabric->send(fabric, 0, &piece, &bare.err)
                           : fabric->receive(fabric, &piece, &bare.err)) == -EAGAIN)
            poll_once();
        if (rc < 0)
            lg_measure_fail("%s", bare.err.text);
        bare.pending += rc == 0;
        bare.quiet_since_ns = 0;
        piece.data = (char *)piece.data + piece.bytes;
        bytes -= piece.bytes;
    } while (bytes > 0);
}

static void wait_for_all(void)
{
    while (bare.pending > 0)
        poll_once();
}

static void start_send(const void *data, uint64_t bytes, int32_t, int32_t)
{
    post((void *)data, bytes, true);
}

static void start_recv(void *data, uint64_t bytes, int32_t, int32_t)
{
    post(data, bytes, false);
}

static void send_now(const void *data, uint64_t bytes, int32_t to, int32_t tag)
{
    start_send(data, bytes, to, tag);
    wait_for_all();
}

static void recv_now(void *data, uint64_t bytes, int32_t from, int32_t tag)
{
    start_recv(data, bytes, from, tag);
    wait_for_all();
}

static int open_endpoint(struct lg_crew *crew, struct lg_error *err)
{
    /* The engines' first choice. */
    const char *interface =
        lg_network_choose(&crew->members[crew->rank].network, &crew->interfaces,
                          &crew->members->network, sizeof(*crew->members), (uint32_t)crew->size, 0);
    struct lg_fabric_request request = {
        .settings = &crew->settings, .ip_interface = *interface ? interface : nullptr, .peers = 1};
    uint8_t (*uuids)[sizeof(request.uuid)] = calloc(crew->size, sizeof(*uuids));
    int rc;

    if (!uuids || getrandom(request.uuid, sizeof(request.uuid), 0) < 0)
        lg_measure_fail("cannot make the job's id: %m");
    rc = lg_crew_gather(crew, request.uuid, uuids, sizeof(*uuids), err);
    memcpy(request.uuid, uuids[0], sizeof(request.uuid));
    free(uuids);
    if (rc < 0)
        return rc;
    if (crew->rank == 0 || crew->rank == crew->partner)
        rc = lg_fabric_open(&request, &bare.fabric, err);
    return lg_crew_agree(crew, rc, err);
}

struct card {
    char provider[LG_NAME_BYTES];
    uint32_t protocol;
    uint8_t address[LG_ADDRESS_BYTES];
};

static int add_partner(const struct card *card, struct lg_error *err)
{
    if (strcmp(card->provider, bare.fabric->provider) != 0 ||
        card->protocol != bare.fabric->protocol)
        return lg_fail(err, EPROTO,
                       "provider %s (protocol %u) cannot talk to the partner's %s (protocol %u); "
                       "name one that both have with --provider",
                       bare.fabric->provider, bare.fabric->protocol, card->provider,
                       card->protocol);
    return bare.fabric->add_peer(bare.fabric, 0, card->address, err);
}

static int meet_partner(struct lg_crew *crew, struct lg_error *err)
{
    struct card mine = {.protocol = 0}, *cards = calloc(crew->size, sizeof(*cards));
    int rc;

    if (!cards)
        lg_measure_fail("out of memory for %d addresses", crew->size);
    if (bare.fabric) {
        memcpy(mine.provider, bare.fabric->provider, sizeof(mine.provider));
        memcpy(mine.address, bare.fabric->address, sizeof(mine.address));
        mine.protocol = bare.fabric->protocol;
    }
    rc = lg_crew_gather(crew, &mine, cards, sizeof(mine), err);
    if (rc == 0) {
        if (bare.fabric)
            rc = add_partner(&cards[crew->rank == 0 ? crew->partner : 0], err);
        rc = lg_crew_agree(crew, rc, err);
    }
    free(cards);
    return rc;
}

/* A provider may hold a finished send back until it is polled again, and the partner needs it. */
static void linger(void)
{
    for (const uint64_t start_ns = lg_now_ns(); lg_now_ns() - start_ns < LINGER_NS;) {
        struct lg_completion unused;

        bare.fabric->poll(bare.fabric, &unused, 1, &bare.err);
        sched_yield();
    }
}

int lg_fabric_contender_open(struct lg_crew *crew, const struct lg_buffers *buffers,
                             struct lg_contender *contender, const struct lg_fabric **fabric,
                             struct lg_error *err)
{
    if (open_endpoint(crew, err) < 0 || meet_partner(crew, err) < 0) {
        lg_fabric_contender_close();
        return lg_error_result(err);
    }
    bare.buffers = *buffers;
    bare.timeout_ns = crew->settings.peer_timeout_ns;
    *contender = (struct lg_contender){.rank = crew->rank,
                                       .size = crew->size,
                                       .send = send_now,
                                       .recv = recv_now,
                                       .isend = start_send,
                                       .irecv = start_recv,
                                       .wait = wait_for_all};
    *fabric = bare.fabric;
    return 0;
}

void lg_fabric_contender_close(void)
{
    if (!bare.fabric)
        return;
    linger();
    bare.fabric->close(bare.fabric);
    bare.fabric = nullptr;
}
