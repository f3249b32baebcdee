#include "daemon/window/order.h"

#include <string.h>

#define LAYOUT_ROOM \
    (sizeof(struct lg_layout) + LG_ORDER_BLOCKS_MOST * sizeof(struct lg_layout_part))

int lg_window_malformed(const struct lg_record *head, struct lg_error *err)
{
    return lg_fail(err, EPROTO,
                   "rank %u sent rank %u a malformed one-sided request; a stray write in the "
                   "program may have damaged lugger's shared memory",
                   head->from, head->to);
}

static bool is_well_formed(const struct lg_window_order *fields)
{
    const bool fetches = lg_window_fetches(fields->action) || fields->steps & LG_STEP_DESCRIBE;

    return fields->bytes <= LG_PAYLOAD_MOST && fields->lock < LG_LOCK_KINDS &&
           fields->layout_bytes <= LG_ORDER_BLOCKS_MOST * sizeof(struct lg_order_block) &&
           lg_window_action_is_valid(fields->action, fields->bytes) &&
           fields->head.bytes == sizeof(*fields) + fields->layout_bytes +
                                     lg_window_input_bytes(fields->action, fields->bytes) &&
           (fields->answer || !fetches) && (fields->bytes || !fields->action.verb) &&
           !(fields->bytes && fields->steps & LG_STEP_DESCRIBE);
}

int lg_order_read(struct lg_engine *engine, const struct lg_parcel *parcel, struct lg_order *order,
                  struct lg_error *err)
{
    const struct lg_record *head = &parcel->head;

    if (head->op != LG_WINDOW_ORDER || head->bytes < sizeof(order->fields))
        return lg_window_malformed(head, err);
    memcpy(&order->fields, parcel->record, sizeof(order->fields));
    order->fields.head = *head;
    if (!is_well_formed(&order->fields))
        return lg_window_malformed(head, err);
    order->body = (const char *)parcel->record + sizeof(order->fields);
    order->target = lg_engine_rank(engine, head->to);
    order->part = lg_window_part_find(engine->node->heap, &order->target->state->windows,
                                      order->fields.context);
    if (!order->part)
        return lg_fail(err, EPROTO, "rank %u accessed a window that rank %u has freed", head->from,
                       head->to);
    return 0;
}

/* One group of plain blocks. A builder would look for runs, and take ten times as long. */
static int build_layout(const struct lg_order *order, struct lg_layout *layout)
{
    const struct lg_order_block *blocks = (const void *)order->body;
    const uint32_t count = order->fields.layout_bytes / sizeof(*blocks);
    int64_t low = INT64_MAX, high = INT64_MIN;
    uint64_t size = 0;

    for (uint32_t i = 0; i < count; i++) {
        const struct lg_order_block block = blocks[i];
        const int64_t end = (int64_t)block.offset + block.bytes;

        if (!block.bytes)
            return -EPROTO;
        layout->parts[i] = (struct lg_layout_part){block.offset, 0, 1, block.bytes, size, 0, 0};
        size += block.bytes;
        low = block.offset < low ? block.offset : low;
        high = end > high ? end : high;
    }
    *layout = (struct lg_layout){.bytes = sizeof(*layout) + count * sizeof(layout->parts[0]),
                                 .size = size,
                                 .blocks = count,
                                 .low = low,
                                 .high = high,
                                 .root = {.count = 1, .size = size, .members = count}};
    return count ? 0 : -EPROTO;
}

static int take_layout(struct lg_order_server *server, const struct lg_order *order,
                       struct lg_error *err)
{
    struct lg_heap *heap = server->engine->node->heap;
    const uint32_t bytes = order->fields.layout_bytes;
    int rc = -ENOMEM;

    if (server->layout || (server->layout = lg_heap_alloc(heap, LAYOUT_ROOM))) {
        struct lg_layout *layout = lg_at(heap, server->layout);

        rc = order->fields.lists_blocks
                 ? build_layout(order, layout)
                 : lg_layout_check(memcpy(layout, order->body, bytes), bytes);
    }
    if (rc == -ENOMEM)
        return lg_fail(err, ENOMEM,
                       "the engine has no memory for a one-sided operation's datatype");
    return rc ? lg_window_malformed(&order->fields.head, err) : 0;
}

