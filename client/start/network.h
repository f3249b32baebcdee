/* Chooses the IP interface that a job's engines use over TCP. */
#pragma once

#include "core/control.h"

#define LG_SUBNETS_MOST 6

/* What a rank tells the others about its host. */
struct lg_network {
    uint64_t id; /* Equal for processes that share the loopback interface. */
    struct lg_subnet {
        uint32_t address; /* IPv4, in host order. 0 ends the list. */
        uint16_t prefix;
        uint16_t speed_gbit; /* Rounded up. 0 if it is unknown. */
    } subnets[LG_SUBNETS_MOST];
};

struct lg_interface_names {
    char names[LG_SUBNETS_MOST][LG_NAME_BYTES];
};

/* Lists the fastest interfaces. */
void lg_network_describe(struct lg_network *network, struct lg_interface_names *names);

/* How many choices are worth trying. `all` has `count` descriptions, `stride` bytes apart. */
unsigned lg_network_choices(const struct lg_network *all, size_t stride, uint32_t count);

/* The name of choice number `choice`, best first, or "" to leave it to the fabric. */
const char *lg_network_choose(const struct lg_network *mine, const struct lg_interface_names *names,
                              const struct lg_network *all, size_t stride, uint32_t count,
                              unsigned choice);

uint64_t lg_namespace_id(const char *kind); /* Of this process's "net" or "pid" namespace. */
