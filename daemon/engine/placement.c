#include "daemon/engine/placement.h"

#include <sched.h>

bool lg_placement_apply(const struct lg_settings *settings, const struct lg_rank *ranks,
                        uint32_t count, const struct lg_fabric *fabric)
{
    struct lg_error err;
    cpu_set_t cpus;

    (void)ranks, (void)count, (void)fabric;
    return settings->engine_cpus[0] && lg_parse_cpus(settings->engine_cpus, &cpus, &err) == 0 &&
           sched_setaffinity(0, sizeof(cpus), &cpus) == 0;
}
