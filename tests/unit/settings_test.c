#include "core/service.h"
#include "core/settings.h"
#include "core/suggest.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define EVERY_SCOPE (LG_SCOPE_JOB | LG_SCOPE_RUN | LG_SCOPE_CONFIG)

static const char *value_of(const struct lg_settings *settings, const char *name)
{
    static char text[LG_VALUE_BYTES];
    struct lg_error err;

    return lg_setting_format(lg_setting_find(name, EVERY_SCOPE, &err), settings, text);
}

static void assert_says(const struct lg_error *err, const char *part)
{
    if (!strstr(err->text, part))
        fail_msg("'%s' lacks '%s'", err->text, part);
}

static void values_are_read_as_people_write_them(void **)
{
    static const char *const cases[][3] = {
        {"memory-budget", "4096", "4K"},
        {"memory-budget", "1.5G", "1536M"},
        {"MEMORY_BUDGET", "512 mib", "512M"},
        {"memory-budget", "2gb", "2G"},
        {"peer-timeout", "90", "90s"},
        {"peer-timeout", "0.25s", "250ms"},
        {"peer-timeout", "2 min", "2min"},
        {"peer-timeout", "", "1min"},
        {"ports", "50000 - 50100", "50000-50100"},
        {"ports", "7", "7-7"},
        {"ports", "ANY", "any"},
        {"short-slice", "Off", "no"},
        {"require", "1", "yes"},
        {"native", "rma, p2p", "p2p,rma"},
        {"native", "all", "p2p,collectives,reductions,rma"},
        {"copy", "PROCFS", "procfs"},
        {"provider", "verbs;ofi_rxm", "verbs;ofi_rxm"},
    };
    struct lg_settings settings;
    struct lg_error err;

    lg_settings_defaults(&settings);
    for (size_t i = 0; i < LG_COUNT(cases); i++) {
        assert_int_equal(lg_settings_set(&settings, cases[i][0], cases[i][1], &err), 0);
        assert_string_equal(value_of(&settings, cases[i][0]), cases[i][2]);
        assert_int_equal(lg_settings_check(&settings, &err), 0);
    }
}

static void a_bad_value_is_named_and_changes_nothing(void **)
{
    static const char *const cases[][3] = {
        {"memory-budget", "1,5G", "'1,5G' is not a size"},
        {"memory-budget", "-1", "is not a size"},
        {"memory-budget", "99999999999999999999", "is not a size"},
        {"memory-budget", "9999999T", "is not a size"},
        {"memory-budget", nullptr, "needs a value: SIZE"},
        {"peer-timeout", "0", "above zero"},
        {"peer-timeout", "1 fortnight", "500ms, 30s or 2min"},
        {"ports", "9-3", "range of ports"},
        {"ports", "1-65536", "range of ports"},
        {"engine-cpus", "0-1024", "list of CPUs"},
        {"engine-cpus", "1;2", "list of CPUs"},
        {"ranks-per-engine", "2.5", "whole number"},
        {"native", "p2p,io", "'io' is not one of p2p,collectives,reductions,rma"},
        {"require", "maybe", "neither yes nor no"},
        {"provider", "/tmp/evil.so", "no space or slash"},
        {"memory-budgte", "1G", "did you mean 'memory-budget'?"},
    };
    struct lg_settings settings, defaults;
    struct lg_error err;

    lg_settings_defaults(&defaults);
    lg_settings_defaults(&settings);
    for (size_t i = 0; i < LG_COUNT(cases); i++) {
        assert_int_equal(lg_settings_set(&settings, cases[i][0], cases[i][1], &err), -EINVAL);
        assert_says(&err, cases[i][2]);
        assert_int_equal(settings.given, 0);
        assert_string_equal(value_of(&settings, "ports"), "any");
        assert_int_equal(settings.memory_budget, defaults.memory_budget);
        assert_int_equal(settings.native, defaults.native);
    }
}

