#include "core/window/chore.h"

#include <string.h>

#define BLOCK_NS 300    /* About what a system call spends on each block. */
#define LEAST_BLOCKS 32 /* Fewer cost less than the hand-over. */

enum state {
    OFFERED,
    TAKEN,
    DONE,
    WITHDRAWN
};

uint64_t lg_chore_patience_ns(const struct lg_rank_state *owner, const struct lg_memory *memory,
                              const struct lg_buffer *target, uint64_t bytes)
{
    if (!target->layout || lg_load(&owner->misses_chores) || !lg_memory_is_slow(memory, target))
        return 0;

    const struct lg_layout *layout = lg_at(memory->heap, target->layout);
    const uint64_t blocks = bytes / lg_max(layout->size / layout->blocks, 1);

    return blocks < LEAST_BLOCKS ? 0 : blocks * BLOCK_NS;
}

static uint64_t input_offset(const struct lg_chore *chore)
{
    return sizeof(*chore) + lg_round_up(chore->layout_bytes, LG_LINE);
}

static uint64_t output_offset(const struct lg_chore *chore)
{
    return input_offset(chore) +
           lg_round_up(lg_window_input_bytes(chore->action, chore->bytes), LG_LINE);
}

static uint64_t heap_bytes(const struct lg_chore *chore)
{
    return output_offset(chore) + (lg_window_fetches(chore->action) ? chore->bytes : 0);
}

void *lg_chore_input(struct lg_chore *chore)
{
    return (char *)chore + input_offset(chore);
}

void *lg_chore_output(struct lg_chore *chore)
{
    return (char *)chore + output_offset(chore);
}

struct lg_chore *lg_chore_new(struct lg_heap *heap, const struct lg_chore *fields)
{
    const lg_ref ref = lg_heap_alloc(heap, heap_bytes(fields));
    struct lg_chore *chore = lg_at(heap, ref);

    if (!ref)
        return nullptr;
    memcpy(chore, fields, sizeof(*chore));
    if (fields->layout_bytes) {
        memcpy(chore + 1, lg_at(heap, fields->layout), fields->layout_bytes);
        chore->layout = lg_ref_of(heap, chore + 1);
    }
    return chore;
}

void lg_chore_free(struct lg_heap *heap, struct lg_chore *chore)
{
    lg_heap_free(heap, lg_ref_of(heap, chore), heap_bytes(chore));
}

void lg_chore_offer(struct lg_heap *heap, struct lg_rank_state *owner, struct lg_chore *chore)
{
    lg_store(&chore->state, OFFERED);
    lg_stack_push(heap, &owner->chores, lg_ref_of(heap, chore));
    lg_node_wake(owner);
}

bool lg_chore_is_done(void *chore)
{
    /* K2, pairs with K1: the window, the output and the fault come first. */
    return atomic_load_explicit(&((struct lg_chore *)chore)->state, memory_order_acquire) == DONE;
}

static bool decide(struct lg_chore *chore, enum state outcome)
{
    uint32_t state = OFFERED;

    /* K3, pairs with itself: the owner frees a chore only after the last access by its maker. */
    return atomic_compare_exchange_strong(&chore->state, &state, outcome);
}

bool lg_chore_withdraw(struct lg_rank_state *owner, struct lg_chore *chore)
{
    /* K4, pairs with K5: the mark is cleared by whoever finds this chore withdrawn. */
    atomic_store(&owner->misses_chores, true);
    if (decide(chore, WITHDRAWN))
        return true;
    lg_store(&owner->misses_chores, false);
    return false;
}

struct lg_chore *lg_chore_take(struct lg_heap *heap, struct lg_rank_state *state)
{
    for (lg_ref ref; (ref = lg_stack_pop(heap, &state->chores));) {
        struct lg_chore *chore = lg_at(heap, ref);

        if (decide(chore, TAKEN))
            return chore;
        lg_chore_free(heap, chore);
        atomic_store(&state->misses_chores, false); /* K5, pairs with K4 */
    }
    return nullptr;
}

void lg_chore_finish(struct lg_node *node, struct lg_chore *chore, int fault)
{
    const uint32_t waiter = chore->waiter;

    chore->fault = fault;
    atomic_store_explicit(&chore->state, DONE, memory_order_release); /* K1, pairs with K2 */
    lg_waiter_wake(node, waiter);
}
