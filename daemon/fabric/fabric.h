/* Reliable datagrams between nodes, for one thread.
 *
 * The real one is a module, lugger-fabric.so, and the only code that links libfabric. A job within
 * one node, the service and most commands never load it. The
 * simulation brings a fabric of its own. Completions may come in any order. */
#pragma once

#include "core/control.h"

/* A send or receive. The memory from `region` on, `region_bytes` long, contains the data. Where
 * the provider asks for it, a region is registered at first use and stays so: it must keep its
 * size and its pages until the fabric is closed. */
struct lg_transfer {
    void *data;
    size_t bytes;
    void *region;
    size_t region_bytes;
};

struct lg_completion {
    void *region;
    size_t bytes;  /* Of a receive. */
    uint32_t peer; /* Of a send. */
    int error;     /* 0, or a positive errno value. */
    bool received;
};

struct lg_fabric {
    char provider[LG_NAME_BYTES]; /* Exactly libfabric's name, such as "verbs;ofi_rxm". */
    char interface[LG_NAME_BYTES];
    uint32_t version;  /* libfabric's: major << 16 | minor. */
    uint32_t protocol; /* Must be the same on all nodes. */
    uint8_t address[LG_ADDRESS_BYTES];
    size_t most_bytes; /* In one message. */
    int wait_fd;       /* Readable when there is work, after may_sleep(); -1 if there is none. */

    /* Names the endpoint at `address` `peer`, which is below the number given at opening. */
    int (*add_peer)(struct lg_fabric *fabric, uint32_t peer, const uint8_t *address,
                    struct lg_error *err);
    /* 1: sent, and no completion follows. 0: one follows. -EAGAIN: poll, then try again. */
    int (*send)(struct lg_fabric *fabric, uint32_t peer, const struct lg_transfer *transfer,
                struct lg_error *err);
    int (*receive)(struct lg_fabric *fabric, const struct lg_transfer *transfer,
                   struct lg_error *err);
    /* Makes progress, and returns the number of completions. */
    int (*poll)(struct lg_fabric *fabric, struct lg_completion *out, int most,
                struct lg_error *err);
    bool (*may_sleep)(struct lg_fabric *fabric);
    void (*close)(struct lg_fabric *fabric);
};

struct lg_fabric_request {
    const struct lg_settings *settings; /* For provider, interface and ports. */
    const char *ip_interface;           /* For TCP, if the settings name none. May be nullptr. */
    uint32_t peers;
    uint8_t uuid[16]; /* The same throughout the job, and no secret. */
};

/* Only loads the module. lg_fabric_open() reports a failure. */
void lg_fabric_load(void);

/* Loads the module and opens an endpoint. Call it before the process has other threads: it sets
 * libfabric's environment variables. */
int lg_fabric_open(const struct lg_fabric_request *request, struct lg_fabric **fabric,
                   struct lg_error *err);