void lg_order_server_close(struct lg_order_server *server)
{
    if (server->layout)
        lg_heap_free(server->engine->node->heap, server->layout, LAYOUT_ROOM);
}

static struct lg_buffer buffer_of(const struct lg_order_server *server,
                                  const struct lg_order *order)
{
    const struct lg_window_order *fields = &order->fields;

    return (struct lg_buffer){order->part->memory.address + fields->offset,
                              fields->skip + fields->bytes,
                              fields->layout_bytes ? server->layout : 0};
}

/* Returns the fault that the origin is to report. */
static int act(struct lg_order_server *server, const struct lg_order *order, void *out)
{
    struct lg_heap *heap = server->engine->node->heap;
    const struct lg_window_order *fields = &order->fields;
    const struct lg_window_memory *memory = &order->part->memory;
    const struct lg_buffer buffer = buffer_of(server, order);

    if (out && fields->steps & LG_STEP_DESCRIBE)
        memcpy(out, &(struct lg_window_shape){memory->bytes, memory->unit},
               sizeof(struct lg_window_shape));
    if (!fields->bytes)
        return 0;
    if (!lg_window_part_holds(heap, order->part, fields->offset,
                              buffer.layout ? lg_at(heap, buffer.layout) : nullptr, fields->skip,
                              fields->bytes))
        return -ERANGE;
    if (fields->action.verb == LG_WINDOW_NOTHING)
        return 0;
    return lg_window_apply(fields->action, &order->target->memory, &buffer, fields->skip,
                           fields->bytes, order->body + fields->layout_bytes, out);
}

static uint32_t result_bytes(const struct lg_window_order *fields)
{
    if (fields->steps & LG_STEP_DESCRIBE)
        return sizeof(struct lg_window_shape);
    return lg_window_fetches(fields->action) ? fields->bytes : 0;
}

static struct lg_window_reply *
begin_reply(struct lg_engine *engine, const struct lg_window_order *fields, struct lg_draft *draft)
{
    const struct lg_record head = {.bytes = sizeof(struct lg_window_reply) + result_bytes(fields),
                                   .type = LG_RECORD_WINDOW,
                                   .op = LG_WINDOW_REPLY,
                                   .to = fields->head.from,
                                   .from = fields->head.to};
    struct lg_window_reply *reply = lg_engine_begin(engine, head, draft);

    if (reply) {
        reply->context = fields->context;
        reply->receipts = fields->receipts;
        reply->answer = fields->answer;
        reply->reserved = 0;
    }
    return reply;
}

static int copy_outcome(struct lg_chore *chore, const struct lg_window_order *fields, void *out)
{
    if (out)
        memcpy(out, lg_chore_output(chore), result_bytes(fields));
    return chore->fault;
}

/* `chore` has done the action already, unless it is nullptr. With no reply, the job has failed. */
static void act_and_reply(struct lg_order_server *server, const struct lg_order *order,
                          struct lg_chore *chore)
{
    struct lg_window_reply *reply = nullptr;
    struct lg_draft draft;

    if (order->fields.answer && !(reply = begin_reply(server->engine, &order->fields, &draft)))
        return;

    void *out = reply ? reply + 1 : nullptr;
    int fault = chore ? copy_outcome(chore, &order->fields, out) : act(server, order, out);

    if (reply || (fault && (reply = begin_reply(server->engine, &order->fields, &draft)))) {
        reply->error = fault;
        lg_engine_commit(server->engine, &draft);
    }
}

static bool has_room(const struct lg_engine *engine, uint32_t origin)
{
    if (lg_node_has(engine->node, origin))
        return !engine->loopback.first;
    return lg_engine_backlog(engine, engine->node->places[origin].node) < LG_BACKLOG_ENOUGH;
}

