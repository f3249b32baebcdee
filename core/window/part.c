/* The directory of a rank's parts, and the ranges that a part holds. */
#include "core/window/part.h"

#include <string.h>
#include <unistd.h>

#define BUCKETS 512
#define LISTED_BLOCKS 64

struct directory {
    _Atomic lg_ref buckets[BUCKETS];
};

static _Atomic lg_ref *bucket_of(struct lg_heap *heap, lg_ref directory, uint64_t context)
{
    struct directory *table = lg_at(heap, directory);

    return &table->buckets[(context * UINT64_C(0x9e3779b97f4a7c15) >> 32) % BUCKETS];
}

static struct lg_window_part *part_at(struct lg_heap *heap, lg_ref ref)
{
    return lg_heap_holds(heap, ref, sizeof(struct lg_window_part)) ? lg_at(heap, ref) : nullptr;
}

static lg_ref alloc_zeroed(struct lg_heap *heap, uint64_t bytes)
{
    lg_ref ref = lg_heap_alloc(heap, bytes);

    if (ref)
        memset(lg_at(heap, ref), 0, bytes);
    return ref;
}

static struct lg_window_part *unused_part(struct lg_heap *heap, _Atomic lg_ref *bucket,
                                          uint32_t node_ranks)
{
    struct lg_window_part *part;

    for (part = part_at(heap, lg_load(bucket)); part; part = part_at(heap, part->next))
        if (!lg_load(&part->context))
            return part;

    lg_ref ref = alloc_zeroed(heap, offsetof(struct lg_window_part, lock.waiters) +
                                        lg_window_lock_words(node_ranks) * sizeof(uint64_t));

    if (!ref)
        return nullptr;
    part = lg_at(heap, ref);
    part->next = lg_load(bucket);
    atomic_store_explicit(bucket, ref, memory_order_release); /* D1, pairs with D2 */
    return part;
}

struct lg_window_part *lg_window_part_open(struct lg_heap *heap, _Atomic lg_ref *directory,
                                           uint32_t node_ranks, uint64_t context,
                                           const struct lg_window_memory *memory)
{
    lg_ref table = lg_load(directory);

    if (!table && !(table = alloc_zeroed(heap, sizeof(struct directory))))
        return nullptr;
    atomic_store_explicit(directory, table, memory_order_release); /* D1, pairs with D2 */

    struct lg_window_part *part = unused_part(heap, bucket_of(heap, table, context), node_ranks);

    if (!part)
        return nullptr;
    part->memory = *memory;
    part->heap_address = (uintptr_t)heap;
    part->pid = getpid();
    lg_store(&part->completions, 0);
    atomic_store_explicit(&part->context, context, memory_order_release); /* D1, pairs with D2 */
    return part;
}

void lg_window_part_close(struct lg_heap *heap, struct lg_window_part *part)
{
    if (part->regions)
        lg_heap_free(heap, part->regions, part->region_room * sizeof(struct lg_region));
    part->regions = part->region_count = part->region_room = 0;
    lg_store(&part->context, 0);
}

struct lg_window_part *lg_window_part_find(struct lg_heap *heap, _Atomic lg_ref *directory,
                                           uint64_t context)
{
    /* D2, here and below, pairs with D1: an object is filled in before it can be found. */
    lg_ref table = atomic_load_explicit(directory, memory_order_acquire);

    if (!context || !lg_heap_holds(heap, table, sizeof(struct directory)))
        return nullptr;

    lg_ref first = atomic_load_explicit(bucket_of(heap, table, context), memory_order_acquire);

    for (struct lg_window_part *part = part_at(heap, first); part; part = part_at(heap, part->next))
        if (atomic_load_explicit(&part->context, memory_order_acquire) == context)
            return part;
    return nullptr;
}

