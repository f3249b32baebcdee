#include "core/receive.h"

#define SPARE_MOST_BYTES 256

static struct lg_key arrival_key(const struct lg_parcel *parcel, uint64_t id)
{
    return (struct lg_key){.context = id, .source = (int32_t)parcel->head.from};
}

static struct lg_slot *find_arrival(struct lg_rank *rank, const struct lg_parcel *parcel,
                                    uint64_t id)
{
    struct lg_key key = arrival_key(parcel, id);

    return lg_table_find(rank->node->heap, &rank->state->arrivals, &key);
}

static void end_arrival(struct lg_rank *rank, struct lg_slot *slot)
{
    lg_stack_push(rank->node->heap, &rank->state->lines, slot->value);
    lg_table_remove(rank->node->heap, &rank->state->arrivals, slot);
}

static uint32_t header_bytes(const struct lg_parcel *parcel)
{
    switch (parcel->head.type) {
    case LG_RECORD_EAGER:
        return sizeof(struct lg_envelope);
    case LG_RECORD_OFFER:
        return sizeof(struct lg_offer);
    case LG_RECORD_PIECE:
        return sizeof(struct lg_piece);
    default:
        return sizeof(struct lg_signal);
    }
}

static uint32_t data_bytes(const struct lg_parcel *parcel)
{
    return parcel->head.bytes - header_bytes(parcel);
}

/* Copies the record's data to the receive, as far as it fits. The last data finishes it. */
static inline void store(struct lg_rank *rank, struct lugger_request *request,
                         const struct lg_parcel *parcel)
{
    const struct lg_piece *piece = parcel->record;
    uint64_t offset = parcel->head.type == LG_RECORD_PIECE ? piece->offset : 0;
    uint32_t bytes = data_bytes(parcel);

    if (offset < request->buffer.bytes &&
        lg_memory_write(&rank->memory, &request->buffer, offset,
                        (const char *)parcel->record + header_bytes(parcel),
                        lg_min(bytes, request->buffer.bytes - offset)) < 0)
        request->status.error = -EFAULT;
    request->missing -= bytes;
    if (!request->missing)
        lg_request_finish(request);
}

/* Leaves the copy to the rank's next progress. The sender need not wait for that. */
static void defer(struct lg_rank *rank, struct lugger_request *request, struct lg_block *block)
{
    lg_block_return_credit(rank->node, block);
    block->ticket = lg_ref_of(rank->node->heap, request);
    block->next = lg_load(&rank->state->deferred);
    lg_store(&rank->state->deferred, lg_ref_of(rank->node->heap, block));
}

uint32_t lg_receive_deferred(struct lg_rank *rank)
{
    lg_ref ref = lg_load(&rank->state->deferred);
    struct lg_block *block = lg_at(rank->node->heap, ref);
    struct lg_parcel parcel;

    if (!ref)
        return 0;
    parcel = lg_parcel_of(block);
    lg_store(&rank->state->deferred, block->next);
    store(rank, lg_at(rank->node->heap, block->ticket), &parcel);
    lg_block_free(rank->node, block);
    return parcel.head.bytes;
}

static inline int deliver(struct lg_rank *rank, struct lugger_request *request,
                          struct lg_parcel *parcel)
{
    struct lg_node *node = rank->node;
    struct lg_block *block;

    if (lg_likely(!request->buffer.layout) || !data_bytes(parcel) ||
        !lg_memory_is_slow(&rank->memory, &request->buffer) ||
        lg_node_is_pressed(node, node->shape.index)) {
        store(rank, request, parcel);
        return 0;
    }
    if (!(block = lg_parcel_keep(node, parcel)))
        return -ECONNABORTED;
    defer(rank, request, block);
    return 0;
}

static void describe(const struct lg_parcel *parcel, struct lugger_status *status)
{
    const struct lg_key *key = &((const struct lg_envelope *)parcel->record)->key;

    *status = (struct lugger_status){key->source, key->tag, .bytes = lg_message_bytes(parcel)};
}

static void accept_offer(struct lg_rank *rank, struct lugger_request *request,
                         const struct lg_parcel *parcel)
{
    uint64_t id = ((const struct lg_offer *)parcel->record)->id;
    struct lg_slot *slot = find_arrival(rank, parcel, id);
    struct lg_arrival *arrival = lg_at(rank->node->heap, slot->value);

    if (parcel->head.op & LG_OFFER_SYNCHRONOUS ||
        (parcel->head.op & LG_OFFER_STREAMED && arrival->coming_bytes))
        lg_message_notify(rank, parcel->head.from, LG_RECORD_MATCHED,
                          arrival->coming_bytes ? LG_RECORD_URGENT : 0, id);
    arrival->request = lg_ref_of(rank->node->heap, request);
    arrival->message = 0;
    for (struct lg_block *block; (block = lg_queue_pop(rank->node->heap, &arrival->parked));)
        defer(rank, request, block);
    if (!arrival->coming_bytes)
        end_arrival(rank, slot);
}

