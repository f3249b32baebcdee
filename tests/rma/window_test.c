/* A window's parts and locks, and the engine's handler, with a wire that only keeps the replies. */
#include "core/reduce.h"
#include "core/window/chore.h"
#include "core/window/record.h"
#include "daemon/window/handler.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define CONTEXT 44
#define CELLS 512
#define REPLIES_MOST 16
#define RECORD_BYTES (8 * LG_KIB)

/* Rank 0 is on this node and has the part. The others are elsewhere. */
static struct world {
    struct lg_node node;
    struct lg_rank rank;
    struct lg_engine engine;
    void *handler;
    struct lg_window_part *part;
    struct lg_error err;
    uint64_t backlog_bytes;
    int replied;
    struct {
        struct lg_window_reply head;
        int64_t cells[CELLS];
    } replies[REPLIES_MOST];
    int64_t before, cells[CELLS], after;
} w;

void *lg_engine_begin(struct lg_engine *, struct lg_record head, struct lg_draft *draft)
{
    assert_in_range(w.replied, 0, REPLIES_MOST - 1);
    assert_in_range(head.bytes, 0, LG_RECORD_MOST);
    draft->head = head;
    return draft->record = malloc(head.bytes);
}

void lg_engine_commit(struct lg_engine *, struct lg_draft *draft)
{
    *draft->record = draft->head;
    memcpy(&w.replies[w.replied++], draft->record, lg_min(draft->head.bytes, sizeof(w.replies[0])));
    free(draft->record);
}

uint64_t lg_engine_backlog(const struct lg_engine *, uint32_t)
{
    return w.backlog_bytes;
}

static struct lg_window_part *open_part(uint64_t context, struct lg_window_memory memory)
{
    return lg_window_part_open(w.node.heap, &w.rank.state->windows, 1, context, &memory);
}

static int set_up(void **)
{
    static const struct lg_place places[] = {{0, 0}, {1, 0}, {1, 1}, {1, 2}};

    memset(&w, 0, sizeof(w));

    int fd = lg_node_create(places, LG_COUNT(places), 0, 256 * LG_MIB, 64 * LG_MIB, &w.err);

    assert_int_equal(lg_node_open(&w.node, fd, &w.err), 0);
    close(fd);
    w.rank = lg_node_rank(&w.node, 0);
    w.engine = (struct lg_engine){.node = &w.node, .ranks = &w.rank};
    w.part = open_part(CONTEXT,
                       (struct lg_window_memory){(uintptr_t)w.cells, sizeof(w.cells), 1, false});
    return lg_window_handler.open(&w.engine, &w.handler, &w.err);
}

static int tear_down(void **)
{
    lg_window_handler.close(w.handler);
    lg_node_close(&w.node);
    return 0;
}

struct record {
    struct lg_window_order order;
    int64_t body[RECORD_BYTES / sizeof(int64_t)];
};

/* Adds `amount` to the first cell and fetches it. */
static struct record fetch_add(uint32_t from, unsigned steps, int64_t amount)
{
    return (struct record){
        {.head = {sizeof(struct lg_window_order) + 8, LG_RECORD_WINDOW, .from = from},
         .context = CONTEXT,
         .bytes = 8,
         .answer = 1,
         .action = {LG_WINDOW_FETCH, LUGGER_INT64, LUGGER_SUM},
         .steps = steps},
        {amount}};
}

static int deliver(const struct record *record)
{
    struct lg_parcel parcel = {record->order.head, record, nullptr};

    return lg_window_handler.handle(w.handler, &parcel, &w.err);
}

static void run(void)
{
    while (lg_window_handler.step(w.handler, &w.err) > 0)
        ;
}

static void send(struct record record)
{
    assert_int_equal(deliver(&record), 0);
    run();
}

static void assert_reply(int index, uint32_t to, int64_t cell)
{
    assert_int_equal(w.replies[index].head.head.to, to);
    assert_int_equal(w.replies[index].head.error, 0);
    assert_int_equal(w.replies[index].cells[0], cell);
}

