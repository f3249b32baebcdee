/* One rank's share of one call: putting its data into slices, and taking the results out.
 *
 * The rank advances its task while it waits for it, and the engine while the rank is away. Only one
 * of them has the task at a time. */
#pragma once

#include "core/collective/slice.h"
#include "core/error.h"
#include "core/memory.h"

#define LG_TASK_WINDOW 8 /* Slices that a task has put and not yet taken. */

/* A call with one rank's buffers. */
struct lg_collective {
    struct lg_call call;
    struct lg_buffer in, out;
    /* If the call's parts vary: a struct lg_part for each member. They describe `out` for an
     * allgather, and `in` for a reduce-scatter. Equal parts follow each other in rank order. */
    lg_ref parts;
};

struct lg_task {
    struct lg_collective is;
    bool attended; /* Its rank waits, and so helps to reduce. */
    uint32_t root_node;
    uint32_t seat;          /* The rank's index among the node's members. */
    uint64_t first, slices; /* In the team's numbering. */
    uint64_t put, taken;    /* Counts of slices. */
    struct lg_held {
        lg_ref slice;
        uint64_t bytes;
    } held[LG_TASK_WINDOW];
};

static inline bool lg_task_is_done(const struct lg_task *task)
{
    return task->taken == task->slices;
}

/* Does up to one slice's work. Returns 1, 0 if it must wait, or a failure that ends the job. */
int lg_task_advance(struct lg_task *task, struct lg_team *team, const struct lg_memory *memory,
                    struct lg_error *err);

/* Whether lg_task_advance() has work. It only reads. What makes it true signals the team. */
bool lg_task_can_advance(const struct lg_task *task, const struct lg_team *team);

/* Whether it would finish without waiting. It only reads, as above. */
bool lg_task_has_all_results(const struct lg_task *task, const struct lg_team *team);

/* Whether it would put a slice, if the ring had room. */
static inline bool lg_task_would_put(const struct lg_task *task)
{
    return task->put < task->slices && task->put - task->taken < LG_TASK_WINDOW;
}

/* For a private copy of a task that another process wrote. */
bool lg_task_is_valid(const struct lg_task *task, const struct lg_team *team);

/* A task in the heap, which its rank can lend to the engine. */

enum lg_loan_state {
    LG_LOAN_WITH_RANK,
    LG_LOAN_WITH_ENGINE,
    LG_LOAN_RECALLED /* The rank waits. The engine gives it back at its next pass. */
};

struct lg_loan {
    alignas(LG_LINE) struct lg_task task;
    _Atomic uint32_t state;
};
