/* Seeded random traffic between many engines, with tiny budgets, absent ranks and deaths. */
#include "core/progress.h"
#include "core/receive.h"
#include "core/send.h"
#include "core/token.h"
#include "tests/sim/cluster.h"
#include "tests/unit/support.h"

#include <stdio.h>

#define MESSAGES 300
#define TAGS 3
#define PATTERN_BYTES (3 * LG_MIB)
#define UNWANTED_TAG TAGS /* Such a message is never received, but cancelled. */

struct message {
    uint32_t from, to, bytes, room;
    int32_t tag;
    bool synchronous, sent, posted, cancelled;
    const uint8_t *data;
    uint8_t *buffer;
    struct lugger_request *send, *receive;
};

struct trial {
    struct cluster cluster;
    struct message messages[MESSAGES];
    bool ranks_help; /* Else only engines make progress. */
};

static uint8_t pattern[PATTERN_BYTES];

static uint32_t dice(struct trial *trial, uint32_t limit)
{
    return draw(&trial->cluster.seed, limit);
}

static void open_trial(struct trial *trial, unsigned seed, uint32_t nodes)
{
    static const uint32_t lengths[] = {1, 100, 200, 3000, 3000, 20000, 100000, 600000};
    static const uint64_t budgets[] = {1, 300 * LG_KIB, 4 * LG_MIB, 200 * LG_MIB};
    uint32_t size = nodes + seed % 4;

    memset(trial, 0, sizeof(*trial));
    cluster_open(&trial->cluster, nodes, size, budgets[seed / 4 % 4], seed);
    trial->ranks_help = dice(trial, 2);
    for (struct message *m = trial->messages; m < trial->messages + MESSAGES; m++) {
        m->from = dice(trial, size);
        m->to = dice(trial, dice(trial, 2) ? size : 1);
        m->bytes = dice(trial, dice(trial, 40) ? lengths[dice(trial, LG_COUNT(lengths))] : 2500000);
        m->room = dice(trial, 20) ? m->bytes : m->bytes / 2;
        m->tag = dice(trial, 20) ? (int32_t)dice(trial, TAGS) : UNWANTED_TAG;
        m->synchronous = m->tag == UNWANTED_TAG || !dice(trial, 5);
        m->posted = m->tag == UNWANTED_TAG;
        m->data = pattern + dice(trial, PATTERN_BYTES - m->bytes);
        m->buffer = calloc(m->room + 1, 1);
    }
}

static void close_trial(struct trial *trial)
{
    for (struct message *m = trial->messages; m < trial->messages + MESSAGES; m++)
        free(m->buffer);
    cluster_close(&trial->cluster);
}

static struct lugger_request *new_request(struct lg_rank *rank)
{
    struct lg_heap *heap = rank->node->heap;

    return memset(lg_at(heap, lg_heap_alloc(heap, sizeof(struct lugger_request))), 0,
                  sizeof(struct lugger_request));
}

static void start_send(struct trial *trial, struct lg_rank *rank, struct message *m)
{
    struct lg_buffer buffer = lg_contiguous(m->data, m->bytes);
    struct lg_send send = {{0, (int32_t)m->from, m->tag}, &buffer, m->to, m->synchronous, false};

    m->sent = true;
    if (lg_send_at_once(rank, &send))
        return;
    assert_int_equal(lg_send_start(rank, &send, m->send = new_request(rank)), 0);
    while (!dice(trial, 3) && lg_send_hurry(rank, m->send) > 0)
        ;
}

static void post_receive(struct trial *trial, struct lg_rank *rank, struct message *m)
{
    struct lugger_request *request = m->receive = new_request(rank);
    struct lugger_status status;
    lg_ref taken;

    m->posted = true;
    request->buffer = lg_contiguous(m->buffer, m->room);
    request->key = (struct lg_key){0, (int32_t)m->from, m->tag};
    if (dice(trial, 4) || !lg_receive_probe(rank, &request->key, &status, &taken)) {
        assert_int_equal(lg_receive_post(rank, request), 0);
        return;
    }
    assert_int_equal(status.bytes, m->bytes);
    assert_int_equal(lg_receive_taken(rank, request, taken), 0);
}

