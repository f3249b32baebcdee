/* Real engines, wires, peer tables and tasks for 4,096 nodes of 128 ranks, on the simulated
 * network.
 *
 * To fit in memory, the nodes share one table of places, and a node's ranks share one outbox. */
#include "core/collective/record.h"
#include "core/collective/task.h"
#include "daemon/engine/engine.h"
#include "daemon/wire/peer.h"
#include "tests/sim/network.h"
#include "tests/unit/support.h"

#include <sys/mman.h>

#define NODES 4096
#define ROUNDS 12
#define WIDTH 128
#define SEGMENT_BYTES (32 * LG_MIB)
#define HEADER_BYTES sizeof(struct lg_collective_piece)

struct host {
    struct lg_team team; /* First. */
    struct lg_node node;
    struct lg_engine engine;
    uint64_t records, bytes; /* Sent before the present call. */
    uint32_t unfinished;
    bool asleep;
};

static struct {
    uint64_t now_ns;
    struct network *network;
    struct lg_place places[NODES * WIDTH];
    uint32_t leaders[NODES];
    struct lg_site sites[NODES];
    struct host hosts[NODES];
    struct lg_task *tasks; /* By rank of the team. */
    uint32_t width;        /* Its members on each node. */
    uint64_t slices;
} sim;

