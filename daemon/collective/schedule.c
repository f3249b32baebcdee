#include "daemon/collective/schedule.h"

/* Up to this size the number of rounds decides, and above it the bytes. */
#define SMALL_BYTES (16 * LG_KIB)

/* A tree moves data one way, so its senders could run ahead without limit. Every large slice is
 * therefore acknowledged, and one in this many small ones. */
#define ACKNOWLEDGE_EVERY (LG_TEAM_SLOTS / 2)
#define UNACKNOWLEDGED_BYTES (64 * LG_KIB)

/* A few nodes with little data meet at a hub, which takes two rounds and the fewest messages. */
#define HUB_MOST_NODES 8
#define HUB_MOST_BYTES (16 * LG_KIB) /* That the hub sends in all. */

#define NODE_BITS 32

static void add(struct lg_schedule *schedule, enum lg_action action, uint32_t round, uint32_t peer,
                struct lg_cut range)
{
    assert(schedule->count < LG_STEPS_MOST);
    schedule->steps[schedule->count++] =
        (struct lg_step){(uint16_t)action, (uint16_t)round, peer, range.offset, range.bytes};
}

static void publish(struct lg_schedule *schedule)
{
    add(schedule, LG_STEP_PUBLISH, 0, 0, (struct lg_cut){});
}

/* Reduce-scatter and allgather, on a circulant graph. For any node count they take log2 rounds,
 * rounded up, and move each block once to or from each node. The distances are the node count
 * halved again and again, rounding up. */

static uint64_t edge(const struct lg_plan *plan, uint32_t node)
{
    const uint64_t bytes = plan->shape.bytes;

    if (node == plan->spread.nodes)
        return bytes;
    if (plan->shape.call.varied)
        return plan->edges[node];
    if (plan->shape.call.kind == LG_CALL_ALLREDUCE) {
        const uint32_t unit = lg_call_unit(&plan->shape.call);

        return bytes / unit * node / plan->spread.nodes * unit;
    }
    return bytes / plan->spread.size * plan->first[node];
}

static uint32_t node_ahead(const struct lg_plan *plan, uint32_t distance)
{
    return (uint32_t)(((uint64_t)plan->node + distance) % plan->spread.nodes);
}

/* The blocks of `count` nodes, from the one that is `distance` ahead. */
static struct lg_cut blocks(const struct lg_plan *plan, uint32_t distance, uint32_t count)
{
    const uint32_t from = node_ahead(plan, distance), nodes = plan->spread.nodes;
    const uint64_t start = edge(plan, from);
    const uint64_t end = count <= nodes - from
                             ? edge(plan, from + count)
                             : plan->shape.bytes + edge(plan, from + count - nodes);

    return (struct lg_cut){start, end - start};
}

/* Fills in the node count, its half and so on down to 1. Returns the number of rounds. */
static uint32_t list_distances(uint32_t nodes, uint32_t distances[NODE_BITS + 1])
{
    uint32_t rounds = 0;

    for (distances[0] = nodes; distances[rounds] > 1; rounds++)
        distances[rounds + 1] = distances[rounds] - distances[rounds] / 2;
    return rounds;
}

static void reduce_scatter(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    uint32_t distances[NODE_BITS + 1];
    const uint32_t rounds = list_distances(plan->spread.nodes, distances);

    for (uint32_t i = 0; i < rounds; i++) {
        const uint32_t distance = distances[i + 1], count = distances[i] - distance;

        add(schedule, LG_STEP_SEND, i, node_ahead(plan, distance), blocks(plan, distance, count));
        add(schedule, LG_STEP_APPEND, i, node_ahead(plan, plan->spread.nodes - distance),
            blocks(plan, 0, count));
    }
}

static void allgather(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    uint32_t distances[NODE_BITS + 1];

    for (uint32_t i = list_distances(plan->spread.nodes, distances); i-- > 0;) {
        const uint32_t distance = distances[i + 1], count = distances[i] - distance;

        add(schedule, LG_STEP_SEND, NODE_BITS + i, node_ahead(plan, plan->spread.nodes - distance),
            blocks(plan, 0, count));
        add(schedule, LG_STEP_STORE, NODE_BITS + i, node_ahead(plan, distance),
            blocks(plan, distance, count));
    }
}

