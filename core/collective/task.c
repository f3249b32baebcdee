#include "core/collective/task.h"

#include "core/collective/copy.h"

#include <inttypes.h>
#include <string.h>

#define LANE_BYTES (64 * LG_KIB) /* Of operands. Less is not worth sharing out. */

static bool has_result(const struct lg_task *task, const struct lg_team *team)
{
    if (task->is.call.kind != LG_CALL_BROADCAST && task->is.call.kind != LG_CALL_REDUCE)
        return true;
    const bool is_root = lg_team_rank_at_seat(team, task->seat) == (uint32_t)task->is.call.root;

    return is_root == (task->is.call.kind == LG_CALL_REDUCE);
}

static uint32_t lanes_of(const struct lg_task *task, const struct lg_team *team, uint64_t bytes)
{
    const uint32_t locals = team->shape.locals;

    if (!lg_call_reduces(&task->is.call) || locals == 1)
        return 0;
    return (uint32_t)lg_min(locals, 1 + bytes * locals / (2 * LANE_BYTES));
}

/* The node's input is complete. */
static int pass_on(struct lg_team *team, struct lg_slice *slice)
{
    if (team->shape.spread.nodes > 1)
        return team->call_engine(team, lg_ref_of(team->heap, slice));
    lg_slice_reach(team, slice, LG_SLICE_READY);
    return 0;
}

/* Operands combine in the order of the seats, whoever does it. */
static void fold_lane(const struct lg_team *team, struct lg_slice *slice,
                      const struct lg_slice_shape *shape, uint32_t lane, uint32_t lanes)
{
    const uint32_t unit = lg_call_unit(&shape->call);
    const struct lg_cut cut = lg_cut(shape->bytes, unit, lane, lanes);
    char *result = lg_slice_data(slice) + cut.offset;

    for (uint32_t seat = 1; seat < team->shape.locals; seat++)
        lg_reduce(shape->call.type, shape->call.op, result, result,
                  result + seat * lg_slice_stride(shape), cut.bytes / unit);
}

/* Takes lanes until none is left. */
static int fold(struct lg_team *team, struct lg_slice *slice, const struct lg_slice_shape *shape,
                uint32_t lanes)
{
    for (;;) {
        const uint32_t lane =
            atomic_fetch_add_explicit(&slice->lanes_taken, 1, memory_order_relaxed);

        if (lane >= lanes)
            return 0;
        fold_lane(team, slice, shape, lane, lanes);
        /* C5, pairs with itself: whoever finishes the last lane sees all of them. */
        if (atomic_fetch_add_explicit(&slice->lanes_done, 1, memory_order_acq_rel) == lanes - 1)
            return pass_on(team, slice);
    }
}

/* Run by the last member to arrive. */
static int complete_input(const struct lg_task *task, struct lg_team *team, struct lg_slice *slice,
                          const struct lg_slice_shape *shape)
{
    const uint32_t lanes = lanes_of(task, team, shape->bytes);

    if (lanes > 1) {
        lg_slice_reach(team, slice, LG_SLICE_FOLDING);
        return fold(team, slice, shape, lanes);
    }
    if (lanes)
        fold_lane(team, slice, shape, 0, 1);
    return pass_on(team, slice);
}

/* A broadcast waits for no member but the root. */
static int start_broadcast(const struct lg_task *task, struct lg_team *team, struct lg_slice *slice,
                           bool opened)
{
    const bool is_root = !has_result(task, team);
    int rc = 0;

    if (team->shape.spread.nodes > 1 && (task->root_node == team->shape.node ? is_root : opened))
        rc = pass_on(team, slice);
    if (is_root)
        lg_slice_reach(team, slice, LG_SLICE_READY);
    return rc;
}

static int disagree(const struct lg_task *task, const struct lg_team *team,
                    const struct lg_slice *slice, struct lg_error *err)
{
    const struct lg_call theirs = slice->shape.call;
    char texts[2][LG_CALL_TEXT_BYTES];

    return lg_fail(err, EINVAL,
                   "rank %" PRIu32
                   " started %s where another rank started %s; " LG_CALLS_MUST_MATCH,
                   team->locals[task->seat], lg_call_describe(&task->is.call, texts[0]),
                   lg_call_describe(&theirs, texts[1]));
}

/* Finds the slice, or opens it. Returns 1 if it did that. */
static int join(const struct lg_task *task, struct lg_team *team,
                const struct lg_slice_shape *shape, struct lg_slice **slice, struct lg_error *err)
{
    lg_ref ref = lg_team_slice(team, shape->number);

    if (!ref) {
        *slice = lg_slice_new(team, shape, task->root_node, task->put);
        if (!*slice)
            return lg_fail(err, ENOMEM,
                           "the shared heap has no room for a collective; raise --heap-size");
        if (task->is.call.varied && team->shape.spread.nodes > 1)
            lg_copy_list_edges(task, team, lg_slice_edges(team, *slice, shape));
        ref = lg_team_offer_slice(team, shape->number, lg_ref_of(team->heap, *slice));
        if (ref == lg_ref_of(team->heap, *slice))
            return 1;
        lg_slice_free(team, *slice, shape);
    }
    *slice = lg_slice_at(team, ref, shape);
    if (!*slice)
        return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
    return memcmp(&(*slice)->shape, shape, sizeof(*shape)) ? disagree(task, team, *slice, err) : 0;
}

