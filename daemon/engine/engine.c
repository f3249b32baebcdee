#include "daemon/engine/engine.h"
#include "core/progress.h"
#include "core/token.h"
#include "daemon/engine/idle.h"
#include "daemon/engine/job.h"
#include "daemon/wire/wire.h"

#include <stdlib.h>
#include <string.h>

#define RECORDS_PER_PASS 512                 /* From one outbox. */
#define BACKLOG_MOST (4 * LG_BACKLOG_ENOUGH) /* Past it, ranks wait for the wire. */

/* While the engine works on a rank's core, the rank cannot return, so that time does not count for
 * lg_engine_grace_ns(), but only for this. */
#define GRACE_MOST_NS (2 * LG_NS_PER_MS)

struct sighting {
    uint64_t waiters, at_ns;
};

struct lg_habits {
    struct sighting sent, left; /* When it last sent, and since when it has not waited, */
    uint64_t left_spare_ns;     /* and the engine's `spare_ns` then. */
};

static void deliver(struct lg_engine *engine, struct lg_parcel *parcel)
{
    struct lg_rank_state *addressee = lg_engine_rank(engine, parcel->head.to)->state;
    struct lg_draft draft = {.head = parcel->head, .ring = &addressee->inbox};
    size_t skipped = sizeof(struct lg_record);

    if (lg_parcel_suits_its_block(parcel) || (parcel->block && lg_rank_is_waiting(addressee))) {
        draft.block = parcel->block;
        draft.record = lg_block_record(draft.block);
        parcel->block = nullptr;
    } else if (lg_post_begin(engine->node, draft.ring, parcel->head, &draft)) {
        memcpy(draft.record + 1, (const char *)parcel->record + skipped,
               parcel->head.bytes - skipped);
    } else {
        return;
    }
    lg_node_alert(engine->node, addressee, lg_post_publish(engine->node, &draft));
}

/* Takes a record for this node. A failed job hears only about the job. */
static void accept_record(struct lg_engine *engine, struct lg_parcel *parcel)
{
    uint8_t type = parcel->head.type;
    struct lg_error err;

    if (lg_unlikely(lg_node_failed(engine->node)) && type != LG_RECORD_JOB)
        return;
    if (lg_record_is_for_rank(&parcel->head))
        deliver(engine, parcel);
    else if (lg_handlers[type] &&
             lg_handlers[type]->handle(engine->handler_states[type], parcel, &err) < 0)
        lg_node_fail(engine->node, &err);
}

static void accept_from_wire(void *arg, struct lg_parcel *parcel)
{
    struct lg_engine *engine = arg;

    engine->delivered = true;
    engine->trickling |= parcel->block != nullptr;
    engine->needed |=
        parcel->head.type == LG_RECORD_WINDOW || parcel->head.flags & LG_RECORD_URGENT;
    accept_record(engine, parcel);
}

void *lg_engine_begin(struct lg_engine *engine, struct lg_record head, struct lg_draft *draft)
{
    *draft = (struct lg_draft){head, .block = lg_block_new(engine->node, head.bytes, head.from)};
    return draft->record = draft->block ? lg_block_record(draft->block) : nullptr;
}

void lg_engine_commit(struct lg_engine *engine, struct lg_draft *draft)
{
    *draft->record = draft->head;
    lg_engine_send_block(engine, draft->block);
}

void lg_engine_send_block(struct lg_engine *engine, struct lg_block *block)
{
    struct lg_parcel parcel = lg_parcel_of(block);

    if (lg_node_has(engine->node, parcel.head.to)) {
        lg_queue_push(engine->node->heap, &engine->loopback, block);
        return;
    }
    lg_wire_put(engine->wire, &parcel);
    lg_parcel_drop(engine->node, &parcel);
}

uint64_t lg_engine_backlog(const struct lg_engine *engine, uint32_t node)
{
    return engine->wire ? lg_wire_backlog(engine->wire, node, true) : 0;
}

static int check_outgoing(const struct lg_rank *rank, const struct lg_record *head,
                          struct lg_error *err)
{
    if (head->type && head->type < LG_RECORD_TYPES && head->from == rank->id &&
        head->to < rank->node->shape.job_size)
        return 0;
    return lg_fail(err, EPROTO,
                   "rank %u wrote a malformed ring record (type %u, for rank %u); look for a stray "
                   "write in the program",
                   rank->id, head->type, head->to);
}

