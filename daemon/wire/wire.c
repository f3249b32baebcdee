#include "daemon/wire/peer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

int lg_wire_open(const struct lg_wire_options *options, struct lg_wire **out, struct lg_error *err)
{
    struct lg_node *node = options->node;
    struct lg_wire *wire;

    if (options->fabric->most_bytes < sizeof(struct lg_frame) + LG_RECORD_MOST)
        return lg_fail(err, ENODEV, "the messages of provider %s are too short; choose another",
                       options->fabric->provider);
    if (!(wire = calloc(1, sizeof(*wire))) ||
        !(wire->peers = calloc(node->shape.nodes, sizeof(struct lg_peer *)))) {
        free(wire);
        return lg_fail(err, ENOMEM, "the engine is out of memory");
    }
    wire->options = *options;
    wire->node = node;
    wire->tick_ns = lg_max(lg_min(options->peer_timeout_ns / 8, LG_NS_PER_S), 1);
    wire->retry_ns = LG_NEVER;
    /* A frame that arrives slowly ties one up. Few stay warm in the cache. */
    wire->receives_missing = (uint32_t)lg_min(2 + node->shape.nodes, LG_WIRE_RECEIVES_MOST);
    atomic_fetch_add_explicit(&node->segment->budget_bytes,
                              wire->receives_missing *
                                  lg_heap_capacity(sizeof(struct lg_block) + LG_RECORD_MOST),
                              memory_order_relaxed);
    lg_wire_post_receives(wire);
    *out = wire;
    return 0;
}

void lg_wire_close(struct lg_wire *wire)
{
    for (struct lg_peer *peer = wire->all, *next; peer; peer = next) {
        next = peer->next;
        free(peer);
    }
    free(wire->peers);
    free(wire);
}

struct lg_peer *lg_wire_peer(struct lg_wire *wire, uint32_t node)
{
    struct lg_peer *peer = wire->peers[node];

    if (lg_likely(peer))
        return peer;
    if (!(peer = calloc(1, sizeof(*peer)))) {
        lg_node_fail(wire->node, &(struct lg_error){ENOMEM, "an engine is out of memory"});
        return nullptr;
    }
    peer->index = node;
    peer->gone = wire->narrowed;
    peer->next = wire->all;
    return wire->all = wire->peers[node] = peer;
}

static void forget(struct lg_wire *wire, struct lg_peer *peer)
{
    peer->gone = true;
    lg_peer_discard(wire, peer);
}

static struct lg_error loss_of(struct lg_wire *wire, const struct lg_peer *peer, const char *cause)
{
    struct lg_node *node = wire->node;
    struct lg_error err;

    lg_error_set(&err, ECONNABORTED, LG_NODE_FORMAT " has lost " LG_NODE_FORMAT " on %s: %s",
                 LG_NODE_NAME(node, node->shape.index), LG_NODE_NAME(node, peer->index),
                 wire->options.fabric->interface, cause);
    return err;
}

void lg_peer_blame(struct lg_wire *wire, struct lg_peer *peer, const char *cause)
{
    if (!peer->gone && !peer->dismissed) {
        const struct lg_error err = loss_of(wire, peer, cause);

        lg_node_fail(wire->node, &err);
    }
}

void lg_peer_lose(struct lg_wire *wire, struct lg_peer *peer, const char *cause)
{
    if (!wire->finished || peer->watched)
        lg_peer_blame(wire, peer, cause);
    else if (!peer->gone && !wire->suspicion.code)
        wire->suspicion = loss_of(wire, peer, cause);
    forget(wire, peer);
}

/* The providers keep it to themselves when they cannot open or accept a connection. */
static const char *remedy_for_silence(void)
{
    const int spare = eventfd(0, EFD_CLOEXEC);

    if (spare < 0 && errno == EMFILE)
        return "this engine has run out of descriptors, so raise `ulimit -n`";
    if (spare >= 0)
        close(spare);
    return "check that host and its link, or raise --peer-timeout";
}

/* Silence is counted in ticks, so time that this engine spent stopped does not count. */
static void tick(struct lg_wire *wire)
{
    char cause[160];

    if (wire->suspicion.code && !wire->narrowed &&
        wire->suspicious_ticks++ * wire->tick_ns >= wire->options.peer_timeout_ns)
        lg_node_fail(wire->node, &wire->suspicion);
    for (struct lg_peer *peer = wire->all; peer; peer = peer->next) {
        bool pending = peer->spent != peer->acknowledged || lg_peer_has_queued(peer);

        if (peer->gone || !(peer->watched || pending))
            continue;
        if (peer->silent_ticks++ * wire->tick_ns < wire->options.peer_timeout_ns) {
            peer->wants_ping = true;
            lg_peer_make_ready(wire, peer);
            continue;
        }
        snprintf(cause, sizeof(cause), "it has been silent for %g s; %s",
                 (double)wire->options.peer_timeout_ns / LG_NS_PER_S, remedy_for_silence());
        lg_peer_blame(wire, peer, cause);
        forget(wire, peer);
    }
}

/* Those who send to us learn of a rise with their credit. A fall may find them all holding back. */
static void note_pressure(struct lg_wire *wire)
{
    bool pressed = lg_node_is_pressed(wire->node, wire->node->shape.index);

    if (lg_likely(pressed == wire->pressure % 2))
        return;
    wire->pressure++;
    for (struct lg_peer *peer = wire->all; peer && !pressed; peer = peer->next) {
        if (peer->told_pressure % 2) {
            peer->owes_answer = true;
            lg_peer_make_ready(wire, peer);
        }
    }
}

bool lg_wire_flush(struct lg_wire *wire, uint64_t now_ns)
{
    note_pressure(wire);
    if (lg_unlikely(now_ns >= wire->next_tick_ns)) {
        wire->next_tick_ns = now_ns + wire->tick_ns;
        tick(wire);
    }
    return lg_wire_send_ready(wire, now_ns);
}

uint64_t lg_wire_deadline(const struct lg_wire *wire)
{
    return lg_min(wire->next_tick_ns, wire->retry_ns);
}

uint64_t lg_wire_backlog(const struct lg_wire *wire, uint32_t node, bool with_pieces)
{
    const struct lg_peer *peer = wire->peers[node];

    return peer ? peer->queued_bytes - (with_pieces ? 0 : peer->queued_piece_bytes) : 0;
}

void lg_wire_watch(struct lg_wire *wire, uint32_t node)
{
    struct lg_peer *peer = lg_wire_peer(wire, node);

    if (peer)
        peer->watched = true;
}

void lg_wire_finish(struct lg_wire *wire)
{
    wire->finished = true;
}

void lg_wire_narrow(struct lg_wire *wire)
{
    wire->narrowed = true;
    for (struct lg_peer *peer = wire->all; peer; peer = peer->next)
        if (!peer->watched)
            forget(wire, peer);
}

void lg_wire_dismiss(struct lg_wire *wire, uint32_t node)
{
    if (wire->peers[node])
        wire->peers[node]->dismissed = true;
}

bool lg_wire_is_gone(const struct lg_wire *wire, uint32_t node)
{
    return wire->peers[node] && wire->peers[node]->gone;
}

bool lg_wire_is_settled(const struct lg_wire *wire, uint32_t node)
{
    const struct lg_peer *peer = wire->peers[node];

    return !peer || peer->gone ||
           (peer->spent == peer->acknowledged && !lg_peer_has_queued(peer) && !peer->owes_answer);
}

void lg_wire_discard(struct lg_wire *wire)
{
    for (struct lg_peer *peer = wire->all; peer; peer = peer->next)
        lg_peer_discard(wire, peer);
}