/* Allreduce by recursive doubling. Nodes beyond a power of two work through a partner. */
static void double_up(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    const struct lg_cut all = {0, plan->shape.bytes};
    const uint32_t node = plan->node, core = 1U << (31 - __builtin_clz(plan->spread.nodes));
    const bool has_partner = node < plan->spread.nodes - core;

    if (node >= core) {
        add(schedule, LG_STEP_SEND, 0, node - core, all);
        add(schedule, LG_STEP_STORE, 0, node - core, all);
        return;
    }
    if (has_partner)
        add(schedule, LG_STEP_APPEND, 0, node + core, all);
    for (uint32_t bit = 1; bit < core; bit *= 2) {
        add(schedule, LG_STEP_SEND, 0, node ^ bit, all);
        add(schedule, node & bit ? LG_STEP_PREPEND : LG_STEP_APPEND, 0, node ^ bit, all);
    }
    if (has_partner)
        add(schedule, LG_STEP_SEND, 0, node + core, all);
}

static bool suits_a_hub(const struct lg_plan *plan)
{
    const uint32_t nodes = plan->spread.nodes;

    return nodes > 2 && nodes <= HUB_MOST_NODES &&
           plan->shape.call.kind != LG_CALL_REDUCE_SCATTER &&
           lg_max(plan->shape.bytes, plan->shape.call.bytes) * (nodes - 1) <= HUB_MOST_BYTES;
}

/* Allreduce or allgather through the first node. */
static void meet_at_hub(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    const struct lg_cut all = {0, plan->shape.bytes};
    const bool reduces = lg_call_reduces(&plan->shape.call);

    if (plan->node) {
        add(schedule, LG_STEP_SEND, 0, 0, reduces ? all : blocks(plan, 0, 1));
        add(schedule, LG_STEP_STORE, 0, 0, all);
        return;
    }
    for (uint32_t node = 1; node < plan->spread.nodes; node++)
        add(schedule, reduces ? LG_STEP_APPEND : LG_STEP_STORE, 0, node,
            reduces ? all : blocks(plan, node, 1));
    for (uint32_t node = 1; node < plan->spread.nodes; node++)
        add(schedule, LG_STEP_SEND, 0, node, all);
}

/* Alltoall with one message for each pair of nodes. copy.c lays out the blocks. */
static void exchange(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    const uint32_t nodes = plan->spread.nodes, *first = plan->first;
    const uint64_t half = plan->shape.bytes / 2, each = half / plan->spread.size;

    for (uint32_t i = 1; i < nodes; i++) {
        const uint32_t to = node_ahead(plan, i);

        add(schedule, LG_STEP_SEND, 0, to,
            (struct lg_cut){first[to] * each, (first[to + 1] - first[to]) * each});
    }
    for (uint32_t i = 1; i < nodes; i++) {
        const uint32_t from = node_ahead(plan, nodes - i);

        add(schedule, LG_STEP_STORE, 0, from,
            (struct lg_cut){half + first[from] * each, (first[from + 1] - first[from]) * each});
    }
}

/* Broadcast and reduce. Here nodes are numbered from the root. */

struct family {
    uint32_t parent;                     /* The root has none. */
    uint32_t count, children[NODE_BITS]; /* Those with the most descendants come first. */
};

static struct family binomial_tree(uint32_t me, uint32_t nodes)
{
    struct family family = {.parent = me & (me - 1)};

    for (uint32_t bit = me ? (me & -me) / 2 : 1U << (31 - __builtin_clz(nodes)); bit; bit /= 2)
        if (bit < nodes - me)
            family.children[family.count++] = me + bit;
    return family;
}

/* The root feeds two binary trees of the other nodes in turn. One is the other's mirror image, so
 * a node has children in one at most, and sends no more than it receives. */
static struct family twin_tree(uint32_t me, uint32_t nodes, bool mirrored)
{
    struct family family = {};
    const uint64_t place = mirrored && me ? nodes - me : me;

