/* The wire: ordered, flow-controlled streams of records between engines, over a fabric.
 *
 * Records for one node gather in a frame until the next flush. Credit returns when a frame is
 * parsed, so a slow rank never stops the wire. A fault fails the job, and names the peer. */
#pragma once

#include "core/block.h"
#include "daemon/fabric/fabric.h"

struct lg_wire;

/* Takes a record whose `to` is a rank of this node and whose `from` is one of the job. */
typedef void lg_wire_sink(void *arg, struct lg_parcel *parcel);

struct lg_wire_options {
    struct lg_node *node;
    struct lg_fabric *fabric;
    struct lg_job_key key;
    uint64_t peer_timeout_ns;
    lg_wire_sink *sink;
    void *sink_arg;
};

int lg_wire_open(const struct lg_wire_options *options, struct lg_wire **wire,
                 struct lg_error *err);
void lg_wire_close(struct lg_wire *wire); /* Leaves the fabric open, but unfit for more use. */

/* Queues a record for the node of head.to, and keeps the parcel's block if that saves a copy. */
void lg_wire_put(struct lg_wire *wire, struct lg_parcel *parcel);

/* These return whether they did anything. */
bool lg_wire_flush(struct lg_wire *wire, uint64_t now_ns);
bool lg_wire_poll(struct lg_wire *wire);

uint64_t lg_wire_deadline(const struct lg_wire *wire); /* For the next flush. */

/* Bytes of heap that wait to be sent to a node. Those of pieces are limited by their sends. */
uint64_t lg_wire_backlog(const struct lg_wire *wire, uint32_t node, bool with_pieces);

/* Exchanges heartbeats with a node even when there is no work for it. */
void lg_wire_watch(struct lg_wire *wire, uint32_t node);

/* For the end of a job. */

/* A node that is not watched may now leave before we learn that it may. An error on the way to it
 * fails the job only if lg_wire_narrow() does not follow within the peer timeout. */
void lg_wire_finish(struct lg_wire *wire);
/* From now on, nodes that are not watched may be gone, and get nothing more. */
void lg_wire_narrow(struct lg_wire *wire);
/* The node may go once it has what is queued, and acknowledges that at once. */
void lg_wire_dismiss(struct lg_wire *wire, uint32_t node);
/* Whether the node has acknowledged all and is owed nothing, or else is dismissed and gone. */
bool lg_wire_is_settled(const struct lg_wire *wire, uint32_t node);
bool lg_wire_is_gone(const struct lg_wire *wire, uint32_t node);
/* Forgets what has not been sent. */
void lg_wire_discard(struct lg_wire *wire);
