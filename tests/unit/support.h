/* What the tests of the core share: cmocka, seeded numbers and a heap. */
#pragma once

#include "core/heap.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

/* From 0 up to, not including, `limit`. */
static inline uint32_t draw(unsigned *seed, uint32_t limit)
{
    return (uint32_t)rand_r(seed) % limit;
}

/* Shared, so that forked children use it too. */
static inline struct lg_heap *map_heap(uint64_t bytes)
{
    struct lg_heap *heap = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    assert_ptr_not_equal(heap, MAP_FAILED);
    lg_heap_init(heap, bytes, sizeof(*heap));
    return heap;
}

static inline void unmap_heap(struct lg_heap *heap)
{
    munmap(heap, heap->lines * LG_LINE);
}
