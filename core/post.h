/* Puts records on their way: into the inbox of a rank of this node, or else into the sender's
 * outbox, for the engine. Nothing here waits. */
#pragma once

#include "core/block.h"

/* A record that is being written. Until the commit, its writer may change `op` and `flags`. */
struct lg_draft {
    struct lg_record head;
    struct lg_record *record;
    struct lg_block *block;          /* Holds `record`, or is nullptr. */
    struct lg_ring *ring;            /* Where it goes. */
    struct lg_rank_state *addressee; /* The owner of `ring`, if that is an inbox. */
};

static inline bool lg_record_is_for_rank(const struct lg_record *head)
{
    return head->type < LG_RECORD_JOB;
}

/* Returns the whole record, of which the caller fills in what follows the header, or nullptr if the
 * job has failed. `outbox` may be nullptr for a record that goes to an inbox. */
static inline void *lg_post_begin(struct lg_node *node, struct lg_ring *outbox,
                                  struct lg_record head, struct lg_draft *draft)
{
    const struct lg_place place = node->places[head.to];
    bool direct = place.node == node->shape.index && lg_record_is_for_rank(&head);

    draft->head = head;
    draft->addressee = direct ? &node->segment->ranks[place.local] : nullptr;
    draft->ring = direct ? &draft->addressee->inbox : outbox;
    draft->block = nullptr;
    if (head.bytes <= LG_INLINE_MOST && (draft->record = lg_ring_reserve(draft->ring, head.bytes)))
        return draft->record;
    draft->block = lg_block_new(node, head.bytes, head.from);
    return draft->record = draft->block ? lg_block_record(draft->block) : nullptr;
}

/* Wakes nobody. Returns true if the record must not wait for an absent addressee. */
static inline bool lg_post_publish(struct lg_node *node, struct lg_draft *draft)
{
    bool urgent = draft->head.flags & LG_RECORD_URGENT;

    if (lg_likely(!draft->block)) {
        lg_ring_publish(draft->record, &draft->head);
        return urgent;
    }
    *draft->record = draft->head;
    return lg_ring_put_block(node->heap, draft->ring, draft->block) || urgent;
}

/* With `quiet`, the caller sees to it that the engine hears of a record in the outbox. */
static inline void lg_post_commit(struct lg_node *node, struct lg_draft *draft, bool quiet)
{
    bool urgent = lg_post_publish(node, draft);

    if (draft->addressee)
        lg_node_alert(node, draft->addressee, urgent);
    else if (!quiet)
        lg_node_ring(node, false);
}

/* Sends a struct lg_signal. Only a failed job loses it. */
static inline void lg_post_signal(struct lg_node *node, struct lg_ring *outbox,
                                  struct lg_record head, uint64_t id)
{
    struct lg_draft draft;
    struct lg_signal *signal;

    head.bytes = sizeof(*signal);
    if ((signal = lg_post_begin(node, outbox, head, &draft))) {
        signal->id = id;
        lg_post_commit(node, &draft, false);
    }
}
