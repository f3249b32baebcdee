/* The receiver's side of messages, for the holder of the rank's token. A function that returns an
 * error has failed the job, except that -EPROTO only reports a malformed record. */
#pragma once

#include "core/message.h"

/* An offered message, for as long as pieces are to come or it waits for its receive. */
struct lg_arrival {
    uint64_t coming_bytes;
    lg_ref request;         /* Once it is matched. */
    lg_ref message;         /* Its offer, while that is in the matcher. */
    struct lg_queue parked; /* Pieces that came before the match. */
};

/* `request` has its buffer and key. */
int lg_receive_post(struct lg_rank *rank, struct lugger_request *request);

void lg_receive_cancel(struct lg_rank *rank, struct lugger_request *request);

/* Returns 1 and describes the oldest message that matches, or returns 0. With `taken` not nullptr,
 * it takes the message out of matching, for lg_receive_taken(). */
int lg_receive_probe(struct lg_rank *rank, const struct lg_key *pattern,
                     struct lugger_status *status, lg_ref *taken);
int lg_receive_taken(struct lg_rank *rank, struct lugger_request *request, lg_ref message);

/* For a message from the rank to itself, which then needs no record. Returns the receive that it
 * matches, with its status set, for the caller to fill and finish; or nullptr. */
struct lugger_request *lg_receive_claim(struct lg_rank *rank, const struct lg_key *key,
                                        uint64_t bytes);

/* Takes an EAGER, OFFER, PIECE or REVOKE record. */
int lg_receive_hear(struct lg_rank *rank, struct lg_parcel *parcel);

/* For the rank itself: stores one deferred record, and returns its length, or 0 if none is left. */
uint32_t lg_receive_deferred(struct lg_rank *rank);
