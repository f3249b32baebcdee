#include "daemon/engine/pending.h"

#include "core/progress.h"
#include "core/receive.h"
#include "core/send.h"
#include "core/token.h"

#define LISTED_MOST 8 /* Of each kind. The rank cannot match messages meanwhile. */
#define TOKEN_TRIES 1000

static json_t *unless_any(int32_t number)
{
    return number < 0 ? json_null() : json_integer(number);
}

/* `peer` is a rank of the job. */
static json_t *operation(const char *kind, json_t *peer, const struct lg_key *key)
{
    static const char *const channels[LG_CHANNELS] = {"user", "collective", "window", "other"};

    return json_pack("{ss so so sI ss}", "kind", kind, "rank", peer, "tag", unless_any(key->tag),
                     "communicator", (json_int_t)(key->context / LG_CHANNELS), "channel",
                     channels[key->context % LG_CHANNELS]);
}

static json_t *with_bytes(json_t *entry, uint64_t bytes)
{
    json_object_set_new(entry, "bytes", json_integer((json_int_t)bytes));
    return entry;
}

/* A receive knows its source only by the rank within the communicator. */
static void list_receives(struct lg_heap *heap, const struct lg_table *posted, json_t *list)
{
    size_t room = LISTED_MOST;

    for (struct lg_slot *slot = nullptr; room && (slot = lg_table_next(heap, posted, slot));) {
        lg_ref ref = slot->value;

        do {
            json_array_append_new(list,
                                  operation("receive", unless_any(slot->key.source), &slot->key));
            ref = ((const struct lugger_request *)lg_at(heap, ref))->link.next;
        } while (--room && ref != slot->value);
    }
}

static void list_sends(struct lg_heap *heap, const struct lg_table *streams, json_t *list)
{
    size_t room = LISTED_MOST;

    for (struct lg_slot *slot = nullptr; room && (slot = lg_table_next(heap, streams, slot));
         room--) {
        const struct lg_stream *stream = lg_at(heap, slot->value);
        const struct lugger_request *send = lg_at(heap, stream->request);

        json_array_append_new(list,
                              with_bytes(operation(stream->matched ? "send" : "unmatched_send",
                                                   json_integer(stream->to), &send->key),
                                         send->buffer.bytes));
    }
}

static void list_arrivals(struct lg_heap *heap, const struct lg_table *arrivals, json_t *list)
{
    size_t room = LISTED_MOST, looks = 4096; /* Most may be unexpected, and listed as such. */

    for (struct lg_slot *slot = nullptr;
         room && looks-- && (slot = lg_table_next(heap, arrivals, slot));) {
        const struct lg_arrival *arrival = lg_at(heap, slot->value);
        const struct lugger_request *receive = lg_at(heap, arrival->request);

        if (!arrival->request)
            continue;
        json_array_append_new(list, with_bytes(operation("arrival", json_integer(slot->key.source),
                                                         &(struct lg_key){receive->key.context, 0,
                                                                          receive->status.tag}),
                                               receive->status.bytes));
        room--;
    }
}

static void list_unexpected(struct lg_heap *heap, const struct lg_matcher *matcher, json_t *list)
{
    lg_ref ref = matcher->oldest;

    for (uint64_t n = lg_min(lg_load(&matcher->unexpected_count), LISTED_MOST); n > 0; n--) {
        const struct lg_parcel parcel = lg_parcel_of(lg_at(heap, ref));
        const struct lg_envelope *envelope = parcel.record;

        json_array_append_new(
            list,
            with_bytes(operation("unexpected", json_integer(parcel.head.from), &envelope->key),
                       lg_message_bytes(&parcel)));
        ref = parcel.block->links[LG_PATTERNS].next;
    }
}

static bool grab_briefly(struct lg_rank *rank)
{
    for (int tries = 0; tries < TOKEN_TRIES; tries++) {
        if (lg_token_grab(rank))
            return true;
        lg_relax();
    }
    return false;
}

void lg_pending_describe(struct lg_rank *rank, json_t *entry)
{
    struct lg_rank_state *state = rank->state;
    struct lg_heap *heap = rank->node->heap;
    json_int_t posted = 0;
    json_t *list;

    json_object_set_new(entry, "unexpected_messages",
                        json_integer((json_int_t)lg_load(&state->matcher.unexpected_count)));
    if (lg_node_failed(rank->node))
        return;
    /* A rank that is away leaves short messages in its inbox, where they would not be seen. */
    if (!lg_rank_is_waiting(state) && lg_ring_has_record(&state->inbox))
        lg_progress(rank);
    if (!grab_briefly(rank))
        return;
    list = json_array();
    list_receives(heap, &state->matcher.posted, list);
    list_arrivals(heap, &state->arrivals, list);
    list_sends(heap, &state->streams, list);
    list_unexpected(heap, &state->matcher, list);
    for (size_t i = 0; i < LG_PATTERNS; i++)
        posted += state->matcher.posted_count[i];
    json_object_update_new(
        entry, json_pack("{sI sI sI so}", "posted_receives", posted, "unexpected_messages",
                         (json_int_t)lg_load(&state->matcher.unexpected_count), "unfinished_sends",
                         (json_int_t)state->streams.count, "pending", list));
    lg_token_release(rank);
}