/* Each rank sends in the order of the plan, and receives in that order for each tag. */
static void act(struct trial *trial, struct lg_rank *rank)
{
    int32_t tag = (int32_t)dice(trial, 4 * TAGS);
    bool sends = dice(trial, 2);

    assert_true(lg_token_grab(rank));
    for (struct message *m = trial->messages; m < trial->messages + MESSAGES; m++) {
        if (sends && m->from == rank->id && !m->sent) {
            start_send(trial, rank, m);
            break;
        }
        if (!sends && m->to == rank->id && m->tag == tag && !m->posted) {
            post_receive(trial, rank, m);
            break;
        }
        if (tag == UNWANTED_TAG && m->tag == tag && m->from == rank->id && m->sent &&
            !m->cancelled) {
            lg_send_cancel(rank, m->send);
            m->cancelled = true;
        }
    }
    lg_token_release(rank);
}

static bool all_have_started(const struct trial *trial)
{
    for (const struct message *m = trial->messages; m < trial->messages + MESSAGES; m++)
        if (!m->sent || !m->posted || (m->tag == UNWANTED_TAG && !m->cancelled))
            return false;
    return true;
}

static bool all_are_done(const struct trial *trial, bool all)
{
    for (const struct message *m = trial->messages; m < trial->messages + MESSAGES; m++)
        if ((m->send && (all || !m->synchronous) && !lg_request_done(m->send)) ||
            (all && m->receive && !lg_request_done(m->receive)))
            return false;
    return true;
}

static void take_turn(struct trial *trial)
{
    struct lg_rank *rank = &trial->cluster.ranks[dice(trial, trial->cluster.size)];

    if (trial->ranks_help && !dice(trial, 3))
        lg_progress(rank);
    else if (!lg_node_failed(rank->node))
        act(trial, rank);
    cluster_turn(&trial->cluster, false);
}

static void finish_rank(struct lg_rank *rank)
{
    struct lg_record head = {sizeof(head), LG_RECORD_JOB, LG_JOB_FINISH, .to = rank->id,
                             .from = rank->id};
    struct lg_draft draft;

    if (lg_post_begin(rank->node, &rank->state->outbox, head, &draft))
        lg_post_commit(rank->node, &draft, false);
    else
        fail();
}

static void finish_job(struct cluster *cluster)
{
    for (uint32_t rank = 0; rank < cluster->size; rank++)
        finish_rank(&cluster->ranks[rank]);
}

static void run_to_the_end(struct cluster *cluster, uint64_t within_ns)
{
    uint64_t deadline_ns = cluster->now_ns + within_ns;

    while (cluster_turn(cluster, true))
        assert_in_range(cluster->now_ns, 0, deadline_ns);
}

static void check_message(const struct message *m)
{
    if (m->tag == UNWANTED_TAG) {
        assert_true(m->send->status.cancelled);
        return;
    }
    assert_int_equal(m->receive->status.error, m->room < m->bytes ? -EMSGSIZE : 0);
    assert_int_equal(m->receive->status.bytes, m->room);
    assert_int_equal(memcmp(m->buffer, m->data, m->room), 0);
    assert_int_equal(m->buffer[m->room], 0);
}

static void run_traffic(struct trial *trial)
{
    struct cluster *cluster = &trial->cluster;
    uint64_t deadline_ns;
    bool called = false;

    while (!all_have_started(trial))
        take_turn(trial);
    /* Standard sends finish with every rank away, and with no help from heartbeats. */
    deadline_ns = cluster->now_ns + 500 * LG_NS_PER_MS;
    for (int all = 0; all <= 1; all++) {
        while (!all_are_done(trial, all)) {
            for (struct lg_rank *rank = cluster->ranks; rank < cluster->ranks + cluster->size;
                 rank++) {
                if (all)
                    lg_progress(rank);
                else if (rank->node->shape.local_count > 1 || !called)
                    lg_node_call_stand_in(rank->node, rank->state); /* As a waiter does. */
            }
            called = true;
            cluster_turn(cluster, !all);
            assert_in_range(cluster->now_ns, 0, deadline_ns);
        }
    }
}

