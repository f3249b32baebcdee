#include "client/collective.h"

#include "client/job.h"
#include "core/collective/record.h"

#include <stdlib.h>

/* A rank's membership of a team. */
struct lg_member {
    struct lg_team team; /* First. */
    struct lugger *job;
    struct lg_rank *rank;
    uint32_t seat;
    uint64_t slices; /* Of all calls so far. */
};

/* The other members would wait for ever, so a failure here is the job's. */
static int out_of_memory(struct lugger *job)
{
    lg_error_set(lg_last_error(), ENOMEM, "no memory for a collective; raise --heap-size");
    return lg_job_fail(job);
}

static int send_order(struct lg_member *member, enum lg_collective_op op, lg_ref object)
{
    const struct lg_team *team = &member->team;
    struct lg_draft draft;
    struct lg_collective_order *order = lg_session_begin(
        member->job, member->rank->id, LG_RECORD_COLLECTIVE, sizeof(*order), &draft);

    if (!order)
        return -ECONNABORTED;
    draft.head.op = op;
    order->team_id = team->shape.id;
    order->team = lg_ref_of(team->heap, team->state);
    order->object = object;
    lg_session_commit(member->job, &draft, op == LG_COLLECTIVE_CLOSE);
    return 0;
}

static int call_engine(struct lg_team *team, lg_ref slice)
{
    return send_order((struct lg_member *)team, LG_COLLECTIVE_RUN, slice);
}

static struct lg_member *join(struct lg_comm *comm)
{
    struct lg_rank *rank = lg_session_rank(comm->job);
    struct lg_member *member = calloc(1, sizeof(*member));

    if (!member) {
        out_of_memory(comm->job);
        return nullptr;
    }
    if (lg_team_join(&member->team, rank->node, comm->context, comm->members, (uint32_t)comm->size,
                     lg_last_error())) {
        free(member);
        lg_job_fail(comm->job);
        return nullptr;
    }
    member->team.call_engine = call_engine;
    member->job = comm->job;
    member->rank = rank;
    member->seat = lg_team_seat_of(&member->team, rank->id);
    return comm->member = member;
}

static struct lg_member *member_of(struct lg_comm *comm)
{
    return lg_likely(comm->member) ? comm->member : join(comm);
}

void lg_collective_forget(struct lg_comm *comm)
{
    if (comm->member)
        send_order(comm->member, LG_COLLECTIVE_CLOSE, 0);
    free(comm->member);
    comm->member = nullptr;
}

const struct lg_spread *lg_collective_spread(struct lg_comm *comm)
{
    return member_of(comm) ? &comm->member->team.shape.spread : nullptr;
}

struct lg_part *lg_collective_add_parts(struct lg_comm *comm, struct lg_collective *collective)
{
    struct lg_heap *heap = lg_session_heap(comm->job);

    collective->call.varied = true;
    collective->parts = lg_heap_alloc(heap, (uint64_t)comm->size * sizeof(struct lg_part));
    if (collective->parts)
        return lg_at(heap, collective->parts);
    out_of_memory(comm->job);
    return nullptr;
}

static void free_parts(struct lg_comm *comm, lg_ref parts)
{
    if (parts)
        lg_heap_free(lg_session_heap(comm->job), parts,
                     (uint64_t)comm->size * sizeof(struct lg_part));
}

void lg_collective_drop_parts(struct lg_comm *comm, struct lg_collective *collective)
{
    free_parts(comm, collective->parts);
    collective->parts = 0;
}

/* Gives the call its place in the team's sequence. */
static int begin(struct lg_comm *comm, const struct lg_collective *collective, struct lg_task *task)
{
    struct lg_member *member = member_of(comm);

    if (!member)
        return -ECONNABORTED;
    if (lg_unlikely(lg_node_failed(member->team.node))) {
        lg_job_failure(comm->job);
        return -ECONNABORTED;
    }
    const struct lg_team *team = &member->team;
    const struct lg_call *call = &collective->call;
    const bool rooted = call->kind == LG_CALL_BROADCAST || call->kind == LG_CALL_REDUCE;

    task->is = *collective;
    task->root_node = rooted ? lg_team_node_of(team, lg_comm_member(comm, call->root)) : 0;
    task->seat = member->seat;
    task->attended = false;
    task->first = member->slices;
    task->slices = lg_call_slices(call, &team->shape.spread);
    task->put = task->taken = 0;
    member->slices += task->slices;
    return 0;
}

/* Does what can be done without waiting. */
static int advance(struct lg_member *member, struct lg_task *task)
{
    int rc = 1;

    while (rc > 0 && !lg_task_is_done(task))
        rc = lg_task_advance(task, &member->team, &member->rank->memory, lg_last_error());
    return rc < 0 ? lg_job_fail(member->job) : 0;
}

struct waiter {
    const struct lg_team *team;
    const struct lg_task *task;
};

static bool can_advance(void *arg)
{
    const struct waiter *waiter = arg;

    return lg_task_can_advance(waiter->task, waiter->team);
}

