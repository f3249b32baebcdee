#include "core/progress.h"
#include "core/receive.h"
#include "core/send.h"
#include "core/token.h"

/* The token is held for about as long as it takes to copy this much. */
#define EFFORT_BYTES ((int64_t)(512 * LG_KIB))
#define RECORD_EFFORT_BYTES 1024

/* Returns the bytes that it sent in answer, or an error. */
static inline int64_t hear(struct lg_rank *rank, struct lg_parcel *parcel)
{
    if (parcel->head.from >= rank->node->shape.job_size)
        return -EPROTO;
    switch (parcel->head.type) {
    case LG_RECORD_EAGER:
    case LG_RECORD_OFFER:
    case LG_RECORD_PIECE:
    case LG_RECORD_REVOKE:
        return lg_receive_hear(rank, parcel);
    case LG_RECORD_MATCHED:
    case LG_RECORD_RESUME:
    case LG_RECORD_REVOKED:
        return parcel->head.bytes == sizeof(struct lg_signal) ? lg_send_hear(rank, parcel)
                                                              : -EPROTO;
    default:
        return -EPROTO;
    }
}

static void drain(struct lg_rank *rank)
{
    struct lg_ring *inbox = &rank->state->inbox;
    struct lg_node *node = rank->node;
    int64_t effort = EFFORT_BYTES, rc = 0;
    struct lg_parcel parcel;
    struct lg_error err;

    while (effort > 0 && (rc = lg_ring_peek(node->heap, inbox, &parcel, &err)) > 0) {
        lg_ring_pop(inbox, &parcel);
        if (lg_unlikely((rc = hear(rank, &parcel)) < 0)) {
            lg_error_set(&err, EPROTO,
                         "rank %u got a malformed record (type %u, %u bytes, from rank %u); look "
                         "for a stray write in the program",
                         rank->id, parcel.head.type, parcel.head.bytes, parcel.head.from);
            break;
        }
        lg_parcel_drop(node, &parcel);
        lg_ring_recycle(inbox);
        effort -= RECORD_EFFORT_BYTES + parcel.head.bytes + rc;
    }
    if (lg_unlikely(rc < 0)) {
        lg_node_fail(node, &err); /* An earlier cause stands. */
        return;
    }
    if (lg_unlikely(lg_load(&rank->state->deferred)) && !lg_node_is_engine(node)) {
        effort = EFFORT_BYTES;
        while (effort > 0 && (rc = lg_receive_deferred(rank)))
            effort -= RECORD_EFFORT_BYTES + rc;
    }
}

/* Returns true if something urgent may be left, perhaps behind a record that is unpublished. */
static bool settle_urgency(struct lg_rank_state *state)
{
    if (lg_likely(!lg_load(&state->urgent)))
        return false;
    lg_store(&state->urgent, 0);
    lg_fence(); /* U2, pairs with U1 in wake.c */
    return !lg_ring_is_empty(&state->inbox);
}

bool lg_progress(struct lg_rank *rank)
{
    bool urgent = false;

    if (!lg_token_try(rank))
        return false;
    if (lg_likely(!lg_node_failed(rank->node))) {
        drain(rank);
        urgent = settle_urgency(rank->state);
    }
    lg_token_release(rank);
    lg_node_alert(rank->node, rank->state, urgent);
    return true;
}
