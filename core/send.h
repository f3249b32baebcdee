/* The sender's side of messages. A function that returns an error has failed the job. */
#pragma once

#include "core/message.h"

struct lg_send {
    struct lg_key key;
    const struct lg_buffer *buffer;
    uint32_t to; /* A rank of the job. */
    bool synchronous;
    bool quiet; /* As for lg_post_commit(), if it is one record. */
};

/* What is left of a send. It is in the rank's `streams` until its request finishes. */
struct lg_stream {
    struct lg_credit credit;
    uint64_t sent_bytes, asked_bytes; /* How far it is, and how far it was when it last asked. */
    lg_ref request;
    uint32_t to;
    lg_ref next_in_line;
    uint8_t unanswered;
    bool synchronous, matched, revoking, in_line, has_pass;
};
static_assert(sizeof(struct lg_stream) <= LG_LINE, "see struct lg_credit");

/* For the rank, without its token. Returns 1 if it has sent all, or 0 if this needs a stream. */
int lg_send_at_once(struct lg_rank *rank, const struct lg_send *send);

/* The rest are for the holder of the token. */

int lg_send_start(struct lg_rank *rank, const struct lg_send *send, struct lugger_request *request);

/* Takes a MATCHED, RESUME or REVOKED record. Returns the bytes that it went on to send. */
int64_t lg_send_hear(struct lg_rank *rank, const struct lg_parcel *parcel);

uint64_t lg_send_progress(struct lg_rank *rank, const struct lugger_request *request); /* Bytes. */

/* Copies some more of the data to the heap, beyond the send's window but within the budget.
 * Returns the bytes copied, which is 0 when that has no more use. */
int64_t lg_send_hurry(struct lg_rank *rank, struct lugger_request *request);

void lg_send_cancel(struct lg_rank *rank, struct lugger_request *request);
