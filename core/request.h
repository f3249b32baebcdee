/* An operation in flight. It lies in the segment, so that the engine can finish it. */
#pragma once

#include "core/layout.h"
#include "core/record.h"
#include "core/table.h"

#include <lugger.h>

/* The low bits of a context select one of a communicator's separate message spaces. */
enum lg_channel {
    LG_CHANNEL_USER,
    LG_CHANNEL_COLLECTIVE,
    LG_CHANNEL_WINDOW
};
#define LG_CHANNELS 4

enum lg_request_kind {
    LG_REQUEST_SEND,
    LG_REQUEST_RECEIVE,
    /* These cannot be cancelled. */
    LG_REQUEST_COLLECTIVE, /* Of lugger.h. Its loan, not `done`, tells how far it is. */
    LG_REQUEST_OTHER
};

struct lugger_request {
    alignas(LG_LINE) lg_ref next; /* While unused. */
    _Atomic uint32_t done;
    struct lugger_status status; /* Valid once done. */
    struct lg_buffer buffer;
    uint32_t kind;
    bool posted; /* A receive that waits for its message. */
    struct lg_key key;
    struct lg_link link;
    union {
        uint64_t order;   /* While posted: among the rank's receives. */
        uint64_t missing; /* Once matched: bytes of the message that are still to be stored. */
        uint64_t stream;  /* A send's id. */
        struct lg_loan *loan;
    };
};

/* The last access by whoever finishes it, who then calls lg_rank_wake(). */
static inline void lg_request_finish(struct lugger_request *request)
{
    /* Q1, pairs with Q2: status and data come first. */
    atomic_store_explicit(&request->done, 1, memory_order_release);
}

static inline bool lg_request_done(const struct lugger_request *request)
{
    /* Q2, pairs with Q1 */
    const bool done = atomic_load_explicit(&request->done, memory_order_acquire);

    LG_AFTER_THE_ENGINE();
    return done;
}
