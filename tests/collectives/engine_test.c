/* Ranks lend their calls to simulated engines, which sleep unless they are woken. */
#include "core/collective/record.h"
#include "core/collective/task.h"
#include "tests/sim/cluster.h"
#include "tests/unit/support.h"

#define MOST_RANKS 9
#define CALLS 40          /* More than the ring has slots. */
#define LONG_COUNT 300000 /* More slices than a task has in flight. */

struct member {
    struct lg_team team;
    struct lg_rank *rank;
    uint64_t slices;
    uint32_t started;
    struct lg_loan *loans[CALLS];
    uint64_t *data[CALLS];
};

static struct cluster cluster;
static struct member members[MOST_RANKS];

static void open_team(uint32_t nodes, uint32_t size, unsigned seed)
{
    struct lg_error err;

    cluster_open(&cluster, nodes, size, LG_MIB, seed);
    for (uint32_t rank = 0; rank < size; rank++) {
        members[rank] = (struct member){.rank = &cluster.ranks[rank]};
        assert_int_equal(
            lg_team_join(&members[rank].team, cluster.ranks[rank].node, 4, nullptr, size, &err), 0);
    }
}

static void close_team(void)
{
    for (uint32_t rank = 0; rank < cluster.size; rank++)
        for (uint32_t i = 0; i < members[rank].started; i++)
            free(members[rank].data[i]);
    cluster_close(&cluster);
}

static void post(struct member *member, const void *record)
{
    const struct lg_record *head = record;
    struct lg_draft draft;
    void *place = lg_post_begin(member->rank->node, &member->rank->state->outbox, *head, &draft);

    assert_non_null(place);
    memcpy((struct lg_record *)place + 1, head + 1, head->bytes - sizeof(*head));
    lg_post_commit(member->rank->node, &draft, false);
}

static struct lg_collective_order order_for(const struct member *member, enum lg_collective_op op,
                                            const void *object)
{
    const struct lg_team *team = &member->team;

    return (struct lg_collective_order){{sizeof(struct lg_collective_order), LG_RECORD_COLLECTIVE,
                                         op, .to = member->rank->id, .from = member->rank->id},
                                        team->shape.id,
                                        lg_ref_of(team->heap, team->state),
                                        lg_ref_of(team->heap, object)};
}

static struct lg_call call_at(uint32_t index)
{
    const uint64_t bytes = UINT64_C(8) * (index % 13 == 5 ? LONG_COUNT : 1 + index);

    if (index % 3 == 0)
        return (struct lg_call){LG_CALL_ALLREDUCE, LUGGER_UINT64, LUGGER_SUM, .bytes = bytes};
    const int32_t root = (int32_t)(index % cluster.size);

    if (index % 3 == 1)
        return (struct lg_call){LG_CALL_BROADCAST, .root = root, .bytes = bytes};
    return (struct lg_call){LG_CALL_REDUCE, LUGGER_UINT64, LUGGER_SUM, 0, root, bytes};
}

static void *new_object(const struct lg_team *team, size_t bytes)
{
    return memset(lg_at(team->heap, lg_heap_alloc(team->heap, bytes)), 0, bytes);
}

/* For the member's next call, in place on data that is its rank plus one, times the index. */
static struct lg_loan *new_loan(struct member *member)
{
    const struct lg_team *team = &member->team;
    const struct lg_call call = call_at(member->started);
    struct lg_loan *loan = new_object(team, sizeof(*loan));
    uint64_t *data = member->data[member->started] = malloc(call.bytes);

    for (uint64_t i = 0; i < call.bytes / 8; i++)
        data[i] = (member->rank->id + 1) * i;
    loan->task = (struct lg_task){
        .is = {call, lg_contiguous(data, call.bytes), lg_contiguous(data, call.bytes), 0},
        .root_node = lg_team_node_of(team, (uint32_t)call.root),
        .seat = lg_team_seat_of(team, member->rank->id),
        .first = member->slices,
        .slices = lg_call_slices(&call, &team->shape.spread)};
    member->slices += loan->task.slices;
    loan->state = LG_LOAN_WITH_ENGINE;
    return member->loans[member->started++] = loan;
}

static bool all_have_finished(void)
{
    for (struct member *member = members; member < members + cluster.size; member++)
        for (uint32_t i = 0; i < CALLS; i++)
            if (i == member->started || member->loans[i]->state != LG_LOAN_WITH_RANK)
                return false;
    return true;
}

static void check_results(const struct member *member)
{
    for (uint32_t index = 0; index < CALLS; index++) {
        const struct lg_call call = call_at(index);
        uint64_t factor = cluster.size * (cluster.size + 1) / 2, wrong = 0;

        if (call.kind == LG_CALL_BROADCAST)
            factor = (uint64_t)call.root + 1;
        else if (call.kind == LG_CALL_REDUCE && (uint32_t)call.root != member->rank->id)
            factor = member->rank->id + 1;
        for (uint64_t i = 0; i < call.bytes / 8; i++)
            wrong += member->data[index][i] != factor * i;
        assert_int_equal(wrong, 0);
    }
}

