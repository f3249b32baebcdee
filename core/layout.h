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

#define LG_LAYOUT_MOST_DEPTH 1024

/* `count` repeats, `stride` apart, of one block or of a group of other parts. */
struct lg_layout_part {
    int64_t offset; /* From the start of the repeat that holds it. */
    int64_t stride;
    uint64_t count;
    uint64_t size;           /* Packed bytes in one repeat. */
    uint64_t before;         /* Packed bytes of the parts before it in its group. */
    uint32_t first, members; /* The group, in `parts`. No members: a block. */
};

struct lg_layout {
    uint64_t bytes;  /* Of this description. */
    uint64_t size;   /* Packed bytes in an element. */
    uint64_t blocks; /* Contiguous blocks in an element. */
    int64_t extent;
    int64_t low, high; /* An element touches offsets from low up to, not including, high. */
    struct lg_layout_part root;
    struct lg_layout_part parts[];
};

/* Copying and listing (layout.c). */

void lg_layout_pack(const struct lg_layout *layout, uint64_t address, uint64_t offset, void *out,
                    size_t bytes);
void lg_layout_unpack(const struct lg_layout *layout, uint64_t address, uint64_t offset,
                      const void *in, size_t bytes);

/* Lists at most *count blocks of the range, sets *count, and returns the bytes that they cover. */
size_t lg_layout_list(const struct lg_layout *layout, uint64_t address, uint64_t offset,
                      size_t bytes, struct iovec *blocks, size_t *count);

/* The offsets that the elements which hold the first `bytes` packed bytes touch, as for `low` and
 * `high` above. Returns false if they do not fit in 64 bits. */
bool lg_layout_bounds(const struct lg_layout *layout, uint64_t bytes, int64_t *low, int64_t *high);

/* Building and checking (layout_build.c). */

/* Starts out zeroed. A failure is kept for lg_layout_finish() to report. */
struct lg_layout_builder {
    struct lg_layout_parts {
        struct lg_layout_part *at;
        size_t count, room;
    } inner, outer;
    struct lg_layout *used;     /* A copy of what lg_layout_use() was last given, */
    struct lg_layout_part item; /* and its root, renumbered for `inner`. */
    bool failed;
};

void lg_layout_add_block(struct lg_layout_builder *builder, int64_t offset, uint64_t bytes);

/* Chooses the element that lg_layout_add() repeats. The builder copies it. */
void lg_layout_use(struct lg_layout_builder *builder, const struct lg_layout *element);

/* Adds `count` runs, `stride` bytes apart, of `length` elements each. */
void lg_layout_add(struct lg_layout_builder *builder, int64_t offset, uint64_t length,
                   uint64_t count, int64_t stride);

/* Gives a layout for free(), and zeroes the builder either way. Returns -ENOMEM, or -EOVERFLOW for
 * one that is too deep or spans more than 63 bits. */
int lg_layout_finish(struct lg_layout_builder *builder, int64_t extent, struct lg_layout **layout);

/* For a private copy of `bytes` bytes that another process wrote. If it returns 0, the layout is
 * safe to use and its header is true. Takes time in proportion to `bytes`. */
int lg_layout_check(const struct lg_layout *layout, uint64_t bytes);
