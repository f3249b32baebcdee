#include "daemon/window/handler.h"

#include "daemon/window/order.h"

#include <stdlib.h>
#include <sys/queue.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define ORDERS_PER_TURN 64

enum outcome {
    SERVED,
    DELAYED, /* As lg_order_serve() gives it. */
    QUEUED   /* For the lock. */
};

/* How far an order has come. */
struct standing {
    bool has_ticket;
    struct lg_ticket ticket;
    struct lg_delegation offer;
};

/* The parked orders of one origin for one part. */
struct stall {
    uint64_t key;
    struct lg_queue orders;
    struct standing standing; /* Of the first. */
    TAILQ_ENTRY(stall) link;
    UT_hash_handle hh;
};

TAILQ_HEAD(stalls, stall);

/* The stalls that wait for one part's lock. */
struct line {
    struct lg_window_part *part;
    struct stalls stalls; /* In the order of their tickets. */
    struct stalls guests;
    UT_hash_handle hh;
};

struct handler {
    struct lg_order_server server;
    struct stall *stalls; /* All, by key. Each is in a line, or else ready. */
    struct line *lines;
    struct stalls ready;
};

static int no_memory(struct lg_error *err)
{
    return lg_fail(err, ENOMEM, "the engine has no memory for a waiting one-sided operation");
}

static int attempt(struct handler *handler, const struct lg_order *order, struct standing *standing,
                   struct lg_error *err)
{
    struct lg_window_lock *lock = &order->part->lock;

    if (order->fields.steps & LG_STEP_LOCK && !standing->has_ticket) {
        standing->has_ticket = true;
        standing->ticket = lg_window_lock_request(lock, order->fields.lock);
        if (!lg_window_lock_try(lock, &standing->ticket, 0))
            return QUEUED;
    }
    return lg_order_serve(&handler->server, order, &standing->offer, err);
}

/* Puts a stall where the outcome of its first order says. */
static int file(struct handler *handler, struct stall *stall, struct lg_window_part *part,
                int outcome, struct lg_error *err)
{
    struct line *line;

    if (outcome != QUEUED) {
        TAILQ_INSERT_TAIL(&handler->ready, stall, link);
        return 0;
    }
    HASH_FIND_PTR(handler->lines, &part, line);
    if (!line) {
        if (!(line = calloc(1, sizeof(*line))))
            return no_memory(err);
        line->part = part;
        TAILQ_INIT(&line->stalls);
        TAILQ_INIT(&line->guests);
        HASH_ADD_PTR(handler->lines, part, line);
        if (!line->hh.tbl) {
            free(line);
            return no_memory(err);
        }
        lg_window_lock_enrol(&part->lock, LG_WAITER_ENGINE);
    }

    struct stalls *list =
        stall->standing.ticket.kind == LG_LOCK_GUEST ? &line->guests : &line->stalls;

    TAILQ_INSERT_TAIL(list, stall, link);
    return 0;
}

static void park(struct handler *handler, struct stall *stall, struct lg_parcel *parcel)
{
    struct lg_node *node = handler->server.engine->node;
    struct lg_block *block = lg_parcel_keep(node, parcel);

    if (block) /* Or else the job has failed. */
        lg_queue_push(node->heap, &stall->orders, block);
}

static int handle_order(struct handler *handler, struct lg_parcel *parcel, struct lg_error *err)
{
    struct standing standing = {};
    struct lg_order order;
    struct stall *stall;
    int rc = lg_order_read(handler->server.engine, parcel, &order, err);

    if (rc)
        return rc;

    const uint64_t key = (uint64_t)lg_ref_of(handler->server.engine->node->heap, order.part) << 32 |
                         parcel->head.from;

    HASH_FIND(hh, handler->stalls, &key, sizeof(key), stall);
    if (stall) {
        park(handler, stall, parcel);
        return 0;
    }
    if ((rc = attempt(handler, &order, &standing, err)) <= SERVED)
        return rc;
    if (!(stall = malloc(sizeof(*stall))))
        return no_memory(err);
    *stall = (struct stall){.key = key, .standing = standing};
    HASH_ADD(hh, handler->stalls, key, sizeof(key), stall);
    if (!stall->hh.tbl) {
        free(stall);
        return no_memory(err);
    }
    park(handler, stall, parcel);
    return file(handler, stall, order.part, rc, err);
}