static void open_host(uint32_t index)
{
    struct host *host = &sim.hosts[index];
    struct lg_segment *segment = mmap(nullptr, SEGMENT_BYTES, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct lg_error err;

    assert_ptr_not_equal(segment, MAP_FAILED);
    madvise(segment, SEGMENT_BYTES, MADV_NOHUGEPAGE);
    lg_heap_init(&segment->heap, SEGMENT_BYTES, sizeof(*segment) + sizeof(*segment->ranks) + NODES);
    segment->ranks[0].id = sim.leaders[index];
    lg_store(&segment->budget_bytes, SEGMENT_BYTES / 4);
    host->node = (struct lg_node){
        .heap = &segment->heap,
        .segment = segment,
        .shape = {.index = index, .nodes = NODES, .local_count = 1, .job_size = NODES * WIDTH},
        .places = sim.places,
        .leaders = sim.leaders,
        .pressed = (void *)&segment->ranks[1],
        .sites = sim.sites,
        .doorbell = -1};
    assert_int_equal(lg_engine_open(&host->engine, &host->node, network_fabric(sim.network, index),
                                    &(struct lg_job_key){{1, 2}}, LG_NEVER, &err),
                     0);
}

static int call_engine(struct lg_team *team, lg_ref slice)
{
    struct lg_rank_state *state = team->node->segment->ranks;
    struct lg_draft draft;
    struct lg_collective_order *order =
        lg_post_begin(team->node, &state->outbox,
                      (struct lg_record){sizeof(*order), LG_RECORD_COLLECTIVE, LG_COLLECTIVE_RUN,
                                         .to = state->id, .from = state->id},
                      &draft);

    assert_non_null(order);
    order->team_id = team->shape.id;
    order->team = lg_ref_of(team->heap, team->state);
    order->object = slice;
    lg_post_commit(team->node, &draft, true);
    ((struct host *)team)->asleep = false;
    return 0;
}

/* Joining reads all members, so only the first node does, and the others get an adjusted copy. */
static void copy_team(uint32_t index)
{
    const struct lg_team *model = &sim.hosts[0].team;
    const size_t bytes = (size_t)((const char *)(model->locals + sim.width) - (char *)model->state);
    struct host *host = &sim.hosts[index];
    struct lg_team_state *state = lg_at(host->node.heap, lg_heap_alloc(host->node.heap, bytes));
    uint32_t *locals = state->tables + (model->locals - model->first);

    memcpy(state, model->state, bytes);
    state->shape.node = index;
    for (uint32_t seat = 0; seat < sim.width; seat++)
        locals[seat] = index * WIDTH + seat;
    host->team =
        (struct lg_team){&host->node,  host->node.heap, state,   state->shape, model->first,
                         model->gates, locals,          nullptr, call_engine};
}

/* All ranks, or the first of each node. */
static void form_team(uint32_t width)
{
    struct lg_error err;

    sim.width = width;
    sim.slices = 0;
    assert_int_equal(lg_team_join(&sim.hosts[0].team, &sim.hosts[0].node, UINT64_C(4) * width,
                                  width == 1 ? sim.leaders : nullptr, NODES * width, &err),
                     0);
    sim.hosts[0].team.call_engine = call_engine;
    for (uint32_t index = 1; index < NODES; index++)
        copy_team(index);
}

/* Returns whether the host's ranks did anything. */
static bool run_ranks(struct host *host, struct lg_task *tasks)
{
    bool worked = false;

    for (struct lg_task *task = tasks; host->unfinished && task < tasks + sim.width; task++) {
        struct lg_error err;
        int rc;

        if (lg_task_is_done(task))
            continue;
        while ((rc = lg_task_advance(task, &host->team, &host->engine.ranks->memory, &err)) > 0)
            worked = true;
        if (rc < 0)
            fail_msg("%s", err.text);
        host->unfinished -= lg_task_is_done(task);
    }
    return worked;
}

/* Until the network is empty and nobody has work. */
static void settle(void)
{
    for (bool busy = true; busy;) {
        busy = false;
        sim.now_ns += LG_NS_PER_MS;
        for (uint32_t index = 0; index < NODES; index++) {
            struct host *host = &sim.hosts[index];

            if (host->asleep && network_due_ns(sim.network, index) == LG_NEVER &&
                lg_engine_deadline(&host->engine) > sim.now_ns + 10 * LG_NS_PER_MS)
                continue;
            busy = true;
            host->asleep = !lg_engine_step(&host->engine, sim.now_ns);
            if (lg_node_failed(&host->node))
                fail_msg("%s", host->node.segment->failure.text);
            run_ranks(host, sim.tasks + (size_t)index * sim.width);
        }
    }
}

struct cost {
    uint64_t messages, bytes; /* The most that a node sent; bytes of data, without headers. */
};

/* Rank r's buffers lie r pitches into `in` and `out`. */
static struct cost run(struct lg_call call, const void *in, uint64_t in_pitch, void *out,
                       uint64_t out_pitch)
{
    const uint64_t slices = lg_call_slices(&call, &sim.hosts[0].team.shape.spread);
    struct cost most = {};

    for (uint32_t rank = 0; rank < NODES * sim.width; rank++)
        sim.tasks[rank] = (struct lg_task){.is = {call,
                                                  {(uintptr_t)in + rank * in_pitch, call.bytes, 0},
                                                  {(uintptr_t)out + rank * out_pitch, out_pitch, 0},
                                                  0},
                                           .root_node = (uint32_t)call.root / sim.width,
                                           .seat = rank % sim.width,
                                           .first = sim.slices,
                                           .slices = slices};
    sim.slices += slices;
    for (struct host *host = sim.hosts; host < sim.hosts + NODES; host++) {
        host->records = lg_load(&host->node.segment->counters.records_sent);
        host->bytes = lg_load(&host->node.segment->counters.bytes_sent);
        host->unfinished = sim.width;
        host->asleep = false;
    }
    settle();
    for (struct host *host = sim.hosts; host < sim.hosts + NODES; host++) {
        const struct lg_counters *counters = &host->node.segment->counters;
        const uint64_t records = lg_load(&counters->records_sent) - host->records;

        assert_int_equal(host->unfinished, 0);
        most.messages = lg_max(most.messages, records);
        most.bytes = lg_max(most.bytes, lg_load(&counters->bytes_sent) - host->bytes);
    }
    print_message("%s: at most %llu messages and %llu bytes from a node\n",
                  lg_call_describe(&call, (char[LG_CALL_TEXT_BYTES]){}),
                  (unsigned long long)most.messages, (unsigned long long)most.bytes);
    return most;
}

/* The wire adds a header to each frame, and now and then a frame that only acknowledges. */
static void check_cost(struct cost cost, uint64_t messages, uint64_t data_bytes)
{
    assert_int_equal(cost.messages, messages);
    assert_in_range(cost.bytes, data_bytes,
                    data_bytes + messages * (HEADER_BYTES + 2 * sizeof(struct lg_frame)));
}

static void all_ranks_meet_in_twelve_rounds(void **)
{
    const uint64_t size = (uint64_t)NODES * WIDTH, sum = size * (size - 1) / 2;
    uint64_t *in = malloc(size * 8), *out = calloc(size, 8), wrong = 0;
    struct lg_call call = {LG_CALL_ALLREDUCE, LUGGER_UINT64, LUGGER_SUM, .bytes = 8};

    form_team(WIDTH);
    for (uint64_t rank = 0; rank < size; rank++)
        in[rank] = rank;
    check_cost(run((struct lg_call){.kind = LG_CALL_BARRIER}, nullptr, 0, nullptr, 0), ROUNDS, 0);
    check_cost(run(call, in, 8, out, 8), ROUNDS, UINT64_C(8) * ROUNDS);
    for (uint64_t rank = 0; rank < size; rank++)
        wrong += out[rank] != sum;

    call.kind = LG_CALL_REDUCE;
    call.root = 300001;
    check_cost(run(call, in, 8, in, 8), 1, 8);
    call = (struct lg_call){LG_CALL_BROADCAST, .root = call.root, .bytes = 8};
    check_cost(run(call, in, 8, in, 8), ROUNDS, UINT64_C(8) * ROUNDS);
    for (uint64_t rank = 0; rank < size; rank++)
        wrong += in[rank] != sum;
    assert_int_equal(wrong, 0);
    free(in);
    free(out);
}

static void long_vectors_move_the_least_bytes(void **)
{
    const uint64_t bytes = UINT64_C(8) * NODES;
    uint64_t *data = malloc(NODES * bytes), mine[NODES], wrong = 0;
    struct cost cost;

    form_team(1);
    for (uint64_t rank = 0; rank < NODES; rank++)
        mine[rank] = rank * rank;
    cost = run((struct lg_call){LG_CALL_ALLGATHER, .bytes = 8}, mine, 8, data, bytes);
    check_cost(cost, 2 * ROUNDS - 1, bytes - 8); /* A range that wraps is two. */
    for (uint64_t i = 0; i < (uint64_t)NODES * NODES; i++) {
        wrong += data[i] != mine[i % NODES];
        data[i] += i / NODES;
    }
    cost = run((struct lg_call){LG_CALL_ALLREDUCE, LUGGER_UINT64, LUGGER_SUM, .bytes = bytes}, data,
               bytes, data, bytes);
    check_cost(cost, 3 * ROUNDS - 1, 2 * (bytes - 8));
    for (uint64_t i = 0; i < (uint64_t)NODES * NODES; i++)
        wrong += data[i] != NODES * mine[i % NODES] + NODES * (NODES - 1) / 2;
    assert_int_equal(wrong, 0);
    free(data);
}

/* Two for each round, and the five that tie the job together. */
static void a_node_has_met_few_others(void **)
{
    uint64_t most = 0;

    for (struct host *host = sim.hosts; host < sim.hosts + NODES; host++) {
        uint64_t peers = 0;

        for (const struct lg_peer *peer = host->engine.wire->all; peer; peer = peer->next)
            peers++;
        most = lg_max(most, peers);
    }
    print_message("at most %llu peers for a node\n", (unsigned long long)most);
    assert_in_range(most, ROUNDS, 2 * ROUNDS + 5);
}

static int start(void **)
{
    sim.network = network_new(NODES, 1, &sim.now_ns);
    sim.tasks = calloc((size_t)NODES * WIDTH, sizeof(*sim.tasks));
    for (uint32_t rank = 0; rank < NODES * WIDTH; rank++)
        sim.places[rank].node = rank / WIDTH;
    for (uint32_t index = 0; index < NODES; index++)
        sim.leaders[index] = index * WIDTH;
    for (uint32_t index = 0; index < NODES; index++)
        open_host(index);
    settle();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_ranks_meet_in_twelve_rounds),
        cmocka_unit_test(long_vectors_move_the_least_bytes),
        cmocka_unit_test(a_node_has_met_few_others),
    };

    return cmocka_run_group_tests(tests, start, nullptr);
}
