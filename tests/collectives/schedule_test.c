/* Plays the schedules of all nodes against each other, with real data, and counts their cost. */
#include "daemon/collective/schedule.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define LARGE_BYTES (16 * LG_MIB) /* Of a call, of which a test plays one or two short slices. */

struct message {
    struct message *next;
    uint32_t from, round, depth;
    uint64_t bytes;
    unsigned char data[];
};

struct node {
    struct lg_schedule schedule;
    uint32_t at, depth;
    uint64_t sent_bytes, received_bytes;
    bool published;
    unsigned char *data;
    struct message *inbox;
};

struct world {
    struct lg_plan plan;
    struct node *nodes;
    uint32_t *first;
    uint32_t rounds;     /* The longest chain of messages that ends in a result. */
    uint64_t most_bytes; /* That a node has sent, or received, over all slices. */
};

static const uint32_t node_counts[] = {2,  3,  4,  5,  6,  7,  8,  9,  10,  11,  12,
                                       13, 15, 16, 17, 23, 31, 32, 33, 100, 257, 4096};

static uint32_t log2_up(uint32_t n)
{
    return 32 - (uint32_t)__builtin_clz(n - 1);
}

/* For little data. */
static bool has_hub(uint32_t nodes)
{
    return nodes > 2 && nodes <= 8;
}

/* 4,096 nodes have 128 ranks each, and fewer have one to three. */
static struct world *new_world(uint32_t nodes, struct lg_call call)
{
    struct world *world = calloc(1, sizeof(*world));

    assert_non_null(world);
    assert_non_null(world->nodes = calloc(nodes, sizeof(*world->nodes)));
    assert_non_null(world->first = calloc(nodes + 1, sizeof(*world->first)));
    for (uint32_t i = 0; i < nodes; i++)
        world->first[i + 1] = world->first[i] + (nodes == 4096 ? 128 : 1 + i * 7 % 3);
    world->plan = (struct lg_plan){.shape = {call, 1, call.bytes},
                                   .spread = {world->first[nodes], nodes, nodes == 4096 ? 128 : 3},
                                   .root_node = nodes * 2 / 3,
                                   .first = world->first};
    return world;
}

static void free_world(struct world *world)
{
    for (uint32_t i = 0; i < world->plan.spread.nodes; i++)
        free(world->nodes[i].data);
    free(world->nodes);
    free(world->first);
    free(world);
}

static uint64_t *clear_data(struct world *world, uint32_t node)
{
    free(world->nodes[node].data);
    assert_non_null(world->nodes[node].data = calloc(1, world->plan.shape.bytes + 1));
    return (uint64_t *)world->nodes[node].data;
}

static void post(struct world *world, uint32_t from, const struct lg_step *step)
{
    struct node *node = &world->nodes[from];
    struct message *message = malloc(sizeof(*message) + step->bytes);
    const uint64_t before_end = lg_min(step->bytes, world->plan.shape.bytes - step->offset);

    assert_non_null(message);
    assert_int_not_equal(step->peer, from);
    *message = (struct message){world->nodes[step->peer].inbox, from, step->round, node->depth + 1,
                                step->bytes};
    memcpy(message->data, node->data + step->offset, before_end);
    memcpy(message->data + before_end, node->data, step->bytes - before_end);
    world->nodes[step->peer].inbox = message;
    node->sent_bytes += step->bytes;
}

static void apply(const struct lg_call *call, enum lg_action action, unsigned char *ours,
                  const unsigned char *theirs, uint64_t bytes)
{
    if (action == LG_STEP_STORE)
        memcpy(ours, theirs, bytes);
    else
        lg_reduce(call->type, call->op, ours, action == LG_STEP_APPEND ? ours : theirs,
                  action == LG_STEP_APPEND ? theirs : ours, bytes / lg_call_unit(call));
}