/* A nap costs a timer, so it is for a rank that has sent twice in quick succession, and not waited.
 */
static void note_burst(struct lg_engine *engine, const struct lg_rank *rank)
{
    struct sighting *last = &engine->habits[rank - engine->ranks].sent;
    uint64_t waiters = lg_load(&rank->state->waiters);

    engine->bursting |= waiters % LG_VISIT == 0 && waiters == last->waiters &&
                        engine->now_ns - last->at_ns < 2 * LG_NAP_NS;
    *last = (struct sighting){waiters, engine->now_ns};
}

static bool drain_outbox(struct lg_engine *engine, struct lg_rank *rank)
{
    struct lg_ring *outbox = &rank->state->outbox;
    struct lg_node *node = engine->node;
    bool blocked = false, made_room = false;
    struct lg_parcel parcel;
    struct lg_error err;
    int taken = 0, rc = 0;

    for (; taken < RECORDS_PER_PASS; taken++) {
        uint32_t to;

        if ((rc = lg_ring_peek(node->heap, outbox, &parcel, &err)) <= 0 ||
            (rc = check_outgoing(rank, &parcel.head, &err)) < 0)
            break;
        to = node->places[parcel.head.to].node;
        if (to != node->shape.index && lg_wire_backlog(engine->wire, to, false) > BACKLOG_MOST) {
            blocked = true;
            break;
        }
        lg_ring_pop(outbox, &parcel);
        if (to == node->shape.index)
            accept_record(engine, &parcel);
        else
            lg_wire_put(engine->wire, &parcel);
        lg_parcel_drop(node, &parcel);
        made_room |= lg_ring_recycle(outbox) || !outbox->peeked;
    }
    if (rc < 0)
        lg_node_fail(node, &err);
    if (blocked != lg_load(&rank->state->blocked))
        lg_store(&rank->state->blocked, blocked);
    if (made_room)
        lg_rank_wake(rank);
    if (taken)
        note_burst(engine, rank);
    return taken || rc < 0;
}

/* A rank that waits does its own work, unless it is so slow that the node's memory fills. */
static bool is_away(struct lg_engine *engine, const struct lg_rank *rank)
{
    struct lg_habits *habits = &engine->habits[rank - engine->ranks];
    const uint64_t grace_ns = lg_engine_grace_ns(engine);
    uint64_t waiters = lg_load(&rank->state->waiters), away_ns;

    if (waiters % LG_VISIT)
        return lg_node_is_pressed(engine->node, engine->node->shape.index) &&
               lg_ring_has_record(&rank->state->inbox);
    if (waiters != habits->left.waiters) {
        habits->left = (struct sighting){waiters, engine->now_ns};
        habits->left_spare_ns = engine->spare_ns;
    }
    away_ns = engine->now_ns - habits->left.at_ns;
    if ((engine->spare_ns - habits->left_spare_ns >= grace_ns || away_ns >= GRACE_MOST_NS) &&
        lg_ring_has_record(&rank->state->inbox) && !(lg_load(&rank->state->token) & LG_TOKEN_RANK))
        return true;
    /* Also if its next record is not published yet, or it is posting a message. */
    engine->stand_in_ns =
        lg_min(engine->stand_in_ns, engine->now_ns + lg_max(grace_ns, away_ns / 64));
    return false;
}

static bool stand_in(struct lg_engine *engine, struct lg_rank *rank)
{
    struct lg_node *node = engine->node;

    if (lg_likely(!lg_load(&rank->state->urgent)) || lg_ring_is_empty(&rank->state->inbox) ||
        !is_away(engine, rank) || !lg_progress(rank))
        return false;
    lg_count(&node->segment->counters.stand_ins, 1);
    return true;
}

static bool serve_ranks(struct lg_engine *engine)
{
    struct lg_rank *end = engine->ranks + engine->node->shape.local_count;
    bool worked = false;

    for (struct lg_rank *rank = engine->ranks; rank < end && !lg_node_failed(engine->node);
         rank++) {
        worked |= stand_in(engine, rank);
        if (lg_ring_has_record(&rank->state->outbox))
            worked |= drain_outbox(engine, rank);
    }
    return worked;
}

