#include "core/collective/slice.h"

static uint64_t footprint(const struct lg_team *team, const struct lg_slice_shape *shape)
{
    const uint64_t edges = shape->call.varied ? team->shape.spread.nodes : 0;

    return sizeof(struct lg_slice) + lg_slice_data_bytes(team, shape) + edges * sizeof(uint64_t);
}

struct lg_slice *lg_slice_at(const struct lg_team *team, lg_ref ref,
                             const struct lg_slice_shape *shape)
{
    if (shape->bytes > LG_HEAP_MOST_BYTES ||
        !lg_heap_holds(team->heap, ref, footprint(team, shape)))
        return nullptr;
    return lg_at(team->heap, ref);
}

struct lg_slice *lg_slice_new(const struct lg_team *team, const struct lg_slice_shape *shape,
                              uint32_t root_node, uint64_t index)
{
    const uint32_t takers = team->shape.locals + (team->shape.spread.nodes > 1);
    const lg_ref ref = lg_heap_alloc(team->heap, footprint(team, shape));

    if (!ref)
        return nullptr;
    struct lg_slice *slice = lg_at(team->heap, ref);

    *slice = (struct lg_slice){.shape = *shape,
                               .root_node = root_node,
                               .index = (uint32_t)index,
                               .missing = takers,
                               .holders = takers};
    return slice;
}

void lg_slice_free(const struct lg_team *team, struct lg_slice *slice,
                   const struct lg_slice_shape *shape)
{
    lg_heap_free(team->heap, lg_ref_of(team->heap, slice), footprint(team, shape));
}

uint32_t lg_slice_arrive(struct lg_team *team, struct lg_slice *slice, uint64_t number)
{
    /* C1, pairs with itself: the last to arrive sees every member's part. */
    const uint32_t missing =
        atomic_fetch_sub_explicit(&slice->missing, 1, memory_order_acq_rel) - 1;

    if (!missing)
        lg_team_free_slot(team, number);
    return missing;
}

void lg_slice_leave(const struct lg_team *team, struct lg_slice *slice,
                    const struct lg_slice_shape *shape)
{
    /* C2, pairs with itself: everyone has finished reading before the memory is used again. */
    if (atomic_fetch_sub_explicit(&slice->holders, 1, memory_order_acq_rel) == 1)
        lg_slice_free(team, slice, shape);
}

void lg_slice_reach(struct lg_team *team, struct lg_slice *slice, enum lg_slice_stage stage)
{
    /* C3, pairs with C4: the operands, or the result, come first. */
    atomic_store_explicit(&slice->stage, stage, memory_order_release);
    lg_team_signal(team);
}