static void parts_are_found_until_they_close_and_are_then_reused(void **)
{
    enum {
        PARTS = 3000
    };
    static struct lg_window_part *parts[PARTS];
    uint64_t used_lines = 0;

    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < PARTS; i++)
            parts[i] = open_part(100 + 4 * i, (struct lg_window_memory){});
        for (int i = 0; i < PARTS; i++) {
            assert_ptr_equal(lg_window_part_find(w.node.heap, &w.rank.state->windows, 100 + 4 * i),
                             parts[i]);
            lg_window_part_close(w.node.heap, parts[i]);
            assert_null(lg_window_part_find(w.node.heap, &w.rank.state->windows, 100 + 4 * i));
        }
        if (round)
            assert_int_equal(w.node.heap->used_lines, used_lines);
        used_lines = w.node.heap->used_lines;
    }
}

static void attached_regions_match_a_map_of_bytes(void **)
{
    enum {
        SPACE = 300,
        LONGEST = 12
    };
    struct lg_window_part *part = open_part(8, (struct lg_window_memory){.dynamic = true});
    int owner[SPACE + LONGEST] = {}; /* The address of the region that has each byte. */
    unsigned seed = 1;

    for (int turn = 0; turn < 20000; turn++) {
        const int address = 1 + rand_r(&seed) % (SPACE - 1), bytes = 1 + rand_r(&seed) % LONGEST;
        int attached = 0;

        for (int i = 0; i < bytes; i++)
            attached += owner[address + i] != 0;
        assert_int_equal(lg_window_part_holds(w.node.heap, part, address, nullptr, 0, bytes),
                         attached == bytes);
        if (turn % 2) {
            assert_int_equal(
                lg_window_part_attach(w.node.heap, part, (struct lg_region){address, bytes}),
                attached ? -EEXIST : 0);
            for (int i = 0; i < bytes && !attached; i++)
                owner[address + i] = address;
        } else {
            assert_int_equal(lg_window_part_detach(w.node.heap, part, address),
                             owner[address] == address ? 0 : -ENOENT);
            for (int i = address; owner[i] == address; i++)
                owner[i] = 0;
        }
    }
}

static bool enters(struct lg_ticket *ticket)
{
    return lg_window_lock_try(&w.part->lock, ticket, 1);
}

static void tickets_keep_their_order_when_the_counts_wrap(void **)
{
    struct lg_window_lock *lock = &w.part->lock;

    lock->requested = lock->released = UINT64_MAX;

    struct lg_ticket first = lg_window_lock_request(lock, LG_LOCK_READER);
    struct lg_ticket writer = lg_window_lock_request(lock, LG_LOCK_WRITER);
    struct lg_ticket last = lg_window_lock_request(lock, LG_LOCK_READER);

    assert_true(enters(&first));
    assert_false(enters(&writer) || enters(&last));
    lg_window_lock_release(lock, LG_LOCK_READER, &w.node);
    assert_true(enters(&writer));
    assert_false(enters(&last));
    lg_window_lock_release(lock, LG_LOCK_WRITER, &w.node);
    assert_true(enters(&last));
}

static struct record locked(struct record record, enum lg_lock_kind kind)
{
    record.order.lock = kind;
    return record;
}

static void local_and_remote_lockers_are_served_in_order_of_arrival(void **)
{
    struct lg_window_lock *lock = &w.part->lock;

    lg_window_lock_request(lock, LG_LOCK_READER);
    send(locked(fetch_add(1, LG_STEP_LOCK, 1), LG_LOCK_WRITER));
    send(locked(fetch_add(1, LG_STEP_UNLOCK, 10), LG_LOCK_WRITER));

    struct lg_ticket local = lg_window_lock_request(lock, LG_LOCK_WRITER);

    send(fetch_add(2, LG_STEP_LOCK | LG_STEP_UNLOCK, 100));
    send(fetch_add(3, 0, 1000)); /* Needs no lock, so it waits for nobody. */
    assert_int_equal(w.replied, 1);
    assert_int_equal(lock->waiters[0], 1 << LG_WAITER_ENGINE);

    lg_window_lock_release(lock, LG_LOCK_READER, &w.node);
    run();
    assert_int_equal(w.replied, 3);
    assert_true(enters(&local));
    lg_window_lock_release(lock, LG_LOCK_WRITER, &w.node);
    run();
    assert_reply(0, 3, 0);
    assert_reply(1, 1, 1000);
    assert_reply(2, 1, 1001);
    assert_reply(3, 2, 1011);
    assert_int_equal(lock->requested, lock->released);
    assert_int_equal(lock->waiters[0], 0);
    assert_int_equal(w.node.segment->held_bytes, 0);
}