static int copy_failed(const struct lg_task *task, const struct lg_team *team, int rc,
                       struct lg_error *err)
{
    char text[LG_CALL_TEXT_BYTES];

    return lg_fail(err, -rc, "cannot reach the buffer of rank %" PRIu32 " for %s: %s",
                   team->locals[task->seat], lg_call_describe(&task->is.call, text), strerror(-rc));
}

static int put(struct lg_task *task, struct lg_team *team, const struct lg_memory *memory,
               struct lg_error *err)
{
    const struct lg_slice_shape shape = {task->is.call, task->first + task->put,
                                         lg_copy_slice_bytes(task, team)};
    struct lg_slice *slice;
    const int opened = join(task, team, &shape, &slice, err);

    if (opened < 0)
        return opened;
    int rc = lg_copy_in(task, team, memory, slice, &shape);

    if (rc)
        return copy_failed(task, team, rc, err);
    task->held[task->put++ % LG_TASK_WINDOW] =
        (struct lg_held){lg_ref_of(team->heap, slice), shape.bytes};

    const uint32_t missing = lg_slice_arrive(team, slice, shape.number);

    if (task->is.call.kind == LG_CALL_BROADCAST)
        return start_broadcast(task, team, slice, opened);
    return missing == (team->shape.spread.nodes > 1) ? complete_input(task, team, slice, &shape)
                                                     : 0;
}

enum chore {
    NOTHING,
    PUT,
    FOLD,
    TAKE
};

static enum chore next_chore(const struct lg_task *task, const struct lg_team *team)
{
    if (task->taken < task->put) {
        const struct lg_held *held = &task->held[task->taken % LG_TASK_WINDOW];
        const struct lg_slice *slice = lg_at(team->heap, held->slice);
        const enum lg_slice_stage stage = lg_slice_stage(slice);

        if (stage == LG_SLICE_READY)
            return TAKE;
        const uint32_t lanes = task->attended ? lanes_of(task, team, held->bytes) : 0;

        if (stage == LG_SLICE_FOLDING && lg_load(&slice->lanes_taken) < lanes)
            return FOLD;
        /* A member that wants no result stays only to help. */
        if (!has_result(task, team) && (lanes <= 1 || stage == LG_SLICE_FOLDING))
            return TAKE;
    }
    return lg_task_would_put(task) && lg_team_admits(team, task->first + task->put) ? PUT : NOTHING;
}

bool lg_task_can_advance(const struct lg_task *task, const struct lg_team *team)
{
    return next_chore(task, team) != NOTHING;
}

bool lg_task_has_all_results(const struct lg_task *task, const struct lg_team *team)
{
    for (uint64_t i = task->taken; i < task->put; i++)
        if (lg_slice_stage(lg_at(team->heap, task->held[i % LG_TASK_WINDOW].slice)) !=
            LG_SLICE_READY)
            return false;
    return task->put == task->slices;
}

/* Folds or takes the oldest slice that the task holds. */
static int attend(struct lg_task *task, struct lg_team *team, const struct lg_memory *memory,
                  enum chore chore, struct lg_error *err)
{
    const struct lg_held *held = &task->held[task->taken % LG_TASK_WINDOW];
    const struct lg_slice_shape shape = {task->is.call, task->first + task->taken, held->bytes};
    struct lg_slice *slice = lg_at(team->heap, held->slice);

    if (chore == FOLD)
        return fold(team, slice, &shape, lanes_of(task, team, held->bytes));
    const int rc = has_result(task, team) ? lg_copy_out(task, team, memory, slice, &shape) : 0;

    if (rc)
        return copy_failed(task, team, rc, err);
    lg_slice_leave(team, slice, &shape);
    task->taken++;
    return 0;
}

int lg_task_advance(struct lg_task *task, struct lg_team *team, const struct lg_memory *memory,
                    struct lg_error *err)
{
    const enum chore chore = next_chore(task, team);

    if (chore == NOTHING)
        return 0;
    const int rc =
        chore == PUT ? put(task, team, memory, err) : attend(task, team, memory, chore, err);

    return rc < 0 ? rc : 1;
}

static bool holds_layout(const struct lg_team *team, const struct lg_buffer *buffer)
{
    return !buffer->layout || lg_heap_holds(team->heap, buffer->layout, sizeof(struct lg_layout));
}

bool lg_task_is_valid(const struct lg_task *task, const struct lg_team *team)
{
    const struct lg_spread *spread = &team->shape.spread;

    if (!lg_call_is_valid(&task->is.call, spread) || task->seat >= team->shape.locals ||
        task->root_node >= spread->nodes ||
        task->slices != lg_call_slices(&task->is.call, spread) || task->put > task->slices ||
        task->put - task->taken > LG_TASK_WINDOW || task->taken > task->put ||
        (task->is.parts != 0) != (task->is.call.varied != 0) || !holds_layout(team, &task->is.in) ||
        !holds_layout(team, &task->is.out))
        return false;
    if (task->is.parts &&
        !lg_heap_holds(team->heap, task->is.parts, spread->size * sizeof(struct lg_part)))
        return false;
    for (uint64_t i = task->taken; i < task->put; i++) {
        const struct lg_held *held = &task->held[i % LG_TASK_WINDOW];

        if (!lg_slice_at(team, held->slice,
                         &(struct lg_slice_shape){task->is.call, 0, held->bytes}))
            return false;
    }
    return true;
}
