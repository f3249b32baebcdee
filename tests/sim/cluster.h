/* Real engines and real segments on a simulated network and clock, in one thread.
 *
 * An engine that has nothing to do sleeps, and runs again only when its doorbell rings, a frame
 * comes or its deadline passes. So a wake-up that is missing shows as a job that never ends. */
#pragma once

#include "daemon/engine/engine.h"
#include "tests/sim/network.h"

#define PEER_TIMEOUT_NS (8 * LG_NS_PER_S)

struct host {
    struct lg_node engine_view, rank_view;
    struct lg_engine engine;
    bool asleep, dead;
    uint64_t due_ns;
};

struct cluster {
    uint64_t now_ns;
    unsigned seed;
    uint32_t nodes, size;
    struct network *network;
    struct host *hosts;
    struct lg_rank *ranks; /* As each rank sees itself. */
};

/* Places the ranks at random, at least one on each node. */
void cluster_open(struct cluster *cluster, uint32_t nodes, uint32_t size, uint64_t budget_bytes,
                  unsigned seed);
void cluster_close(struct cluster *cluster);

/* Gives some engines a pass. With `skip`, time jumps ahead if all sleep. Returns false once every
 * engine is over or dead. */
bool cluster_turn(struct cluster *cluster, bool skip);

void cluster_kill(struct cluster *cluster, uint32_t node);