    if (place > 1)
        family.parent = (uint32_t)(mirrored ? nodes - place / 2 : place / 2);
    for (uint64_t child = lg_max(2 * place, 1); child <= 2 * place + 1 && child < nodes; child++)
        family.children[family.count++] = (uint32_t)(mirrored ? nodes - child : child);
    return family;
}

static uint32_t node_from_root(const struct lg_plan *plan, uint32_t distance)
{
    return (uint32_t)(((uint64_t)plan->root_node + distance) % plan->spread.nodes);
}

static void with_parent(struct lg_schedule *schedule, const struct lg_plan *plan,
                        const struct family *family, enum lg_action action, uint64_t bytes)
{
    if (plan->node != plan->root_node)
        add(schedule, action, 0, node_from_root(plan, family->parent), (struct lg_cut){0, bytes});
}

static void with_children(struct lg_schedule *schedule, const struct lg_plan *plan,
                          const struct family *family, enum lg_action action, uint64_t bytes)
{
    for (uint32_t i = 0; i < family->count; i++)
        add(schedule, action, 0,
            node_from_root(plan,
                           family->children[action == LG_STEP_SEND ? i : family->count - 1 - i]),
            (struct lg_cut){0, bytes});
}

static void along_tree(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    const struct lg_slice_shape *shape = &plan->shape;
    const uint32_t nodes = plan->spread.nodes, me = node_ahead(plan, nodes - plan->root_node);
    const bool pipelined = lg_call_slices(&shape->call, &plan->spread) > 1;
    const bool acknowledged =
        shape->bytes > UNACKNOWLEDGED_BYTES || shape->number % ACKNOWLEDGE_EVERY == 0;
    const struct family family =
        pipelined ? twin_tree(me, nodes, plan->index % 2) : binomial_tree(me, nodes);

    if (shape->call.kind == LG_CALL_BROADCAST) {
        with_parent(schedule, plan, &family, LG_STEP_STORE, shape->bytes);
        with_children(schedule, plan, &family, LG_STEP_SEND, shape->bytes);
        if (me)
            publish(schedule);
        if (acknowledged) {
            with_parent(schedule, plan, &family, LG_STEP_SEND, 0);
            with_children(schedule, plan, &family, LG_STEP_STORE, 0);
        }
        return;
    }
    with_children(schedule, plan, &family, LG_STEP_APPEND, shape->bytes);
    with_parent(schedule, plan, &family, LG_STEP_SEND, shape->bytes);
    if (!me)
        publish(schedule);
    if (acknowledged) {
        with_children(schedule, plan, &family, LG_STEP_SEND, 0);
        with_parent(schedule, plan, &family, LG_STEP_STORE, 0);
    }
}

static void among_all(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    const struct lg_call *call = &plan->shape.call;

    if (call->kind == LG_CALL_ALLTOALL && !lg_alltoall_is_gathered(call->bytes, &plan->spread)) {
        exchange(schedule, plan);
    } else if (suits_a_hub(plan)) {
        meet_at_hub(schedule, plan);
    } else if (call->kind == LG_CALL_ALLREDUCE &&
               (call->bytes <= SMALL_BYTES || plan->spread.nodes == 2)) {
        double_up(schedule, plan);
    } else {
        if (lg_call_reduces(call))
            reduce_scatter(schedule, plan);
        if (call->kind != LG_CALL_REDUCE_SCATTER)
            allgather(schedule, plan);
    }
    publish(schedule);
}

bool lg_schedule_build(struct lg_schedule *schedule, const struct lg_plan *plan)
{
    const uint64_t bytes = plan->shape.bytes;
    const uint32_t unit = lg_call_unit(&plan->shape.call);

    schedule->count = 0;
    if (plan->shape.call.kind == LG_CALL_BROADCAST || plan->shape.call.kind == LG_CALL_REDUCE)
        along_tree(schedule, plan);
    else
        among_all(schedule, plan);
    for (uint32_t i = 0; i < schedule->count; i++) {
        const struct lg_step *step = &schedule->steps[i];

        if (step->offset > bytes || step->bytes > bytes ||
            (unit > 1 && (step->offset % unit || step->bytes % unit)))
            return false;
    }
    return unit == 1 || bytes % unit == 0;
}