static void check_nothing_is_left(struct cluster *cluster)
{
    for (struct lg_rank *rank = cluster->ranks; rank < cluster->ranks + cluster->size; rank++) {
        const struct lg_rank_state *state = rank->state;

        assert_false(lg_node_failed(rank->node));
        assert_int_equal(lg_load(&rank->node->segment->phase), LG_PHASE_STOPPED);
        assert_int_equal(state->streams.count + state->arrivals.count + state->matcher.posted.count,
                         0);
        assert_int_equal(lg_load(&state->matcher.unexpected_count), 0);
    }
}

static uint64_t spare_bytes(const struct lg_node *node)
{
    uint64_t bytes = 0;

    for (uint32_t local = 0; local < node->shape.local_count; local++) {
        const lg_ref spare = node->segment->ranks[local].spare;

        bytes += spare ? ((struct lg_block *)lg_at(node->heap, spare))->capacity : 0;
    }
    return bytes;
}

/* Beyond what it held at the start: the wire's receives, less one that it has yet to replace. */
static void check_blocks_are_returned(struct cluster *cluster, const uint64_t *held_bytes)
{
    for (uint64_t until_ns = cluster->now_ns + 10 * LG_NS_PER_MS; cluster->now_ns < until_ns;)
        cluster_turn(cluster, true);
    for (uint32_t node = 0; node < cluster->nodes; node++)
        assert_in_range(lg_load(&cluster->hosts[node].rank_view.segment->held_bytes), 0,
                        held_bytes[node] + spare_bytes(&cluster->hosts[node].rank_view));
}

static void every_message_arrives_intact_and_the_job_ends(void **)
{
    static struct trial trial;
    const char *given = getenv("LG_TEST_SEEDS");
    uint64_t held_bytes[32];

    for (unsigned seed = 0; seed < (given ? strtoul(given, nullptr, 10) : 32); seed++) {
        open_trial(&trial, seed, seed % 11 == 10 ? LG_COUNT(held_bytes) : 1 + seed % 7);
        for (uint32_t node = 0; node < trial.cluster.nodes; node++)
            held_bytes[node] = lg_load(&trial.cluster.hosts[node].rank_view.segment->held_bytes);
        run_traffic(&trial);
        for (const struct message *m = trial.messages; m < trial.messages + MESSAGES; m++)
            check_message(m);
        check_blocks_are_returned(&trial.cluster, held_bytes);
        finish_job(&trial.cluster);
        run_to_the_end(&trial.cluster, LG_NS_PER_S);
        check_nothing_is_left(&trial.cluster);
        close_trial(&trial);
    }
}

/* It holds its token, so that the engine cannot help, and hardly gets to run. */
static void a_slow_receiver_is_not_flooded_by_matched_sends(void **)
{
    static struct trial trial;
    struct cluster *cluster = &trial.cluster;
    const uint64_t budget_bytes = 4 * LG_MIB;
    uint8_t *buffer = malloc(PATTERN_BYTES);

    cluster_open(cluster, 2, 2, budget_bytes, 1);
    for (struct message *m = trial.messages; m < trial.messages + MESSAGES; m++) {
        *m = (struct message){0, 1, LG_MIB, LG_MIB, .data = pattern, .buffer = buffer};
        post_receive(&trial, &cluster->ranks[1], m);
        start_send(&trial, &cluster->ranks[0], m);
    }
    for (unsigned turn = 0; !all_are_done(&trial, true); turn++) {
        if (turn % 100 == 0) {
            lg_store(&cluster->ranks[1].state->token, 0);
            lg_progress(&cluster->ranks[1]);
            assert_true(lg_token_grab(&cluster->ranks[1]));
        }
        cluster_turn(cluster, false);
        for (uint32_t rank = 0; rank < 2; rank++)
            assert_in_range(lg_load(&cluster->ranks[rank].node->segment->held_bytes), 0,
                            8 * budget_bytes);
        assert_in_range(turn, 0, 1000000);
    }
    free(buffer);
    cluster_close(cluster);
}

