/* The records of type LG_RECORD_COLLECTIVE. Their `op` tells them apart. */
#pragma once

#include "core/collective/call.h"
#include "core/record.h"

enum lg_collective_op {
    /* From a rank to its engine. */
    LG_COLLECTIVE_RUN = 1, /* The object is a slice: run its schedule. */
    LG_COLLECTIVE_LEND,    /* The object is a loan: work on its task. */
    LG_COLLECTIVE_CLOSE,   /* The rank has finished with the team. */
    /* Between engines. */
    LG_COLLECTIVE_PIECE
};

struct lg_collective_order {
    struct lg_record head;
    uint64_t team_id;
    lg_ref team, object;
};

/* All or part of what one step sends. The data follows. */
struct lg_collective_piece {
    struct lg_record head;
    uint64_t team_id;
    uint64_t number; /* Of the slice. */
    struct lg_call call;
    uint64_t offset; /* Within the step's range. */
    uint32_t node;   /* The sender's, in the team. */
    uint32_t round;
};
static_assert(sizeof(struct lg_collective_piece) == LG_LINE, "a block's data starts on a line");
