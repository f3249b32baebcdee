#include "daemon/collective/loans.h"

#include <stdlib.h>
#include <utlist.h>

/* A pass ends after this much copying, so that the wire and the other teams get their turn. */
#define PASS_BYTES (256 * LG_KIB)
#define CHORE_LEAST_BYTES (4 * LG_KIB)

#define STRIDED_GRACE_NS (2 * LG_NS_PER_MS) /* About what one such slice takes the engine. */

struct lg_borrowed {
    struct lg_borrowed *next, *prev;
    struct lg_loan *loan;
    uint64_t due_ns;
    struct lg_task task; /* A checked copy. */
};

static bool is_valid(const struct lg_borrowed *borrowed, const struct lg_team *team, uint32_t from)
{
    return lg_task_is_valid(&borrowed->task, team) && team->locals[borrowed->task.seat] == from;
}

static uint64_t grace_ns(struct lg_loans *loans, const struct lg_borrowed *borrowed, uint32_t from)
{
    const struct lg_memory *memory = &lg_engine_rank(loans->engine, from)->memory;
    const struct lg_collective *call = &borrowed->task.is;

    if (borrowed->task.slices == 1)
        return 0;
    return lg_memory_is_slow(memory, &call->in) || lg_memory_is_slow(memory, &call->out)
               ? STRIDED_GRACE_NS
               : lg_engine_grace_ns(loans->engine);
}

int lg_loans_add(struct lg_loans *loans, lg_ref ref, uint32_t from, struct lg_error *err)
{
    struct lg_team *team = loans->team;

    if (!lg_heap_holds(team->heap, ref, sizeof(struct lg_loan)))
        return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
    if (!loans->seats)
        loans->seats = calloc(team->shape.locals, sizeof(*loans->seats));
    struct lg_borrowed *borrowed = loans->seats ? malloc(sizeof(*borrowed)) : nullptr;
    struct lg_loan *loan = lg_at(team->heap, ref);

    if (!borrowed)
        return lg_fail(err, ENOMEM, "the engine has no memory for a nonblocking collective");
    *borrowed = (struct lg_borrowed){.loan = loan, .task = loan->task};
    if (!is_valid(borrowed, team, from)) {
        free(borrowed);
        return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
    }
    borrowed->due_ns = loans->engine->now_ns + grace_ns(loans, borrowed, from);
    DL_APPEND(loans->seats[borrowed->task.seat], borrowed);
    if (!loans->count++)
        lg_team_set_served(team, true);
    return 0;
}

static void give_back(struct lg_loans *loans, struct lg_borrowed *borrowed, struct lg_rank *rank)
{
    struct lg_team *team = loans->team;

    borrowed->loan->task = borrowed->task;
    /* C13, pairs with C14: the task and the rank's data come first. */
    atomic_store_explicit(&borrowed->loan->state, LG_LOAN_WITH_RANK, memory_order_release);
    lg_rank_wake(rank);
    DL_DELETE(loans->seats[borrowed->task.seat], borrowed);
    free(borrowed);
    if (!--loans->count)
        lg_team_set_served(team, false);
}

static bool is_recalled(const struct lg_borrowed *borrowed)
{
    return lg_load(&borrowed->loan->state) == LG_LOAN_RECALLED;
}

/* The grace ends when the rank waits for this call, or for a later one that needs it to go first.
 */
static bool is_in_grace(const struct lg_borrowed *borrowed, uint64_t now_ns)
{
    if (now_ns >= borrowed->due_ns)
        return false;
    while (borrowed && !is_recalled(borrowed))
        borrowed = borrowed->next;
    return !borrowed;
}

/* Advances a seat's tasks once each, up to the first that has slices still to put. */
static int work_for(struct lg_loans *loans, uint32_t seat, uint64_t *bytes, struct lg_error *err)
{
    struct lg_rank *rank = lg_engine_rank(loans->engine, loans->team->locals[seat]);

    for (struct lg_borrowed *borrowed = loans->seats[seat], *next; borrowed; borrowed = next) {
        struct lg_task *task = &borrowed->task;
        const bool recalled = is_recalled(borrowed);

        if (is_in_grace(borrowed, loans->engine->now_ns)) {
            loans->engine->due_ns = lg_min(loans->engine->due_ns, borrowed->due_ns);
            break;
        }
        const int rc = recalled ? 0 : lg_task_advance(task, loans->team, &rank->memory, err);

        if (rc < 0)
            return rc;
        if (rc)
            *bytes += CHORE_LEAST_BYTES + task->held[(task->put - 1) % LG_TASK_WINDOW].bytes;
        next = recalled || task->put == task->slices ? borrowed->next : nullptr;
        if (recalled || lg_task_is_done(task)) {
            give_back(loans, borrowed, rank);
            *bytes += 1;
        }
        if (*bytes >= PASS_BYTES)
            break;
    }
    return 0;
}

int lg_loans_work(struct lg_loans *loans, struct lg_error *err)
{
    const uint32_t locals = loans->team->shape.locals;
    uint64_t bytes = 0;

    for (uint32_t i = 0; loans->count && i < locals && bytes < PASS_BYTES; i++) {
        const int rc = work_for(loans, loans->next_seat, &bytes, err);

        if (rc)
            return rc;
        loans->next_seat = (loans->next_seat + 1) % locals;
    }
    return bytes != 0;
}

void lg_loans_clear(struct lg_loans *loans)
{
    for (uint32_t seat = 0; loans->seats && seat < loans->team->shape.locals; seat++)
        for (struct lg_borrowed *borrowed = loans->seats[seat], *next; borrowed; borrowed = next) {
            next = borrowed->next;
            free(borrowed);
        }
    free(loans->seats);
}
