/* The cases of the MPI program that tests one-sided operations, and what they share. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define COUNT(array) (int)(sizeof(array) / sizeof((array)[0]))

extern int me, ranks;

[[noreturn]] void fail(const char *file, int line, const char *condition);
void *zeroed(size_t bytes);

enum flavor {
    ALLOCATED,
    CREATED,
    DYNAMIC,
    FLAVORS
};

/* Displacements count bytes. */
struct window {
    MPI_Win handle;
    enum flavor flavor;
    char *base;
    MPI_Aint *starts; /* By rank: the displacement of its first byte. */
};

/* Collective. The memory starts as zeroes. */
struct window window_open(enum flavor flavor, size_t bytes);
void window_close(struct window *window);

/* Collective: afterwards each rank may read what others have completed in its memory. */
void window_settle(const struct window *window);

typedef void test_case(enum flavor flavor);

test_case traffic_matches_a_model;                                  /* traffic.c */
test_case every_operation_works_on_every_type, counters_are_atomic, /* atomics.c */
    accumulates_keep_their_order;
test_case locks_exclude, locks_are_fair, an_absent_target_delays_nobody, /* epochs.c */
    a_held_lock_delays_only_its_waiters, nested_locks_do_not_deadlock, groups_order_their_epochs,
    a_lock_holder_dies;
test_case strays_change_nothing, misuse_raises_its_class,
    handles_describe_the_window, /* handles.c */
    a_datatype_spans_regions, many_windows_stay_apart, a_stray_is_fatal_by_default;
