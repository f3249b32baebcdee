#include "daemon/engine/placement.h"

#include "core/launcher.h"
#include "core/process.h"
#include "daemon/engine/claim.h"
#include "daemon/engine/seats.h"
#include "daemon/fabric/fabric.h"

#include <dirent.h>
#include <hwloc/glibc-sched.h>
#include <hwloc/linux.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MOST_SHARERS 64 /* Past so many on each reserved CPU, the kernel spreads the engines. */

static void subtract(cpu_set_t *from, const cpu_set_t *these)
{
    cpu_set_t both;

    CPU_AND(&both, from, these);
    CPU_XOR(from, from, &both);
}

/* Adds the CPUs of processes that are bound to a part of `allowed`: the ranks of other engines and
 * of other jobs. The kernel's own threads have no resident memory. */
static void add_bound_processes(const cpu_set_t *allowed, cpu_set_t *busy)
{
    DIR *proc = opendir("/proc");

    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        const pid_t pid = (pid_t)strtol(entry->d_name, nullptr, 10);
        cpu_set_t theirs, left = *allowed;
        struct lg_process process;

        if (pid <= 0 || sched_getaffinity(pid, sizeof(theirs), &theirs) < 0)
            continue;
        subtract(&left, &theirs);
        if (CPU_COUNT(&left) > 0 && pid != getpid() && lg_process_read(pid, &process) &&
            process.resident_bytes > 0)
            CPU_OR(busy, busy, &theirs);
    }
    if (proc)
        closedir(proc);
}

static void find_adapter(hwloc_topology_t topology, const char *interface, cpu_set_t *near)
{
    static const char *const classes[] = {"infiniband", "net"};
    hwloc_bitmap_t cpus = hwloc_bitmap_alloc();

    for (size_t i = 0; cpus && i < LG_COUNT(classes); i++) {
        char path[128 + LG_NAME_BYTES];

        snprintf(path, sizeof(path), "/sys/class/%s/%s/device/local_cpus", classes[i], interface);
        if (hwloc_linux_read_path_as_cpumask(path, cpus) == 0)
            hwloc_cpuset_to_glibc_sched_affinity(topology, cpus, near, sizeof(*near));
    }
    hwloc_bitmap_free(cpus);
}

static size_t find_seats(struct lg_seating *seating, const struct lg_fabric *fabric,
                         struct lg_seat seats[CPU_SETSIZE])
{
    hwloc_topology_t topology;
    size_t count = 0;

    /* The plugins load X11, OpenCL and more. The x86 probe moves this thread to every CPU. */
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    if (hwloc_topology_init(&topology) < 0)
        return 0;
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    if (hwloc_topology_load(topology) == 0) {
        if (fabric)
            find_adapter(topology, fabric->interface, &seating->adapter);
        count = lg_seats_order(topology, seating, seats);
    }
    hwloc_topology_destroy(topology);
    return count;
}

/* Becomes the seat's first engine, or with `sharer` above 0 a further one. */
static bool take_seat(const struct lg_seat *seat, unsigned sharer)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(seat->cpu, &cpus);
    return lg_claim("cpu", sharer * CPU_SETSIZE + seat->cpu) &&
           sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}

/* Takes the best of the reserved CPUs that have the fewest engines. */
static void take_reserved_cpu(struct lg_seating *seating, const struct lg_fabric *fabric)
{
    struct lg_seat seats[CPU_SETSIZE];
    const size_t count = find_seats(seating, fabric, seats);

    for (unsigned sharer = 0; sharer < MOST_SHARERS; sharer++)
        for (size_t i = 0; i < count; i++)
            if (take_seat(&seats[i], sharer))
                return;
}

/* Takes a whole core of the launcher's that nothing is bound to. */
static bool take_spare_core(struct lg_seating *seating, pid_t launcher,
                            const struct lg_fabric *fabric)
{
    struct lg_seat seats[CPU_SETSIZE];
    cpu_set_t allowed;
    size_t count;

    if (!launcher || sched_getaffinity(launcher, sizeof(allowed), &allowed) < 0)
        return false;
    seating->candidates = allowed;
    subtract(&seating->candidates, &seating->busy);
    if (CPU_COUNT(&seating->candidates) > 0)
        add_bound_processes(&allowed, &seating->busy);
    subtract(&seating->candidates, &seating->busy);
    count = CPU_COUNT(&seating->candidates) > 0 ? find_seats(seating, fabric, seats) : 0;
    for (size_t i = 0; i < count && !seats[i].beside_rank; i++)
        if (take_seat(&seats[i], 0))
            return true;
    return false;
}

int lg_placement_begin(const struct lg_settings *settings, struct lg_error *err)
{
    cpu_set_t cpus;

    if (!settings->engine_cpus[0] || (lg_parse_cpus(settings->engine_cpus, &cpus, err) == 0 &&
                                      sched_setaffinity(0, sizeof(cpus), &cpus) == 0))
        return 0;
    return lg_fail(err, EINVAL,
                   "the engine may not run on CPUs %s; correct --engine-cpus, or reserved-cpus in "
                   "luggerd.conf",
                   settings->engine_cpus);
}

bool lg_placement_apply(const struct lg_settings *settings, const struct lg_rank *ranks,
                        uint32_t count, const struct lg_fabric *fabric)
{
    struct lg_seating seating = {};
    cpu_set_t cpus;

    for (uint32_t i = 0; i < count; i++)
        if (sched_getaffinity(ranks[i].memory.pid, sizeof(cpus), &cpus) == 0)
            CPU_OR(&seating.ranks, &seating.ranks, &cpus);
    seating.busy = seating.ranks;
    if (settings->engine_cpus[0]) {
        sched_getaffinity(0, sizeof(seating.candidates), &seating.candidates);
        take_reserved_cpu(&seating, fabric);
        return true;
    }
    if (take_spare_core(&seating, lg_launcher_of(ranks->memory.pid), fabric))
        return true;
    sched_setaffinity(0, sizeof(seating.ranks), &seating.ranks);
    return false;
}
