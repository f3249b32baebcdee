/* One walk over a layout, compiled three times: to pack, to unpack and to list. */
#include "core/layout.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum action {
    PACK,
    UNPACK,
    LIST
};

/* A position in the packed data is called `at`. It is an address, except when listing. */
struct walk {
    const struct lg_layout_part *parts;
    uint64_t end;
    struct iovec *blocks;
    size_t listed, room;
    uint64_t listed_bytes;
};

/* Two overlapping moves of a known size cost less than a call. */
INLINE void copy_ends(char *to, const char *from, size_t bytes, size_t unit)
{
    memcpy(to, from, unit);
    memcpy(to + bytes - unit, from + bytes - unit, unit);
}

INLINE void copy(char *to, const char *from, size_t bytes)
{
    if (__builtin_constant_p(bytes) || bytes > 64)
        memcpy(to, from, bytes);
    else if (bytes > 32)
        copy_ends(to, from, bytes, 32);
    else if (bytes > 16)
        copy_ends(to, from, bytes, 16);
    else if (bytes >= 8)
        copy_ends(to, from, bytes, 8);
    else if (bytes >= 4)
        copy_ends(to, from, bytes, 4);
    else if (bytes >= 2)
        copy_ends(to, from, bytes, 2);
    else
        *to = *from;
}

/* Returns false, and ends the walk, once the list is full. */
static bool list_block(struct walk *walk, uint64_t address, size_t bytes)
{
    struct iovec *next = walk->blocks + walk->listed;

    if (walk->listed && (uintptr_t)next[-1].iov_base + next[-1].iov_len == address) {
        next[-1].iov_len += bytes;
    } else if (walk->listed < walk->room) {
        *next = (struct iovec){(void *)(uintptr_t)address, bytes};
        walk->listed++;
    } else {
        return false;
    }
    walk->listed_bytes += bytes;
    return true;
}

/* This and the functions below return the position that they reached. */
INLINE uint64_t visit(enum action action, struct walk *walk, uint64_t address, size_t bytes,
                      uint64_t at)
{
    if (action == PACK)
        copy((char *)(uintptr_t)at, (const char *)(uintptr_t)address, bytes);
    else if (action == UNPACK)
        copy((char *)(uintptr_t)address, (const char *)(uintptr_t)at, bytes);
    else if (!list_block(walk, address, bytes))
        return walk->end;
    return at + bytes;
}

INLINE uint64_t visit_each(enum action action, struct walk *walk, uint64_t address, uint64_t stride,
                           size_t bytes, uint64_t count, uint64_t at)
{
#pragma GCC unroll 4
    for (; count; count--, address += stride) {
        at = visit(action, walk, address, bytes, at);
        if (action == LIST && at == walk->end)
            break;
    }
    return at;
}

/* `count` blocks, of which the first and the last may be cut short. */
INLINE uint64_t walk_blocks(enum action action, struct walk *walk,
                            const struct lg_layout_part *part, uint64_t address, uint64_t count,
                            uint64_t skip, uint64_t at)
{
    const uint64_t size = part->size, stride = (uint64_t)part->stride, end = walk->end;

    if (skip) {
        at = visit(action, walk, address + skip, lg_min(size - skip, end - at), at);
        address += stride;
        count--;
    }
    const bool cut = count * size > end - at;

    if (cut)
        count = (end - at) / size;
    if (size == 8)
        at = visit_each(action, walk, address, stride, 8, count, at);
    else if (size == 4)
        at = visit_each(action, walk, address, stride, 4, count, at);
    else if (size == 16)
        at = visit_each(action, walk, address, stride, 16, count, at);
    else if (size == 1)
        at = visit_each(action, walk, address, stride, 1, count, at);
    else
        at = visit_each(action, walk, address, stride, size, count, at);
    return cut && at < end ? visit(action, walk, address + count * stride, end - at, at) : at;
}

/* The member of a group that holds packed byte `offset`. */
static const struct lg_layout_part *find_member(const struct lg_layout_part *group,
                                                uint32_t members, uint64_t offset)
{
    while (members > 1) {
        uint32_t half = members / 2;

        if (group[half].before <= offset)
            group += half;
        members -= half;
    }
    return group;
}