/* How many regions start at or below `address`. */
static uint32_t regions_up_to(const struct lg_region *regions, uint32_t count, uint64_t address)
{
    uint32_t low = 0;

    while (low < count) {
        uint32_t middle = low + (count - low) / 2;

        if (regions[middle].address <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static int grow_regions(struct lg_heap *heap, struct lg_window_part *part)
{
    uint32_t room = part->region_room ? 2 * part->region_room : LG_LINE / sizeof(struct lg_region);
    lg_ref ref = room ? lg_heap_alloc(heap, room * sizeof(struct lg_region)) : 0;

    if (!ref)
        return -ENOMEM;
    if (part->regions) {
        uint64_t bytes = part->region_room * sizeof(struct lg_region);

        memcpy(lg_at(heap, ref), lg_at(heap, part->regions), bytes);
        lg_heap_free(heap, part->regions, bytes);
    }
    part->regions = ref;
    part->region_room = room;
    return 0;
}

int lg_window_part_attach(struct lg_heap *heap, struct lg_window_part *part,
                          struct lg_region region)
{
    if (part->region_count == part->region_room && grow_regions(heap, part))
        return -ENOMEM;

    struct lg_region *regions = lg_at(heap, part->regions);
    uint32_t count = part->region_count, at = regions_up_to(regions, count, region.address);

    if ((at && region.address - regions[at - 1].address < regions[at - 1].bytes) ||
        (at < count && regions[at].address - region.address < region.bytes))
        return -EEXIST;
    memmove(regions + at + 1, regions + at, (count - at) * sizeof(*regions));
    regions[at] = region;
    part->region_count++;
    return 0;
}

int lg_window_part_detach(struct lg_heap *heap, struct lg_window_part *part, uint64_t address)
{
    struct lg_region *regions = lg_at(heap, part->regions);
    uint32_t count = part->region_count, at = regions_up_to(regions, count, address);

    if (!at || regions[at - 1].address != address)
        return -ENOENT;
    memmove(regions + at - 1, regions + at, (count - at) * sizeof(*regions));
    part->region_count--;
    return 0;
}

/* A range may run on through regions that touch. */
static bool is_attached(const struct lg_region *regions, uint32_t count, uint64_t address,
                        uint64_t bytes)
{
    for (uint32_t i = regions_up_to(regions, count, address) - 1; i < count; i++) {
        uint64_t within = address - regions[i].address;

        if (within > regions[i].bytes)
            return false;
        if (bytes <= regions[i].bytes - within)
            return true;
        address += regions[i].bytes - within;
        bytes -= regions[i].bytes - within;
    }
    return false;
}

static bool blocks_are_attached(const struct lg_region *regions, uint32_t count, uint64_t address,
                                const struct lg_layout *layout, uint64_t skip, uint64_t bytes)
{
    struct iovec blocks[LISTED_BLOCKS];

    while (bytes) {
        size_t listed = LISTED_BLOCKS;
        size_t covered = lg_layout_list(layout, address, skip, bytes, blocks, &listed);

        for (size_t i = 0; i < listed; i++)
            if (!is_attached(regions, count, (uintptr_t)blocks[i].iov_base, blocks[i].iov_len))
                return false;
        skip += covered;
        bytes -= covered;
    }
    return true;
}

bool lg_window_part_holds(struct lg_heap *heap, const struct lg_window_part *part, uint64_t offset,
                          const struct lg_layout *layout, uint64_t skip, uint64_t bytes)
{
    const uint32_t count = part->region_count;
    const lg_ref table = part->regions;
    int64_t low, high;

    if (skip > UINT64_MAX - bytes)
        return false;
    if (!part->memory.dynamic)
        return lg_window_fits(part->memory.bytes, offset, layout, skip + bytes);
    if (!lg_heap_holds(heap, table, count * sizeof(struct lg_region)))
        return false;

    const struct lg_region *regions = lg_at(heap, table);

    if (!layout)
        return is_attached(regions, count, offset + skip, bytes);
    return lg_layout_bounds(layout, skip + bytes, &low, &high) &&
           (is_attached(regions, count, offset + (uint64_t)low, (uint64_t)high - (uint64_t)low) ||
            blocks_are_attached(regions, count, offset, layout, skip, bytes));
}
