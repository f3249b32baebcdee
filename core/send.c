#include "core/send.h"

/* A payload this short takes less room than the stream that would hold it back. */
#define TINY_BYTES 160

#define WINDOW_BYTES LG_MIB /* Of one send that may be in the heap. */

/* A matched send keeps pace with its receiver: it asks after this much, and stops at the second
 * question without an answer. */
#define ASK_BYTES (4 * LG_MIB)
#define UNANSWERED_MOST 2

/* Where a node is pressed, only so many of a rank's matched sends move at a time. They ask with
 * every piece, and keep their pass until the last answer. */
#define PASSES 8

/* Within a node, pieces let the two copies run side by side, but each costs several cache misses.
 * Between nodes, each costs system calls. */
static uint32_t piece_bytes_to(const struct lg_rank *rank, uint32_t to, uint64_t bytes)
{
    if (lg_node_has(rank->node, to) && bytes <= 512 * LG_KIB)
        return bytes > 192 * LG_KIB ? 64 * LG_KIB : 32 * LG_KIB;
    return LG_PAYLOAD_MOST;
}

/* In pieces. Ranks that share a CPU share its cache, and so divide the window among them. */
static uint32_t window_of(const struct lg_rank *rank, const struct lg_send *send)
{
    const uint32_t piece_bytes = piece_bytes_to(rank, send->to, send->buffer->bytes);

    if (send->buffer->bytes <= WINDOW_BYTES)
        return WINDOW_BYTES / piece_bytes;
    return (uint32_t)lg_max(WINDOW_BYTES / piece_bytes / lg_node_ranks_per_cpu(rank->node), 2);
}

static bool is_pressed(const struct lg_rank *rank, uint32_t to)
{
    const struct lg_node *node = rank->node;

    return lg_node_is_pressed(node, node->shape.index) ||
           lg_node_is_pressed(node, node->places[to].node);
}

int lg_message_no_memory(struct lg_rank *rank)
{
    struct lg_error err;

    lg_error_set(&err, ENOMEM,
                 LG_NODE_FORMAT
                 " has no shared memory left for the queues of rank %u; raise --heap-size",
                 LG_NODE_NAME(rank->node, rank->node->shape.index), rank->id);
    return lg_node_fail(rank->node, &err);
}

/* Part of a message, as one record. */
struct part {
    const struct lg_buffer *buffer;
    uint64_t offset;
    uint32_t bytes;
    uint32_t to;
    struct lg_credit *credit; /* Already taken for it, or nullptr. */
    bool urgent, asks, quiet;
};

static inline void *begin(struct lg_rank *rank, const struct part *part, enum lg_record_type type,
                          uint32_t header_bytes, struct lg_draft *draft)
{
    struct lg_record head = {.bytes = header_bytes + part->bytes,
                             .type = type,
                             .flags = (part->urgent ? LG_RECORD_URGENT : 0) |
                                      (type == LG_RECORD_PIECE ? LG_RECORD_BULK : 0),
                             .to = part->to,
                             .from = rank->id};

    return lg_post_begin(rank->node, &rank->state->outbox, head, draft);
}

__attribute__((cold)) static int unreadable(struct lg_rank *rank, int code)
{
    struct lg_error err;

    if (code == -ESRCH)
        lg_error_set(&err, ESRCH, "rank %u ended in the middle of a send", rank->id);
    else
        lg_error_set(&err, EFAULT,
                     "a send buffer of rank %u cannot be read; keep it until the send has finished",
                     rank->id);
    return lg_node_fail(rank->node, &err);
}

/* Adds the data, and commits. */
static inline int finish(struct lg_rank *rank, const struct part *part, struct lg_draft *draft)
{
    char *data = (char *)draft->record + draft->head.bytes - part->bytes;
    int rc = lg_memory_read(&rank->memory, part->buffer, part->offset, data, part->bytes);

    if (lg_unlikely(rc < 0))
        return unreadable(rank, rc);
    if (part->credit)
        draft->block->stream = lg_ref_of(rank->node->heap, part->credit);
    lg_post_commit(rank->node, draft, part->quiet);
    return 0;
}

static int send_offer(struct lg_rank *rank, const struct part *part, const struct lg_key *key,
                      uint64_t id, unsigned op)
{
    struct lg_draft draft;
    struct lg_offer *offer = begin(rank, part, LG_RECORD_OFFER, sizeof(*offer), &draft);

    if (!offer)
        return -ECONNABORTED;
    draft.head.op = (uint8_t)op;
    offer->envelope.key = *key;
    offer->id = id;
    offer->bytes = part->buffer->bytes;
    return finish(rank, part, &draft);
}

