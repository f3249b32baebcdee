/* Records: the unit that rings and frames carry.
 *
 * A short record lies in a ring or in a frame among others. A long one lies alone in a block of
 * the heap, and only the block's ref moves. Records hold no address or ref that the far node uses.
 * All nodes of a job have the same byte order. */
#pragma once

#include "core/heap.h"

/* Covers the segment, the records, the frames and the start-up messages. */
#define LG_PROTOCOL_VERSION 4

/* With all its headers, the longest record fits a block of 128 KiB, and two of the packets that TCP
 * hands to an adapter. Frames that spill into a third, or that are twice as long, move a third
 * more slowly. */
#define LG_PAYLOAD_MOST (124 * LG_KIB)
#define LG_RECORD_MOST (LG_PAYLOAD_MOST + 3 * LG_KIB + 2 * LG_LINE)

enum lg_record_type {
    /* These go to the inbox of rank `to`. */
    LG_RECORD_EAGER = 1,
    LG_RECORD_OFFER,
    LG_RECORD_PIECE,
    LG_RECORD_MATCHED,
    LG_RECORD_REVOKE,
    LG_RECORD_REVOKED,
    LG_RECORD_RESUME,
    /* These are for the engine of rank `to`. */
    LG_RECORD_JOB,
    LG_RECORD_WINDOW,
    LG_RECORD_COLLECTIVE,
    LG_RECORD_TYPES
};

/* The `op` of LG_RECORD_JOB. See daemon/engine/job.h. */
enum lg_job_op {
    LG_JOB_HELLO,
    LG_JOB_FINISH,
    LG_JOB_RELEASE,
    LG_JOB_GOODBYE,
    LG_JOB_FAIL /* A struct lg_error follows. */
};

enum lg_record_flag {
    /* Between nodes, later records without this flag may overtake this one. It overtakes none. */
    LG_RECORD_BULK = 1,
    /* Somebody waits for the addressee to act on it, so the engine does if the rank is away. */
    LG_RECORD_URGENT = 2
};

struct lg_record {
    uint32_t bytes; /* With this header. In a ring, writing it publishes the record. */
    uint8_t type;
    uint8_t op; /* For the type's own use. */
    uint16_t flags;
    uint32_t to, from; /* Ranks of the job. */
};

struct lg_link {
    lg_ref next, prev;
};

#define LG_BLOCK_LINKS 5

/* A record follows directly. */
struct lg_block {
    lg_ref next;       /* For whoever holds the block. */
    uint32_t capacity; /* Bytes of heap, with this header. */
    lg_ref stream;     /* The send whose window this block occupies, or 0. */
    uint32_t ticket;   /* For whoever holds the block. */
    union {
        struct lg_link links[LG_BLOCK_LINKS]; /* While it is an unexpected message. */
        uint64_t frame_room[6];               /* On the wire: ends in the frame's header. */
    };
};
static_assert(sizeof(struct lg_block) == LG_LINE, "a block's record starts on a line");
static_assert(sizeof(struct lg_block) + LG_RECORD_MOST <= 128 * LG_KIB, "see LG_PAYLOAD_MOST");

static inline struct lg_record *lg_block_record(struct lg_block *block)
{
    return (struct lg_record *)(block + 1);
}

/* A record on its way to a handler. */
struct lg_parcel {
    struct lg_record head;  /* A private, checked copy: other processes can write to `record`. */
    const void *record;     /* head.bytes bytes, aligned to 8, valid until the handler returns. */
    struct lg_block *block; /* Holds `record`, or is nullptr. See lg_parcel_keep(). */
};
