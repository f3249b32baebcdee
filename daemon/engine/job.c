#include "daemon/engine/job.h"
#include "daemon/wire/wire.h"

#include <stdlib.h>
#include <string.h>

#define RADIX 4

/* The last acknowledgement of an exchange may get lost when its sender exits. */
#define GOODBYE_NS (300 * LG_NS_PER_MS)
#define FAIL_NS (2 * LG_NS_PER_S)

struct last_words {
    struct lg_record head;
    struct lg_error cause;
};

struct neighbour {
    uint32_t node;
    bool greeted, finished, parted; /* It has said HELLO; FINISH; GOODBYE or FAIL. */
    struct lg_block *last_words;    /* Set aside, since memory may be what fails. */
};

enum stage {
    STAGE_WORKING,
    STAGE_FINISHED, /* This node and all below it. */
    STAGE_RELEASED,
    STAGE_FAILED
};

struct job {
    struct lg_engine *engine;
    struct neighbour neighbours[RADIX + 1]; /* The children, and then the parent. */
    uint32_t count, children;
    uint32_t finished_ranks;
    enum stage stage;
    uint64_t give_up_ns;
};

static struct lg_record head_for(const struct job *job, const struct neighbour *neighbour,
                                 enum lg_job_op op, uint32_t bytes)
{
    const struct lg_node *node = job->engine->node;

    return (struct lg_record){.bytes = bytes,
                              .type = LG_RECORD_JOB,
                              .op = op,
                              .to = node->leaders[neighbour->node],
                              .from = node->leaders[node->shape.index]};
}

static void tell(struct job *job, const struct neighbour *neighbour, enum lg_job_op op)
{
    struct lg_record head = head_for(job, neighbour, op, sizeof(head));

    lg_wire_put(job->engine->wire, &(struct lg_parcel){head, &head, nullptr});
}

static struct neighbour *parent_of(struct job *job)
{
    return job->count > job->children ? &job->neighbours[job->children] : nullptr;
}

static void enter_phase(struct job *job, enum lg_phase phase)
{
    struct lg_node *node = job->engine->node;

    /* J1, pairs with J2 in client/: we have finished with the ranks' buffers. */
    atomic_store_explicit(&node->segment->phase, phase, memory_order_release);
    for (uint32_t local = 0; local < node->shape.local_count; local++)
        lg_rank_wake(&job->engine->ranks[local]);
}

static void run_if_greeted(struct job *job)
{
    for (uint32_t i = 0; i < job->count; i++)
        if (!job->neighbours[i].greeted)
            return;
    enter_phase(job, LG_PHASE_RUNNING);
}

static int open_job(struct lg_engine *engine, void **state, struct lg_error *err)
{
    const struct lg_node_shape *shape = &engine->node->shape;
    struct job *job = calloc(1, sizeof(*job));

    if (!job)
        return lg_fail(err, ENOMEM, "the engine is out of memory");
    job->engine = engine;
    job->give_up_ns = LG_NEVER;
    for (uint32_t i = 1; i <= RADIX && RADIX * shape->index + i < shape->nodes; i++)
        job->neighbours[job->count++].node = RADIX * shape->index + i;
    job->children = job->count;
    if (shape->index)
        job->neighbours[job->count++].node = (shape->index - 1) / RADIX;
    for (struct neighbour *next = job->neighbours; next < job->neighbours + job->count; next++) {
        next->last_words = lg_block_new(engine->node, sizeof(struct last_words), 0);
        lg_wire_watch(engine->wire, next->node);
        tell(job, next, LG_JOB_HELLO);
    }
    run_if_greeted(job);
    *state = job;
    return 0;
}

static void release(struct job *job)
{
    job->stage = STAGE_RELEASED;
    for (uint32_t i = 0; i < job->count; i++) {
        tell(job, &job->neighbours[i], i < job->children ? LG_JOB_RELEASE : LG_JOB_GOODBYE);
        lg_wire_dismiss(job->engine->wire, job->neighbours[i].node);
    }
    /* Only now have all ranks of the job received what they wanted. */
    if (job->engine->wire)
        lg_wire_narrow(job->engine->wire);
}

static void finish_if_all_have(struct job *job)
{
    if (job->stage != STAGE_WORKING || job->finished_ranks < job->engine->node->shape.local_count)
        return;
    for (uint32_t i = 0; i < job->children; i++)
        if (!job->neighbours[i].finished)
            return;
    job->stage = STAGE_FINISHED;
    if (!parent_of(job)) {
        release(job);
        return;
    }
    lg_wire_finish(job->engine->wire);
    tell(job, parent_of(job), LG_JOB_FINISH);
}