/* The receive's status describes the message that it has matched. */
static inline void note_match(struct lg_rank *rank, struct lugger_request *request)
{
    request->missing = request->status.bytes;
    lg_count(&rank->state->messages_received, 1);
    if (lg_unlikely(request->status.bytes > request->buffer.bytes)) {
        request->status.bytes = request->buffer.bytes;
        request->status.error = -EMSGSIZE;
    }
}

struct lugger_request *lg_receive_claim(struct lg_rank *rank, const struct lg_key *key,
                                        uint64_t bytes)
{
    struct lugger_request *request;

    /* An earlier message in the inbox has the first pick. */
    if (!lg_ring_is_empty(&rank->state->inbox) ||
        !(request = lg_match_take_receive(rank->node->heap, &rank->state->matcher, key)))
        return nullptr;
    request->status = (struct lugger_status){key->source, key->tag, .bytes = bytes};
    note_match(rank, request);
    return request;
}

/* Joins a receive and the EAGER or OFFER record that it matched. */
static inline int accept_message(struct lg_rank *rank, struct lugger_request *request,
                                 struct lg_parcel *parcel)
{
    describe(parcel, &request->status);
    note_match(rank, request);
    if (parcel->head.type == LG_RECORD_OFFER)
        accept_offer(rank, request, parcel);
    return deliver(rank, request, parcel);
}

/* A message that is probed for and then received stays clear of the heap, whose cache lines all
 * ranks compete for. */
static struct lg_block *keep_message(struct lg_rank *rank, struct lg_parcel *parcel)
{
    struct lg_block *spare = lg_at(rank->node->heap, rank->state->spare);

    if (!rank->state->spare || sizeof(*spare) + parcel->head.bytes > spare->capacity)
        return lg_parcel_keep(rank->node, parcel);
    rank->state->spare = 0;
    lg_parcel_copy(parcel, lg_block_record(spare));
    return spare;
}

static void drop_message(struct lg_rank *rank, struct lg_parcel *parcel)
{
    if (!rank->state->spare && parcel->block && parcel->block->capacity <= SPARE_MOST_BYTES)
        rank->state->spare = lg_ref_of(rank->node->heap, parcel->block);
    else
        lg_parcel_drop(rank->node, parcel);
}

int lg_receive_taken(struct lg_rank *rank, struct lugger_request *request, lg_ref message)
{
    struct lg_parcel parcel = lg_parcel_of(lg_at(rank->node->heap, message));
    int rc = accept_message(rank, request, &parcel);

    drop_message(rank, &parcel);
    return rc;
}

/* The first search for a pattern files all waiting messages under it, which takes room. */
static int find_message(struct lg_rank *rank, const struct lg_key *pattern,
                        struct lg_block **message)
{
    struct lg_matcher *matcher = &rank->state->matcher;
    struct lg_heap *heap = rank->node->heap;

    if (lg_likely(!lg_match_find_message(heap, matcher, pattern, message)))
        return 0;
    return lg_node_fail_flooded(rank->node, lg_parcel_of(lg_at(heap, matcher->oldest)).head.from);
}

int lg_receive_post(struct lg_rank *rank, struct lugger_request *request)
{
    struct lg_matcher *matcher = &rank->state->matcher;
    struct lg_heap *heap = rank->node->heap;
    struct lg_block *message = nullptr;

    if (matcher->oldest && find_message(rank, &request->key, &message))
        return -ECONNABORTED;
    if (!message)
        return lg_match_post(heap, matcher, request) ? lg_message_no_memory(rank) : 0;
    lg_match_remove_message(heap, matcher, message);
    return lg_receive_taken(rank, request, lg_ref_of(heap, message));
}

void lg_receive_cancel(struct lg_rank *rank, struct lugger_request *request)
{
    if (!request->posted)
        return;
    lg_match_unpost(rank->node->heap, &rank->state->matcher, request);
    request->status.cancelled = 1;
    lg_request_finish(request);
}

int lg_receive_probe(struct lg_rank *rank, const struct lg_key *pattern,
                     struct lugger_status *status, lg_ref *taken)
{
    struct lg_heap *heap = rank->node->heap;
    struct lg_block *message;
    struct lg_parcel parcel;

    if (find_message(rank, pattern, &message))
        return -ECONNABORTED;
    if (!message)
        return 0;
    parcel = lg_parcel_of(message);
    describe(&parcel, status);
    if (!taken)
        return 1;
    lg_match_remove_message(heap, &rank->state->matcher, message);
    *taken = lg_ref_of(heap, message);
    if (parcel.head.type == LG_RECORD_OFFER) { /* It can no longer be revoked. */
        uint64_t id = ((const struct lg_offer *)parcel.record)->id;

        ((struct lg_arrival *)lg_at(heap, find_arrival(rank, &parcel, id)->value))->message = 0;
    }
    return 1;
}

