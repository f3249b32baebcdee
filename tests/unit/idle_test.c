#include "core/spin.h"
#include "daemon/engine/idle.h"
#include "tests/unit/support.h"

#define US LG_NS_PER_US
#define MS LG_NS_PER_MS

struct clocked {
    struct lg_idle idle;
    uint64_t now_ns;
    enum lg_idle_ranks ranks;
};

static struct clocked start(bool own_core)
{
    struct clocked engine = {.now_ns = LG_NS_PER_S, .ranks = LG_RANKS_TALK};

    lg_idle_init(&engine.idle, own_core, engine.now_ns);
    return engine;
}

static enum lg_idle_action after(struct clocked *engine, uint64_t ns)
{
    return lg_idle_choose(&engine->idle, engine->now_ns += ns, engine->ranks);
}

static enum lg_idle_action work_after(struct clocked *engine, uint64_t ns)
{
    lg_idle_note_work(&engine->idle, engine->now_ns += ns, false);
    return after(engine, 0);
}

static void be_late(struct clocked *engine, uint64_t ns)
{
    assert_true(lg_idle_note_absence(&engine->idle, engine->now_ns, engine->now_ns + ns));
    engine->now_ns += ns;
}

static void it_polls_after_work_and_sleeps_soon_after(void **)
{
    struct clocked engine = start(false);

    assert_int_equal(after(&engine, MS), LG_IDLE_SLEEP);
    assert_int_equal(work_after(&engine, 2 * MS), LG_IDLE_POLL);
    assert_int_equal(after(&engine, 50 * US), LG_IDLE_POLL);
    assert_int_equal(after(&engine, MS), LG_IDLE_SLEEP);
}

static void it_never_yields_to_a_rank_that_computes(void **)
{
    struct clocked engine = start(false);

    engine.ranks = LG_RANKS_COMPUTE;
    for (int i = 0; i < 10000; i++)
        assert_int_equal(work_after(&engine, 20 * US), LG_IDLE_SLEEP);
}

static void a_rare_late_yield_is_paid_from_what_yielding_saved(void **)
{
    struct clocked engine = start(false);

    assert_false(lg_idle_note_absence(&engine.idle, engine.now_ns, engine.now_ns + 20 * US));
    for (int i = 1; i < 100000; i++) {
        assert_int_equal(work_after(&engine, 10 * US), LG_IDLE_POLL);
        if (i % 1000 == 0)
            be_late(&engine, 3 * MS);
    }
}

static void yields_that_are_always_late_cost_little_and_are_tried_again(void **)
{
    struct clocked engine = start(false);
    const uint64_t passes = 100000;
    uint64_t lost_ns = 0;

    for (uint64_t i = 0; i < passes; i++) {
        if (work_after(&engine, 10 * US) == LG_IDLE_POLL) {
            be_late(&engine, 3 * MS);
            lost_ns += 3 * MS;
        }
    }
    assert_in_range(lost_ns, 30 * MS, passes * 5 * US);
}

static void a_debt_ends_soon_after_the_ranks_stop_computing(void **)
{
    struct clocked engine = start(false);

    be_late(&engine, 10 * MS);
    for (int i = 0; i < 100; i++)
        assert_int_equal(work_after(&engine, i % 10 ? 100 * US : MS), LG_IDLE_SLEEP);
    for (int i = 0; i < 80; i++)
        work_after(&engine, 100 * US);
    assert_int_equal(after(&engine, 0), LG_IDLE_POLL);
}

static void a_debt_ends_although_rounds_on_a_crowded_core_are_slow(void **)
{
    for (int crowded = 0; crowded < 2; crowded++) {
        struct clocked engine = start(false);

        be_late(&engine, 10 * MS);
        engine.idle.crowded = crowded;
        for (int i = 0; i < 12; i++)
            work_after(&engine, 800 * US);
        assert_int_equal(after(&engine, 0), crowded ? LG_IDLE_POLL : LG_IDLE_SLEEP);
    }
}

static void a_wait_for_the_network_is_no_pause(void **)
{
    struct clocked engine = start(false);

    be_late(&engine, 10 * MS);
    engine.ranks = LG_RANKS_DOZE;
    for (int i = 0; i < 6; i++)
        work_after(&engine, 2 * MS);
    assert_int_equal(after(&engine, 0), LG_IDLE_POLL);
}

static void it_watches_the_fabric_for_a_while_once_all_ranks_doze(void **)
{
    struct clocked engine = start(false);

    engine.ranks = LG_RANKS_DOZE;
    be_late(&engine, 10 * MS);
    assert_int_equal(after(&engine, 0), LG_IDLE_WATCH);
    assert_int_equal(after(&engine, 100 * US), LG_IDLE_WATCH);
    assert_int_equal(after(&engine, MS), LG_IDLE_SLEEP);
    assert_int_equal(work_after(&engine, MS), LG_IDLE_WATCH);
    engine.ranks = LG_RANKS_TALK;
    assert_int_equal(after(&engine, US), LG_IDLE_SLEEP);
}

