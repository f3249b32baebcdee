#include "client/lingering.h"
#include "tests/unit/support.h"

#define US LG_NS_PER_US

static bool lingers_after(struct lg_lingering *lingering, uint32_t sends, uint64_t away_ns)
{
    lingering->sends = sends;
    lingering->sent_ns = LG_NS_PER_S;
    lg_lingering_settle(lingering, LG_NS_PER_S + away_ns);
    return lg_lingers(lingering);
}

static void a_thread_that_waits_at_once_keeps_the_core(void **)
{
    struct lg_lingering lingering = {};

    for (int i = 0; i < 1000; i++)
        assert_false(lingers_after(&lingering, 1, US));
}

static void a_thread_that_computes_after_some_sends_gives_way(void **)
{
    struct lg_lingering lingering = {};

    for (int i = 0; i < 1000; i++) {
        assert_true(lingers_after(&lingering, 1, 30 * US));
        assert_true(lingers_after(&lingering, 1, US));
    }
}

static void a_burst_stays_whole_however_long_the_work_after_it(void **)
{
    struct lg_lingering lingering = {};

    for (uint32_t sends = 16; sends; sends *= 2)
        assert_false(lingers_after(&lingering, sends, LG_NS_PER_S));
}

static void a_long_habit_changes_within_a_few_sends(void **)
{
    struct lg_lingering lingering = {};
    int sends = 1;

    for (int i = 0; i < 1000; i++)
        lingers_after(&lingering, 1, LG_NS_PER_S);
    while (sends < 1000 && lingers_after(&lingering, 1, US))
        sends++;
    assert_in_range(sends, 2, 20);
    for (int i = 0; i < 1000; i++)
        lingers_after(&lingering, 1, US);
    assert_false(lingers_after(&lingering, 1, LG_NS_PER_S));
    assert_true(lingers_after(&lingering, 1, LG_NS_PER_S));
}

static void a_wait_without_a_send_counts_for_nothing(void **)
{
    struct lg_lingering lingering = {};

    assert_false(lingers_after(&lingering, 0, LG_NS_PER_S));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_thread_that_waits_at_once_keeps_the_core),
        cmocka_unit_test(a_thread_that_computes_after_some_sends_gives_way),
        cmocka_unit_test(a_burst_stays_whole_however_long_the_work_after_it),
        cmocka_unit_test(a_long_habit_changes_within_a_few_sends),
        cmocka_unit_test(a_wait_without_a_send_counts_for_nothing),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
