#include "daemon/collective/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define BULK_BYTES (16 * LG_KIB) /* Longer pieces give way to small messages. */

struct lg_run {
    struct lg_slice *slice;
    struct lg_slice_shape shape;
    bool stalled;
    uint32_t at, count; /* The present step, of how many. */
    uint64_t moved;     /* Bytes of that step. */
    struct lg_step steps[];
};

struct lg_early_piece {
    struct lg_early_piece *next, *prev;
    struct lg_collective_piece piece;
    struct lg_block *block;
};

static int no_memory(struct lg_error *err)
{
    return lg_fail(err, ENOMEM, "the engine has no memory for a collective");
}

static uint64_t data_bytes(const struct lg_collective_piece *piece)
{
    return piece->head.bytes - sizeof(*piece);
}

/* Where byte `offset` of the present step lies in the data. */
static uint64_t locate(const struct lg_run *run, uint64_t offset)
{
    const uint64_t at = run->steps[run->at].offset + offset;

    return at < run->shape.bytes ? at : at - run->shape.bytes;
}

static void count_moved(struct lg_run *run, uint64_t bytes)
{
    run->moved += bytes;
    if (run->moved == run->steps[run->at].bytes) {
        run->at++;
        run->moved = 0;
    }
}

/* Returns 1, or 0 if the wire must catch up first. */
static int send_piece(struct lg_runner *runner, struct lg_run *run)
{
    const struct lg_team *team = runner->team;
    const struct lg_step *step = &run->steps[run->at];
    const uint32_t to = team->gates[step->peer], unit = lg_call_unit(&run->shape.call);
    const uint64_t at = locate(run, run->moved);
    uint64_t bytes = lg_min(step->bytes - run->moved, run->shape.bytes - at);
    struct lg_draft draft;

    if (bytes > LG_PAYLOAD_MOST)
        bytes = LG_PAYLOAD_MOST / unit * unit;
    if (bytes > BULK_BYTES &&
        lg_engine_backlog(runner->engine, team->node->places[to].node) >= LG_BACKLOG_ENOUGH)
        return 0;
    const struct lg_record head = {.bytes = (uint32_t)(sizeof(struct lg_collective_piece) + bytes),
                                   .type = LG_RECORD_COLLECTIVE,
                                   .op = LG_COLLECTIVE_PIECE,
                                   .flags = bytes > BULK_BYTES ? LG_RECORD_BULK : 0,
                                   .to = to,
                                   .from = team->locals[0]};
    struct lg_collective_piece *piece = lg_engine_begin(runner->engine, head, &draft);

    if (!piece)
        return -ECONNABORTED;
    piece->team_id = team->shape.id;
    piece->number = run->shape.number;
    piece->call = run->shape.call;
    piece->offset = run->moved;
    piece->node = team->shape.node;
    piece->round = step->round;
    memcpy(piece + 1, lg_slice_data(run->slice) + at, bytes);
    lg_engine_commit(runner->engine, &draft);
    count_moved(run, bytes);
    return 1;
}

static int disagree(const struct lg_runner *runner, const struct lg_run *run,
                    const struct lg_collective_piece *piece, struct lg_error *err)
{
    char texts[2][LG_CALL_TEXT_BYTES];

    return lg_fail(err, EINVAL,
                   "rank %" PRIu32 " started %s, which does not fit %s from rank %" PRIu32
                   "; " LG_CALLS_MUST_MATCH,
                   runner->team->locals[0], lg_call_describe(&run->shape.call, texts[0]),
                   lg_call_describe(&piece->call, texts[1]), piece->head.from);
}

/* Applies the piece and returns 1, or returns 0 if it is for a later step. */
static int offer(struct lg_runner *runner, struct lg_run *run,
                 const struct lg_collective_piece *piece, const void *record, struct lg_error *err)
{
    const struct lg_step *step = &run->steps[run->at];
    const struct lg_call *call = &run->shape.call;
    const uint64_t bytes = data_bytes(piece);
    const uint32_t unit = lg_call_unit(call);

    if (piece->number > run->shape.number)
        return 0;
    if (piece->number < run->shape.number || memcmp(&piece->call, call, sizeof(*call)))
        return disagree(runner, run, piece, err);
    if (step->action == LG_STEP_SEND || step->peer != piece->node || step->round != piece->round)
        return 0;
    if (piece->offset > step->bytes || bytes > step->bytes - lg_max(piece->offset, run->moved) ||
        bytes > run->shape.bytes - locate(run, piece->offset) || (!bytes && step->bytes) ||
        (unit > 1 && (piece->offset % unit || bytes % unit)))
        return disagree(runner, run, piece, err);

    char *ours = lg_slice_data(run->slice) + locate(run, piece->offset);
    const char *theirs = (const char *)record + sizeof(*piece);

    if (step->action == LG_STEP_STORE)
        memcpy(ours, theirs, bytes);
    else if (step->action == LG_STEP_APPEND)
        lg_reduce(call->type, call->op, ours, ours, theirs, bytes / unit);
    else
        lg_reduce(call->type, call->op, ours, theirs, ours, bytes / unit);
    count_moved(run, bytes);
    return 1;
}

static void drop_early(struct lg_runner *runner, struct lg_runner_slot *slot,
                       struct lg_early_piece *early)
{
    DL_DELETE(slot->early, early);
    lg_block_free(runner->engine->node, early->block);
    free(early);
}