static void expect_failure(struct cluster *cluster, uint32_t spared, const char *words)
{
    /* A node that gives up on a live peer cannot tell it, so that one needs a timeout of its own.
     */
    run_to_the_end(cluster, (spared == UINT32_MAX ? 3 : 2) * PEER_TIMEOUT_NS);
    for (uint32_t node = 0; node < cluster->nodes; node++) {
        const struct lg_segment *segment = cluster->hosts[node].rank_view.segment;

        if (node == spared)
            continue;
        assert_int_equal(lg_load(&segment->phase), LG_PHASE_STOPPED);
        assert_non_null(strstr(segment->failure.text, words));
    }
}

static void start_some_traffic(struct trial *trial, unsigned seed)
{
    open_trial(trial, seed, 2 + seed % 9);
    for (uint32_t turns = 1000 + dice(trial, 500); turns; turns--)
        take_turn(trial);
}

static void a_dead_node_fails_all_others_by_name(void **)
{
    static struct trial trial;
    char words[32];

    for (unsigned seed = 0; seed < 12; seed++) {
        uint32_t victim;

        start_some_traffic(&trial, seed);
        cluster_kill(&trial.cluster, victim = dice(&trial, trial.cluster.nodes));
        snprintf(words, sizeof(words), "has lost node %u ", victim);
        expect_failure(&trial.cluster, victim, words);
        close_trial(&trial);
    }
}

static void one_nodes_failure_reaches_all_with_its_cause(void **)
{
    static struct trial trial;

    for (unsigned seed = 0; seed < 12; seed++) {
        start_some_traffic(&trial, seed);
        lg_node_fail(trial.cluster.ranks[dice(&trial, trial.cluster.size)].node,
                     &(struct lg_error){EIO, "the very cause"});
        expect_failure(&trial.cluster, UINT32_MAX, "the very cause");
        close_trial(&trial);
    }
}

static void a_frame_that_vanishes_fails_the_job_and_does_not_hang_it(void **)
{
    static struct trial trial;

    start_some_traffic(&trial, 0);
    network_lose_one(trial.cluster.network, 1);
    finish_job(&trial.cluster);
    expect_failure(&trial.cluster, UINT32_MAX, "has lost node");
    close_trial(&trial);
}

static void run_for(struct cluster *cluster, uint64_t ns)
{
    for (uint64_t end_ns = cluster->now_ns + ns; cluster->now_ns < end_ns;)
        cluster_turn(cluster, ns > LG_NS_PER_MS);
}

/* Nodes 1 and 2 are siblings in the tree, so 2 may be released and gone before 1 hears of it. */
static void lose_a_sibling_after_finishing(struct cluster *cluster)
{
    struct lg_buffer buffer = lg_contiguous(pattern, 1);

    cluster_open(cluster, 3, 3, LG_MIB, 1);
    run_for(cluster, LG_NS_PER_MS);
    assert_int_equal(
        lg_send_at_once(&cluster->ranks[1], &(struct lg_send){.buffer = &buffer, .to = 2}), 1);
    finish_rank(&cluster->ranks[1]);
    run_for(cluster, LG_NS_PER_MS);
    network_refuse(cluster->network, 1, 2);
    run_for(cluster, PEER_TIMEOUT_NS / 2);
}

static void a_node_that_leaves_first_fails_no_job(void **)
{
    struct cluster cluster;

    lose_a_sibling_after_finishing(&cluster);
    finish_rank(&cluster.ranks[0]);
    finish_rank(&cluster.ranks[2]);
    run_to_the_end(&cluster, LG_NS_PER_S);
    for (uint32_t node = 0; node < cluster.nodes; node++)
        assert_false(lg_node_failed(&cluster.hosts[node].rank_view));
    cluster_close(&cluster);
}

