#include "daemon/wire/peer.h"

/* A record up to this length is copied into a shared frame. If another frame is waiting, more may
 * follow, and then so is any record that leaves room for a second. */
#define SHARED_BYTES (16 * LG_KIB)
#define FRAMES_PER_TURN 4
#define RETRY_LEAST_NS (20 * LG_NS_PER_US)
#define REFUSED_LONG_NS (100 * LG_NS_PER_MS)
#define RETRY_MOST_NS (20 * LG_NS_PER_MS)

static void account(struct lg_peer *peer, struct lg_block *frame, int64_t sign)
{
    peer->queued_bytes += (uint64_t)(sign * frame->capacity);
    if (lg_frame_of(frame)->flags == LG_RECORD_PIECE)
        peer->queued_piece_bytes += (uint64_t)(sign * frame->capacity);
}

/* Until the frame is sent, its `flags` hold `type`. */
static void enqueue(struct lg_wire *wire, struct lg_peer *peer, struct lg_queue *lane,
                    struct lg_block *frame, uint32_t bytes, uint8_t type)
{
    *lg_frame_of(frame) = (struct lg_frame){.bytes = bytes, .flags = type};
    frame->ticket = peer->next_ticket++;
    lg_queue_push(wire->node->heap, lane, frame);
    account(peer, frame, 1);
}

static void share_frame(struct lg_wire *wire, struct lg_peer *peer, const struct lg_parcel *parcel)
{
    uint32_t padded = lg_frame_padded(parcel->head.bytes);
    char *record;

    if (!peer->filling || lg_frame_of(peer->filling)->bytes + padded > LG_RECORD_MOST) {
        if (!(peer->filling = lg_block_new(wire->node, LG_RECORD_MOST, parcel->head.from)))
            return;
        enqueue(wire, peer, &peer->ordered, peer->filling, 0, 0);
    }
    record = (char *)lg_block_record(peer->filling) + lg_frame_of(peer->filling)->bytes;
    lg_parcel_copy(parcel, record);
    lg_frame_of(peer->filling)->bytes += padded;
}

void lg_wire_put(struct lg_wire *wire, struct lg_parcel *parcel)
{
    struct lg_peer *peer = lg_wire_peer(wire, wire->node->places[parcel->head.to].node);
    bool bulk = parcel->head.flags & LG_RECORD_BULK;
    struct lg_block *frame;

    if (!peer || peer->gone)
        return;
    /* A failing node may have no memory left for a frame. */
    if (parcel->head.bytes <= (peer->ordered.first ? LG_RECORD_MOST / 2 : SHARED_BYTES) &&
        !(bulk && peer->bulk.first) && !lg_node_failed(wire->node)) {
        share_frame(wire, peer, parcel);
    } else if ((frame = lg_parcel_keep(wire->node, parcel))) {
        enqueue(wire, peer, bulk ? &peer->bulk : &peer->ordered, frame,
                lg_frame_padded(parcel->head.bytes), parcel->head.type);
        if (!bulk) /* Later records must not join an earlier frame. */
            peer->filling = nullptr;
    }
    lg_count(&wire->node->segment->counters.records_sent, 1);
    lg_peer_make_ready(wire, peer);
}

void lg_peer_discard(struct lg_wire *wire, struct lg_peer *peer)
{
    struct lg_heap *heap = wire->node->heap;
    struct lg_block *frame;

    while ((frame = lg_queue_pop(heap, &peer->ordered)) ||
           (frame = lg_queue_pop(heap, &peer->bulk)))
        lg_block_free(wire->node, frame);
    peer->filling = nullptr;
    peer->queued_bytes = peer->queued_piece_bytes = 0;
}

/* Returns the fabric's result. The block stays the caller's unless that is 0. */
static int transmit(struct lg_wire *wire, struct lg_peer *peer, struct lg_block *block)
{
    struct lg_counters *counters = &wire->node->segment->counters;
    struct lg_fabric *fabric = wire->options.fabric;
    struct lg_frame *frame = lg_frame_of(block), queued = *frame;
    struct lg_transfer transfer = {frame, sizeof(*frame) + queued.bytes, block, block->capacity};
    bool ping = peer->wants_ping || (peer->dismissed && queued.bytes);
    struct lg_error err;
    int rc = 0;

    *frame = (struct lg_frame){LG_PROTOCOL_VERSION,     ping ? LG_FRAME_PING : 0,
                               wire->node->shape.index, wire->options.key,
                               peer->next_sequence,     peer->taken,
                               wire->pressure,          queued.bytes};
    if (lg_unlikely(!peer->addressed))
        rc = fabric->add_peer(fabric, peer->index, wire->node->sites[peer->index].address, &err);
    if (rc >= 0) {
        peer->addressed = true;
        rc = fabric->send(fabric, peer->index, &transfer, &err);
    }
    if (rc < 0) {
        *frame = queued;
        if (rc == -EAGAIN)
            lg_count(&counters->send_retries, 1);
        else
            lg_peer_lose(wire, peer, err.text);
        return rc;
    }
    peer->told_taken = peer->taken;
    peer->told_pressure = wire->pressure;
    peer->owes_answer = peer->wants_ping = false;
    lg_count(&counters->frames_sent, 1);
    lg_count(&counters->bytes_sent, transfer.bytes);
    return rc;
}

