#include "tests/sim/network.h"
#include "daemon/wire/frame.h"
#include "tests/unit/support.h"

#include <utlist.h>

#define INJECT_BYTES 128
#define RECEIVES_MOST 64

/* A frame on its way, or with no `data`, the completion of a send. */
struct event {
    struct event *prev, *next;
    uint64_t due_ns;
    struct lg_completion completion;
    char *data;
};

struct port {
    struct lg_fabric fabric;
    struct network *network;
    struct event *events; /* By time. */
    struct lg_transfer receives[RECEIVES_MOST];
    unsigned receive_count;
    const struct port *refused;
    bool unplugged, loses_one;
};

struct network {
    const uint64_t *now_ns;
    unsigned seed;
    uint32_t nodes;
    struct port ports[];
};

static int by_time(const struct event *a, const struct event *b)
{
    return a->due_ns < b->due_ns ? -1 : 1;
}

static struct event *schedule(struct port *port, struct lg_completion completion)
{
    struct network *network = port->network;
    struct event *event = calloc(1, sizeof(*event));

    event->due_ns =
        *network->now_ns + draw(&network->seed, draw(&network->seed, 8) ? 5000 : 500000);
    event->completion = completion;
    DL_INSERT_INORDER(port->events, event, by_time);
    return event;
}

static char *carry(struct port *to, const struct lg_transfer *transfer)
{
    struct event *event =
        schedule(to, (struct lg_completion){.bytes = transfer->bytes, .received = true});

    return event->data = memcpy(malloc(transfer->bytes), transfer->data, transfer->bytes);
}

static int add_peer(struct lg_fabric *fabric, uint32_t peer, const uint8_t *, struct lg_error *)
{
    assert_in_range(peer, 0, ((struct port *)fabric)->network->nodes - 1);
    return 0;
}

static int send_to(struct lg_fabric *fabric, uint32_t peer, const struct lg_transfer *transfer,
                   struct lg_error *err)
{
    struct port *port = (struct port *)fabric, *to = &port->network->ports[peer];
    unsigned *seed = &port->network->seed;

    if (to == port->refused)
        return lg_fail(err, ECONNREFUSED, "refused");
    if (!draw(seed, 10))
        return -EAGAIN;
    if (port->loses_one && transfer->bytes > sizeof(struct lg_frame)) {
        port->loses_one = false;
    } else if (!to->unplugged) {
        carry(to, transfer);
        if (!draw(seed, 50))
            carry(to, transfer);
        if (!draw(seed, 50))
            ((struct lg_frame *)carry(to, transfer))->key.words[draw(seed, 2)] ^= 1;
    }
    if (transfer->bytes <= INJECT_BYTES)
        return 1;
    schedule(port, (struct lg_completion){transfer->region, .peer = peer});
    return 0;
}

static int receive(struct lg_fabric *fabric, const struct lg_transfer *transfer, struct lg_error *)
{
    struct port *port = (struct port *)fabric;

    assert_in_range(port->receive_count, 0, RECEIVES_MOST - 1);
    port->receives[port->receive_count++] = *transfer;
    return 0;
}

static void drop(struct port *port, struct event *event)
{
    DL_DELETE(port->events, event);
    free(event->data);
    free(event);
}

static int poll_port(struct lg_fabric *fabric, struct lg_completion *out, int most,
                     struct lg_error *)
{
    struct port *port = (struct port *)fabric;
    int count = 0;

    for (struct event *event; count < most && (event = port->events); count++) {
        if (event->due_ns > *port->network->now_ns || (event->data && !port->receive_count))
            break;
        out[count] = event->completion;
        if (event->data) {
            const struct lg_transfer *buffer = &port->receives[--port->receive_count];

            assert_in_range(event->completion.bytes, 0, buffer->bytes);
            memcpy(buffer->data, event->data, event->completion.bytes);
            out[count].region = buffer->region;
        }
        drop(port, event);
    }
    return count;
}

struct network *network_new(uint32_t nodes, unsigned seed, const uint64_t *now_ns)
{
    struct network *network = calloc(1, sizeof(*network) + nodes * sizeof(struct port));

    *network = (struct network){now_ns, seed, nodes};
    for (uint32_t node = 0; node < nodes; node++)
        network->ports[node] =
            (struct port){{"simulated", "sim0", .most_bytes = LG_GIB, .add_peer = add_peer,
                           .send = send_to, .receive = receive, .poll = poll_port},
                          .network = network};
    return network;
}

void network_free(struct network *network)
{
    for (uint32_t node = 0; node < network->nodes; node++)
        network_unplug(network, node);
    free(network);
}

struct lg_fabric *network_fabric(struct network *network, uint32_t node)
{
    return &network->ports[node].fabric;
}

uint64_t network_due_ns(const struct network *network, uint32_t node)
{
    return network->ports[node].events ? network->ports[node].events->due_ns : LG_NEVER;
}

void network_unplug(struct network *network, uint32_t node)
{
    struct port *port = &network->ports[node];

    port->unplugged = true;
    while (port->events)
        drop(port, port->events);
}

void network_refuse(struct network *network, uint32_t from, uint32_t to)
{
    network->ports[from].refused = &network->ports[to];
}

void network_lose_one(struct network *network, uint32_t node)
{
    network->ports[node].loses_one = true;
}