/* Each rank closes the team at once, so the engine must also keep it for as long as it has work. */
static void engines_finish_the_calls_of_absent_ranks(void **)
{
    for (unsigned seed = 1; seed <= 6; seed++) {
        open_team(seed, seed + 3, seed);
        while (!all_have_finished()) {
            struct member *member = &members[draw(&cluster.seed, cluster.size)];

            if (member->started < CALLS) {
                struct lg_collective_order order =
                    order_for(member, LG_COLLECTIVE_LEND, new_loan(member));

                post(member, &order);
                order.head.op = LG_COLLECTIVE_CLOSE;
                if (member->started == CALLS)
                    post(member, &order);
            }
            cluster_turn(&cluster, false);
            assert_true(cluster.now_ns < 2 * LG_NS_PER_S);
        }
        for (uint32_t rank = 0; rank < cluster.size; rank++)
            check_results(&members[rank]);
        close_team();
    }
}

static void expect_failure(const struct member *member, const char *words)
{
    for (int turns = 0; !lg_node_failed(member->rank->node); turns++) {
        assert_in_range(turns, 0, 100000);
        cluster_turn(&cluster, false);
    }
    assert_non_null(strstr(member->rank->node->segment->failure.text, words));
    close_team();
}

/* Returns false once there is no other kind of damage. */
static bool damage(int kind, struct lg_collective_order *order, struct lg_loan *loan,
                   struct lg_team_state *team)
{
    struct lg_task *task = &loan->task;
    uint32_t *const words[] = {
        &order->team,     &order->object,    &task->is.parts,     &task->seat,
        &task->root_node, &team->shape.node, &team->shape.locals, &team->shape.spread.size,
        &team->tables[1], &team->tables[4],  &team->tables[5],    (uint32_t *)&task->is.call.root};
    uint64_t *const counts[] = {&order->team_id, &task->slices, &task->put, &task->taken,
                                &task->is.call.bytes};
    uint8_t *const codes[] = {&task->is.call.kind, &task->is.call.type, &task->is.call.op,
                              &task->is.call.varied};
    size_t at = (size_t)kind;

    if (at < LG_COUNT(words))
        *words[at] = UINT32_MAX - 1;
    else if ((at -= LG_COUNT(words)) < LG_COUNT(counts))
        *counts[at] += 1;
    else if ((at -= LG_COUNT(counts)) < LG_COUNT(codes))
        *codes[at] = 200;
    else if (at == LG_COUNT(codes))
        order->head.op = LG_COLLECTIVE_RUN, order->object = UINT32_MAX;
    else
        return false;
    return true;
}

static void damaged_shared_memory_fails_the_job(void **)
{
    for (int kind = 0;; kind++) {
        open_team(2, 3, 1);

        struct lg_loan *loan = new_loan(members);
        struct lg_collective_order order = order_for(members, LG_COLLECTIVE_LEND, loan);

        if (!damage(kind, &order, loan, members->team.state))
            break;
        post(members, &order);
        expect_failure(members, "has been overwritten");
    }
    close_team();
}

/* Rank 0 waits for 8 bytes from the other node, and gets this instead. */
static void refuse_piece(uint32_t bytes, uint8_t op, uint64_t offset, const char *words)
{
    struct {
        struct lg_collective_piece piece;
        uint64_t data[2];
    } record = {};

    open_team(2, 2, 1);

    const struct lg_collective_order order =
        order_for(members, LG_COLLECTIVE_LEND, new_loan(members));

    post(members, &order);
    record.piece =
        (struct lg_collective_piece){{bytes, LG_RECORD_COLLECTIVE, op, .to = 0, .from = 1},
                                     order.team_id,
                                     .call = call_at(0),
                                     .offset = offset,
                                     .node = 1};
    post(&members[1], &record);
    expect_failure(members, words);
}

static void a_piece_that_does_not_fit_fails_the_job(void **)
{
    const uint32_t header = sizeof(struct lg_collective_piece);

    refuse_piece(header - 8, LG_COLLECTIVE_PIECE, 0, "malformed record");
    refuse_piece(header + 8, LG_COLLECTIVE_LEND, 0, "malformed record");
    refuse_piece(header + 16, LG_COLLECTIVE_PIECE, 0, "does not fit");
    refuse_piece(header + 4, LG_COLLECTIVE_PIECE, 0, "does not fit");
    refuse_piece(header, LG_COLLECTIVE_PIECE, 0, "does not fit");
    refuse_piece(header + 8, LG_COLLECTIVE_PIECE, 8, "does not fit");
    refuse_piece(header + 8, LG_COLLECTIVE_PIECE, UINT64_MAX - 7, "does not fit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(engines_finish_the_calls_of_absent_ranks),
        cmocka_unit_test(damaged_shared_memory_fails_the_job),
        cmocka_unit_test(a_piece_that_does_not_fit_fails_the_job),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