static bool receive(struct world *world, struct node *node, const struct lg_step *step)
{
    const struct lg_slice_shape *shape = &world->plan.shape;
    const uint64_t before_end = lg_min(step->bytes, shape->bytes - step->offset);
    struct message **link = &node->inbox, *message;

    while ((message = *link) && (message->from != step->peer || message->round != step->round))
        link = &message->next;
    if (!message)
        return false;
    assert_int_equal(message->bytes, step->bytes);
    assert_true(!node->published || !step->bytes);
    apply(&shape->call, step->action, node->data + step->offset, message->data, before_end);
    apply(&shape->call, step->action, node->data, message->data + before_end,
          step->bytes - before_end);
    node->depth = (uint32_t)lg_max(node->depth, message->depth);
    node->received_bytes += step->bytes;
    *link = message->next;
    free(message);
    return true;
}

/* Returns whether the node took a step. */
static bool take_step(struct world *world, uint32_t index)
{
    struct node *node = &world->nodes[index];
    const struct lg_step *step = &node->schedule.steps[node->at];

    if (node->at == node->schedule.count)
        return false;
    if (step->action == LG_STEP_SEND) {
        post(world, index, step);
    } else if (step->action == LG_STEP_PUBLISH) {
        node->published = true;
        world->rounds = (uint32_t)lg_max(world->rounds, node->depth);
    } else if (!receive(world, node, step)) {
        return false;
    }
    node->at++;
    return true;
}

/* Every node finishes, and no message is left over. */
static void play(struct world *world)
{
    const uint32_t count = world->plan.spread.nodes;

    for (uint32_t i = 0; i < count; i++) {
        struct node *node = &world->nodes[i];

        world->plan.node = i;
        assert_true(lg_schedule_build(&node->schedule, &world->plan));
        node->at = node->depth = 0;
        node->published = false;
    }
    for (bool moved = true; moved;) {
        moved = false;
        for (uint32_t i = 0; i < count; i++)
            moved |= take_step(world, i);
    }
    for (const struct node *node = world->nodes; node < world->nodes + count; node++) {
        assert_int_equal(node->at, node->schedule.count);
        assert_null(node->inbox);
        world->most_bytes =
            lg_max(world->most_bytes, lg_max(node->sent_bytes, node->received_bytes));
    }
}

static struct lg_call sum(enum lg_call_kind kind, uint32_t type, uint64_t bytes)
{
    return (struct lg_call){.kind = kind, .type = type, .op = LUGGER_SUM, .bytes = bytes};
}

static uint64_t operand(uint32_t node, uint64_t index)
{
    return (node + UINT64_C(1)) * (node + 1) * (index + 1);
}

static void fill_operands(struct world *world)
{
    for (uint32_t node = 0; node < world->plan.spread.nodes; node++) {
        uint64_t *data = clear_data(world, node);

        for (uint64_t i = 0; i < world->plan.shape.bytes / 8; i++)
            data[i] = operand(node, i);
    }
}

static void check_sums(const struct world *world, uint32_t node, uint64_t from, uint64_t to)
{
    const uint64_t n = world->plan.spread.nodes, squares = n * (n + 1) * (2 * n + 1) / 6;
    const uint64_t *data = (const uint64_t *)world->nodes[node].data;
    bool right = true;

    for (uint64_t i = from / 8; i < to / 8; i++)
        right &= data[i] == squares * (i + 1);
    assert_true(world->nodes[node].published && right);
}

#define FOR_NODE_COUNTS(nodes)                                                                 \
    for (uint32_t at_ = 0, nodes; at_ < LG_COUNT(node_counts) && ((nodes) = node_counts[at_]); \
         at_++)

static void a_barrier_takes_logarithmic_rounds(void **)
{
    FOR_NODE_COUNTS(nodes)
    {
        struct world *world = new_world(nodes, (struct lg_call){.kind = LG_CALL_BARRIER});

        fill_operands(world);
        play(world);
        assert_int_equal(world->rounds, has_hub(nodes) ? 2 : log2_up(nodes));
        free_world(world);
    }
}

