/* A rank's part of a window, and the operations on it. The part's engine runs this code for other
 * nodes, and ranks of the part's own node run it themselves.
 *
 * A part lies in the segment. It never leaves its rank's directory and is only ever reused as a
 * part, so a lookup takes no lock. */
#pragma once

#include "core/memory.h"
#include "core/reduce.h"
#include "core/window/lock.h"

/* A range of a rank's address space. */
struct lg_region {
    uint64_t address, bytes;
};

/* What a rank gives to a window. */
struct lg_window_memory {
    uint64_t address, bytes; /* Both 0 for a dynamic window, whose offsets are addresses. */
    uint32_t unit;           /* Bytes in a step of displacement. */
    bool dynamic;
};

struct lg_window_part {
    _Atomic uint64_t context; /* Names the window on all of its ranks. 0: the part is unused. */

    /* The owner writes these before it publishes `context`. */
    struct lg_window_memory memory;
    uint64_t heap_address; /* Where the owner maps the segment. */
    pid_t pid;
    lg_ref next;

    /* What is attached to a dynamic window, in order of address. The guard covers it. */
    lg_ref regions;
    uint32_t region_count, region_room;

    /* Access epochs that origins have completed here, ever. */
    _Atomic uint32_t completions;

    alignas(LG_LINE) struct lg_guard guard;
    struct lg_window_lock lock; /* Last: its length depends on the node's ranks. */
};

/* The directory, which `windows` in the owner's struct lg_rank_state names. */

/* Owner only, one thread at a time. Returns nullptr if the heap is used up. */
struct lg_window_part *lg_window_part_open(struct lg_heap *heap, _Atomic lg_ref *directory,
                                           uint32_t node_ranks, uint64_t context,
                                           const struct lg_window_memory *memory);

/* Owner only, once no operation on the part is in flight anywhere. */
void lg_window_part_close(struct lg_heap *heap, struct lg_window_part *part);

/* Any process of the node. Returns nullptr if the rank has no such window. */
struct lg_window_part *lg_window_part_find(struct lg_heap *heap, _Atomic lg_ref *directory,
                                           uint64_t context);

/* Ends an origin's access epoch. Afterwards the caller wakes the owner. */
static inline void lg_window_part_complete(struct lg_window_part *part)
{
    /* E1, pairs with E2 in client/window/epoch.c: the epoch's operations come first. */
    atomic_fetch_add_explicit(&part->completions, 1, memory_order_release);
}

/* Dynamic windows. The caller holds the guard. */

/* Returns -EEXIST if the region overlaps another, or -ENOMEM. */
int lg_window_part_attach(struct lg_heap *heap, struct lg_window_part *part,
                          struct lg_region region);
/* Returns -ENOENT if no region starts there. */
int lg_window_part_detach(struct lg_heap *heap, struct lg_window_part *part, uint64_t address);

/* Ranges. */

/* Whether the first `bytes` packed bytes of a buffer at `offset` lie within `size` bytes. */
static inline bool lg_window_fits(uint64_t size, uint64_t offset, const struct lg_layout *layout,
                                  uint64_t bytes)
{
    int64_t low, high;

    if (!layout)
        return offset <= size && bytes <= size - offset;
    return lg_layout_bounds(layout, bytes, &low, &high) && !ckd_add(&low, low, (int64_t)offset) &&
           !ckd_add(&high, high, (int64_t)offset) && low >= 0 && (uint64_t)high <= size;
}

/* Whether the part holds `bytes` packed bytes, from `skip` on, of a buffer at `offset`. For a
 * dynamic window the caller holds the guard. */
bool lg_window_part_holds(struct lg_heap *heap, const struct lg_window_part *part, uint64_t offset,
                          const struct lg_layout *layout, uint64_t skip, uint64_t bytes);

/* Operations. */

enum lg_window_verb {
    LG_WINDOW_NOTHING, /* Only has its range checked. */
    LG_WINDOW_PUT,
    LG_WINDOW_GET,
    /* These are atomic: whoever applies them holds the guard. */
    LG_WINDOW_ACCUMULATE,
    LG_WINDOW_FETCH, /* An accumulate that gives the old contents. */
    LG_WINDOW_SWAP,  /* Takes two elements: the new value, and the one to compare with. */
    LG_WINDOW_VERBS
};

struct lg_window_action {
    uint8_t verb;
    uint8_t type, op; /* For an accumulate or a fetch. See core/reduce.h. */
};

static inline bool lg_window_is_atomic(struct lg_window_action action)
{
    return action.verb >= LG_WINDOW_ACCUMULATE;
}

static inline bool lg_window_fetches(struct lg_window_action action)
{
    return action.verb == LG_WINDOW_GET || action.verb >= LG_WINDOW_FETCH;
}

/* The bytes that go to the target, for an action on `bytes` of its memory. */
static inline uint64_t lg_window_input_bytes(struct lg_window_action action, uint64_t bytes)
{
    if (action.verb == LG_WINDOW_SWAP)
        return 2 * bytes;
    if (action.verb == LG_WINDOW_PUT)
        return bytes;
    return lg_window_is_atomic(action) && action.op != LUGGER_NO_OP ? bytes : 0;
}

/* The length of the next piece, of `most` bytes at most. It splits no element of an atomic action.
 */
static inline uint64_t lg_window_cut(struct lg_window_action action, uint64_t left, uint64_t most)
{
    if (left <= most)
        return left;
    return lg_window_is_atomic(action) ? most - most % lg_type_bytes(action.type) : most;
}

/* Takes any numbers. */
bool lg_window_action_is_valid(struct lg_window_action action, uint64_t bytes);

/* Both apply a valid action to a range that has been checked. `in` and `out` are packed. */

/* To contiguous memory of this process. */
void lg_window_apply_here(struct lg_window_action action, void *target, size_t bytes,
                          const void *in, void *out);

/* To the packed bytes of `target` from `skip` on. It fails as lg_memory_read() does. */
int lg_window_apply(struct lg_window_action action, const struct lg_memory *memory,
                    const struct lg_buffer *target, uint64_t skip, size_t bytes, const void *in,
                    void *out);