static void what_is_formatted_parses_back(void **)
{
    char text[LG_VALUE_BYTES];
    struct lg_error err;

    srandom(1);
    for (int i = 0; i < 2000; i++) {
        const uint64_t number = ((uint64_t)random() + 1) << (random() % 31);
        cpu_set_t cpus, again;
        uint64_t parsed = 0;

        assert_int_equal(lg_parse_size(lg_format_size(number, text, sizeof(text)), &parsed, &err),
                         0);
        assert_int_equal(parsed, number);
        lg_format_duration(number, text, sizeof(text));
        assert_int_equal(lg_parse_duration(text, &parsed, &err), 0);
        assert_int_equal(parsed, number);
        CPU_ZERO(&cpus);
        for (int n = i % 40; n > 0; n--)
            CPU_SET(CPU_SETSIZE - 1 - random() % (i % 2 ? CPU_SETSIZE : 24), &cpus);
        assert_int_equal(lg_parse_cpus(lg_format_cpus(&cpus, text, sizeof(text)), &again, &err), 0);
        assert_true(CPU_EQUAL(&cpus, &again));
    }
}

static void variables_override_defaults_and_a_stray_one_is_named(void **)
{
    struct lg_settings settings;
    struct lg_error err;

    clearenv();
    setenv("LUGGER_PEER_TIMEOUT", "5s", 1);
    setenv("LUGGER_ROOT", "/opt/lugger", 1);
    assert_int_equal(lg_settings_from_environment(&settings, &err), 0);
    assert_int_equal(settings.peer_timeout_ns, 5 * LG_NS_PER_S);
    assert_false(lg_settings_find_stray(&err));
    setenv("LUGGER_PROVIDR", "tcp", 1);
    assert_true(lg_settings_find_stray(&err));
    assert_says(&err, "did you mean LUGGER_PROVIDER?");
    setenv("LUGGER_PORTS", "x", 1);
    assert_int_equal(lg_settings_from_environment(&settings, &err), -EINVAL);
    assert_says(&err, "LUGGER_PORTS: 'x'");
}

static void a_policy_overrides_only_what_it_gives(void **)
{
    struct lg_settings job, policy;
    struct lg_error err;
    char text[256];

    lg_settings_defaults(&job);
    lg_settings_set(&job, "provider", "psm2", &err);
    lg_settings_set(&job, "interface", "ib0", &err);
    assert_int_equal(lg_policy_parse("provider=tcp\nfrom-the-future=1\nports=5-6\n", &policy, &err),
                     0);
    lg_settings_overlay(&job, &policy, LG_SCOPE_JOB);
    lg_policy_format(&job, LG_SCOPE_JOB, text, sizeof(text));
    assert_string_equal(text, "provider=tcp\ninterface=ib0\nports=5-6\n");
}

static void settings_from_another_process_are_checked(void **)
{
    struct lg_settings settings;
    struct lg_error err;

    lg_settings_defaults(&settings);
    memset(settings.interface, 'x', sizeof(settings.interface));
    assert_int_equal(lg_settings_check(&settings, &err), -EPROTO);
    assert_says(&err, "'interface'");
    lg_settings_defaults(&settings);
    memcpy(settings.provider, "../evil", sizeof("../evil"));
    assert_int_equal(lg_settings_check(&settings, &err), -EPROTO);
    lg_settings_defaults(&settings);
    settings.copy = 7;
    assert_int_equal(lg_settings_check(&settings, &err), -EPROTO);
    lg_settings_defaults(&settings);
    settings.peer_timeout_ns = 0;
    assert_int_equal(lg_settings_check(&settings, &err), -EPROTO);
}

static void only_a_near_word_is_suggested(void **)
{
    struct lg_suggestion near = {.typed = "stauts"}, far = {.typed = "xyz"};

    assert_int_equal(lg_word_distance("Peer_Timeout", "peer-timeout"), 0);
    assert_int_equal(lg_word_distance("kitten", "sitting"), 3);
    lg_suggest(&near, "status");
    lg_suggest(&near, "run");
    lg_suggest(&far, "run");
    assert_string_equal(near.best, "status");
    assert_null(far.best);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_read_as_people_write_them),
        cmocka_unit_test(a_bad_value_is_named_and_changes_nothing),
        cmocka_unit_test(what_is_formatted_parses_back),
        cmocka_unit_test(variables_override_defaults_and_a_stray_one_is_named),
        cmocka_unit_test(a_policy_overrides_only_what_it_gives),
        cmocka_unit_test(settings_from_another_process_are_checked),
        cmocka_unit_test(only_a_near_word_is_suggested),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