typedef uint64_t walker(struct walk *walk, const struct lg_layout_part *part, uint64_t address,
                        uint64_t skip, uint64_t at);

/* Walks a part from its packed byte `skip` on. `descend` is this function again. */
INLINE uint64_t walk_part(enum action action, walker *descend, struct walk *walk,
                          const struct lg_layout_part *part, uint64_t address, uint64_t skip,
                          uint64_t at)
{
    const uint64_t end = walk->end, stride = (uint64_t)part->stride;
    uint64_t count = part->count;

    address += (uint64_t)part->offset;
    if (!part->size) /* No layout that was built or checked has such a part. */
        unreachable();
    if (skip >= part->size) {
        count -= skip / part->size;
        address += skip / part->size * stride;
        skip %= part->size;
    }
    if (!part->members)
        return walk_blocks(action, walk, part, address, count, skip, at);

    const struct lg_layout_part *group = walk->parts + part->first, *last = group + part->members;
    const struct lg_layout_part *member = group;

    if (skip) {
        member = find_member(group, part->members, skip);
        at = descend(walk, member, address, skip - member->before, at);
        member++;
    }
    for (; count; count--, address += stride, member = group) {
        for (; member < last; member++) {
            if (lg_likely(member->count == 1 && !member->members && member->size <= end - at))
                at = visit(action, walk, address + (uint64_t)member->offset, member->size, at);
            else if (at < end)
                at = descend(walk, member, address, 0, at);
            else
                return at;
        }
    }
    return at;
}

#define DEFINE_WALKER(name, action)                                                              \
    static uint64_t name(struct walk *walk, const struct lg_layout_part *part, uint64_t address, \
                         uint64_t skip, uint64_t at)                                             \
    {                                                                                            \
        return walk_part(action, name, walk, part, address, skip, at);                           \
    }

DEFINE_WALKER(pack_part, PACK)
DEFINE_WALKER(unpack_part, UNPACK)
DEFINE_WALKER(list_part, LIST)

static void walk_elements(walker *walk_root, struct walk *walk, const struct lg_layout *layout,
                          uint64_t address, uint64_t offset, uint64_t at, size_t bytes)
{
    const uint64_t extent = (uint64_t)layout->extent;
    struct lg_layout_part root = layout->root;

    if (!bytes || !layout->size)
        return;
    walk->parts = layout->parts;
    walk->end = at + bytes;
    if (root.count == 1)
        root.stride = layout->extent;
    if (root.count * (uint64_t)root.stride == extent) {
        /* The elements only carry on the root's own repeats. */
        root.count = (offset + bytes) / root.size + 1;
        walk_root(walk, &root, address, offset, at);
        return;
    }
    address += offset / layout->size * extent;
    for (offset %= layout->size; at < walk->end; address += extent, offset = 0)
        at = walk_root(walk, &root, address, offset, at);
}

void lg_layout_pack(const struct lg_layout *layout, uint64_t address, uint64_t offset, void *out,
                    size_t bytes)
{
    struct walk walk = {};

    walk_elements(pack_part, &walk, layout, address, offset, (uintptr_t)out, bytes);
}

void lg_layout_unpack(const struct lg_layout *layout, uint64_t address, uint64_t offset,
                      const void *in, size_t bytes)
{
    struct walk walk = {};

    walk_elements(unpack_part, &walk, layout, address, offset, (uintptr_t)in, bytes);
}

size_t lg_layout_list(const struct lg_layout *layout, uint64_t address, uint64_t offset,
                      size_t bytes, struct iovec *blocks, size_t *count)
{
    struct walk walk = {.blocks = blocks, .room = *count};

    walk_elements(list_part, &walk, layout, address, offset, 0, bytes);
    *count = walk.listed;
    return walk.listed_bytes;
}

bool lg_layout_bounds(const struct lg_layout *layout, uint64_t bytes, int64_t *low, int64_t *high)
{
    int64_t reach;

    *low = *high = 0;
    if (!bytes || !layout->size)
        return !bytes;
    return !ckd_mul(&reach, (bytes - 1) / layout->size, layout->extent) &&
           !ckd_add(low, layout->low, reach < 0 ? reach : 0) &&
           !ckd_add(high, layout->high, reach > 0 ? reach : 0);
}