static void a_finished_nodes_loss_fails_a_job_that_does_not_end(void **)
{
    struct cluster cluster;

    lose_a_sibling_after_finishing(&cluster);
    expect_failure(&cluster, UINT32_MAX, "sim0: refused");
    cluster_close(&cluster);
}

static void a_job_that_was_suspended_as_a_whole_goes_on(void **)
{
    static struct trial trial;

    start_some_traffic(&trial, 13);
    trial.cluster.now_ns += 100 * PEER_TIMEOUT_NS;
    run_traffic(&trial);
    finish_job(&trial.cluster);
    run_to_the_end(&trial.cluster, LG_NS_PER_S);
    check_nothing_is_left(&trial.cluster);
    close_trial(&trial);
}

/* Passes of 10 us, in which the engine has a record to move or not. Returns its stand-ins. */
static uint64_t pass_for(struct cluster *cluster, struct lg_rank *rank, uint64_t ns, bool busy)
{
    struct host *host = &cluster->hosts[rank->node->shape.index];

    for (const uint64_t end_ns = cluster->now_ns + ns; cluster->now_ns < end_ns;) {
        if (busy)
            lg_message_notify(rank, cluster->size - 1 - rank->id, LG_RECORD_RESUME, 0, 0);
        lg_engine_step(&host->engine, cluster->now_ns += 10 * LG_NS_PER_US);
    }
    return lg_load(&rank->node->segment->counters.stand_ins);
}

static void leave_something_urgent(struct lg_rank *rank)
{
    atomic_fetch_add(&rank->state->waiters, LG_VISIT);
    lg_message_notify(rank, rank->id, LG_RECORD_RESUME, LG_RECORD_URGENT, 0);
}

static void a_rank_is_not_away_while_its_engine_has_the_core(void **)
{
    struct cluster cluster;

    cluster_open(&cluster, 2, 2, 200 * LG_MIB, 1);
    leave_something_urgent(cluster.ranks);
    assert_int_equal(pass_for(&cluster, cluster.ranks, 500 * LG_NS_PER_US, true), 0);
    assert_int_equal(pass_for(&cluster, cluster.ranks, 80 * LG_NS_PER_US, false), 0);
    assert_int_equal(pass_for(&cluster, cluster.ranks, 50 * LG_NS_PER_US, false), 1);
    leave_something_urgent(cluster.ranks);
    assert_int_equal(pass_for(&cluster, cluster.ranks, 3 * LG_NS_PER_MS, true), 2);
    lg_store(&cluster.ranks->node->segment->engine_has_core, true);
    leave_something_urgent(cluster.ranks);
    assert_int_equal(pass_for(&cluster, cluster.ranks, 50 * LG_NS_PER_US, true), 3);
    cluster_close(&cluster);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_message_arrives_intact_and_the_job_ends),
        cmocka_unit_test(a_slow_receiver_is_not_flooded_by_matched_sends),
        cmocka_unit_test(a_rank_is_not_away_while_its_engine_has_the_core),
        cmocka_unit_test(a_dead_node_fails_all_others_by_name),
        cmocka_unit_test(one_nodes_failure_reaches_all_with_its_cause),
        cmocka_unit_test(a_frame_that_vanishes_fails_the_job_and_does_not_hang_it),
        cmocka_unit_test(a_node_that_leaves_first_fails_no_job),
        cmocka_unit_test(a_finished_nodes_loss_fails_a_job_that_does_not_end),
        cmocka_unit_test(a_job_that_was_suspended_as_a_whole_goes_on),
    };
    unsigned seed = 1;

    for (size_t i = 0; i < PATTERN_BYTES; i++)
        pattern[i] = (uint8_t)(1 + draw(&seed, 255));
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