/* Returns 1 if a piece for the present step had come early. */
static int use_early(struct lg_runner *runner, struct lg_runner_slot *slot, struct lg_error *err)
{
    for (struct lg_early_piece *early = slot->early; early; early = early->next) {
        const int rc = offer(runner, slot->run, &early->piece, lg_block_record(early->block), err);

        if (rc > 0)
            drop_early(runner, slot, early);
        if (rc)
            return rc;
    }
    return 0;
}

/* Takes steps until one must wait. Returns 1 if it took any. */
static int proceed(struct lg_runner *runner, struct lg_runner_slot *slot, struct lg_error *err)
{
    struct lg_run *run = slot->run;

    runner->stalled -= run->stalled;
    run->stalled = false;
    for (int took = 0; run->at < run->count; took = 1) {
        const enum lg_action action = run->steps[run->at].action;

        if (action == LG_STEP_PUBLISH) {
            lg_slice_reach(runner->team, run->slice, LG_SLICE_READY);
            run->at++;
            continue;
        }
        const int rc =
            action == LG_STEP_SEND ? send_piece(runner, run) : use_early(runner, slot, err);

        if (rc == -ECONNABORTED)
            return no_memory(err);
        if (rc <= 0) {
            run->stalled = action == LG_STEP_SEND;
            runner->stalled += run->stalled;
            return rc < 0 ? rc : took;
        }
    }
    lg_slice_arrive(runner->team, run->slice, run->shape.number);
    lg_slice_leave(runner->team, run->slice, &run->shape);
    free(run);
    slot->run = nullptr;
    runner->running--;
    return 1;
}

/* Returns the slice, or nullptr if it makes no sense. */
static struct lg_slice *read_plan(const struct lg_team *team, lg_ref ref, struct lg_plan *plan)
{
    if (team->shape.spread.nodes == 1 || !lg_heap_holds(team->heap, ref, sizeof(struct lg_slice)))
        return nullptr;
    struct lg_slice *slice = lg_at(team->heap, ref);

    *plan = (struct lg_plan){.shape = slice->shape,
                             .spread = team->shape.spread,
                             .node = team->shape.node,
                             .root_node = slice->root_node,
                             .index = slice->index,
                             .first = team->first};
    if (!lg_call_is_valid(&plan->shape.call, &plan->spread) ||
        plan->root_node >= plan->spread.nodes || !lg_slice_at(team, ref, &plan->shape))
        return nullptr;
    plan->edges = lg_slice_edges(team, slice, &plan->shape);
    return slice;
}

int lg_runner_start(struct lg_runner *runner, lg_ref ref, struct lg_error *err)
{
    struct lg_schedule schedule;
    struct lg_plan plan;
    struct lg_slice *slice = read_plan(runner->team, ref, &plan);
    struct lg_runner_slot *slot =
        slice ? &runner->slots[plan.shape.number % LG_TEAM_SLOTS] : nullptr;

    if (!slot || slot->run || !lg_schedule_build(&schedule, &plan))
        return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
    slot->run = malloc(sizeof(struct lg_run) + schedule.count * sizeof(struct lg_step));
    if (!slot->run)
        return no_memory(err);
    *slot->run = (struct lg_run){.slice = slice, .shape = plan.shape, .count = schedule.count};
    memcpy(slot->run->steps, schedule.steps, schedule.count * sizeof(struct lg_step));
    runner->running++;
    return proceed(runner, slot, err);
}

int lg_runner_receive(struct lg_runner *runner, const struct lg_collective_piece *piece,
                      struct lg_parcel *parcel, struct lg_error *err)
{
    struct lg_runner_slot *slot = &runner->slots[piece->number % LG_TEAM_SLOTS];
    const int rc = slot->run ? offer(runner, slot->run, piece, parcel->record, err) : 0;

    if (rc)
        return rc < 0 ? rc : proceed(runner, slot, err);
    struct lg_early_piece *early = malloc(sizeof(*early));

    if (!early || !(early->block = lg_parcel_keep(runner->engine->node, parcel))) {
        free(early);
        return no_memory(err);
    }
    early->piece = *piece;
    DL_APPEND(slot->early, early);
    return 0;
}

int lg_runner_retry(struct lg_runner *runner, struct lg_error *err)
{
    uint64_t oldest = UINT64_MAX;
    int sent = 0;

    if (!runner->stalled)
        return 0;
    /* Ranks take results in order, so the oldest slice goes first. */
    for (uint32_t i = 0; i < LG_TEAM_SLOTS; i++)
        if (runner->slots[i].run)
            oldest = lg_min(oldest, runner->slots[i].run->shape.number);
    for (uint32_t i = 0; i < LG_TEAM_SLOTS; i++) {
        struct lg_runner_slot *slot = &runner->slots[(oldest + i) % LG_TEAM_SLOTS];
        const int rc = slot->run && slot->run->stalled ? proceed(runner, slot, err) : 0;

        if (rc < 0)
            return rc;
        sent |= rc;
    }
    return sent;
}

void lg_runner_clear(struct lg_runner *runner)
{
    for (struct lg_runner_slot *slot = runner->slots; slot < runner->slots + LG_TEAM_SLOTS;
         slot++) {
        free(slot->run);
        while (slot->early)
            drop_early(runner, slot, slot->early);
    }
}
