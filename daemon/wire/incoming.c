#include "daemon/wire/peer.h"

#include <string.h>

#define COMPLETIONS 16
#define HAND_OVER_LEAST (8 * LG_KIB) /* A shorter record is copied out of its frame. */
#define FRAMES_AHEAD_MOST (LG_WIRE_WINDOW_BYTES / lg_frame_cost(0))

void lg_wire_post_receives(struct lg_wire *wire)
{
    struct lg_fabric *fabric = wire->options.fabric;
    struct lg_node *node = wire->node;
    struct lg_error err;

    for (; wire->receives_missing; wire->receives_missing--) {
        struct lg_block *block = lg_block_new(node, LG_RECORD_MOST, wire->last_sender);
        int rc;

        if (!block)
            return;
        rc = fabric->receive(fabric,
                             &(struct lg_transfer){lg_frame_of(block),
                                                   sizeof(struct lg_frame) + LG_RECORD_MOST, block,
                                                   block->capacity},
                             &err);
        if (rc < 0) {
            lg_block_free(node, block);
            if (rc != -EAGAIN)
                lg_node_fail(node, &err);
            return;
        }
    }
}

static bool is_sound(const struct lg_node *node, const struct lg_record *head, uint32_t room)
{
    return head->bytes >= sizeof(*head) && head->bytes <= room && head->type &&
           head->type < LG_RECORD_TYPES && head->from < node->shape.job_size &&
           head->to < node->shape.job_size && lg_node_has(node, head->to);
}

/* Passes on the records of the frame that is next in sequence, and takes its block. */
static void parse(struct lg_wire *wire, struct lg_peer *peer, struct lg_block *block)
{
    const char *records = (const char *)lg_block_record(block);
    uint32_t bytes = lg_frame_of(block)->bytes;

    peer->expected++;
    peer->taken += lg_frame_cost(bytes);
    peer->owes_answer |= lg_frame_of(block)->flags & LG_FRAME_PING ||
                         peer->taken - peer->told_taken >= LG_WIRE_WINDOW_BYTES / 4;
    for (uint32_t at = 0; at < bytes;) {
        struct lg_parcel parcel = {.record = records + at};

        memcpy(&parcel.head, parcel.record, lg_min(sizeof(parcel.head), bytes - at));
        if (!is_sound(wire->node, &parcel.head, bytes - at)) {
            lg_peer_blame(wire, peer, "it sent a malformed frame; check its memory and its link");
            break;
        }
        if (lg_frame_padded(parcel.head.bytes) == bytes && bytes >= HAND_OVER_LEAST) {
            parcel.block = block;
            block = nullptr;
        }
        at += lg_frame_padded(parcel.head.bytes);
        wire->last_sender = parcel.head.from;
        lg_count(&wire->node->segment->counters.records_received, 1);
        wire->options.sink(wire->options.sink_arg, &parcel);
        lg_parcel_drop(wire->node, &parcel);
    }
    if (block)
        lg_block_free(wire->node, block);
}

/* Keeps a frame that has overtaken another. Returns false for a duplicate. */
static bool hold(struct lg_wire *wire, struct lg_peer *peer, struct lg_block *block)
{
    const struct lg_frame *frame = lg_frame_of(block);
    lg_ref *at = &peer->early;
    struct lg_block *copy;

    for (; *at; at = &copy->next) {
        int32_t ahead;

        copy = lg_at(wire->node->heap, *at);
        if (!(ahead = (int32_t)(lg_frame_of(copy)->sequence - frame->sequence)))
            return false;
        if (ahead > 0)
            break;
    }
    if ((copy = lg_block_new(wire->node, frame->bytes, wire->node->leaders[peer->index]))) {
        memcpy(lg_frame_of(copy), frame, sizeof(*frame) + frame->bytes);
        copy->next = *at;
        *at = lg_ref_of(wire->node->heap, copy);
    }
    return true;
}

