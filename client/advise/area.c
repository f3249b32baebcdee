#include "client/advise/area.h"

#include "client/advise/hash.h"
#include "client/mpi/flatten.h"

#include <stdlib.h>

#define LEAST_DECODED_BYTES 1024 /* For less, decoding a type costs as much as sending it. */
#define USES_PER_DRAW 64
#define EDGE_BYTES 128

struct shape {
    MPI_Count size, low, span, extent;
};

/* A handle may come to stand for another type. If that has the same shape, a sample misses. */
static thread_local struct drawn {
    MPI_Datatype type;
    struct shape shape;
    uint64_t uses;
    int64_t offsets[2];
} drawn[16];

static struct shape shape_of(MPI_Datatype type, MPI_Count count)
{
    struct shape shape = {};
    MPI_Count bound;

    PMPI_Type_size_x(type, &shape.size);
    PMPI_Type_get_true_extent_x(type, &shape.low, &shape.span);
    if (count > 1)
        PMPI_Type_get_extent_x(type, &bound, &shape.extent);
    return shape;
}

static void draw_offsets(struct drawn *entry)
{
    const uint64_t size = (uint64_t)entry->shape.size;
    const uint64_t packed[] = {size / 2, lg_mix(entry->uses, size) % size};
    struct lg_flat_type flat;

    entry->offsets[0] = entry->offsets[1] = entry->shape.low;
    if (lg_mpi_flatten(entry->type, &flat) < 0)
        return;
    for (size_t i = 0; i < LG_COUNT(packed); i++) {
        struct iovec block;
        size_t blocks = 1;

        if (lg_layout_list(flat.layout, 0, packed[i], 1, &block, &blocks))
            entry->offsets[i] = (intptr_t)block.iov_base;
    }
    free(flat.layout);
}

static void find_inner_bytes(struct lg_area *area, uint64_t address, uint64_t count,
                             MPI_Datatype type, const struct shape *shape)
{
    struct drawn *entry = &drawn[lg_mix(lg_mpi_key(type), 0) % LG_COUNT(drawn)];

    if (entry->type != type || memcmp(&entry->shape, shape, sizeof(*shape)) != 0)
        *entry = (struct drawn){.type = type, .shape = *shape, .offsets = {shape->low, shape->low}};
    if (shape->size != shape->span && area->bytes >= LEAST_DECODED_BYTES &&
        entry->uses % USES_PER_DRAW == 0)
        draw_offsets(entry);
    entry->uses++;
    area->inner[0] = address + count / 2 * shape->extent + entry->offsets[0];
    area->inner[1] = address + lg_mix(entry->uses, 0) % count * shape->extent + entry->offsets[1];
}

struct lg_area lg_area_of(const void *address, MPI_Count count, MPI_Datatype type)
{
    struct lg_area area = {};

    if (count <= 0)
        return area;

    const struct shape shape = shape_of(type, count);

    area.bytes = (uint64_t)(count * shape.size);
    if (!area.bytes || shape.extent < 0)
        return area;
    area.low = (uintptr_t)address + shape.low;
    area.high = area.low + (count - 1) * shape.extent + shape.span;
    if (area.high - area.low != area.bytes)
        find_inner_bytes(&area, (uintptr_t)address, (uint64_t)count, type, &shape);
    return area;
}

void lg_area_add(struct lg_area *area, const void *address, MPI_Count count, MPI_Aint displacement,
                 MPI_Datatype type)
{
    MPI_Count bound, extent;

    if (count <= 0)
        return;
    PMPI_Type_get_extent_x(type, &bound, &extent);

    struct lg_area part =
        lg_area_of((const void *)((uintptr_t)address + displacement * extent), count, type);

    if (!area->high || !part.high) {
        part.bytes += area->bytes;
        *area = part;
        return;
    }
    area->bytes += part.bytes;
    area->low = lg_min(area->low, part.low);
    area->high = lg_max(area->high, part.high);
    if (area->high - area->low == area->bytes) {
        area->inner[0] = area->inner[1] = 0;
    } else {
        area->inner[0] = area->inner[1] ? area->inner[1] : area->low;
        area->inner[1] = part.inner[0] ? part.inner[0] : part.low + part.bytes / 2;
    }
}

void lg_area_shorten(struct lg_area *area, uint64_t bytes)
{
    if (bytes >= area->bytes)
        return;
    if (bytes && area->high && !area->inner[0])
        *area = (struct lg_area){bytes, area->low, area->low + bytes, {}};
    else
        *area = (struct lg_area){.bytes = bytes};
}

static bool has_byte(const struct lg_area *area, uint64_t address)
{
    if (area->inner[0])
        return address == area->low || address == area->high - 1;
    return address >= area->low && address < area->high;
}

bool lg_areas_overlap(const struct lg_area *a, const struct lg_area *b)
{
    return a->high && b->high &&
           (has_byte(a, b->low) || has_byte(a, b->high - 1) || has_byte(b, a->low) ||
            has_byte(b, a->high - 1));
}

void lg_area_choose_bytes(const struct lg_area *area, uint64_t draw,
                          uint64_t addresses[LG_WATCHPOINTS])
{
    const uint64_t span = area->high - area->low, random = lg_mix(draw, span);
    /* Loops often leave out a few elements at each end. */
    const uint64_t edge = lg_min(span - 1, EDGE_BYTES / 2 + random % (EDGE_BYTES / 2));
    const uint64_t offsets[] = {edge, span - 1 - edge, random % span, random % span};

    addresses[0] = area->low;
    addresses[1] = area->high - 1;
    addresses[2] = area->inner[0] ? area->inner[0] : area->low + span / 2;
    addresses[3] = area->inner[0] ? area->inner[1] : area->low + offsets[draw % LG_COUNT(offsets)];
}