/* For an order whose layout has been taken. Returns false if it is not worth it. */
static bool make_offer(struct lg_order_server *server, const struct lg_order *order,
                       struct lg_delegation *offer)
{
    const struct lg_window_order *fields = &order->fields;
    const struct lg_buffer buffer = buffer_of(server, order);
    struct lg_heap *heap = server->engine->node->heap;
    const struct lg_layout *layout = lg_at(heap, server->layout);
    const uint64_t patience_ns =
        lg_chore_patience_ns(order->target->state, &order->target->memory, &buffer, fields->bytes);
    const struct lg_chore chore = {.waiter = LG_WAITER_ENGINE,
                                   .part = lg_ref_of(heap, order->part),
                                   .layout = server->layout,
                                   .layout_bytes = layout->bytes,
                                   .bytes = fields->bytes,
                                   .action = fields->action,
                                   .offset = fields->offset,
                                   .skip = fields->skip};

    if (!patience_ns || offer->until_ns || fields->action.verb == LG_WINDOW_NOTHING ||
        !(offer->chore = lg_chore_new(heap, &chore)))
        return false;
    offer->until_ns = server->engine->now_ns + patience_ns;
    server->engine->due_ns = lg_min(server->engine->due_ns, offer->until_ns);
    memcpy(lg_chore_input(offer->chore), order->body + fields->layout_bytes,
           lg_window_input_bytes(fields->action, fields->bytes));
    lg_chore_offer(heap, order->target->state, offer->chore);
    return true;
}

/* Otherwise the chore is done, or it has been withdrawn and is nullptr. */
static bool offer_stands(struct lg_engine *engine, const struct lg_order *order,
                         struct lg_delegation *offer)
{
    if (!offer->chore || lg_chore_is_done(offer->chore))
        return false;
    if (engine->now_ns < offer->until_ns)
        engine->due_ns = lg_min(engine->due_ns, offer->until_ns);
    else if (lg_chore_withdraw(order->target->state, offer->chore))
        offer->chore = nullptr;
    return offer->chore;
}

/* For an order that waits for anything but the guard. It may have wanted that in an earlier pass,
 * and a guard that stayed kept for it would hold up ranks, and with them its own chore. */
static int wait_elsewhere(const struct lg_order *order)
{
    lg_guard_decline(&order->part->guard);
    return 1;
}

/* Returns as lg_order_serve() does. */
static int begin(struct lg_order_server *server, const struct lg_order *order,
                 struct lg_delegation *offer, struct lg_error *err)
{
    const struct lg_window_order *fields = &order->fields;
    struct lg_guard *guard = &order->part->guard;
    const bool guards =
        fields->bytes && (lg_window_is_atomic(fields->action) || order->part->memory.dynamic);
    const bool crowded =
        result_bytes(fields) > LG_INLINE_MOST && !has_room(server->engine, fields->head.from);
    int rc;

    if (!crowded && fields->layout_bytes && (rc = take_layout(server, order, err)))
        return rc;
    if (crowded || (fields->layout_bytes && make_offer(server, order, offer)))
        return wait_elsewhere(order);
    if (guards && !lg_guard_claim(guard))
        return 1;
    act_and_reply(server, order, nullptr);
    if (guards)
        lg_guard_leave(guard);
    return 0;
}

int lg_order_serve(struct lg_order_server *server, const struct lg_order *order,
                   struct lg_delegation *offer, struct lg_error *err)
{
    const unsigned steps = order->fields.steps;
    struct lg_node *node = server->engine->node;
    int rc;

    if (offer_stands(server->engine, order, offer))
        return wait_elsewhere(order);
    if (offer->chore) {
        act_and_reply(server, order, offer->chore);
        lg_chore_free(node->heap, offer->chore);
    } else if ((rc = begin(server, order, offer, err))) {
        return rc;
    }
    if (steps & LG_STEP_UNLOCK)
        lg_window_lock_release(&order->part->lock, order->fields.lock, node);
    if (steps & LG_STEP_COMPLETE) {
        lg_window_part_complete(order->part);
        lg_rank_wake(order->target);
    }
    return 0;
}
