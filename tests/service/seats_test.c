#include "daemon/engine/seats.h"

#include "core/value.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

/* Domain 0 has the cores 0-1, 2-3, 4-5 and 6-7; domain 1 those from 8-9 to 14-15. */
static int load_two_sockets(void **state)
{
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) < 0)
        return -1;
    *state = topology;
    return hwloc_topology_set_synthetic(topology, "pack:2 [numa] core:4 pu:2") < 0 ||
           hwloc_topology_load(topology) < 0;
}

static int unload(void **state)
{
    hwloc_topology_destroy(*state);
    return 0;
}

/* A star marks a CPU beside a rank. */
static const char *order(void **state, const char *candidates, const char *ranks,
                         const char *adapter)
{
    static struct lg_seat seats[CPU_SETSIZE];
    static char text[256];
    struct lg_seating seating;
    struct lg_error err;
    size_t count;

    assert_int_equal(lg_parse_cpus(candidates, &seating.candidates, &err), 0);
    assert_int_equal(lg_parse_cpus(ranks, &seating.ranks, &err), 0);
    assert_int_equal(lg_parse_cpus(adapter, &seating.adapter, &err), 0);
    seating.busy = seating.ranks;
    count = lg_seats_order(*state, &seating, seats);
    text[0] = '\0';
    for (size_t i = 0; i < count; i++)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%u%s", i ? " " : "",
                 seats[i].cpu, seats[i].beside_rank ? "*" : "");
    return text;
}

static void an_engine_for_the_whole_node_sits_near_the_adapter(void **state)
{
    assert_string_equal(order(state, "6,14", "0-5,8-13", "0-7"), "6 14");
    assert_string_equal(order(state, "6,14", "0-5,8-13", "8-15"), "14 6");
}

static void an_engine_for_one_domain_stays_in_it(void **state)
{
    assert_string_equal(order(state, "6,14", "0-5", "8-15"), "6 14");
}

static void a_free_core_comes_before_a_ranks_other_thread(void **state)
{
    assert_string_equal(order(state, "1,3,8", "0,2", "0-7"), "8 3* 1*");
}

static void engines_take_separate_cores_before_they_share_one(void **state)
{
    assert_string_equal(order(state, "4-7", "0-3", ""), "6 4 7 5");
}

static void cpus_that_the_node_lacks_are_left_out(void **state)
{
    assert_string_equal(order(state, "15-20", "0", ""), "15");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_engine_for_the_whole_node_sits_near_the_adapter),
        cmocka_unit_test(an_engine_for_one_domain_stays_in_it),
        cmocka_unit_test(a_free_core_comes_before_a_ranks_other_thread),
        cmocka_unit_test(engines_take_separate_cores_before_they_share_one),
        cmocka_unit_test(cpus_that_the_node_lacks_are_left_out),
    };

    return cmocka_run_group_tests(tests, load_two_sockets, unload);
}