static void a_small_allreduce_takes_logarithmic_rounds(void **)
{
    FOR_NODE_COUNTS(nodes)
    {
        struct world *world = new_world(nodes, sum(LG_CALL_ALLREDUCE, LUGGER_UINT64, 8));

        fill_operands(world);
        play(world);
        for (uint32_t node = 0; node < nodes; node++)
            check_sums(world, node, 0, 8);
        assert_in_range(world->rounds, has_hub(nodes) ? 2 : log2_up(nodes),
                        has_hub(nodes) ? 2 : log2_up(nodes) + !!(nodes & (nodes - 1)));
        assert_int_equal(world->most_bytes, 8 * (has_hub(nodes) ? nodes - 1 : log2_up(nodes)));
        free_world(world);
    }
}

static void a_large_allreduce_moves_the_least_bytes(void **)
{
    FOR_NODE_COUNTS(nodes)
    {
        struct world *world = new_world(nodes, sum(LG_CALL_ALLREDUCE, LUGGER_UINT64, LARGE_BYTES));

        world->plan.shape.bytes = UINT64_C(8) * nodes;
        fill_operands(world);
        play(world);
        for (uint32_t node = 0; node < nodes; node++)
            check_sums(world, node, 0, world->plan.shape.bytes);
        assert_int_equal(world->rounds, nodes == 2 ? 1 : 2 * log2_up(nodes));
        assert_int_equal(world->most_bytes, 2 * 8 * (nodes - 1));
        free_world(world);
    }
}

static void all_nodes_round_a_sum_in_the_same_way(void **)
{
    unsigned seed = 1;

    for (uint32_t trial = 0; trial < 80; trial++) {
        const uint32_t nodes = 2 + trial / 2;
        struct world *world =
            new_world(nodes, sum(LG_CALL_ALLREDUCE, LUGGER_DOUBLE, trial % 2 ? LARGE_BYTES : 152));

        world->plan.shape.bytes = 152; /* So some nodes' blocks are empty. */
        for (uint32_t node = 0; node < nodes; node++) {
            double *data = (double *)clear_data(world, node);

            for (int i = 0; i < 19; i++)
                data[i] = (rand_r(&seed) - RAND_MAX / 2) / (1.0 + rand_r(&seed) % 100000);
        }
        play(world);
        for (uint32_t node = 1; node < nodes; node++)
            assert_memory_equal(world->nodes[node].data, world->nodes[0].data, 152);
        free_world(world);
    }
}

/* Gives the nodes blocks of 0 to 16 bytes. */
static uint64_t *vary_parts(struct world *world)
{
    const uint32_t nodes = world->plan.spread.nodes;
    uint64_t *edges = calloc(nodes + 1, sizeof(*edges));

    assert_non_null(edges);
    for (uint32_t node = 0; node < nodes; node++)
        edges[node + 1] = edges[node] + UINT64_C(8) * ((node * node + 1) % 5 % 3);
    world->plan.edges = edges;
    world->plan.shape.call.varied = true;
    world->plan.shape.bytes = world->plan.shape.call.bytes = edges[nodes];
    return edges;
}

static void an_allgather_brings_each_block_once(void **)
{
    FOR_NODE_COUNTS(nodes)
    {
        struct world *world = new_world(nodes, (struct lg_call){.kind = LG_CALL_ALLGATHER});
        uint64_t *edges = vary_parts(world), *all = calloc(1, edges[nodes]);

        assert_non_null(all);
        for (uint32_t node = 0; node < nodes; node++) {
            uint64_t *data = clear_data(world, node);

            for (uint64_t i = edges[node] / 8; i < edges[node + 1] / 8; i++)
                all[i] = data[i] = operand(node, i);
        }
        play(world);
        for (uint32_t node = 0; node < nodes; node++) {
            assert_int_equal(memcmp(world->nodes[node].data, all, edges[nodes]), 0);
            assert_int_equal(world->nodes[node].received_bytes,
                             edges[nodes] -
                                 (has_hub(nodes) && node ? 0 : edges[node + 1] - edges[node]));
        }
        assert_int_equal(world->rounds, has_hub(nodes) ? 2 : log2_up(nodes));
        free(all);
        free(edges);
        free_world(world);
    }
}

