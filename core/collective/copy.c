#include "core/collective/copy.h"

/* Copies pieces between a slice and a rank's buffer. It joins those that follow each other on both
 * sides, since each may cost the engine a system call. */
struct mover {
    const struct lg_task *task;
    const struct lg_team *team;
    const struct lg_memory *memory;
    uint64_t index; /* Of the slice within the task. */
    char *data;
    uint64_t data_bytes;
    bool outward;
    int rc;
    struct piece {
        struct lg_buffer buffer;
        uint64_t offset; /* In `buffer`. */
        uint64_t at;     /* In `data`. */
        uint64_t bytes;
    } pending;
};

static int flush(struct mover *mover)
{
    const struct piece *piece = &mover->pending;

    if (mover->rc || !piece->bytes)
        return mover->rc;
    if (piece->at > mover->data_bytes || piece->bytes > mover->data_bytes - piece->at)
        return -EFAULT;
    char *data = mover->data + piece->at;

    if (mover->outward)
        return lg_memory_write(mover->memory, &piece->buffer, piece->offset, data, piece->bytes);
    return lg_memory_read(mover->memory, &piece->buffer, piece->offset, data, piece->bytes);
}

static void move(struct mover *mover, struct lg_buffer buffer, struct lg_cut cut, uint64_t at)
{
    struct piece *pending = &mover->pending;

    if (!cut.bytes)
        return;
    if (!buffer.layout) {
        buffer = (struct lg_buffer){buffer.address + cut.offset, cut.bytes, 0};
        cut.offset = 0;
    }
    const bool follows = buffer.layout ? buffer.address == pending->buffer.address &&
                                             cut.offset == pending->offset + pending->bytes
                                       : buffer.address == pending->buffer.address + pending->bytes;

    if (pending->bytes && follows && at == pending->at + pending->bytes) {
        pending->bytes += cut.bytes;
        pending->buffer.bytes = lg_max(buffer.bytes, pending->offset + pending->bytes);
        return;
    }
    mover->rc = flush(mover);
    *pending = (struct piece){buffer, cut.offset, at, cut.bytes};
}

static struct lg_part part_of(const struct lg_task *task, const struct lg_team *team, uint32_t rank)
{
    if (!task->is.parts)
        return (struct lg_part){0, task->is.call.bytes};
    return ((const struct lg_part *)lg_at(team->heap, task->is.parts))[rank];
}

static struct lg_cut cut_of(const struct lg_task *task, uint64_t bytes, uint64_t index)
{
    return lg_cut(bytes, task->slices == 1 ? 1 : lg_call_unit(&task->is.call), index, task->slices);
}

/* What a slice holds of the parts at positions `from` up to `to`. */
static uint64_t parts_bytes(const struct lg_task *task, const struct lg_team *team, uint64_t index,
                            uint32_t from, uint32_t to)
{
    uint64_t bytes = 0;

    if (!task->is.parts)
        return (to - from) * cut_of(task, task->is.call.bytes, index).bytes;
    for (uint32_t i = from; i < to; i++)
        bytes += cut_of(task, part_of(task, team, lg_team_rank_at(team, i)).bytes, index).bytes;
    return bytes;
}

uint64_t lg_copy_slice_bytes(const struct lg_task *task, const struct lg_team *team)
{
    const struct lg_spread *spread = &team->shape.spread;
    const uint64_t bytes = task->is.call.bytes;

    if (lg_call_has_parts(&task->is.call))
        return parts_bytes(task, team, task->put, 0, spread->size);
    if (task->is.call.kind == LG_CALL_ALLTOALL)
        return bytes * spread->size *
               (lg_alltoall_is_gathered(bytes, spread) ? spread->size : 2 * team->shape.locals);
    return cut_of(task, bytes, task->put).bytes;
}

void lg_copy_list_edges(const struct lg_task *task, const struct lg_team *team, uint64_t *edges)
{
    uint64_t at = 0;

    for (uint32_t node = 0; node < team->shape.spread.nodes; node++) {
        edges[node] = at;
        at += parts_bytes(task, team, task->put, team->first[node], team->first[node + 1]);
    }
}

static void move_own_part(struct mover *mover, struct lg_buffer buffer)
{
    const struct lg_task *task = mover->task;
    const struct lg_team *team = mover->team;
    const uint32_t position = team->first[team->shape.node] + task->seat;
    const struct lg_part part = part_of(task, team, lg_team_rank_at(team, position));

    move(mover, buffer, cut_of(task, part.bytes, mover->index),
         parts_bytes(task, team, mover->index, 0, position));
}

