/* A rank's posted receives and unexpected messages. The holder of its token calls these.
 *
 * Both are hashed, wildcards included, so no operation depends on the length of a queue. Receives
 * are filed under their pattern, and a message tries the patterns that fit it. Messages are filed
 * under a kind of pattern from when a receive of that kind first looks past the oldest one. */
#pragma once

#include "core/request.h"

#define LG_PATTERNS 4 /* Bit 0: any source. Bit 1: any tag. */

struct lg_matcher {
    struct lg_table posted, unexpected;
    uint32_t posted_count[LG_PATTERNS];
    uint64_t next_order;
    lg_ref oldest;    /* Of all unexpected messages. */
    uint32_t indexed; /* Bit p: they are filed under pattern p. */
    /* These two may be read without the token. */
    _Atomic uint64_t unexpected_count, unexpected_ever;
};

/* How the record of every message starts. */
struct lg_envelope {
    struct lg_record head;
    struct lg_key key;
};

/* Functions that return int give 0, or -ENOMEM, after which the matcher must not be used. */

int lg_match_post(struct lg_heap *heap, struct lg_matcher *matcher, struct lugger_request *receive);
void lg_match_unpost(struct lg_heap *heap, struct lg_matcher *matcher,
                     struct lugger_request *receive);

/* Removes and returns the oldest receive that a message with this key matches, or nullptr. */
struct lugger_request *lg_match_take_receive(struct lg_heap *heap, struct lg_matcher *matcher,
                                             const struct lg_key *key);

/* `message` holds a record that starts with an envelope. */
int lg_match_add_message(struct lg_heap *heap, struct lg_matcher *matcher,
                         struct lg_block *message);
void lg_match_remove_message(struct lg_heap *heap, struct lg_matcher *matcher,
                             struct lg_block *message);

/* Finds the oldest message that matches, or nullptr. */
int lg_match_find_message(struct lg_heap *heap, struct lg_matcher *matcher,
                          const struct lg_key *pattern, struct lg_block **message);