static void run_at(uint64_t now_ns)
{
    w.engine.now_ns = now_ns;
    w.engine.due_ns = LG_NEVER;
    run();
}

static void a_guest_passes_a_waiting_writer_in_time_but_never_one_inside(void **)
{
    struct lg_window_lock *lock = &w.part->lock;

    lg_window_lock_request(lock, LG_LOCK_READER);

    struct lg_ticket writer = lg_window_lock_request(lock, LG_LOCK_WRITER);

    send(locked(fetch_add(1, LG_STEP_LOCK, 1), LG_LOCK_GUEST));
    run_at(5);
    assert_int_equal(w.engine.due_ns, 5 + LG_GUEST_PATIENCE_NS);
    run_at(4 + LG_GUEST_PATIENCE_NS);
    assert_int_equal(w.replied, 0);
    run_at(5 + LG_GUEST_PATIENCE_NS);
    assert_int_equal(w.replied, 1);

    lg_window_lock_release(lock, LG_LOCK_READER, &w.node);
    assert_false(enters(&writer));
    send(locked(fetch_add(1, LG_STEP_UNLOCK, 1), LG_LOCK_GUEST));
    assert_true(enters(&writer));
    send(locked(fetch_add(2, LG_STEP_LOCK, 1), LG_LOCK_GUEST));
    run_at(10 * LG_GUEST_PATIENCE_NS);
    assert_int_equal(w.replied, 2);
    lg_window_lock_release(lock, LG_LOCK_WRITER, &w.node);
    run();
    assert_reply(2, 2, 2);
}

static void a_rank_hands_the_guard_to_an_engine_that_wants_it(void **)
{
    assert_true(lg_guard_try(&w.part->guard));
    send(fetch_add(1, 0, 1));
    assert_int_equal(w.replied, 0);
    assert_true(lg_guard_leave(&w.part->guard));
    assert_false(lg_guard_try(&w.part->guard));
    run();
    assert_reply(0, 1, 0);
    assert_true(lg_guard_try(&w.part->guard));
    assert_false(lg_guard_leave(&w.part->guard));
}

static struct record fetch_all(uint32_t from)
{
    struct record record = fetch_add(from, 0, 0);

    record.order.head.bytes = sizeof(record.order);
    record.order.action.op = LUGGER_NO_OP;
    record.order.bytes = sizeof(w.cells);
    return record;
}

static void a_long_reply_waits_for_the_wire_and_keeps_its_place(void **)
{
    assert_true(lg_guard_try(&w.part->guard));
    send(fetch_all(1));
    send(fetch_add(1, 0, 5));
    w.backlog_bytes = LG_BACKLOG_ENOUGH;
    assert_true(lg_guard_leave(&w.part->guard));
    run();
    assert_int_equal(w.replied, 0);
    assert_int_equal(w.part->guard.state, 0); /* Ranks do not wait for the wire. */
    w.backlog_bytes = 0;
    run();
    assert_int_equal(w.replies[0].head.head.bytes, sizeof(w.replies[0]));
    assert_reply(0, 1, 0);
    assert_reply(1, 1, 0);
    assert_int_equal(w.cells[0], 5);
}

/* Adds 1 to the first cell, and 0 to so many others that the order is worth offering. */
static struct record scattered_add(uint32_t from)
{
    enum {
        BLOCKS = 64
    };
    struct record record = fetch_add(from, 0, 0);
    struct lg_order_block *blocks = (void *)record.body;

    for (int i = 0; i < BLOCKS; i++)
        blocks[i] = (struct lg_order_block){16 * i, 8};
    record.body[BLOCKS] = 1;
    record.order.lists_blocks = true;
    record.order.layout_bytes = BLOCKS * sizeof(*blocks);
    record.order.bytes = BLOCKS * 8;
    record.order.head.bytes = sizeof(record.order) + record.order.layout_bytes + BLOCKS * 8;
    return record;
}