static void a_reduce_scatter_sends_each_block_once(void **)
{
    FOR_NODE_COUNTS(nodes)
    {
        struct world *world = new_world(nodes, sum(LG_CALL_REDUCE_SCATTER, LUGGER_UINT64, 0));
        uint64_t *edges = vary_parts(world);

        fill_operands(world);
        play(world);
        for (uint32_t node = 0; node < nodes; node++) {
            check_sums(world, node, edges[node], edges[node + 1]);
            assert_int_equal(world->nodes[node].sent_bytes,
                             edges[nodes] - (edges[node + 1] - edges[node]));
        }
        assert_int_equal(world->rounds, log2_up(nodes));
        free(edges);
        free_world(world);
    }
}

/* Plays two slices of 64 bytes, the first with acknowledgements. */
static void play_tree(uint32_t nodes, enum lg_call_kind kind, uint64_t call_bytes)
{
    struct world *world = new_world(nodes, sum(kind, LUGGER_UINT64, call_bytes));
    const uint32_t root = world->plan.root_node;

    world->plan.shape.bytes = 64;
    for (uint64_t index = 0; index < 2; index++) {
        world->plan.index = world->plan.shape.number = index;
        fill_operands(world);
        play(world);
        if (kind == LG_CALL_REDUCE)
            check_sums(world, root, 0, 64);
        for (uint32_t node = 0; kind == LG_CALL_BROADCAST && node < nodes; node++) {
            assert_int_equal(((uint64_t *)world->nodes[node].data)[7], operand(root, 7));
            assert_true(world->nodes[node].published == (node != root));
        }
    }
    assert_in_range(world->rounds, log2_up(nodes + 1) - 1, log2_up(nodes));
    assert_int_equal(world->most_bytes, 2 * 64 * (call_bytes == LARGE_BYTES ? 1 : log2_up(nodes)));
    free_world(world);
}

static void trees_are_shallow_and_large_data_passes_each_node_once(void **)
{
    FOR_NODE_COUNTS(nodes)
    {
        play_tree(nodes, LG_CALL_BROADCAST, 64);
        play_tree(nodes, LG_CALL_REDUCE, 64);
        play_tree(nodes, LG_CALL_BROADCAST, LARGE_BYTES);
        play_tree(nodes, LG_CALL_REDUCE, LARGE_BYTES);
    }
}

static void edges_outside_the_data_are_refused(void **)
{
    struct world *world = new_world(5, sum(LG_CALL_REDUCE_SCATTER, LUGGER_UINT64, 0));
    uint64_t *edges = vary_parts(world);
    struct lg_schedule *schedule = &world->nodes[0].schedule;

    assert_true(lg_schedule_build(schedule, &world->plan));
    edges[3] += 4;
    assert_false(lg_schedule_build(schedule, &world->plan));
    edges[3] = edges[5] + 8;
    assert_false(lg_schedule_build(schedule, &world->plan));
    free(edges);
    free_world(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_barrier_takes_logarithmic_rounds),
        cmocka_unit_test(a_small_allreduce_takes_logarithmic_rounds),
        cmocka_unit_test(a_large_allreduce_moves_the_least_bytes),
        cmocka_unit_test(all_nodes_round_a_sum_in_the_same_way),
        cmocka_unit_test(an_allgather_brings_each_block_once),
        cmocka_unit_test(a_reduce_scatter_sends_each_block_once),
        cmocka_unit_test(trees_are_shallow_and_large_data_passes_each_node_once),
        cmocka_unit_test(edges_outside_the_data_are_refused),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
