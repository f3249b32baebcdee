/* Frames: what engines send each other. A header is followed by records, each padded to 8 bytes.
 *
 * A frame lies in a block, with its header at the end of `frame_room`. So a block that holds one
 * long record is sent as it is, and a received one is handed to a rank as it is. */
#pragma once

#include "core/control.h"

enum lg_frame_flag {
    LG_FRAME_PING = 1 /* Asks for an acknowledgement at once. */
};

struct lg_frame {
    uint16_t version, flags;
    uint32_t from; /* A node. */
    struct lg_job_key key;
    uint32_t sequence; /* Counts the frames that hold records. */
    uint32_t taken; /* Counts the cost of the frames that `from` has parsed of the addressee's. */
    uint32_t pressure; /* Counts changes, and is odd while `from` is pressed. */
    uint32_t bytes;    /* Of the records. */
};
static_assert(sizeof(struct lg_frame) <= sizeof(((struct lg_block *)0)->frame_room), "it fits");

static inline struct lg_frame *lg_frame_of(struct lg_block *block)
{
    return (struct lg_frame *)lg_block_record(block) - 1;
}

static inline uint32_t lg_frame_padded(uint32_t record_bytes)
{
    return (uint32_t)lg_round_up(record_bytes, 8);
}

/* What a frame takes of its sender's window. The floor limits the number of frames. */
static inline uint32_t lg_frame_cost(uint32_t bytes)
{
    return (uint32_t)lg_max(bytes, 4 * LG_KIB);
}
