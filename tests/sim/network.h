/* A seeded fabric for many engines in one process. It delays and reorders frames and completions,
 * refuses sends, repeats frames and adds junk. */
#pragma once

#include "daemon/fabric/fabric.h"

struct network;

struct network *network_new(uint32_t nodes, unsigned seed, const uint64_t *now_ns);
void network_free(struct network *network);

struct lg_fabric *network_fabric(struct network *network, uint32_t node);

/* When the node's poll next has something, or LG_NEVER. */
uint64_t network_due_ns(const struct network *network, uint32_t node);

/* Frames for the node vanish from now on. */
void network_unplug(struct network *network, uint32_t node);

/* Sends from one node to another fail from now on. */
void network_refuse(struct network *network, uint32_t from, uint32_t to);

/* The next frame with records from `node` vanishes, and nobody is told. */
void network_lose_one(struct network *network, uint32_t node);
