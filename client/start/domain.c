#include "client/start/domain.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DOMAINS "/sys/devices/system/node/node"

/* Ranks load neither libfabric nor hwloc, of which their MPI may bring another release. */
static bool may_use_rdma(const struct lg_settings *settings)
{
    const char *provider = settings->provider[0] ? settings->provider : getenv("FI_PROVIDER");
    glob_t adapters;
    const bool has_adapter = glob("/sys/class/infiniband/*", 0, nullptr, &adapters) == 0;

    globfree(&adapters);
    return has_adapter && (!provider || !provider[0] || provider[0] == '^' ||
                           strstr(provider, "verbs") || strstr(provider, "psm"));
}

static bool lists_all(const char *path, const cpu_set_t *cpus)
{
    FILE *file = fopen(path, "re");
    char text[LG_VALUE_BYTES];
    struct lg_error err;
    cpu_set_t listed;
    bool parsed;

    if (!file)
        return false;
    parsed = fscanf(file, "%4095s", text) == 1 && lg_parse_cpus(text, &listed, &err) == 0;
    fclose(file);
    if (parsed)
        CPU_AND(&listed, &listed, cpus);
    return parsed && CPU_EQUAL(&listed, cpus);
}

uint32_t lg_engine_domain(const struct lg_settings *settings)
{
    uint32_t domain = 0;
    cpu_set_t mine;
    glob_t lists;

    if (!may_use_rdma(settings) || sched_getaffinity(0, sizeof(mine), &mine) < 0)
        return 0;
    if (glob(DOMAINS "*/cpulist", 0, nullptr, &lists) == 0)
        for (size_t i = 0; i < lists.gl_pathc && !domain; i++)
            if (lists_all(lists.gl_pathv[i], &mine))
                domain = 1 + (uint32_t)strtoul(lists.gl_pathv[i] + strlen(DOMAINS), nullptr, 10);
    globfree(&lists);
    return domain;
}
