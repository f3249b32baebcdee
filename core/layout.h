/* Where the bytes of a message lie in memory.
 *
 * A layout describes one element of a datatype as strided blocks, in type-map order. Elements
 * follow each other `extent` apart. It is immutable and holds no pointer or ref, so ranks and
 * engines read it from the heap and it can cross the wire. An `offset` counts packed bytes from
 * the start of the first element, and may fall anywhere. */
#pragma once

#include "core/heap.h"

#include <sys/uio.h>

struct lg_buffer {
    uint64_t address; /* In its rank's address space. */
    uint64_t bytes;   /* When packed. */
    lg_ref layout;    /* 0: contiguous. Its owner keeps it until the operation has finished. */
};

static inline struct lg_buffer lg_contiguous(const void *data, uint64_t bytes)
{
    return (struct lg_buffer){(uintptr_t)data, bytes, 0};
}

struct lg_layout {
    uint64_t bytes;  /* Of this description. */
    uint64_t size;   /* Packed bytes in an element. */
    uint64_t blocks; /* Contiguous blocks in an element. */
    int64_t extent;
    int64_t low, high; /* An element touches offsets from low up to, not including, high. */
};

void lg_layout_pack(const struct lg_layout *layout, uint64_t address, uint64_t offset, void *out,
                    size_t bytes);
void lg_layout_unpack(const struct lg_layout *layout, uint64_t address, uint64_t offset,
                      const void *in, size_t bytes);

/* Lists at most *count blocks of the range, sets *count, and returns the bytes that they cover. */
size_t lg_layout_list(const struct lg_layout *layout, uint64_t address, uint64_t offset,
                      size_t bytes, struct iovec *blocks, size_t *count);
