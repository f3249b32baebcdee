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

/* How the members of a communicator lie on nodes. */
struct lg_spread {
    uint32_t size, nodes;
    uint32_t widest; /* The most members on any node. */
};

static inline bool lg_call_reduces(const struct lg_call *call)
{
    return call->kind >= LG_CALL_REDUCE;
}

static inline bool lg_call_has_parts(const struct lg_call *call)
{
    return call->kind == LG_CALL_ALLGATHER || call->kind == LG_CALL_REDUCE_SCATTER;
}

/* The bytes that no cut may split. */
static inline uint32_t lg_call_unit(const struct lg_call *call)
{
    return lg_call_reduces(call) ? lg_type_bytes(call->type) : 1;
}

/* 0 for a call that moves no data and so does nothing. */
uint64_t lg_call_slices(const struct lg_call *call, const struct lg_spread *spread);

#define LG_ALLTOALL_MOST_NODES 32

/* An alltoall is always one slice, and so a call only up to a limit. */
bool lg_alltoall_fits(uint64_t bytes, const struct lg_spread *spread);

/* Whether every node gets the whole matrix, which for tiny parts saves messages. */
bool lg_alltoall_is_gathered(uint64_t bytes, const struct lg_spread *spread);

/* For a call that another process wrote. */
bool lg_call_is_valid(const struct lg_call *call, const struct lg_spread *spread);

/* Words for a message, such as "a broadcast of 8 bytes with root 2". Returns `text`. */
#define LG_CALL_TEXT_BYTES 96
const char *lg_call_describe(const struct lg_call *call, char text[LG_CALL_TEXT_BYTES]);

#define LG_CALLS_MUST_MATCH                                                                      \
    "all ranks of a communicator must make the same collective calls, with matching counts, or " \
    "else run with --native collectives"
#define LG_COLLECTIVE_DAMAGED                                                                  \
    "the shared memory of a collective has been overwritten; look for a stray pointer in the " \
    "program"

struct lg_cut {
    uint64_t offset, bytes;
};

/* Piece `index` of `pieces` nearly equal ones. The last ones may be empty. */
static inline struct lg_cut lg_cut(uint64_t bytes, uint32_t unit, uint64_t index, uint64_t pieces)
{
    if (lg_likely(pieces == 1))
        return (struct lg_cut){0, bytes};
    const uint64_t share = (bytes / unit + pieces - 1) / pieces * unit;
    const uint64_t offset = lg_min(index * share, bytes);

    return (struct lg_cut){offset, lg_min(share, bytes - offset)};
}