/* Only then does the engine offer chores. */
static void reach_the_rank_by_system_calls(void)
{
    w.rank.memory.way = LG_WAY_SYSCALL;
    w.rank.memory.pid = getpid();
}

/* As the rank does it, once it has the guard. */
static void do_chore(struct lg_chore *chore)
{
    const struct lg_rank self = lg_node_rank(&w.node, 0);
    const struct lg_buffer target = {(uintptr_t)w.cells, chore->bytes, chore->layout};
    const int fault = lg_window_apply(chore->action, &self.memory, &target, 0, chore->bytes,
                                      lg_chore_input(chore), lg_chore_output(chore));

    lg_guard_leave(&w.part->guard);
    lg_chore_finish(&w.node, chore, fault);
}

static void a_guard_that_is_kept_for_an_offered_order_goes_to_its_chore(void **)
{
    struct lg_guard *guard = &w.part->guard;
    struct lg_chore *chore;

    reach_the_rank_by_system_calls();
    assert_true(lg_guard_try(guard));
    w.rank.state->misses_chores = true;
    send(scattered_add(1));
    assert_int_equal(guard->state, LG_GUARD_HELD | LG_GUARD_WANTED);

    w.rank.state->misses_chores = false;
    run();
    assert_non_null(chore = lg_chore_take(w.node.heap, w.rank.state));
    assert_true(lg_guard_leave(guard));
    run_at(LG_NS_PER_S); /* Too late to withdraw it. */
    assert_int_equal(w.replied, 0);

    assert_true(lg_guard_try(guard));
    do_chore(chore);
    run();
    assert_reply(0, 1, 0);
    assert_int_equal(w.cells[0], 1);
}

/* Returns what it adds to the first cell. */
static int deliver_any(unsigned *seed)
{
    const uint32_t from = 1 + rand_r(seed) % 3;
    const int kind = rand_r(seed) % 4;
    struct record record = kind == 0   ? fetch_all(from)
                           : kind == 1 ? scattered_add(from)
                                       : fetch_add(from, 0, 1);

    if (kind == 2)
        record.order.offset = sizeof(w.cells);
    assert_int_equal(deliver(&record), 0);
    return kind % 2;
}

/* Orders that wait for the guard, the wire or a chore meet a rank that acts at random. */
static void no_pass_leaves_the_guard_kept_for_the_engine(void **)
{
    enum {
        ORDERS = 8,
        TURNS_MOST = 4000
    };
    struct lg_guard *guard = &w.part->guard;
    struct lg_chore *chore = nullptr;
    bool held = false;
    unsigned seed = 1;
    int64_t sum = 0;

    reach_the_rank_by_system_calls();
    for (int round = 0; round < 2000; round++) {
        w.replied = 0;
        for (int turn = 0, sent = 0; w.replied < ORDERS; turn++) {
            assert_in_range(turn, 0, TURNS_MOST);
            switch (rand_r(&seed) % 7) {
            case 0:
                sum += sent++ < ORDERS ? deliver_any(&seed) : 0;
                break;
            case 1:
                if (held)
                    lg_guard_leave(guard);
                held = !held && lg_guard_try(guard);
                break;
            case 2:
                w.backlog_bytes = LG_BACKLOG_ENOUGH - w.backlog_bytes;
                break;
            case 3:
                w.engine.now_ns += LG_NS_PER_MS;
                break;
            case 4:
                if (!chore) {
                    chore = lg_chore_take(w.node.heap, w.rank.state);
                } else if (lg_guard_try(guard)) {
                    do_chore(chore);
                    chore = nullptr;
                }
                break;
            default:
                assert_in_range(lg_window_handler.step(w.handler, &w.err), 0, 1);
                assert_true(held || !guard->state);
            }
        }
        assert_int_equal(w.cells[0], sum);
    }
}

#define GUARD_TURNS 20000

