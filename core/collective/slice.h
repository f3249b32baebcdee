/* A slice on one node: the buffer that its ranks put their parts in and take the result from.
 *
 * Each of the node's members joins every slice and leaves it, and so does the engine if the team
 * has other nodes. A slice occupies a slot of the team's ring until all members have joined and the
 * engine has left. Its memory lasts until all have left. */
#pragma once

#include "core/collective/team.h"

enum lg_slice_stage {
    LG_SLICE_FILLING,
    LG_SLICE_FOLDING, /* All operands are in, and whoever is there reduces them in lanes. */
    LG_SLICE_READY    /* The data is the result. */
};

/* What its first member writes. Every other process uses a private copy. */
struct lg_slice_shape {
    struct lg_call call;
    uint64_t number; /* Among the team's slices. */
    uint64_t bytes;  /* Of the data, or of each operand. */
};

/* The data follows. For a reduction, that is an operand from each member, and the first becomes the
 * result. Parts lie in the order of the team's positions. If they vary, a table follows the data:
 * where each node's parts begin. */
struct lg_slice {
    alignas(LG_LINE) struct lg_slice_shape shape;
    uint32_t root_node;
    uint32_t index;           /* Within the call, and modulo its width. */
    _Atomic uint32_t missing; /* Of those for whom the slot is kept. */
    _Atomic uint32_t holders;
    _Atomic uint32_t stage;
    _Atomic uint32_t lanes_taken, lanes_done;
};

static inline char *lg_slice_data(struct lg_slice *slice)
{
    return (char *)(slice + 1);
}

/* How far apart a reduction's operands lie. */
static inline uint64_t lg_slice_stride(const struct lg_slice_shape *shape)
{
    return lg_round_up(shape->bytes, shape->bytes < LG_LINE ? sizeof(uint64_t) : LG_LINE);
}

static inline uint64_t lg_slice_data_bytes(const struct lg_team *team,
                                           const struct lg_slice_shape *shape)
{
    return lg_slice_stride(shape) * (lg_call_reduces(&shape->call) ? team->shape.locals : 1);
}

static inline uint64_t *lg_slice_edges(const struct lg_team *team, struct lg_slice *slice,
                                       const struct lg_slice_shape *shape)
{
    return (uint64_t *)(lg_slice_data(slice) + lg_slice_data_bytes(team, shape));
}

/* The slice at a ref that another process wrote, or nullptr if one of this shape does not fit
 * there.
 */
struct lg_slice *lg_slice_at(const struct lg_team *team, lg_ref ref,
                             const struct lg_slice_shape *shape);

/* A slice that nobody else knows yet, or nullptr if the heap is used up. */
struct lg_slice *lg_slice_new(const struct lg_team *team, const struct lg_slice_shape *shape,
                              uint32_t root_node, uint64_t index);
void lg_slice_free(const struct lg_team *team, struct lg_slice *slice,
                   const struct lg_slice_shape *shape);

/* Counts the caller as no longer missing, and frees the slot if nobody is. Returns how many are. */
uint32_t lg_slice_arrive(struct lg_team *team, struct lg_slice *slice, uint64_t number);

void lg_slice_leave(const struct lg_team *team, struct lg_slice *slice,
                    const struct lg_slice_shape *shape);

/* Moves to a later stage and tells those who wait. */
void lg_slice_reach(struct lg_team *team, struct lg_slice *slice, enum lg_slice_stage stage);

static inline enum lg_slice_stage lg_slice_stage(const struct lg_slice *slice)
{
    return atomic_load_explicit(&slice->stage, memory_order_acquire); /* C4, pairs with C3 */
}