static struct neighbour *sender_of(struct job *job, const struct lg_parcel *parcel)
{
    for (uint32_t i = 0; i < job->count; i++)
        if (job->neighbours[i].node == job->engine->node->places[parcel->head.from].node)
            return &job->neighbours[i];
    return nullptr;
}

static int handle(void *state, struct lg_parcel *parcel, struct lg_error *err)
{
    const struct last_words *words = parcel->record;
    struct job *job = state;
    struct neighbour *sender = sender_of(job, parcel);
    uint8_t op = parcel->head.op;

    if (op == LG_JOB_FINISH && lg_node_has(job->engine->node, parcel->head.from)) {
        job->finished_ranks++;
    } else if (sender && op == LG_JOB_HELLO && !sender->greeted) {
        sender->greeted = true;
        if (job->stage != STAGE_FAILED)
            run_if_greeted(job);
    } else if (sender && op == LG_JOB_FINISH) {
        sender->finished = true;
    } else if (sender && op == LG_JOB_RELEASE) {
        if (job->stage == STAGE_FINISHED)
            release(job);
    } else if (sender && op == LG_JOB_GOODBYE) {
        sender->parted = true;
    } else if (sender && op == LG_JOB_FAIL && parcel->head.bytes == sizeof(*words)) {
        sender->parted = true;
        return lg_fail(err, ECONNABORTED, "%.*s", LG_ERROR_BYTES - 1, words->cause.text);
    } else {
        return lg_fail(err, EPROTO, "rank %u sent a malformed record about the job",
                       parcel->head.from);
    }
    finish_if_all_have(job);
    return 0;
}

static void spread_failure(struct job *job)
{
    struct lg_engine *engine = job->engine;
    bool started = lg_load(&engine->node->segment->phase) != LG_PHASE_STARTING;

    job->stage = STAGE_FAILED;
    job->give_up_ns =
        engine->now_ns + (started ? FAIL_NS : 0); /* Else the ranks tell each other. */
    enter_phase(job, LG_PHASE_STOPPED);
    if (!engine->wire)
        return;
    lg_wire_narrow(engine->wire);
    lg_wire_discard(engine->wire);
    for (struct neighbour *next = job->neighbours; next < job->neighbours + job->count; next++) {
        lg_wire_dismiss(engine->wire, next->node);
        if (next->parted || !next->last_words)
            continue;
        *(struct last_words *)lg_block_record(next->last_words) =
            (struct last_words){head_for(job, next, LG_JOB_FAIL, sizeof(struct last_words)),
                                engine->node->segment->failure};
        lg_engine_send_block(engine, next->last_words);
    }
}

/* A child that has not said goodbye may still need its RELEASE. */
static bool children_have_parted(const struct job *job)
{
    for (uint32_t i = 0; i < job->children; i++)
        if (!job->neighbours[i].parted &&
            !lg_wire_is_gone(job->engine->wire, job->neighbours[i].node))
            return false;
    return true;
}

static bool is_settled(const struct job *job)
{
    for (uint32_t i = 0; i < job->count; i++)
        if (!lg_wire_is_settled(job->engine->wire, job->neighbours[i].node))
            return false;
    return true;
}

static int step(void *state, struct lg_error *)
{
    struct job *job = state;
    struct lg_engine *engine = job->engine;

    if (lg_unlikely(lg_node_failed(engine->node)) && job->stage != STAGE_FAILED) {
        spread_failure(job);
        return 1;
    }
    if (lg_likely(job->stage < STAGE_RELEASED) || engine->over)
        return 0;
    if (job->give_up_ns == LG_NEVER && children_have_parted(job))
        job->give_up_ns = engine->now_ns + GOODBYE_NS;
    if (job->give_up_ns == LG_NEVER || (engine->now_ns < job->give_up_ns && !is_settled(job)))
        return 0;
    /* Not sooner: once its ranks have gone, a launcher may kill the engine. */
    enter_phase(job, LG_PHASE_STOPPED);
    engine->over = true;
    return 1;
}

uint64_t lg_job_deadline(const struct lg_engine *engine)
{
    return ((const struct job *)engine->handler_states[LG_RECORD_JOB])->give_up_ns;
}

const struct lg_handler lg_job_handler = {open_job, handle, step, free};
