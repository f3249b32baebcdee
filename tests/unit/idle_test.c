#include "daemon/engine/idle.h"
#include "tests/unit/support.h"

#define US LG_NS_PER_US
#define MS LG_NS_PER_MS

struct clocked {
    struct lg_idle idle;
    uint64_t now_ns;
    bool dozing;
};

static struct clocked start(bool own_core)
{
    struct clocked engine = {.now_ns = LG_NS_PER_S};

    lg_idle_init(&engine.idle, own_core, engine.now_ns);
    return engine;
}

static enum lg_idle_action after(struct clocked *engine, uint64_t ns)
{
    return lg_idle_choose(&engine->idle, engine->now_ns += ns, engine->dozing);
}

static enum lg_idle_action work_after(struct clocked *engine, uint64_t ns)
{
    lg_idle_note_work(&engine->idle, engine->now_ns += ns, false);
    return after(engine, 0);
}

/* Returns how long the chatter went on before the engine polled. */
static uint64_t chatter_until_it_polls(struct clocked *engine)
{
    uint64_t began_ns = engine->now_ns;

    while (work_after(engine, 10 * US) != LG_IDLE_POLL)
        assert_in_range(engine->now_ns - began_ns, 0, 100 * MS);
    return engine->now_ns - began_ns;
}

static void be_late(struct clocked *engine)
{
    assert_true(lg_idle_note_absence(&engine->idle, engine->now_ns, engine->now_ns + 3 * MS));
    assert_int_equal(after(engine, 3 * MS), LG_IDLE_SLEEP);
}

static void it_polls_during_chatter_and_sleeps_soon_after(void **state)
{
    struct clocked engine = start(false);

    (void)state;
    assert_int_equal(after(&engine, 300 * US), LG_IDLE_SLEEP);
    assert_in_range(chatter_until_it_polls(&engine), 1, MS);
    assert_int_equal(after(&engine, 50 * US), LG_IDLE_POLL);
    assert_int_equal(after(&engine, MS), LG_IDLE_SLEEP);
    for (int i = 0; i < 100; i++)
        assert_int_equal(work_after(&engine, 2 * MS), LG_IDLE_SLEEP);
}

static void it_never_yields_to_a_rank_that_computes(void **state)
{
    struct clocked engine = start(false);

    (void)state;
    chatter_until_it_polls(&engine);
    for (int i = 0; i < 10000; i++) {
        lg_idle_note_computing_rank(&engine.idle, engine.now_ns);
        assert_int_equal(work_after(&engine, 20 * US), LG_IDLE_SLEEP);
    }
}

static void late_yields_lengthen_the_trial_and_time_shortens_it(void **state)
{
    struct clocked engine = start(false);
    uint64_t first_ns = chatter_until_it_polls(&engine), trial_ns = first_ns;

    (void)state;
    assert_false(lg_idle_note_absence(&engine.idle, engine.now_ns, engine.now_ns + 20 * US));
    for (int i = 0; i < 3; i++) {
        uint64_t shorter_ns = trial_ns;

        be_late(&engine);
        assert_in_range(trial_ns = chatter_until_it_polls(&engine), 2 * shorter_ns, 100 * MS);
    }
    for (int i = 0; i < 100000; i++)
        assert_int_equal(work_after(&engine, 10 * US), LG_IDLE_POLL);
    after(&engine, 5 * MS);
    assert_in_range(chatter_until_it_polls(&engine), 1, 2 * first_ns);
}

static void it_watches_the_fabric_for_a_while_once_all_ranks_doze(void **state)
{
    struct clocked engine = start(false);

    (void)state;
    engine.dozing = true;
    assert_int_equal(after(&engine, 10 * MS), LG_IDLE_WATCH);
    assert_int_equal(after(&engine, 100 * US), LG_IDLE_WATCH);
    assert_int_equal(after(&engine, MS), LG_IDLE_SLEEP);
    assert_int_equal(work_after(&engine, MS), LG_IDLE_WATCH);
    engine.dozing = false;
    assert_int_equal(after(&engine, US), LG_IDLE_SLEEP);
}

static void a_burst_is_followed_by_one_nap(void **state)
{
    struct clocked engine = start(false);

    (void)state;
    lg_idle_note_work(&engine.idle, engine.now_ns += 5 * MS, true);
    assert_int_equal(after(&engine, US), LG_IDLE_NAP);
    lg_idle_note_nap(&engine.idle);
    assert_int_equal(after(&engine, LG_NAP_NS), LG_IDLE_SLEEP);
}

static void its_own_core_is_polled_unless_the_job_is_quiet_or_it_competes(void **state)
{
    struct clocked engine = start(true);

    (void)state;
    assert_int_equal(work_after(&engine, 5 * MS), LG_IDLE_POLL);
    lg_idle_note_computing_rank(&engine.idle, engine.now_ns);
    assert_int_equal(after(&engine, 500 * MS), LG_IDLE_POLL);
    assert_int_equal(after(&engine, 2 * LG_NS_PER_S), LG_IDLE_SLEEP);
    assert_int_equal(work_after(&engine, MS), LG_IDLE_POLL);
    be_late(&engine);
}

static void holding_the_core_in_vain_becomes_rare(void **state)
{
    struct clocked engine = start(false);
    unsigned held = 0;

    (void)state;
    assert_false(lg_idle_hold(&engine.idle, engine.now_ns));
    engine.dozing = true;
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

static void a_mute_fabric_is_polled_ever_more_slowly(void **state)
{
    struct clocked engine = start(false);

    (void)state;
    assert_int_equal(lg_idle_poll_interval(&engine.idle, engine.now_ns), 20 * US);
    assert_in_range(lg_idle_poll_interval(&engine.idle, engine.now_ns + MS), 21 * US, 500 * US);
    assert_int_equal(lg_idle_poll_interval(&engine.idle, engine.now_ns + LG_NS_PER_S), MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_polls_during_chatter_and_sleeps_soon_after),
        cmocka_unit_test(it_never_yields_to_a_rank_that_computes),
        cmocka_unit_test(late_yields_lengthen_the_trial_and_time_shortens_it),
        cmocka_unit_test(it_watches_the_fabric_for_a_while_once_all_ranks_doze),
        cmocka_unit_test(a_burst_is_followed_by_one_nap),
        cmocka_unit_test(its_own_core_is_polled_unless_the_job_is_quiet_or_it_competes),
        cmocka_unit_test(holding_the_core_in_vain_becomes_rare),
        cmocka_unit_test(a_mute_fabric_is_polled_ever_more_slowly),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