static int complete(struct lg_member *member, struct lg_task *task)
{
    struct waiter waiter = {&member->team, task};

    task->attended = true;
    for (;;) {
        int rc = advance(member, task);

        if (rc || lg_task_is_done(task))
            return rc;
        const bool starved = lg_task_would_put(task);

        if (starved)
            lg_team_count_starved(&member->team, 1);
        rc = lg_wait(member->job, can_advance, &waiter);
        if (starved)
            lg_team_count_starved(&member->team, -1);
        if (rc)
            return rc;
    }
}

/* If the rank need not wait for the other nodes, nothing else would give the engine the core. */
static void note_sending(const struct lg_comm *comm, const struct lg_call *call, bool is_blocking)
{
    const bool is_root = call->root == comm->rank;
    const bool sends = call->kind != (is_root ? LG_CALL_REDUCE : LG_CALL_BROADCAST);
    const bool receives = call->kind != (is_root ? LG_CALL_BROADCAST : LG_CALL_REDUCE);

    if (comm->member->team.shape.spread.nodes > 1 && sends && !(receives && is_blocking))
        lg_job_note_far_send(comm->job);
}

int lg_collective_run(struct lg_comm *comm, const struct lg_collective *collective)
{
    struct lg_task task;
    int rc = begin(comm, collective, &task);

    if (!rc)
        rc = complete(comm->member, &task);
    if (!rc && task.slices)
        note_sending(comm, &collective->call, true);
    free_parts(comm, collective->parts);
    return rc;
}

/* A call that fits the window puts its slices at once, which may finish it. */
static int open_loan(struct lg_comm *comm, const struct lg_collective *collective,
                     struct lg_loan **loan)
{
    struct lg_task task = {};
    int rc = begin(comm, collective, &task);

    *loan = nullptr;
    if (!rc && task.slices <= LG_TASK_WINDOW)
        rc = advance(comm->member, &task);
    if (rc || lg_task_is_done(&task)) {
        free_parts(comm, collective->parts);
        return rc;
    }
    struct lg_heap *heap = comm->member->team.heap;
    const lg_ref ref = lg_heap_alloc(heap, sizeof(**loan));

    if (!ref)
        return out_of_memory(comm->job);
    *loan = lg_at(heap, ref);
    **loan = (struct lg_loan){.task = task, .state = LG_LOAN_WITH_RANK};
    return 0;
}

static int lend(struct lg_member *member, struct lg_loan *loan)
{
    const uint64_t bytes = lg_max(loan->task.is.in.bytes, loan->task.is.out.bytes);

    lg_store(&loan->state, LG_LOAN_WITH_ENGINE);
    const int rc = send_order(member, LG_COLLECTIVE_LEND, lg_ref_of(member->team.heap, loan));

    if (!rc)
        lg_session_overlap(member->job, bytes, member->team.shape.spread.nodes == 1);
    return rc;
}

int lg_collective_start(struct lg_comm *comm, const struct lg_collective *collective,
                        struct lg_loan **loan)
{
    const int rc = open_loan(comm, collective, loan);

    /* Once all is put, nobody waits for this rank, and the result can wait for it. */
    if (*loan && (*loan)->task.put < (*loan)->task.slices)
        return lend(comm->member, *loan);
    if (!rc)
        note_sending(comm, &collective->call, false);
    return rc;
}

static bool is_with_rank(void *loan)
{
    /* C14, pairs with C13 */
    return atomic_load_explicit(&((struct lg_loan *)loan)->state, memory_order_acquire) ==
           LG_LOAN_WITH_RANK;
}

bool lg_collective_is_done(const struct lg_comm *comm, const struct lg_loan *loan)
{
    return is_with_rank((void *)loan) && lg_task_has_all_results(&loan->task, &comm->member->team);
}

int lg_collective_attend(struct lg_comm *comm, struct lg_loan *loan)
{
    struct lg_member *member = comm->member;
    uint32_t lent = LG_LOAN_WITH_ENGINE;

    if (atomic_compare_exchange_strong_explicit(&loan->state, &lent, LG_LOAN_RECALLED,
                                                memory_order_relaxed, memory_order_relaxed))
        lg_node_ring(member->team.node, true);
    const int rc = is_with_rank(loan) ? 0 : lg_wait(comm->job, is_with_rank, loan);

    return rc ? rc : complete(member, &loan->task);
}

int lg_collective_finish(struct lg_comm *comm, struct lg_loan *loan)
{
    const int rc = lg_collective_attend(comm, loan);

    if (rc)
        return rc;
    struct lg_heap *heap = comm->member->team.heap;

    free_parts(comm, loan->task.is.parts);
    lg_heap_free(heap, lg_ref_of(heap, loan), sizeof(*loan));
    return 0;
}

int lg_barrier(struct lg_comm *comm)
{
    return lg_collective_run(comm, &(struct lg_collective){.call.kind = LG_CALL_BARRIER});
}

int lg_allreduce(struct lg_comm *comm, const void *in, void *out, uint64_t count, uint32_t type,
                 uint32_t op)
{
    const uint64_t bytes = count * lg_type_bytes(type);

    return lg_collective_run(
        comm, &(struct lg_collective){
                  .call = {.kind = LG_CALL_ALLREDUCE, .type = type, .op = op, .bytes = bytes},
                  .in = lg_contiguous(in, bytes),
                  .out = lg_contiguous(out, bytes)});
}
