/* The allocator of a node's shared segment.
 *
 * Each process maps the segment at its own address, so shared objects name each other by `lg_ref`.
 * The heap takes no lock: a process that is stopped in it holds nobody up. Pieces come in size
 * classes, and a piece keeps its class for ever. Pieces below LG_HEAP_RETURN_BYTES also keep their
 * pages, so the fabric may leave them registered. */
#pragma once

#include "core/base.h"

typedef uint32_t lg_ref; /* An offset in cache lines. 0 is no object. */

#define LG_HEAP_MOST_BYTES (256 * LG_GIB)
#define LG_HEAP_RETURN_BYTES LG_MIB
#define LG_HEAP_CLASSES 64

/* A lock-free stack of unused objects, linked through their first four bytes. */
struct lg_stack {
    _Atomic uint64_t top; /* The top's ref, under a count of changes. */
};

/* Lies at the start of the memory that it manages. */
struct lg_heap {
    uint64_t lines;
    _Atomic uint64_t used_lines;
    _Atomic uint64_t kept_bytes; /* Of large free pieces that still have their pages. */
    struct {
        alignas(LG_LINE) struct lg_stack warm; /* With their pages. */
        struct lg_stack cold;                  /* Without. */
    } free[LG_HEAP_CLASSES];
};

/* `heap` starts `bytes` of zeroed memory, of which the first `reserved_bytes` are taken. */
void lg_heap_init(struct lg_heap *heap, uint64_t bytes, uint64_t reserved_bytes);

/* Returns 0 when the heap is used up. The contents are arbitrary. */
lg_ref lg_heap_alloc(struct lg_heap *heap, uint64_t bytes);

/* `bytes` is the size that was asked for, or its lg_heap_capacity(). */
void lg_heap_free(struct lg_heap *heap, lg_ref ref, uint64_t bytes);

uint64_t lg_heap_capacity(uint64_t bytes);

void lg_stack_push(struct lg_heap *heap, struct lg_stack *stack, lg_ref ref);
lg_ref lg_stack_pop(struct lg_heap *heap, struct lg_stack *stack);

static inline void *lg_at(const struct lg_heap *heap, lg_ref ref)
{
    return (char *)heap + (size_t)ref * LG_LINE;
}

static inline lg_ref lg_ref_of(const struct lg_heap *heap, const void *object)
{
    return (lg_ref)(((const char *)object - (const char *)heap) / LG_LINE);
}

/* For a ref that another process wrote. */
static inline bool lg_heap_holds(const struct lg_heap *heap, lg_ref ref, uint64_t bytes)
{
    return ref && ref < heap->lines && bytes <= (heap->lines - ref) * LG_LINE;
}
