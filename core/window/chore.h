/* Chores: pieces of an operation that are offered to the target rank itself.
 *
 * Outside the shared heap, another process pays a system call's work for every block of a datatype,
 * and the owner next to nothing. So whoever has many small blocks offers them to the owner, which
 * does them if it waits or polls in time. Otherwise the offer is withdrawn, and none follows until
 * the owner has been back. Nothing ever depends on the owner's coming. */
#pragma once

#include "core/window/part.h"

/* The layout, if it is copied, and then the input and the output follow, each on a new line. */
struct lg_chore {
    alignas(LG_LINE) lg_ref next;
    _Atomic uint32_t state;
    uint32_t waiter; /* Who offers it, as a struct lg_window_lock numbers them. */
    lg_ref part, layout;
    uint32_t layout_bytes, bytes;
    struct lg_window_action action;
    uint64_t offset, skip; /* As in an order. */
    int32_t fault;         /* Once it is done. */
};

/* How long the owner is worth waiting for. 0: the caller does better to access `target` itself. */
uint64_t lg_chore_patience_ns(const struct lg_rank_state *owner, const struct lg_memory *memory,
                              const struct lg_buffer *target, uint64_t bytes);

/* Copies `fields`, and `layout_bytes` of its layout. Returns nullptr if the heap is used up. */
struct lg_chore *lg_chore_new(struct lg_heap *heap, const struct lg_chore *fields);
void lg_chore_free(struct lg_heap *heap, struct lg_chore *chore);

void *lg_chore_input(struct lg_chore *chore);
void *lg_chore_output(struct lg_chore *chore);

/* For whoever offers it, and frees it once it is done. */

void lg_chore_offer(struct lg_heap *heap, struct lg_rank_state *owner, struct lg_chore *chore);
bool lg_chore_is_done(void *chore);

/* Returns false if the owner has begun it. Otherwise the chore is the owner's to free. */
bool lg_chore_withdraw(struct lg_rank_state *owner, struct lg_chore *chore);

/* For the owner. */

static inline bool lg_chores_are_due(struct lg_rank_state *state)
{
    return (lg_ref)lg_load(&state->chores.top);
}

struct lg_chore *lg_chore_take(struct lg_heap *heap, struct lg_rank_state *state); /* Or nullptr. */
void lg_chore_finish(struct lg_node *node, struct lg_chore *chore, int fault);
