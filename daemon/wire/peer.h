/* The state that the wire's files share: wire.c keeps the peers and watches their health,
 * outgoing.c sends, and incoming.c receives. */
#pragma once

#include "daemon/wire/frame.h"
#include "daemon/wire/wire.h"

#define LG_WIRE_WINDOW_BYTES (2 * LG_MIB) /* Of frames that a peer has not acknowledged. */
#define LG_WIRE_RECEIVES_MOST 64

/* Made at the first frame to or from a node. */
struct lg_peer {
    uint32_t index;
    struct lg_peer *next;       /* Among all. */
    struct lg_peer *next_ready; /* Among those with something to send. */
    bool ready, addressed, watched, dismissed, gone;

    /* Outgoing. */
    struct lg_queue ordered, bulk; /* Frames. Their tickets tell which was queued first. */
    struct lg_block *filling;      /* The last of `ordered`, if it takes more records. */
    uint64_t queued_bytes, queued_piece_bytes;
    uint32_t next_ticket, next_sequence;
    uint32_t spent, acknowledged; /* Costs of our frames. */
    uint32_t told_taken, told_pressure;
    uint64_t refused_ns,
        next_try_ns; /* Since when the fabric says "again", or 0; and until when we wait. */
    bool bulk_is_next, owes_answer, wants_ping;

    /* Incoming. */
    uint32_t expected, taken, pressure;
    lg_ref early; /* Frames that overtook others, by sequence. */

    uint32_t silent_ticks; /* Since it last answered as it should. */
};

struct lg_wire {
    struct lg_wire_options options;
    struct lg_node *node;
    struct lg_peer **peers; /* By node. */
    struct lg_peer *all, *ready;
    uint32_t pressure;
    uint32_t receives_missing; /* That the fabric has yet to be given. */
    uint32_t last_sender;      /* The rank to name if memory runs out. */
    bool finished, narrowed;
    struct lg_error suspicion; /* A loss after lg_wire_finish(). */
    uint32_t suspicious_ticks;
    uint64_t tick_ns, next_tick_ns;
    uint64_t refused_since_ns, retry_ns; /* While the fabric asks us to try again. */
};

/* Returns nullptr if the job has failed. */
struct lg_peer *lg_wire_peer(struct lg_wire *wire, uint32_t node);

static inline void lg_peer_make_ready(struct lg_wire *wire, struct lg_peer *peer)
{
    if (peer->ready)
        return;
    peer->ready = true;
    peer->next_ready = wire->ready;
    wire->ready = peer;
}

static inline bool lg_peer_has_queued(const struct lg_peer *peer)
{
    return peer->ordered.first || peer->bulk.first;
}

/* Fails the job in the peer's name, unless the peer may be gone. It is still told. */
void lg_peer_blame(struct lg_wire *wire, struct lg_peer *peer, const char *cause);
/* Gives up on it. That fails the job unless the peer may be gone. */
void lg_peer_lose(struct lg_wire *wire, struct lg_peer *peer, const char *cause);
void lg_peer_discard(struct lg_wire *wire, struct lg_peer *peer);

bool lg_wire_send_ready(struct lg_wire *wire, uint64_t now_ns);
void lg_wire_post_receives(struct lg_wire *wire);
