/* The LG_RECORD_WINDOW records, and the origin's shared state that replies go to.
 *
 * A rank sends orders to a target's engine, which carries out those of one origin for one part in
 * the order sent. An order that names an answer gets a reply, which therefore confirms every
 * earlier order too. The origin's engine handles the reply, so neither rank has to be present. */
#pragma once

#include "core/record.h"
#include "core/window/part.h"

/* A record's `op`. */
enum lg_window_record {
    LG_WINDOW_ORDER,
    LG_WINDOW_REPLY
};

/* What an order does around its action, in this order. */
enum lg_window_step {
    LG_STEP_LOCK = 1,
    LG_STEP_DESCRIBE = 2, /* In place of an action: fetches a struct lg_window_shape. */
    LG_STEP_UNLOCK = 4,
    LG_STEP_COMPLETE = 8 /* Ends an access epoch that the target has posted. */
};

struct lg_window_shape {
    uint64_t bytes, unit;
};

/* A short layout goes whole with each piece. In place of a longer one, a piece lists its blocks. */
#define LG_ORDER_LAYOUT_MOST (3 * LG_KIB)
#define LG_ORDER_BLOCKS_MOST 2048

struct lg_order_block {
    int32_t offset; /* From the order's. */
    uint32_t bytes;
};

/* The target's layout or blocks follow, in `layout_bytes`, and then the action's input. */
struct lg_window_order {
    struct lg_record head;
    uint64_t context;
    uint64_t offset; /* Of the target buffer, in bytes from the start of the part. */
    uint64_t skip;   /* Packed bytes of that buffer before this piece. */
    uint32_t bytes, layout_bytes;
    uint32_t receipts, answer; /* The reply returns these. No answer: only a fault gets one. */
    struct lg_window_action action;
    uint8_t steps;
    uint16_t lock; /* enum lg_lock_kind */
    uint16_t lists_blocks;
};

static_assert(sizeof(struct lg_window_order) + LG_ORDER_LAYOUT_MOST + LG_PAYLOAD_MOST <=
                  LG_RECORD_MOST,
              "an order is one record");

/* What was fetched follows. */
struct lg_window_reply {
    struct lg_record head;
    uint64_t context;
    uint32_t receipts, answer;
    int32_t error;
    uint32_t reserved;
};

/* One for each target that a rank sends orders to. The origin's engine counts the answers. */
struct lg_window_receipts {
    uint64_t context; /* 0 once the window is freed. */
    uint32_t origin, target;
    _Atomic int32_t fault; /* The first error that no request has reported. */
    _Atomic uint64_t answered;
};

/* Where a reply goes. The origin owns it, and leaves it alone until it is counted as answered. */
struct lg_window_answer {
    lg_ref next;     /* For the origin. */
    lg_ref receipts; /* With `number`, tells the answer from whatever else a reply may name. */
    uint64_t number; /* Counts the target's answers, from 0. */
    struct lg_buffer result;
    uint64_t skip; /* Packed bytes of `result` before this piece. */
    uint32_t bytes;
    lg_ref request;    /* To finish, or 0. */
    bool staged;       /* The data goes to `data`, and the origin copies it from there. */
    bool failed;       /* By the engine: there is no data. */
    bool frees_layout; /* For the origin: this is the last piece to use result.layout. */
    alignas(8) char data[];
};
