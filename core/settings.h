/* Every setting. One table in settings.c gives each its flag (--memory-budget), variable
 * (LUGGER_MEMORY_BUDGET), config key, default and help. The struct holds no pointers, so it can
 * pass from a rank to its engine. */
#pragma once

#include "core/base.h"
#include "core/error.h"

enum lg_copy {
    LG_COPY_AUTO,  /* process_vm_readv and process_vm_writev where allowed, else as below. */
    LG_COPY_PROCFS /* A /proc/self/mem descriptor that the rank passes. */
};

enum lg_native {
    LG_NATIVE_P2P = 1,
    LG_NATIVE_COLLECTIVES = 2,
    LG_NATIVE_REDUCTIONS = 4,
    LG_NATIVE_RMA = 8
};

struct lg_range {
    uint32_t low, high;
};

struct lg_settings {
    char provider[64];         /* Empty: FI_PROVIDER, or else the best there is. */
    char interface[64];        /* Empty: one that reaches the other nodes. */
    struct lg_range ports;     /* For TCP. 0-0: any. */
    char engine_cpus[128];     /* A list such as 2,4-5 that the engine has to itself, or empty. */
    uint32_t ranks_per_engine; /* 0: all ranks of a node. */
    uint32_t copy;             /* enum lg_copy */
    uint64_t memory_budget;    /* Bytes of buffered messages for each node. 0: 1/16 of memory. */
    uint64_t heap_size;        /* Bytes of address space for the segment. 0: 4 times memory. */
    uint64_t peer_timeout_ns;  /* 60 s */
    uint64_t start_timeout_ns; /* 30 s */
    bool short_slice;          /* On: the engine asks the scheduler for a 100 us slice. */
    char service_socket[108];  /* /run/lugger/luggerd.sock */

    /* The MPI layer. */
    bool require, summary, host_buffers;
    uint32_t native; /* enum lg_native bits */
    char stats[4096];
};

void lg_settings_defaults(struct lg_settings *settings);

/* Sets one setting, named like its flag without the dashes, from text. */
int lg_settings_set(struct lg_settings *settings, const char *name, const char *value,
                    struct lg_error *err);

/* The defaults, overridden by the LUGGER_* variables. */
int lg_settings_from_environment(struct lg_settings *settings, struct lg_error *err);
