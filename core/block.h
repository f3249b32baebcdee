/* Blocks of the heap that hold one record each, and the budget that they count against.
 *
 * Past the budget the node is "pressed": senders hold their payloads back until the match. */
#pragma once

#include "core/node.h"

#include <string.h>

/* Fails the job, since the node has no room for more messages like those of rank `sender`. */
int lg_node_fail_flooded(struct lg_node *node, uint32_t sender);

/* With room for a record of `bytes`. Returns nullptr, and fails the job in the name of rank
 * `sender`, if the node can hold no more. */
struct lg_block *lg_block_new(struct lg_node *node, uint32_t bytes, uint32_t sender);
void lg_block_free(struct lg_node *node, struct lg_block *block);

/* The wire receives into blocks of the largest size, which a short record must not tie up. */
static inline bool lg_parcel_suits_its_block(const struct lg_parcel *parcel)
{
    return parcel->block &&
           parcel->block->capacity / 4 <= sizeof(struct lg_block) + parcel->head.bytes;
}

/* The copy gets the parcel's checked header, whatever the record holds by now. */
static inline void lg_parcel_copy(const struct lg_parcel *parcel, void *to)
{
    memcpy(to, parcel->record, parcel->head.bytes);
    memcpy(to, &parcel->head, sizeof(parcel->head));
}

/* Gives the parcel's record in a block that the caller owns, or nullptr if the job has failed. */
struct lg_block *lg_parcel_keep(struct lg_node *node, struct lg_parcel *parcel);

/* Frees the parcel's block, unless it was kept. */
static inline void lg_parcel_drop(struct lg_node *node, struct lg_parcel *parcel)
{
    if (parcel->block)
        lg_block_free(node, parcel->block);
}

static inline struct lg_parcel lg_parcel_of(struct lg_block *block)
{
    return (struct lg_parcel){*lg_block_record(block), lg_block_record(block), block};
}

/* Limits the blocks that one send has on their way. It starts a line from lg_rank_new_line(), which
 * the last of its owner and those blocks frees. */
struct lg_credit {
    _Atomic uint32_t state;
    uint32_t window; /* In blocks. */
    uint64_t id;
    uint32_t owner; /* The rank that gets LG_RECORD_RESUME with `id` when there is room again. */
};

/* The body of LG_RECORD_MATCHED, _REVOKE, _REVOKED and _RESUME. */
struct lg_signal {
    struct lg_record head;
    uint64_t id;
};

/* For the owner. */
void lg_credit_init(struct lg_credit *credit, uint32_t window, uint32_t owner, uint64_t id);
bool lg_credit_take(struct lg_credit *credit); /* For one block, whose `stream` must name it. */
void lg_credit_disown(struct lg_node *node, struct lg_credit *credit);

/* Stops counting the block against its send. lg_block_free() does this too. */
void lg_block_return_credit(struct lg_node *node, struct lg_block *block);

static inline bool lg_node_is_pressed(const struct lg_node *node, uint32_t index)
{
    return lg_load(&node->pressed[index]);
}

/* A first-in, first-out list of blocks, linked by `next`. It starts out zeroed. */
struct lg_queue {
    lg_ref first, last;
};

void lg_queue_push(struct lg_heap *heap, struct lg_queue *queue, struct lg_block *block);
struct lg_block *lg_queue_pop(struct lg_heap *heap, struct lg_queue *queue); /* Or nullptr. */