static int open_arrival(struct lg_rank *rank, const struct lg_parcel *parcel,
                        struct lg_arrival **arrival)
{
    const struct lg_offer *offer = parcel->record;
    struct lg_heap *heap = rank->node->heap;
    struct lg_key key = arrival_key(parcel, offer->id);
    struct lg_slot *slot;
    lg_ref ref;

    if (offer->bytes < data_bytes(parcel))
        return -EPROTO;
    if (!(ref = lg_rank_new_line(rank)) ||
        !(slot = lg_table_add(heap, &rank->state->arrivals, &key, ref)))
        return lg_node_fail_flooded(rank->node, parcel->head.from);
    *arrival = lg_at(heap, ref);
    **arrival = (struct lg_arrival){.coming_bytes = offer->bytes - data_bytes(parcel)};
    return slot->value == ref ? 0 : -EPROTO;
}

static inline int hear_message(struct lg_rank *rank, struct lg_parcel *parcel)
{
    const struct lg_key key = ((const struct lg_envelope *)parcel->record)->key;
    struct lg_matcher *matcher = &rank->state->matcher;
    struct lg_heap *heap = rank->node->heap;
    struct lg_arrival *arrival = nullptr;
    struct lugger_request *request;
    struct lg_block *message;
    int rc;

    if (key.source == LUGGER_ANY_SOURCE || key.tag == LUGGER_ANY_TAG)
        return -EPROTO;
    if (parcel->head.type == LG_RECORD_OFFER && (rc = open_arrival(rank, parcel, &arrival)) < 0)
        return rc;
    if ((request = lg_match_take_receive(heap, matcher, &key)))
        return accept_message(rank, request, parcel);
    if (!(message = keep_message(rank, parcel)))
        return -ECONNABORTED;
    if (arrival)
        arrival->message = lg_ref_of(heap, message);
    if (lg_match_add_message(heap, matcher, message))
        return lg_node_fail_flooded(rank->node, parcel->head.from);
    return 0;
}

static int hear_piece(struct lg_rank *rank, struct lg_parcel *parcel)
{
    uint64_t id = ((const struct lg_piece *)parcel->record)->id;
    struct lg_slot *slot = find_arrival(rank, parcel, id);
    struct lg_heap *heap = rank->node->heap;
    struct lg_arrival *arrival;
    struct lg_block *block;
    lg_ref request;

    if (!slot)
        return -EPROTO;
    arrival = lg_at(heap, slot->value);
    if (!data_bytes(parcel) || data_bytes(parcel) > arrival->coming_bytes)
        return -EPROTO;
    arrival->coming_bytes -= data_bytes(parcel);
    if ((request = arrival->request)) {
        if (parcel->head.op & LG_PIECE_ASKS)
            lg_message_notify(rank, parcel->head.from, LG_RECORD_MATCHED, LG_RECORD_URGENT, id);
        if (!arrival->coming_bytes)
            end_arrival(rank, slot);
        return deliver(rank, lg_at(heap, request), parcel);
    }
    if (!(block = lg_parcel_keep(rank->node, parcel)))
        return -ECONNABORTED;
    lg_queue_push(heap, &arrival->parked, block);
    return 0;
}

static void hear_revoke(struct lg_rank *rank, const struct lg_parcel *parcel)
{
    uint64_t id = ((const struct lg_signal *)parcel->record)->id;
    struct lg_slot *slot = find_arrival(rank, parcel, id);
    struct lg_heap *heap = rank->node->heap;
    struct lg_arrival *arrival = slot ? lg_at(heap, slot->value) : nullptr;

    if (!arrival || !arrival->message) /* Too late: the sender hears MATCHED instead. */
        return;
    lg_match_remove_message(heap, &rank->state->matcher, lg_at(heap, arrival->message));
    lg_block_free(rank->node, lg_at(heap, arrival->message));
    for (struct lg_block *block; (block = lg_queue_pop(heap, &arrival->parked));)
        lg_block_free(rank->node, block);
    end_arrival(rank, slot);
    lg_message_notify(rank, parcel->head.from, LG_RECORD_REVOKED, 0, id);
}

int lg_receive_hear(struct lg_rank *rank, struct lg_parcel *parcel)
{
    if (parcel->head.bytes < header_bytes(parcel))
        return -EPROTO;
    if (parcel->head.type == LG_RECORD_PIECE)
        return hear_piece(rank, parcel);
    if (parcel->head.type != LG_RECORD_REVOKE)
        return hear_message(rank, parcel);
    hear_revoke(rank, parcel);
    return 0;
}
