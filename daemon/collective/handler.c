/* Keeps an entry for each team that the engine has heard of, and passes records on to it. */
#include "daemon/collective/handler.h"

#include "daemon/collective/loans.h"
#include "daemon/collective/run.h"

#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#define HASH_FUNCTION(key, bytes, hash) \
    ((hash) = (unsigned)(*(const uint64_t *)(key) * UINT64_C(0x9e3779b97f4a7c15) >> 32))
#include <uthash.h>

struct entry {
    struct lg_team team; /* First. Zeroed until a rank of this node has named it. */
    uint64_t id;
    struct lg_runner runner;
    struct lg_loans loans;
    uint32_t closed;      /* Members that have finished with it. */
    struct lg_error *err; /* While the engine works on its loans. */
    bool is_listed;       /* Among the busy, */
    struct entry *next;   /* and then the next of those. */
    UT_hash_handle hh;
};

struct collectives {
    struct lg_engine *engine;
    struct entry *entries;
    struct entry *busy; /* Those that need a look in every pass. */
};

static int open_collectives(struct lg_engine *engine, void **state, struct lg_error *err)
{
    struct collectives *all = calloc(1, sizeof(*all));

    if (!all)
        return lg_fail(err, ENOMEM, "the engine has no memory for collectives");
    all->engine = engine;
    *state = all;
    return 0;
}

static struct entry *find_entry(struct collectives *all, uint64_t id, struct lg_error *err)
{
    struct entry *entry;

    HASH_FIND(hh, all->entries, &id, sizeof(id), entry);
    if (entry)
        return entry;
    entry = calloc(1, sizeof(*entry));
    if (entry) {
        entry->id = id;
        entry->runner = (struct lg_runner){.engine = all->engine, .team = &entry->team};
        entry->loans = (struct lg_loans){.engine = all->engine, .team = &entry->team};
        HASH_ADD(hh, all->entries, id, sizeof(id), entry);
        if (entry->hh.tbl)
            return entry;
    }
    free(entry);
    lg_error_set(err, ENOMEM, "the engine has no memory for another communicator");
    return nullptr;
}

static void free_entry(struct entry *entry, bool free_state)
{
    lg_runner_clear(&entry->runner);
    lg_loans_clear(&entry->loans);
    lg_team_detach(&entry->team, free_state);
    free(entry);
}

/* For an entry that has changed and is not listed: lists it if it is busy, frees it if it ended. */
static void review(struct collectives *all, struct entry *entry)
{
    entry->is_listed = entry->loans.count || entry->runner.stalled;
    if (entry->is_listed) {
        entry->next = all->busy;
        all->busy = entry;
    } else if (!entry->runner.running && entry->closed &&
               entry->closed == entry->team.shape.locals) {
        /* NOLINTNEXTLINE(clang-analyzer-*): it cannot tell that the table holds the entry. */
        HASH_DELETE(hh, all->entries, entry);
        free_entry(entry, true);
    }
}

static int start_run(struct lg_team *team, lg_ref slice)
{
    struct entry *entry = (struct entry *)team;
    const int rc = lg_runner_start(&entry->runner, slice, entry->err);

    return rc < 0 ? rc : 0;
}

static int obey(struct entry *entry, const struct lg_collective_order *order, struct lg_error *err)
{
    struct lg_node *node = entry->runner.engine->node;

    if (!entry->team.state) {
        const int rc = lg_team_attach(&entry->team, node, order->team, err);

        if (rc)
            return rc;
        entry->team.call_engine = start_run;
    }
    if (entry->team.shape.id != entry->id || lg_at(node->heap, order->team) != entry->team.state)
        return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
    if (order->head.op == LG_COLLECTIVE_RUN)
        return lg_runner_start(&entry->runner, order->object, err);
    if (order->head.op == LG_COLLECTIVE_LEND)
        return lg_loans_add(&entry->loans, order->object, order->head.from, err);
    entry->closed++;
    return 0;
}

static int handle(void *state, struct lg_parcel *parcel, struct lg_error *err)
{
    struct collectives *all = state;
    const struct lg_record *head = &parcel->head;
    const bool is_order = lg_node_has(all->engine->node, head->from);
    union {
        struct lg_collective_order order;
        struct lg_collective_piece piece;
    } copy;
    const size_t bytes = is_order ? sizeof(copy.order) : sizeof(copy.piece);

    if (head->bytes < bytes || head->op < LG_COLLECTIVE_RUN || head->op > LG_COLLECTIVE_PIECE ||
        is_order == (head->op == LG_COLLECTIVE_PIECE))
        return lg_fail(err, EPROTO, "rank %u sent a malformed record for a collective", head->from);
    memcpy(&copy, parcel->record, bytes);
    copy.order.head = *head;

    struct entry *entry = find_entry(all, copy.order.team_id, err);

    if (!entry)
        return lg_error_result(err);
    const int rc = is_order ? obey(entry, &copy.order, err)
                            : lg_runner_receive(&entry->runner, &copy.piece, parcel, err);

    if (rc < 0)
        return rc;
    if (!entry->is_listed)
        review(all, entry);
    return 0;
}

static int step(void *state, struct lg_error *err)
{
    struct collectives *all = state;
    struct entry *entry = all->busy;
    int worked = 0;

    all->busy = nullptr;
    for (struct entry *next; entry; entry = next) {
        next = entry->next;
        entry->err = err;

        const int sent = lg_runner_retry(&entry->runner, err);
        const int copied = sent < 0 ? sent : lg_loans_work(&entry->loans, err);

        if (copied < 0)
            return copied;
        worked |= sent | copied;
        review(all, entry);
    }
    return worked;
}

static void close_collectives(void *state)
{
    struct collectives *all = state;
    struct entry *entry = all->entries;

    HASH_CLEAR(hh, all->entries);
    for (struct entry *next; entry; entry = next) {
        next = entry->hh.next;
        free_entry(entry, false);
    }
    free(all);
}

const struct lg_handler lg_collective_handler = {
    .open = open_collectives, .handle = handle, .step = step, .close = close_collectives};
