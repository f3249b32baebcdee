/* The parts of `lugger bench` and `lugger pingpong` that need no job. */
#include "tools/lugger/pingpong/pairs.h"
#include "tools/measure/plan.h"

#include <argz.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void quantiles_interpolate_between_sorted_samples(void **)
{
    double values[101], pair[] = {4, 2}, single = 7;
    struct lg_figures figures;

    for (int i = 0; i <= 100; i++)
        values[i] = 1 + i * 37 % 101;
    lg_figures_of(values, 101, &figures);
    assert_float_equal(figures.median, 51, 1e-6);
    assert_float_equal(figures.mean, 51, 1e-6);
    assert_float_equal(figures.p99, 100, 1e-6);
    assert_float_equal(figures.least, 1, 1e-6);
    lg_figures_of(pair, 2, &figures);
    assert_float_equal(figures.median, 3, 1e-6);
    lg_figures_of(&single, 1, &figures);
    assert_float_equal(figures.p99, 7, 1e-6);
}

static void a_window_shrinks_to_its_budget_and_never_to_nothing(void **)
{
    const struct lg_method method = {.window = 64};

    assert_int_equal(lg_method_window(&method, 0), 64);
    assert_int_equal(lg_method_window(&method, 256 * LG_KIB), 64);
    assert_int_equal(lg_method_window(&method, 4 * LG_MIB), 4);
    assert_int_equal(lg_method_window(&method, LG_GIB), 1);
}

static void a_plan_survives_its_trip_through_the_command_line(void **)
{
    static struct lg_plan sent, got;
    char *text = nullptr, *words[32];
    struct lg_error err;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);

    sent = (struct lg_plan){.method = {5, 0, 77, 3, true, 123456789012},
                            .ranks = 9,
                            .partner = 7,
                            .tcp = true,
                            .interface = "eth0:1",
                            .count = 3,
                            .items = {{lg_test_find("latency"), 0, 0},
                                      {lg_test_find("exchange"), 8, 5},
                                      {lg_test_find("exchange"), LG_GIB, 6000000000}}};
    lg_plan_write(&sent, stream);
    fclose(stream);
    argz_extract(text, bytes, words);
    assert_int_equal(lg_plan_parse(words, &got, &err), 0);
    assert_memory_equal(&got, &sent, sizeof(sent));
    free(text);
}

static uint64_t announced[8];
static size_t announcements;

static void note_announcement(const void *data, uint64_t bytes, int32_t, int32_t)
{
    memcpy(&announced[announcements++], data, bytes);
}

static double step_number(struct lg_trial *trial)
{
    return (double)trial->step;
}

static void given_counts_are_exact_and_the_warmup_is_not_timed(void **)
{
    const struct lg_contender contender = {.size = 2, .send = note_announcement};
    const struct lg_method method = {.iterations = 5, .warmup = 10};
    uint64_t control;
    struct lg_trial trial = {&contender, &method, {.control = &control}, .leads = true};
    struct lg_figures figures;

    lg_trial_sample(&trial, step_number, &figures);
    assert_int_equal(announcements, 4);
    assert_memory_equal(announced, ((uint64_t[]){10, 0, 5, 0}), 4 * sizeof(uint64_t));
    assert_int_equal(figures.samples, 5);
    assert_float_equal(figures.least, 10, 1e-6);
    assert_float_equal(figures.median, 12, 1e-6);
}

static void exactly_the_links_of_one_bad_node_are_slow(void **)
{
    struct lg_member members[8] = {{.host = "host"}};

    for (int32_t nodes = 3; nodes <= 8; nodes++) {
        for (int32_t bad = -1; bad < nodes; bad++) {
            const struct lg_crew crew = {.size = nodes, .hosts = 1, .members = members};
            json_t *document = json_object(), *link;
            double us[64];
            size_t i;

            for (int32_t at = 0; at < nodes * nodes; at++)
                us[at] = at / nodes == bad || at % nodes == bad ? 25 : 10 + at % 4;
            lg_pairs_describe(&crew, us, document);
            assert_int_equal(json_array_size(json_object_get(document, "links")),
                             nodes * (nodes - 1) / 2);
            json_array_foreach(json_object_get(document, "links"), i, link)
                assert_int_equal(json_is_true(json_object_get(link, "slow")),
                                 json_integer_value(json_object_get(link, "from")) == bad ||
                                     json_integer_value(json_object_get(link, "to")) == bad);
            json_decref(document);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_interpolate_between_sorted_samples),
        cmocka_unit_test(a_window_shrinks_to_its_budget_and_never_to_nothing),
        cmocka_unit_test(a_plan_survives_its_trip_through_the_command_line),
        cmocka_unit_test(given_counts_are_exact_and_the_warmup_is_not_timed),
        cmocka_unit_test(exactly_the_links_of_one_bad_node_are_slow),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