/* Short records go first, but take turns with bulk that is older. */
static struct lg_queue *next_lane(struct lg_wire *wire, struct lg_peer *peer)
{
    const struct lg_block *ordered = lg_at(wire->node->heap, peer->ordered.first);
    const struct lg_block *bulk = lg_at(wire->node->heap, peer->bulk.first);

    if (!lg_peer_has_queued(peer) || peer->spent - peer->acknowledged >= LG_WIRE_WINDOW_BYTES)
        return nullptr;
    if (!peer->ordered.first ||
        (peer->bulk.first && peer->bulk_is_next && (int32_t)(bulk->ticket - ordered->ticket) < 0))
        return &peer->bulk;
    return &peer->ordered;
}

static int send_from(struct lg_wire *wire, struct lg_peer *peer, struct lg_queue *lane)
{
    struct lg_block *block = lg_at(wire->node->heap, lane->first), before = *block;
    int rc = transmit(wire, peer, block);

    if (rc < 0)
        return rc;
    lg_queue_pop(wire->node->heap, lane);
    account(peer, &before, -1);
    peer->next_sequence++;
    peer->spent += lg_frame_cost(lg_frame_of(&before)->bytes);
    peer->bulk_is_next = lane == &peer->ordered;
    if (block == peer->filling)
        peer->filling = nullptr;
    if (rc == 1)
        lg_block_free(wire->node, block);
    return rc;
}

static int send_bare_header(struct lg_wire *wire, struct lg_peer *peer)
{
    struct lg_block *block = lg_block_new(wire->node, 0, wire->node->leaders[peer->index]);
    int rc;

    if (!block)
        return -ENOMEM;
    *lg_frame_of(block) = (struct lg_frame){};
    if ((rc = transmit(wire, peer, block)))
        lg_block_free(wire->node, block);
    return rc;
}

/* Each try at a dead peer opens a connection, whose failure wakes us for the next. */
static void note_refusal(struct lg_peer *peer, uint64_t now_ns)
{
    if (!peer->refused_ns)
        peer->refused_ns = now_ns;
    if (now_ns - peer->refused_ns > REFUSED_LONG_NS)
        peer->next_try_ns = now_ns + lg_min((now_ns - peer->refused_ns) / 16, RETRY_MOST_NS);
}

/* Returns whether the peer still has something that may go. */
static bool serve(struct lg_wire *wire, struct lg_peer *peer, uint64_t now_ns, bool *sent)
{
    if (lg_unlikely(now_ns < peer->next_try_ns))
        return !peer->gone;
    for (int turn = 0; turn < FRAMES_PER_TURN; turn++) {
        struct lg_queue *lane = next_lane(wire, peer);
        int rc;

        if (peer->gone || !(lane || peer->owes_answer || peer->wants_ping))
            return false;
        rc = lane ? send_from(wire, peer, lane) : send_bare_header(wire, peer);
        if (rc < 0) {
            note_refusal(peer, now_ns);
            return rc == -EAGAIN;
        }
        peer->refused_ns = 0;
        *sent = true;
    }
    return true;
}

bool lg_wire_send_ready(struct lg_wire *wire, uint64_t now_ns)
{
    bool sent = false;

    for (struct lg_peer **at = &wire->ready, *peer; (peer = *at);) {
        if (serve(wire, peer, now_ns, &sent)) {
            at = &peer->next_ready;
        } else {
            *at = peer->next_ready;
            peer->ready = false;
        }
    }
    /* A connection that is being made does not always wake us. */
    if (sent || wire->retry_ns == LG_NEVER)
        wire->refused_since_ns = now_ns;
    wire->retry_ns = LG_NEVER;
    if (wire->ready || wire->receives_missing)
        wire->retry_ns =
            now_ns + lg_min(RETRY_LEAST_NS + (now_ns - wire->refused_since_ns) / 4, RETRY_MOST_NS);
    return sent;
}
