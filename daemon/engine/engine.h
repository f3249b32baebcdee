/* The engine: moves records between a node's ranks, its handlers and the wire, on one thread.
 *
 * It makes no system call of its own to wait and reads no clock, so that a simulation can run many
 * engines in one process. */
#pragma once

#include "core/post.h"

struct lg_fabric;
struct lg_habits;
struct lg_job_key;
struct lg_wire;

struct lg_engine {
    struct lg_node *node;
    struct lg_rank *ranks; /* By local number. Their `memory` reaches each rank's buffers. */
    struct lg_wire *wire;  /* nullptr in a job of one node. */
    uint64_t now_ns;       /* At the start of this pass. */
    uint64_t spare_ns;     /* All the time until then in which it kept no rank from running. */
    uint64_t due_ns;       /* A step may lower this, to have another pass by then. */
    struct lg_queue loopback;
    struct lg_habits *habits; /* By local number. */
    uint64_t stand_in_ns;     /* When a rank that has just left will count as away, or LG_NEVER. */
    void *handler_states[LG_RECORD_TYPES];
    bool over; /* The job has ended or failed, and the other nodes know. */

    /* What the latest pass did, for the idle policy. */
    bool worked;    /* Anything at all. */
    bool bursting;  /* It took records from a rank that may be about to send more. */
    bool delivered; /* It got records from the wire, */
    bool trickling; /* of which one filled a frame, so that the next may be right behind, */
    bool needed;    /* and another node may have been waiting for it to act on one. */
    bool served;    /* It did something for its ranks or its handlers. */
};

/* Serves the records of one type. A function that returns an error fails the job with it. */
struct lg_handler {
    int (*open)(struct lg_engine *engine, void **state, struct lg_error *err);
    /* head.to is a rank of this node, and head.from one of the job. The rest is unchecked. */
    int (*handle)(void *state, struct lg_parcel *parcel, struct lg_error *err);
    /* May be nullptr. Runs in every pass, also in the last before a sleep, so a rank may write to
     * shared memory and call lg_node_ring() instead of sending a record. Does a bounded amount of
     * work, and returns 0 if there was none. */
    int (*step)(void *state, struct lg_error *err);
    void (*close)(void *state);
};

extern const struct lg_handler *const lg_handlers[LG_RECORD_TYPES]; /* See handlers.c. */

/* For handlers. */

/* Starts a record, for any node. One for this engine is handled later in the pass or in the next.
 * Commit it before beginning another. Returns the whole record, or nullptr if the job has failed.
 */
void *lg_engine_begin(struct lg_engine *engine, struct lg_record head, struct lg_draft *draft);
void lg_engine_commit(struct lg_engine *engine, struct lg_draft *draft);

/* Sends the record in a block from lg_block_new() or lg_parcel_keep(), and takes the block. */
void lg_engine_send_block(struct lg_engine *engine, struct lg_block *block);

/* Bytes that wait for the wire to `node`. A handler with much to send keeps this below
 * LG_BACKLOG_ENOUGH and goes on in a later step; a pass follows whenever it has shrunk. */
uint64_t lg_engine_backlog(const struct lg_engine *engine, uint32_t node);
#define LG_BACKLOG_ENOUGH LG_MIB

/* The handle of a rank of this node, given its rank in the job. */
static inline struct lg_rank *lg_engine_rank(struct lg_engine *engine, uint32_t rank)
{
    return &engine->ranks[engine->node->places[rank].local];
}

/* For whoever runs it. */

/* `fabric` is nullptr in a job of one node. */
int lg_engine_open(struct lg_engine *engine, struct lg_node *node, struct lg_fabric *fabric,
                   const struct lg_job_key *key, uint64_t peer_timeout_ns, struct lg_error *err);

/* One pass. Returns false if there was nothing to do. Repeat it until `over`. */
bool lg_engine_step(struct lg_engine *engine, uint64_t now_ns);

/* Between passes. The time after an idle pass is spare anyway. */
static inline void lg_engine_note_yield(struct lg_engine *engine, uint64_t duration_ns)
{
    engine->spare_ns += engine->worked ? duration_ns : 0;
}

/* A rank copies faster than the engine can for it, so one that has just left gets this long to
 * return. On a shared core, it must also outlast the engine's own way into a sleep. */
static inline uint64_t lg_engine_grace_ns(const struct lg_engine *engine)
{
    return (lg_load(&engine->node->segment->engine_has_core) ? 30 : 100) * LG_NS_PER_US;
}

/* When the next pass is due, if neither a rank nor the fabric has anything before. */
uint64_t lg_engine_deadline(const struct lg_engine *engine);

void lg_engine_close(struct lg_engine *engine);