static int handle(void *state, struct lg_parcel *parcel, struct lg_error *err)
{
    struct handler *handler = state;

    return parcel->head.op == LG_WINDOW_REPLY ? lg_reply_handle(handler->server.engine, parcel, err)
                                              : handle_order(handler, parcel, err);
}

/* Gives a ready stall one turn. Returns whether anything came of it. */
static int resume(struct handler *handler, struct stall *stall, struct lg_error *err)
{
    struct lg_engine *engine = handler->server.engine;
    struct lg_heap *heap = engine->node->heap;
    struct lg_order order = {};
    int served = 0, rc = SERVED;

    for (; stall->orders.first && served < ORDERS_PER_TURN; served++) {
        const struct lg_parcel parcel = lg_parcel_of(lg_at(heap, stall->orders.first));

        if ((rc = lg_order_read(engine, &parcel, &order, err)) ||
            (rc = attempt(handler, &order, &stall->standing, err)))
            break;
        lg_block_free(engine->node, lg_queue_pop(heap, &stall->orders));
        stall->standing = (struct standing){};
    }
    if (rc < 0)
        return rc;
    if (stall->orders.first)
        return file(handler, stall, order.part, rc, err) ?: served || rc == QUEUED;
    /* NOLINTNEXTLINE(clang-analyzer-*): it cannot tell that the table holds the stall. */
    HASH_DEL(handler->stalls, stall);
    free(stall);
    return 1;
}

/* Makes the stall ready if it now has the lock. */
static bool admit(struct handler *handler, struct lg_window_lock *lock, struct stalls *list,
                  struct stall *stall)
{
    struct lg_engine *engine = handler->server.engine;

    if (!lg_window_lock_try(lock, &stall->standing.ticket, engine->now_ns)) {
        engine->due_ns = lg_min(engine->due_ns, stall->standing.ticket.until_ns);
        return false;
    }
    TAILQ_REMOVE(list, stall, link);
    TAILQ_INSERT_TAIL(&handler->ready, stall, link);
    return true;
}

static void advance(struct handler *handler, struct line *line)
{
    struct lg_window_lock *lock = &line->part->lock;
    struct stall *stall, *next;

    for (stall = TAILQ_FIRST(&line->guests); stall; stall = next) {
        next = TAILQ_NEXT(stall, link);
        admit(handler, lock, &line->guests, stall);
    }
    while ((stall = TAILQ_FIRST(&line->stalls)) && admit(handler, lock, &line->stalls, stall))
        ;
    if (stall || !TAILQ_EMPTY(&line->guests))
        return;
    lg_window_lock_withdraw(lock, LG_WAITER_ENGINE);
    HASH_DEL(handler->lines, line);
    free(line);
}

static int step(void *state, struct lg_error *err)
{
    struct handler *handler = state;
    struct stalls due = TAILQ_HEAD_INITIALIZER(due);
    int worked = 0;

    for (struct line *line = handler->lines, *next; line; line = next) {
        next = line->hh.next;
        advance(handler, line);
    }
    TAILQ_CONCAT(&due, &handler->ready, link);
    for (struct stall *stall = TAILQ_FIRST(&due), *next; stall; stall = next) {
        next = TAILQ_NEXT(stall, link);

        int rc = resume(handler, stall, err);

        if (rc < 0)
            return rc;
        worked |= rc;
    }
    return worked;
}

static int open_handler(struct lg_engine *engine, void **state, struct lg_error *err)
{
    struct handler *handler = calloc(1, sizeof(*handler));

    if (!handler)
        return no_memory(err);
    handler->server.engine = engine;
    TAILQ_INIT(&handler->ready);
    *state = handler;
    return 0;
}

/* Parked orders go with the segment. */
static void close_handler(void *state)
{
    struct handler *handler = state;
    struct stall *stall = handler->stalls;
    struct line *line = handler->lines;

    HASH_CLEAR(hh, handler->stalls);
    HASH_CLEAR(hh, handler->lines);
    for (struct stall *next; stall; stall = next) {
        next = stall->hh.next;
        free(stall);
    }
    for (struct line *next; line; line = next) {
        next = line->hh.next;
        free(line);
    }
    lg_order_server_close(&handler->server);
    free(handler);
}

const struct lg_handler lg_window_handler = {open_handler, handle, step, close_handler};
