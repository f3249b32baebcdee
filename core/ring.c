#include "core/ring.h"

#define RECYCLE_LINES \
    64 /* Clearing takes lines from the producer's cache, so it goes in batches. */

/* An entry that stands for a block has this type, and the block's ref in `to`. It takes a line for
 * every WEIGHT lines of the block, so that a full ring also bounds the memory behind it. Pieces are
 * bounded by their sends already. */
#define INDIRECT 0
#define WEIGHT 128

static uint32_t position_of(uint64_t tail)
{
    return (uint32_t)(tail >> 32);
}

bool lg_ring_put_block(struct lg_heap *heap, struct lg_ring *ring, struct lg_block *block)
{
    const struct lg_record *record = lg_block_record(block);
    uint32_t weight = record->type == LG_RECORD_PIECE ? 0 : record->bytes / WEIGHT;
    struct lg_record head = {.bytes = (uint32_t)lg_max(weight, sizeof(head)),
                             .type = INDIRECT,
                             .to = lg_ref_of(heap, block)};
    struct lg_record *entry = lg_ring_reserve(ring, head.bytes);
    uint64_t tail;

    if (entry) {
        lg_ring_publish(entry, &head);
        return false;
    }
    tail = lg_load(&ring->tail);
    do
        block->next = (lg_ref)tail;
    /* R5, pairs with R6: the block is complete. */
    while (!atomic_compare_exchange_weak_explicit(&ring->tail, &tail, tail >> 32 << 32 | head.to,
                                                  memory_order_release, memory_order_relaxed));
    lg_fence(); /* R7, pairs with R8: the hint outlasts a clearing that missed this block. */
    lg_store(&ring->spilled, 1);
    return true;
}

bool lg_ring_spill_is_next(struct lg_ring *ring)
{
    uint64_t tail = lg_load(&ring->tail);

    return (lg_ref)tail && position_of(tail) == lg_load(&ring->head);
}

bool lg_ring_is_empty(struct lg_ring *ring)
{
    return lg_load(&ring->tail) == (uint64_t)lg_load(&ring->head) << 32 && !lg_load(&ring->backlog);
}

static int malformed(struct lg_error *err, const char *what, uint32_t value)
{
    return lg_fail(err, EPROTO,
                   "a malformed ring record has the %s %u; look for a stray write in the program",
                   what, value);
}

/* Makes the spilled blocks the backlog, if all records before them are gone. */
static int take_spill(struct lg_heap *heap, struct lg_ring *ring, struct lg_error *err)
{
    uint64_t empty = (uint64_t)lg_load(&ring->head) << 32, tail;
    lg_ref oldest = 0;

    lg_store(&ring->spilled, 0);
    lg_fence(); /* R8, pairs with R7 */
    tail = lg_load(&ring->tail);
    if (!(lg_ref)tail)
        return 0;
    if (position_of(tail) != position_of(empty)) {
        lg_store(&ring->spilled, 1);
        return 0;
    }
    /* R6, pairs with R5. The position cannot move while there is a spill. */
    tail = atomic_exchange_explicit(&ring->tail, empty, memory_order_acquire);
    for (lg_ref ref = (lg_ref)tail, older; ref; ref = older) {
        struct lg_block *block = lg_at(heap, ref);

        if (!lg_heap_holds(heap, ref, sizeof(*block)))
            return malformed(err, "block", ref);
        older = block->next;
        block->next = oldest;
        oldest = ref;
    }
    lg_store(&ring->backlog, oldest);
    return 0;
}

static int open_block(struct lg_heap *heap, lg_ref ref, struct lg_parcel *parcel,
                      struct lg_error *err)
{
    struct lg_block *block = lg_at(heap, ref);
    uint32_t capacity;

    if (!lg_heap_holds(heap, ref, 2 * LG_LINE))
        return malformed(err, "block", ref);
    capacity = block->capacity;
    *parcel = (struct lg_parcel){*lg_block_record(block), lg_block_record(block), block};
    if (parcel->head.bytes < sizeof(struct lg_record) || parcel->head.bytes > LG_RECORD_MOST ||
        parcel->head.bytes + sizeof(*block) > capacity || !lg_heap_holds(heap, ref, capacity))
        return malformed(err, "length", parcel->head.bytes);
    return 1;
}

int lg_ring_peek(struct lg_heap *heap, struct lg_ring *ring, struct lg_parcel *parcel,
                 struct lg_error *err)
{
    struct lg_record *record = lg_ring_at(ring, lg_load(&ring->head));
    uint32_t bytes;
    int rc;

    if (lg_likely(!lg_load(&ring->backlog))) {
        /* R2, pairs with R1 */
        bytes = atomic_load_explicit((_Atomic uint32_t *)&record->bytes, memory_order_acquire);
        if (bytes) {
            if (bytes < sizeof(*record) || bytes > LG_INLINE_MOST)
                return malformed(err, "length", bytes);
            *parcel = (struct lg_parcel){*record, record, nullptr};
            parcel->head.bytes = bytes;
            ring->peeked = lg_lines(bytes);
            return parcel->head.type == INDIRECT ? open_block(heap, parcel->head.to, parcel, err)
                                                 : 1;
        }
        if (!lg_load(&ring->spilled))
            return 0;
        if ((rc = take_spill(heap, ring, err)) < 0 || !lg_load(&ring->backlog))
            return rc;
    }
    ring->peeked = 0;
    return open_block(heap, lg_load(&ring->backlog), parcel, err);
}

void lg_ring_pop(struct lg_ring *ring, const struct lg_parcel *parcel)
{
    if (!ring->peeked)
        lg_store(&ring->backlog, parcel->block->next);
    lg_store(&ring->head, lg_load(&ring->head) + ring->peeked);
    ring->uncleared += ring->peeked;
}

bool lg_ring_recycle(struct lg_ring *ring)
{
    uint32_t head = lg_load(&ring->head);

    if (ring->uncleared < RECYCLE_LINES)
        return false;
    /* Any of these lines may start a record in the next lap. */
    for (uint32_t back = (uint32_t)lg_min(ring->uncleared, LG_RING_LINES); back; back--)
        lg_store((_Atomic uint32_t *)&lg_ring_at(ring, head - back)->bytes, 0);
    ring->uncleared = 0;
    atomic_store_explicit(&ring->cleared, head, memory_order_release); /* R4, pairs with R3 */
    return true;
}