static void move_all_parts(struct mover *mover, struct lg_buffer all, uint64_t at)
{
    const struct lg_task *task = mover->task;
    const struct lg_team *team = mover->team;

    if (!task->is.parts && !team->order && task->slices == 1) {
        move(mover, all, (struct lg_cut){0, task->is.call.bytes * team->shape.spread.size}, at);
        return;
    }
    for (uint32_t position = 0; position < team->shape.spread.size; position++) {
        const uint32_t rank = lg_team_rank_at(team, position);
        const struct lg_part part = part_of(task, team, rank);
        struct lg_cut cut = cut_of(task, part.bytes, mover->index);
        struct lg_buffer buffer = all;

        if (task->is.parts)
            buffer = (struct lg_buffer){all.address + (uint64_t)part.displacement, part.bytes,
                                        all.layout};
        else
            cut.offset += rank * part.bytes;
        move(mover, buffer, cut, at);
        at += cut.bytes;
    }
}

/* A gathered alltoall holds each position's row. Otherwise the first half of the data has a block
 * for each node to go to, and the second half one for each node to come from. A block is ordered by
 * the receiver's seat, and then by the sender's. */
static void move_row(struct mover *mover)
{
    const struct lg_task *task = mover->task;
    const struct lg_team *team = mover->team;
    const uint64_t bytes = task->is.call.bytes, size = team->shape.spread.size;

    if (lg_alltoall_is_gathered(bytes, &team->shape.spread)) {
        move(mover, task->is.in, (struct lg_cut){0, size * bytes},
             (team->first[team->shape.node] + task->seat) * size * bytes);
        return;
    }
    for (uint32_t position = 0; position < size; position++)
        move(mover, task->is.in, (struct lg_cut){lg_team_rank_at(team, position) * bytes, bytes},
             ((uint64_t)position * team->shape.locals + task->seat) * bytes);
}

static void move_column(struct mover *mover)
{
    const struct lg_task *task = mover->task;
    const struct lg_team *team = mover->team;
    const uint64_t bytes = task->is.call.bytes, size = team->shape.spread.size;
    const uint64_t locals = team->shape.locals, rank = lg_team_rank_at_seat(team, task->seat);
    const bool gathered = lg_alltoall_is_gathered(bytes, &team->shape.spread);

    for (uint32_t node = 0; node < team->shape.spread.nodes; node++) {
        const uint64_t first = team->first[node], width = team->first[node + 1] - first;
        const uint64_t block = ((node == team->shape.node ? 0 : size) + first) * locals;

        for (uint64_t i = 0; i < width; i++)
            move(mover, task->is.out,
                 (struct lg_cut){lg_team_rank_at(team, first + i) * bytes, bytes},
                 (gathered ? (first + i) * size + rank : block + task->seat * width + i) * bytes);
    }
}

int lg_copy_in(const struct lg_task *task, const struct lg_team *team,
               const struct lg_memory *memory, struct lg_slice *slice,
               const struct lg_slice_shape *shape)
{
    const uint64_t operand = task->seat * lg_slice_stride(shape);
    struct mover mover = {.task = task,
                          .team = team,
                          .memory = memory,
                          .index = task->put,
                          .data = lg_slice_data(slice),
                          .data_bytes = lg_slice_data_bytes(team, shape)};

    switch (task->is.call.kind) {
    case LG_CALL_BROADCAST:
        if (lg_team_rank_at_seat(team, task->seat) == (uint32_t)task->is.call.root)
            move(&mover, task->is.in, cut_of(task, task->is.call.bytes, task->put), 0);
        break;
    case LG_CALL_REDUCE:
    case LG_CALL_ALLREDUCE:
        move(&mover, task->is.in, cut_of(task, task->is.call.bytes, task->put), operand);
        break;
    case LG_CALL_ALLGATHER:
        move_own_part(&mover, task->is.in);
        break;
    case LG_CALL_REDUCE_SCATTER:
        move_all_parts(&mover, task->is.in, operand);
        break;
    case LG_CALL_ALLTOALL:
        move_row(&mover);
        break;
    default:
        break;
    }
    return flush(&mover);
}

int lg_copy_out(const struct lg_task *task, const struct lg_team *team,
                const struct lg_memory *memory, struct lg_slice *slice,
                const struct lg_slice_shape *shape)
{
    struct mover mover = {.task = task,
                          .team = team,
                          .memory = memory,
                          .index = task->taken,
                          .data = lg_slice_data(slice),
                          .data_bytes = shape->bytes,
                          .outward = true};

    if (task->is.call.kind == LG_CALL_ALLGATHER)
        move_all_parts(&mover, task->is.out, 0);
    else if (task->is.call.kind == LG_CALL_REDUCE_SCATTER)
        move_own_part(&mover, task->is.out);
    else if (task->is.call.kind == LG_CALL_ALLTOALL)
        move_column(&mover);
    else
        move(&mover, task->is.out, cut_of(task, task->is.call.bytes, task->taken), 0);
    return flush(&mover);
}
