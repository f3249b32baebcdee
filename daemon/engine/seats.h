/* Orders the CPUs that an engine could have to itself, the best first. */
#pragma once

#include "core/base.h"

#include <hwloc.h>
#include <sched.h>

struct lg_seat {
    unsigned cpu;
    unsigned merit;
    bool beside_rank; /* A rank runs on another thread of this core. */
};

struct lg_seating {
    cpu_set_t candidates;
    cpu_set_t ranks;   /* Those that any rank of this engine may run on. */
    cpu_set_t busy;    /* Those, and the ones that other ranks are bound to. */
    cpu_set_t adapter; /* Those near the network adapter. Empty if unknown. */
};

/* In falling weight, a CPU counts as better if its core runs no rank, if it lies in the ranks' NUMA
 * domain, if it is near the adapter, if it is its core's first candidate, and if its number is
 * higher: launchers fill a node from the bottom. Returns how many seats it wrote. */
size_t lg_seats_order(hwloc_topology_t topology, const struct lg_seating *seating,
                      struct lg_seat seats[CPU_SETSIZE]);