static int send_piece(struct lg_rank *rank, const struct part *part, uint64_t id)
{
    struct lg_draft draft;
    struct lg_piece *piece = begin(rank, part, LG_RECORD_PIECE, sizeof(*piece), &draft);

    if (!piece)
        return -ECONNABORTED;
    draft.head.op = part->asks ? LG_PIECE_ASKS : 0;
    piece->id = id;
    piece->offset = part->offset;
    return finish(rank, part, &draft);
}

static uint64_t new_id(struct lg_rank *rank)
{
    return atomic_fetch_add_explicit(&rank->state->next_id, 1, memory_order_relaxed);
}

__attribute__((noinline)) static int
send_in_pieces(struct lg_rank *rank, const struct lg_send *send, uint32_t piece_bytes)
{
    struct part part = {send->buffer, 0, piece_bytes, .to = send->to};
    uint64_t id = new_id(rank);
    int rc = send_offer(rank, &part, &send->key, id, 0);

    while (!rc && (part.offset += part.bytes) < send->buffer->bytes) {
        part.bytes = (uint32_t)lg_min(send->buffer->bytes - part.offset, piece_bytes);
        rc = send_piece(rank, &part, id);
    }
    return rc < 0 ? rc : 1;
}

int lg_send_at_once(struct lg_rank *rank, const struct lg_send *send)
{
    struct part part = {send->buffer, 0, (uint32_t)send->buffer->bytes, .to = send->to};
    struct lg_envelope *envelope;
    struct lg_draft draft;

    if (send->synchronous)
        return 0;
    if (send->buffer->bytes > TINY_BYTES) {
        const uint32_t piece_bytes = piece_bytes_to(rank, send->to, send->buffer->bytes);

        if (is_pressed(rank, send->to) || send->buffer->bytes > WINDOW_BYTES)
            return 0;
        if (send->buffer->bytes > piece_bytes)
            return send_in_pieces(rank, send, piece_bytes);
    }
    if (!(envelope = begin(rank, &part, LG_RECORD_EAGER, sizeof(*envelope), &draft)))
        return -ECONNABORTED;
    envelope->key = send->key;
    part.quiet = send->quiet;
    return finish(rank, &part, &draft) < 0 ? -ECONNABORTED : 1;
}

static struct lg_slot *find_slot(struct lg_rank *rank, uint64_t id)
{
    return lg_table_find(rank->node->heap, &rank->state->streams, &(struct lg_key){.context = id});
}

static struct lg_stream *find_stream(struct lg_rank *rank, uint64_t id)
{
    struct lg_slot *slot = find_slot(rank, id);

    return slot ? lg_at(rank->node->heap, slot->value) : nullptr;
}

static struct lugger_request *request_of(struct lg_rank *rank, const struct lg_stream *stream)
{
    return lg_at(rank->node->heap, stream->request);
}

/* Returns false if the stream has to stand in line. */
static bool take_pass(struct lg_rank *rank, struct lg_stream *stream)
{
    struct lg_rank_state *state = rank->state;
    struct lg_stream *last = lg_at(rank->node->heap, state->last_in_line);

    if (stream->has_pass)
        return true;
    if (state->passes < PASSES) {
        state->passes++;
        return stream->has_pass = true;
    }
    stream->in_line = true;
    stream->next_in_line = 0;
    state->last_in_line = lg_ref_of(rank->node->heap, stream);
    *(state->first_in_line ? &last->next_in_line : &state->first_in_line) = state->last_in_line;
    return false;
}

static void hand_on_pass(struct lg_rank *rank)
{
    struct lg_stream *next = lg_at(rank->node->heap, rank->state->first_in_line);

    if (!rank->state->first_in_line) {
        rank->state->passes--;
        return;
    }
    rank->state->first_in_line = next->next_in_line;
    next->in_line = false;
    next->has_pass = true;
    lg_message_notify(rank, rank->id, LG_RECORD_RESUME, LG_RECORD_URGENT, next->credit.id);
}

static void end_stream(struct lg_rank *rank, struct lg_stream *stream)
{
    struct lugger_request *request = request_of(rank, stream);

    if (stream->has_pass)
        hand_on_pass(rank);
    lg_table_remove(rank->node->heap, &rank->state->streams, find_slot(rank, stream->credit.id));
    lg_credit_disown(rank->node, &stream->credit);
    lg_request_finish(request);
}

/* Chooses the next part, and takes credit for it if `metered`. Returns false if none may go now.
 * MATCHED or RESUME then brings the stream back. */
static bool next_part(struct lg_rank *rank, struct lg_stream *stream, bool metered,
                      struct part *part)
{
    const struct lg_buffer *buffer = &request_of(rank, stream)->buffer;
    uint64_t left = buffer->bytes - stream->sent_bytes;
    bool pressed = left > TINY_BYTES && is_pressed(rank, stream->to);
    bool paced = metered && stream->matched;