static bool run_handlers(struct lg_engine *engine)
{
    struct lg_queue due = engine->loopback;
    bool worked = due.first;
    struct lg_error err;

    engine->loopback = (struct lg_queue){};
    for (struct lg_block *block; (block = lg_queue_pop(engine->node->heap, &due));) {
        struct lg_parcel parcel = lg_parcel_of(block);

        accept_record(engine, &parcel);
        lg_parcel_drop(engine->node, &parcel);
    }
    for (unsigned type = LG_RECORD_JOB; type < LG_RECORD_TYPES; type++) {
        const struct lg_handler *handler = lg_handlers[type];
        int rc;

        if (!handler || !handler->step || (type != LG_RECORD_JOB && lg_node_failed(engine->node)))
            continue;
        if ((rc = handler->step(engine->handler_states[type], &err)) < 0)
            lg_node_fail(engine->node, &err);
        worked |= rc != 0;
    }
    return worked || engine->loopback.first;
}

bool lg_engine_step(struct lg_engine *engine, uint64_t now_ns)
{
    bool failed = lg_node_failed(engine->node), worked;

    if (!engine->worked || lg_load(&engine->node->segment->engine_has_core))
        engine->spare_ns += now_ns - engine->now_ns;
    engine->now_ns = now_ns;
    engine->due_ns = LG_NEVER;
    engine->bursting = engine->delivered = engine->trickling = engine->needed = false;
    engine->stand_in_ns = LG_NEVER;
    worked = serve_ranks(engine);
    engine->served = worked |= run_handlers(engine);
    if (engine->wire) {
        worked |= lg_wire_flush(engine->wire, now_ns);
        if (lg_wire_poll(engine->wire)) { /* Answers leave before a rank gets the core. */
            run_handlers(engine);
            lg_wire_flush(engine->wire, now_ns);
            worked = true;
        }
    }
    return engine->worked = worked || failed != lg_node_failed(engine->node);
}

uint64_t lg_engine_deadline(const struct lg_engine *engine)
{
    return lg_min(lg_min(lg_min(engine->due_ns, engine->stand_in_ns), lg_job_deadline(engine)),
                  engine->wire ? lg_wire_deadline(engine->wire) : LG_NEVER);
}

static int open_parts(struct lg_engine *engine, const struct lg_wire_options *options,
                      struct lg_error *err)
{
    struct lg_node *node = engine->node;
    int rc = 0;

    if (!(engine->ranks = calloc(node->shape.local_count, sizeof(*engine->ranks))) ||
        !(engine->habits = calloc(node->shape.local_count, sizeof(*engine->habits))))
        return lg_fail(err, ENOMEM, "the engine is out of memory");
    for (uint32_t local = 0; local < node->shape.local_count; local++)
        engine->ranks[local] = lg_node_rank(node, local);
    if (options->fabric)
        rc = lg_wire_open(options, &engine->wire, err);
    for (unsigned type = 0; type < LG_RECORD_TYPES && rc >= 0; type++)
        if (lg_handlers[type])
            rc = lg_handlers[type]->open(engine, &engine->handler_states[type], err);
    return rc;
}

int lg_engine_open(struct lg_engine *engine, struct lg_node *node, struct lg_fabric *fabric,
                   const struct lg_job_key *key, uint64_t peer_timeout_ns, struct lg_error *err)
{
    struct lg_wire_options options = {node,  fabric, *key, peer_timeout_ns, accept_from_wire,
                                      engine};
    int rc;

    *engine = (struct lg_engine){.node = node, .due_ns = LG_NEVER};
    if ((rc = open_parts(engine, &options, err)) < 0)
        lg_engine_close(engine);
    return rc;
}

void lg_engine_close(struct lg_engine *engine)
{
    for (unsigned type = 0; type < LG_RECORD_TYPES; type++)
        if (engine->handler_states[type])
            lg_handlers[type]->close(engine->handler_states[type]);
    if (engine->wire)
        lg_wire_close(engine->wire);
    free(engine->ranks);
    free(engine->habits);
    *engine = (struct lg_engine){};
}
