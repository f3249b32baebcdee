/* The records of a point-to-point message.
 *
 * A short message is one EAGER record: an envelope and the data. A longer one is an OFFER with the
 * first part of the data, and then PIECEs. The sender pushes them without waiting for a match,
 * unless a node is pressed. The receiver says MATCHED only if the sender may be waiting for it. */
#pragma once

#include "core/post.h"

enum lg_offer_op {
    LG_OFFER_STREAMED = 1,   /* The sender may hold pieces back until the match. */
    LG_OFFER_SYNCHRONOUS = 2 /* The send finishes only on the match. */
};

enum lg_piece_op {
    LG_PIECE_ASKS =
        1 /* For MATCHED once more, which tells the sender that the receiver keeps up. */
};

struct lg_offer {
    struct lg_envelope envelope;
    uint64_t id;    /* Unique among the sender's messages. */
    uint64_t bytes; /* Of the whole message. */
};

struct lg_piece {
    struct lg_record head;
    uint64_t id, offset;
};

/* The length of the message that an EAGER or OFFER record starts. */
static inline uint64_t lg_message_bytes(const struct lg_parcel *parcel)
{
    return parcel->head.type == LG_RECORD_EAGER ? parcel->head.bytes - sizeof(struct lg_envelope)
                                                : ((const struct lg_offer *)parcel->record)->bytes;
}

/* Sends a signal to a rank, on behalf of `rank`. */
static inline void lg_message_notify(struct lg_rank *rank, uint32_t to, enum lg_record_type type,
                                     uint16_t flags, uint64_t id)
{
    lg_post_signal(rank->node, &rank->state->outbox,
                   (struct lg_record){.type = type, .flags = flags, .to = to, .from = rank->id},
                   id);
}

/* Fails the job, since the heap has no room for the rank's tables. */
int lg_message_no_memory(struct lg_rank *rank);