static void *add_under_the_guard(void *is_engine)
{
    for (int turn = 0; turn < GUARD_TURNS; turn++) {
        while (is_engine ? !lg_guard_claim(&w.part->guard) : !lg_guard_take(&w.part->guard))
            sched_yield();

        const int64_t seen = w.cells[0];

        if (turn % 500 == 0)
            usleep(20);
        w.cells[0] = seen + 1;
        lg_guard_leave(&w.part->guard);
    }
    return nullptr;
}

static void the_guard_excludes_ranks_and_the_engine(void **)
{
    pthread_t threads[3];

    for (size_t i = 0; i < LG_COUNT(threads); i++)
        assert_int_equal(
            pthread_create(&threads[i], nullptr, add_under_the_guard, i ? nullptr : &w), 0);
    for (size_t i = 0; i < LG_COUNT(threads); i++)
        pthread_join(threads[i], nullptr);
    assert_int_equal(w.cells[0], LG_COUNT(threads) * GUARD_TURNS);
    assert_int_equal(w.part->guard.state, 0);
}

static void the_target_checks_the_range_itself(void **)
{
    struct record record = fetch_add(1, 0, 1);

    record.order.offset = sizeof(w.cells) - 7;
    send(record);
    record.order.offset = (uint64_t)-8;
    send(record);
    record.order.offset = sizeof(w.cells) - 8;
    send(record);
    assert_int_equal(w.replies[0].head.error, -ERANGE);
    assert_int_equal(w.replies[1].head.error, -ERANGE);
    assert_reply(2, 1, 0);
    assert_int_equal(w.cells[CELLS - 1], 1);

    record.order.context++;
    assert_int_equal(deliver(&record), -EPROTO);
    assert_non_null(strstr(w.err.text, "rank 1 accessed a window that rank 0 has freed"));
}

/* An order with a layout, with a few bytes changed. Some such become replies. */
static void damaged_records_touch_nothing_outside_the_window(void **)
{
    struct lg_layout_builder builder = {};
    struct record good = fetch_add(1, 0, 0);
    struct lg_layout *layout;
    int refused = 0, served = 0;
    unsigned seed = 1;

    lg_layout_add_block(&builder, 8, 8);
    lg_layout_add_block(&builder, 40, 16);
    assert_int_equal(lg_layout_finish(&builder, 64, &layout), 0);
    memset(good.body, 1, sizeof(good.body));
    memcpy(good.body, layout, layout->bytes);
    good.order.layout_bytes = layout->bytes;
    good.order.bytes = 48;
    good.order.head.bytes = sizeof(good.order) + layout->bytes + 48;
    for (int turn = 0; turn < 30000; turn++) {
        struct record record = good;

        for (int changes = 1 + turn % 3; changes; changes--)
            ((char *)&record)[rand_r(&seed) % good.order.head.bytes] ^= 1 << rand_r(&seed) % 8;
        record.order.head.bytes %= sizeof(record);
        record.order.head.to = 0; /* The engine has checked these two. */
        record.order.head.from = 1;
        record.order.lists_blocks = turn % 4 == 0;
        record.order.steps &= ~LG_STEP_LOCK;
        w.replied = 0;
        deliver(&record) == -EPROTO ? refused++ : served++;
    }
    assert_true(refused > 1000 && served > 1000);
    assert_true(!w.before && !w.after);
    free(layout);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(parts_are_found_until_they_close_and_are_then_reused),
        TEST(attached_regions_match_a_map_of_bytes),
        TEST(tickets_keep_their_order_when_the_counts_wrap),
        TEST(local_and_remote_lockers_are_served_in_order_of_arrival),
        TEST(a_guest_passes_a_waiting_writer_in_time_but_never_one_inside),
        TEST(a_rank_hands_the_guard_to_an_engine_that_wants_it),
        TEST(a_long_reply_waits_for_the_wire_and_keeps_its_place),
        TEST(a_guard_that_is_kept_for_an_offered_order_goes_to_its_chore),
        TEST(no_pass_leaves_the_guard_kept_for_the_engine),
        TEST(the_guard_excludes_ranks_and_the_engine),
        TEST(the_target_checks_the_range_itself),
        TEST(damaged_records_touch_nothing_outside_the_window),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