    *part = (struct part){buffer, stream->sent_bytes, 0, stream->to, .urgent = true};
    if (!left || stream->revoking || stream->in_line ||
        (metered && stream->unanswered == UNANSWERED_MOST) ||
        (pressed && !(paced && take_pass(rank, stream))))
        return false;
    /* A part that lies in a ring has no block to count. */
    if (metered && left > LG_INLINE_MOST) {
        if (!lg_credit_take(&stream->credit))
            return false;
        part->credit = &stream->credit;
    }
    part->bytes = (uint32_t)lg_min(left, piece_bytes_to(rank, stream->to, buffer->bytes));
    stream->sent_bytes += part->bytes;
    /* Within a node, credit returns only when the receiver has taken the piece. */
    if (paced && (pressed || (stream->sent_bytes - stream->asked_bytes >= ASK_BYTES &&
                              left > ASK_BYTES && !lg_node_has(rank->node, stream->to)))) {
        part->asks = true;
        stream->unanswered++;
        stream->asked_bytes = stream->sent_bytes;
    }
    return true;
}

/* Sends at most a window of pieces, and returns their bytes. It may end the stream. */
static int64_t pump(struct lg_rank *rank, struct lg_stream *stream, bool metered)
{
    uint64_t before = stream->sent_bytes, sent;
    uint32_t turns = stream->credit.window;
    struct part part;

    for (; turns && next_part(rank, stream, metered, &part); turns--)
        if (send_piece(rank, &part, stream->credit.id) < 0)
            return -ECONNABORTED;
    sent = stream->sent_bytes - before;
    if (stream->sent_bytes < request_of(rank, stream)->buffer.bytes) {
        if (!turns && metered) /* The rest of the inbox comes first. */
            lg_message_notify(rank, rank->id, LG_RECORD_RESUME, LG_RECORD_URGENT,
                              stream->credit.id);
    } else if ((stream->matched || !stream->synchronous) &&
               !(stream->has_pass && stream->unanswered)) {
        end_stream(rank, stream);
    }
    return (int64_t)sent;
}

int lg_send_start(struct lg_rank *rank, const struct lg_send *send, struct lugger_request *request)
{
    struct lg_heap *heap = rank->node->heap;
    lg_ref ref = lg_rank_new_line(rank);
    struct lg_stream *stream = lg_at(heap, ref);
    uint64_t id = new_id(rank);
    struct part part;

    if (!ref || !lg_table_add(heap, &rank->state->streams, &(struct lg_key){.context = id}, ref))
        return lg_message_no_memory(rank);
    request->kind = LG_REQUEST_SEND;
    request->key = send->key;
    request->buffer = *send->buffer;
    request->stream = id;
    *stream = (struct lg_stream){
        .request = lg_ref_of(heap, request), .to = send->to, .synchronous = send->synchronous};
    lg_credit_init(&stream->credit, window_of(rank, send), rank->id, id);
    next_part(rank, stream, true, &part);
    if (send_offer(rank, &part, &send->key, id,
                   LG_OFFER_STREAMED | (send->synchronous ? LG_OFFER_SYNCHRONOUS : 0)) < 0)
        return -ECONNABORTED;
    return pump(rank, stream, true) < 0 ? -ECONNABORTED : 0;
}

int64_t lg_send_hear(struct lg_rank *rank, const struct lg_parcel *parcel)
{
    struct lg_stream *stream = find_stream(rank, ((const struct lg_signal *)parcel->record)->id);

    if (!stream) /* It has finished meanwhile. */
        return 0;
    if (parcel->head.type == LG_RECORD_REVOKED) {
        request_of(rank, stream)->status.cancelled = 1;
        end_stream(rank, stream);
        return 0;
    }
    if (parcel->head.type == LG_RECORD_MATCHED) {
        stream->unanswered -= stream->unanswered > 0;
        stream->matched = true;
        stream->revoking = false;
    }
    return pump(rank, stream, true);
}

uint64_t lg_send_progress(struct lg_rank *rank, const struct lugger_request *request)
{
    const struct lg_stream *stream = find_stream(rank, request->stream);

    return stream ? stream->sent_bytes : request->buffer.bytes;
}

int64_t lg_send_hurry(struct lg_rank *rank, struct lugger_request *request)
{
    struct lg_stream *stream = find_stream(rank, request->stream);

    /* A receiver on this node takes matched data as fast as we could copy it. */
    if (!stream || (stream->matched && lg_node_has(rank->node, stream->to)))
        return 0;
    return pump(rank, stream, false);
}

void lg_send_cancel(struct lg_rank *rank, struct lugger_request *request)
{
    struct lg_stream *stream = find_stream(rank, request->stream);

    if (!stream || stream->matched || stream->revoking)
        return;
    /* As bulk, it stays behind the pieces. The answer is REVOKED or MATCHED. */
    stream->revoking = true;
    lg_message_notify(rank, stream->to, LG_RECORD_REVOKE, LG_RECORD_BULK | LG_RECORD_URGENT,
                      stream->credit.id);
}
