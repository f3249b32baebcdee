/* Whether this host has an adapter for more than TCP. */
#pragma once

#include <glob.h>
#include <stddef.h>

static inline bool lg_has_rdma_adapter(void)
{
    glob_t found;
    const bool any = glob("/sys/class/infiniband/*", 0, nullptr, &found) == 0;

    globfree(&found);
    return any;
}
