/* A many-producer, one-consumer queue of records, which is never full.
 *
 * Records start on cache lines, and one near the end runs on into spare room instead of wrapping.
 * When the ring has no room, records spill into a list of heap blocks. The tail and that list share
 * a word, so all records have one order. A producer that stalls between reserving and publishing
 * holds up the consumer at that record, but nobody spins on it. */
#pragma once

#include "core/error.h"
#include "core/record.h"

#define LG_RING_LINES 1024
#define LG_INLINE_MOST (2 * LG_KIB + LG_LINE) /* Longer records go in blocks. */

struct lg_ring {
    /* Producers. Positions count lines, and run freely. */
    alignas(2 * LG_LINE) _Atomic uint64_t tail; /* Under it, the ref of the newest spilled block. */
    _Atomic uint32_t cleared; /* The consumer's: all lines before it may be used again. */

    /* The consumer. Others may read these, as a hint. */
    alignas(2 * LG_LINE) _Atomic uint32_t head;
    _Atomic lg_ref backlog;   /* Spilled blocks that it has taken over, oldest first. */
    _Atomic uint32_t spilled; /* Set by producers, so that a poll need not read `tail`. */
    uint32_t uncleared;       /* Lines before `head`. */
    uint32_t peeked;          /* Lines of the record last shown, or 0 for one of the backlog. */

    alignas(2 * LG_LINE) char lines[LG_RING_LINES * LG_LINE + LG_INLINE_MOST];
};

static inline struct lg_record *lg_ring_at(struct lg_ring *ring, uint32_t position)
{
    return (struct lg_record *)(ring->lines + (size_t)(position % LG_RING_LINES) * LG_LINE);
}

static inline uint32_t lg_lines(uint32_t bytes)
{
    return (bytes + LG_LINE - 1) / LG_LINE;
}

static inline bool lg_ring_fits(struct lg_ring *ring, uint64_t tail, uint32_t lines)
{
    /* R3, pairs with R4: the consumer has finished with these lines. */
    uint32_t cleared = atomic_load_explicit(&ring->cleared, memory_order_acquire);

    /* Signed, since `tail` may be stale. The exchange that follows then fails. */
    return !(lg_ref)tail && (int32_t)((uint32_t)(tail >> 32) + lines - cleared) <= LG_RING_LINES;
}

/* Producers. */

/* Whether the next record will stay out of the spill list. */
static inline bool lg_ring_has_room(struct lg_ring *ring)
{
    return lg_ring_fits(ring, lg_load(&ring->tail), lg_lines(LG_INLINE_MOST));
}

/* For up to LG_INLINE_MOST bytes. Returns nullptr if the record must go in a block instead. */
static inline struct lg_record *lg_ring_reserve(struct lg_ring *ring, uint32_t bytes)
{
    uint64_t tail = lg_load(&ring->tail), lines = lg_lines(bytes);

    do {
        if (lg_unlikely(!lg_ring_fits(ring, tail, (uint32_t)lines)))
            return nullptr;
    } while (!atomic_compare_exchange_weak_explicit(&ring->tail, &tail, tail + (lines << 32),
                                                    memory_order_relaxed, memory_order_relaxed));
    return lg_ring_at(ring, (uint32_t)(tail >> 32));
}

static inline void lg_ring_publish(struct lg_record *record, const struct lg_record *head)
{
    record->type = head->type;
    record->op = head->op;
    record->flags = head->flags;
    record->to = head->to;
    record->from = head->from;
    /* R1, pairs with R2: the record is complete before its length appears. */
    atomic_store_explicit((_Atomic uint32_t *)&record->bytes, head->bytes, memory_order_release);
}

/* Hands over a block that holds a complete record. Returns true if it spilled. */
bool lg_ring_put_block(struct lg_heap *heap, struct lg_ring *ring, struct lg_block *block);

/* Anybody. */

/* Whether lg_ring_peek() is worth calling. */
bool lg_ring_spill_is_next(struct lg_ring *ring);
static inline bool lg_ring_has_record(struct lg_ring *ring)
{
    return lg_load((_Atomic uint32_t *)&lg_ring_at(ring, lg_load(&ring->head))->bytes) ||
           lg_load(&ring->backlog) || (lg_load(&ring->spilled) && lg_ring_spill_is_next(ring));
}

/* Whether there is no record, not even a reserved one. */
bool lg_ring_is_empty(struct lg_ring *ring);

/* The consumer. */

/* Shows the oldest record. Returns 1, 0 if there is none, or -EPROTO. */
int lg_ring_peek(struct lg_heap *heap, struct lg_ring *ring, struct lg_parcel *parcel,
                 struct lg_error *err);

/* Removes that record. Its block, if any, is now the caller's. */
void lg_ring_pop(struct lg_ring *ring, const struct lg_parcel *parcel);

/* Ends the life of the popped records that lie in the ring. Returns true if that made room. */
bool lg_ring_recycle(struct lg_ring *ring);