static void parse_in_order(struct lg_wire *wire, struct lg_peer *peer, struct lg_block *block)
{
    parse(wire, peer, block);
    while (peer->early) {
        block = lg_at(wire->node->heap, peer->early);
        if (lg_frame_of(block)->sequence != peer->expected)
            return;
        peer->early = block->next;
        parse(wire, peer, block);
    }
}

/* Headers may come in any order, so only a newer count is taken. */
static void read_header(struct lg_wire *wire, struct lg_peer *peer, const struct lg_frame *frame)
{
    uint32_t unacknowledged = peer->spent - peer->acknowledged;
    bool advances = frame->taken - peer->acknowledged - 1 < unacknowledged;

    if (advances)
        peer->acknowledged = frame->taken;
    /* A peer that talks, but takes nothing of ours, has lost a frame. */
    if (advances || !unacknowledged)
        peer->silent_ticks = 0;
    if ((int32_t)(frame->pressure - peer->pressure) > 0) {
        peer->pressure = frame->pressure;
        lg_store(&wire->node->pressed[peer->index], frame->pressure % 2);
    }
    peer->owes_answer |= frame->flags & LG_FRAME_PING;
}

static bool is_ours(const struct lg_wire *wire, const struct lg_frame *frame, size_t bytes)
{
    return bytes >= sizeof(*frame) && lg_job_key_equals(&frame->key, &wire->options.key) &&
           frame->from < wire->node->shape.nodes && frame->from != wire->node->shape.index;
}

/* Takes the block. Returns false if it drops the frame. */
static bool take_frame(struct lg_wire *wire, struct lg_block *block, size_t bytes)
{
    const struct lg_frame *frame = lg_frame_of(block);
    struct lg_peer *peer = is_ours(wire, frame, bytes) ? lg_wire_peer(wire, frame->from) : nullptr;
    bool taken = false;

    if (peer && (frame->version != LG_PROTOCOL_VERSION || frame->bytes != bytes - sizeof(*frame))) {
        lg_peer_blame(wire, peer, "it sent a malformed frame; install one release on all nodes");
    } else if (peer) {
        uint32_t ahead = frame->sequence - peer->expected;

        read_header(wire, peer, frame);
        taken = !frame->bytes || !ahead || (ahead <= FRAMES_AHEAD_MOST && hold(wire, peer, block));
        if (frame->bytes && !ahead) {
            parse_in_order(wire, peer, block);
            block = nullptr;
        }
        if (peer->owes_answer || lg_peer_has_queued(peer))
            lg_peer_make_ready(wire, peer);
    }
    if (block)
        lg_block_free(wire->node, block);
    return taken;
}

static void complete(struct lg_wire *wire, const struct lg_completion *completion)
{
    struct lg_counters *counters = &wire->node->segment->counters;

    if (!completion->received) {
        lg_block_free(wire->node, completion->region);
        if (completion->error)
            lg_peer_lose(wire, wire->peers[completion->peer], strerror(completion->error));
        return;
    }
    wire->receives_missing++;
    if (take_frame(wire, completion->region, completion->error ? 0 : completion->bytes)) {
        lg_count(&counters->frames_received, 1);
        lg_count(&counters->bytes_received, completion->bytes);
    } else {
        lg_count(&counters->frames_dropped, 1);
    }
}

bool lg_wire_poll(struct lg_wire *wire)
{
    struct lg_fabric *fabric = wire->options.fabric;
    struct lg_completion completions[COMPLETIONS];
    struct lg_error err;
    int count;

    /* Now rather than after the last poll, when a rank was waiting for the core. */
    lg_wire_post_receives(wire);
    if ((count = fabric->poll(fabric, completions, COMPLETIONS, &err)) < 0)
        lg_node_fail(wire->node, &err);
    for (int i = 0; i < count; i++)
        complete(wire, &completions[i]);
    return count > 0;
}
