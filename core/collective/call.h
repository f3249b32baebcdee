/* A collective call, and how it is cut into slices.
 *
 * A slice is a small collective of its own, with a buffer on each node. Every rank works out the
 * same slices from what all of them know. */
#pragma once

#include "core/layout.h"
#include "core/reduce.h"

enum lg_call_kind {
    LG_CALL_BARRIER,
    LG_CALL_BROADCAST,
    LG_CALL_ALLGATHER,
    LG_CALL_ALLTOALL,
    /* These reduce. */
    LG_CALL_REDUCE,
    LG_CALL_ALLREDUCE,
    LG_CALL_REDUCE_SCATTER,
    LG_CALL_KINDS
};

/* What all members agree on. It has no padding, so memcmp() compares it. */
struct lg_call {
    uint8_t kind;
    uint8_t type, op; /* 0 unless it reduces. */
    uint8_t varied;   /* Whether the parts of an allgather or a reduce-scatter differ in size. */
    int32_t root;     /* 0 unless it has one. */
    uint64_t bytes;   /* Of the data. Where that has parts: of each, or of all if they vary. */
};

/* Where one member's part lies in a buffer that has a part for each. */
struct lg_part {
    int64_t displacement; /* In bytes. */
    uint64_t bytes;
};
