#include "core/post.h"

/* Envelopes are not held back by the budget. They may take this much more. */
#define CAP_BUDGETS 8
#define CAP_LEAST_BYTES LG_GIB

/* The parts of lg_credit.state. */
#define OWNED (1U << 31)
#define STALLED (1U << 30)
#define BLOCKS (STALLED - 1)

__attribute__((cold)) int lg_node_fail_flooded(struct lg_node *node, uint32_t sender)
{
    struct lg_error err;

    lg_error_set(&err, ENOMEM,
                 LG_NODE_FORMAT
                 " is out of shared memory, with %llu MiB of messages waiting, some "
                 "from rank %u; receive them sooner, or raise --memory-budget and --heap-size",
                 LG_NODE_NAME(node, node->shape.index),
                 (unsigned long long)(lg_load(&node->segment->held_bytes) / LG_MIB), sender);
    return lg_node_fail(node, &err);
}

static struct lg_block *flooded(struct lg_node *node, uint32_t sender)
{
    lg_node_fail_flooded(node, sender);
    return nullptr;
}

struct lg_block *lg_block_new(struct lg_node *node, uint32_t bytes, uint32_t sender)
{
    struct lg_segment *segment = node->segment;
    uint64_t capacity = lg_heap_capacity(sizeof(struct lg_block) + bytes);
    uint64_t budget = lg_load(&segment->budget_bytes);
    uint64_t held = atomic_fetch_add_explicit(&segment->held_bytes, capacity, memory_order_relaxed);
    struct lg_block *block;
    lg_ref ref;

    if (lg_unlikely(held + capacity > budget)) {
        if (held > lg_max(CAP_BUDGETS * budget, CAP_LEAST_BYTES))
            return flooded(node, sender);
        if (!lg_node_is_pressed(node, node->shape.index))
            lg_store(&node->pressed[node->shape.index], 1);
    }
    if (!(ref = lg_heap_alloc(node->heap, capacity)))
        return flooded(node, sender);
    block = lg_at(node->heap, ref);
    block->capacity = (uint32_t)capacity;
    block->stream = 0;
    return block;
}

void lg_block_free(struct lg_node *node, struct lg_block *block)
{
    struct lg_segment *segment = node->segment;
    struct lg_block gone = {.capacity = block->capacity, .stream = block->stream};
    uint64_t held;

    /* The credit goes last, so that the sender finds this block, still warm, for its next piece. */
    lg_heap_free(node->heap, lg_ref_of(node->heap, block), gone.capacity);
    held = atomic_fetch_sub_explicit(&segment->held_bytes, gone.capacity, memory_order_relaxed);
    if (lg_unlikely(lg_node_is_pressed(node, node->shape.index)) &&
        held - gone.capacity <= lg_load(&segment->budget_bytes) / 8 * 7) {
        lg_store(&node->pressed[node->shape.index], 0);
        lg_node_ring(node, false); /* It tells the other nodes. */
    }
    lg_block_return_credit(node, &gone);
}

struct lg_block *lg_parcel_keep(struct lg_node *node, struct lg_parcel *parcel)
{
    struct lg_block *block = parcel->block;

    if (lg_parcel_suits_its_block(parcel)) {
        parcel->block = nullptr;
        *lg_block_record(block) = parcel->head;
    } else if ((block = lg_block_new(node, parcel->head.bytes, parcel->head.from))) {
        lg_parcel_copy(parcel, lg_block_record(block));
    }
    return block;
}

void lg_credit_init(struct lg_credit *credit, uint32_t window, uint32_t owner, uint64_t id)
{
    lg_store(&credit->state, OWNED);
    credit->window = window;
    credit->owner = owner;
    credit->id = id;
}

bool lg_credit_take(struct lg_credit *credit)
{
    uint32_t state = lg_load(&credit->state);
    bool room;

    do
        room = (state & BLOCKS) < credit->window;
    while (!atomic_compare_exchange_weak_explicit(&credit->state, &state,
                                                  room ? state + 1 : state | STALLED,
                                                  memory_order_relaxed, memory_order_relaxed));
    return room;
}

void lg_credit_disown(struct lg_node *node, struct lg_credit *credit)
{
    /* B1, pairs with itself and B2: whoever frees the piece comes after all its users. */
    if (!(atomic_fetch_and_explicit(&credit->state, BLOCKS, memory_order_acq_rel) & BLOCKS))
        lg_stack_push(node->heap, &lg_node_state(node, credit->owner)->lines,
                      lg_ref_of(node->heap, credit));
}

void lg_block_return_credit(struct lg_node *node, struct lg_block *block)
{
    lg_ref ref = block->stream;
    struct lg_credit *credit = lg_at(node->heap, ref);
    uint32_t state, next, owner;
    uint64_t id;

    if (!lg_heap_holds(node->heap, ref, LG_LINE))
        return;
    block->stream = 0;
    id = credit->id;
    owner = credit->owner;
    if (owner >= node->shape.job_size || !lg_node_has(node, owner))
        return;
    state = lg_load(&credit->state);
    do {
        next = state - 1;
        if ((next & BLOCKS) <= credit->window / 2)
            next &= ~STALLED;
        /* B2, pairs with B1 */
    } while (!atomic_compare_exchange_weak_explicit(&credit->state, &state, next,
                                                    memory_order_acq_rel, memory_order_relaxed));
    if (!next)
        lg_stack_push(node->heap, &lg_node_state(node, owner)->lines, ref);
    else if (state & ~next & STALLED)
        lg_post_signal(
            node, nullptr,
            (struct lg_record){
                .type = LG_RECORD_RESUME, .flags = LG_RECORD_URGENT, .to = owner, .from = owner},
            id);
}

void lg_queue_push(struct lg_heap *heap, struct lg_queue *queue, struct lg_block *block)
{
    lg_ref ref = lg_ref_of(heap, block);

    block->next = 0;
    if (queue->first)
        ((struct lg_block *)lg_at(heap, queue->last))->next = ref;
    else
        queue->first = ref;
    queue->last = ref;
}

struct lg_block *lg_queue_pop(struct lg_heap *heap, struct lg_queue *queue)
{
    struct lg_block *block = lg_at(heap, queue->first);

    if (!queue->first)
        return nullptr;
    queue->first = block->next;
    return block;
}