static void a_burst_is_followed_by_one_nap(void **)
{
    struct clocked engine = start(false);

    engine.ranks = LG_RANKS_COMPUTE;
    lg_idle_note_work(&engine.idle, engine.now_ns += 5 * MS, true);
    assert_int_equal(after(&engine, US), LG_IDLE_NAP);
    lg_idle_note_nap(&engine.idle);
    assert_int_equal(after(&engine, LG_NAP_NS), LG_IDLE_SLEEP);
}

static void its_own_core_is_polled_unless_the_job_is_quiet_or_it_competes(void **)
{
    struct clocked engine = start(true);

    assert_int_equal(work_after(&engine, 5 * MS), LG_IDLE_POLL);
    assert_int_equal(after(&engine, 500 * MS), LG_IDLE_POLL);
    assert_int_equal(after(&engine, 2 * LG_NS_PER_S), LG_IDLE_SLEEP);
    assert_int_equal(work_after(&engine, MS), LG_IDLE_POLL);
    be_late(&engine, 3 * MS);
    assert_int_equal(after(&engine, 0), LG_IDLE_SLEEP);
}

static void a_poller_sleeps_only_while_its_yields_keep_being_late(void **)
{
    struct lg_shyness shyness = {};
    uint64_t now_ns = LG_NS_PER_S, late = 0;

    for (int i = 0; i < 10000; i++) {
        const uint64_t took_ns = i % 100 ? 3 * US : 3 * MS;

        lg_shyness_note_yield(&shyness, now_ns, now_ns + took_ns);
        assert_false(lg_is_shy(&shyness, now_ns += took_ns));
    }
    for (const uint64_t end_ns = now_ns + 10 * LG_NS_PER_S; now_ns < end_ns; now_ns += 50 * US) {
        if (!lg_is_shy(&shyness, now_ns)) {
            lg_shyness_note_yield(&shyness, now_ns, now_ns + 3 * MS);
            now_ns += 3 * MS;
            late++;
        }
    }
    assert_in_range(late, 10, 80);
    assert_false(lg_is_shy(&shyness, now_ns + LG_NS_PER_S));
}

static void shyness_ends_soon_after_a_short_cause(void **)
{
    struct lg_shyness shyness = {};
    uint64_t now_ns = LG_NS_PER_S;

    for (int i = 0; i < 10; i++, now_ns += 3 * MS)
        lg_shyness_note_yield(&shyness, now_ns, now_ns + 3 * MS);
    assert_true(lg_is_shy(&shyness, now_ns + MS));
    assert_false(lg_is_shy(&shyness, now_ns + 5 * MS));
}

static void holding_the_core_in_vain_becomes_rare(void **)
{
    struct clocked engine = start(false);
    unsigned held = 0;

    assert_false(lg_idle_hold(&engine.idle, engine.now_ns));
    engine.ranks = LG_RANKS_DOZE;
    after(&engine, 0);
    for (int i = 0; i < 100; i++) {
        assert_true(lg_idle_hold(&engine.idle, engine.now_ns += 5 * US));
        assert_true(lg_idle_hold(&engine.idle, engine.now_ns += 5 * US));
        work_after(&engine, US);
    }
    for (int i = 0; i < 10000; i++)
        held += lg_idle_hold(&engine.idle, engine.now_ns += 5 * US);
    assert_in_range(held, 1, 300);
}

static void a_mute_fabric_is_polled_ever_more_slowly(void **)
{
    struct clocked engine = start(false);

    assert_int_equal(lg_idle_poll_interval(&engine.idle, engine.now_ns), 20 * US);
    assert_in_range(lg_idle_poll_interval(&engine.idle, engine.now_ns + MS), 21 * US, 500 * US);
    assert_int_equal(lg_idle_poll_interval(&engine.idle, engine.now_ns + LG_NS_PER_S), MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_polls_after_work_and_sleeps_soon_after),
        cmocka_unit_test(it_never_yields_to_a_rank_that_computes),
        cmocka_unit_test(a_rare_late_yield_is_paid_from_what_yielding_saved),
        cmocka_unit_test(yields_that_are_always_late_cost_little_and_are_tried_again),
        cmocka_unit_test(a_debt_ends_soon_after_the_ranks_stop_computing),
        cmocka_unit_test(a_debt_ends_although_rounds_on_a_crowded_core_are_slow),
        cmocka_unit_test(a_wait_for_the_network_is_no_pause),
        cmocka_unit_test(it_watches_the_fabric_for_a_while_once_all_ranks_doze),
        cmocka_unit_test(a_burst_is_followed_by_one_nap),
        cmocka_unit_test(its_own_core_is_polled_unless_the_job_is_quiet_or_it_competes),
        cmocka_unit_test(a_poller_sleeps_only_while_its_yields_keep_being_late),
        cmocka_unit_test(shyness_ends_soon_after_a_short_cause),
        cmocka_unit_test(holding_the_core_in_vain_becomes_rare),
        cmocka_unit_test(a_mute_fabric_is_polled_ever_more_slowly),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
