#include "daemon/engine/seats.h"

#include <stdlib.h>

/* The lowest CPU in both sets, or -1. */
static int first_shared(hwloc_const_cpuset_t these, const cpu_set_t *those)
{
    for (int cpu = -1; (cpu = hwloc_bitmap_next(these, cpu)) >= 0 && cpu < CPU_SETSIZE;)
        if (CPU_ISSET(cpu, those))
            return cpu;
    return -1;
}

static struct lg_seat judge(hwloc_topology_t topology, hwloc_obj_t thread,
                            const struct lg_seating *seating)
{
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, thread) ?: thread;
    hwloc_obj_t domain = thread;
    struct lg_seat seat = {.cpu = thread->os_index};

    while (!domain->memory_arity && domain->parent)
        domain = domain->parent;
    seat.beside_rank = first_shared(core->cpuset, &seating->busy) >= 0;
    seat.merit = 8 * !seat.beside_rank + 4 * (first_shared(domain->cpuset, &seating->ranks) >= 0) +
                 2 * (CPU_ISSET(seat.cpu, &seating->adapter) != 0) +
                 (first_shared(core->cpuset, &seating->candidates) == (int)seat.cpu);
    return seat;
}

static int better_first(const void *left, const void *right)
{
    const struct lg_seat *a = left, *b = right;

    return a->merit != b->merit ? (int)b->merit - (int)a->merit : (int)b->cpu - (int)a->cpu;
}

size_t lg_seats_order(hwloc_topology_t topology, const struct lg_seating *seating,
                      struct lg_seat seats[CPU_SETSIZE])
{
    size_t count = 0;

    for (hwloc_obj_t thread = nullptr;
         (thread = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, thread));)
        if (CPU_ISSET(thread->os_index, &seating->candidates))
            seats[count++] = judge(topology, thread, seating);
    qsort(seats, count, sizeof(*seats), better_first);
    return count;
}
