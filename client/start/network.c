#include "client/start/network.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void read_line(const char *path, char *line, int bytes)
{
    FILE *file = fopen(path, "re");

    if (!file || !fgets(line, bytes, file))
        line[0] = '\0';
    if (file)
        fclose(file);
}

uint64_t lg_namespace_id(const char *kind)
{
    char text[64];
    struct stat file;
    uint64_t id;

    snprintf(text, sizeof(text), "/proc/self/ns/%s", kind);
    id = stat(text, &file) == 0 ? file.st_ino : 0;
    read_line("/proc/sys/kernel/random/boot_id", text, sizeof(text));
    for (const char *at = text; *at; at++)
        id = (id ^ (uint8_t)*at) * UINT64_C(0x100000001b3);
    return id;
}

static uint16_t speed_of(const char *name)
{
    char text[32 + LG_NAME_BYTES];
    long mbit;

    snprintf(text, sizeof(text), "/sys/class/net/%s/speed", name);
    read_line(text, text, sizeof(text));
    mbit = strtol(text, nullptr, 10);
    return mbit > 0 ? (uint16_t)lg_min((uint64_t)(mbit + 999) / 1000, UINT16_MAX) : 0;
}

static uint32_t ip_of(const struct sockaddr *address)
{
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr);
}

void lg_network_describe(struct lg_network *network, struct lg_interface_names *names)
{
    struct ifaddrs *list = nullptr;
    unsigned count = 0;

    *network = (struct lg_network){.id = lg_namespace_id("net")};
    getifaddrs(&list);
    for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next) {
        struct lg_subnet subnet;
        unsigned at = count;

        if (!entry->ifa_addr || entry->ifa_addr->sa_family != AF_INET ||
            (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING)
            continue;
        subnet = (struct lg_subnet){ip_of(entry->ifa_addr),
                                    (uint16_t)__builtin_popcount(ip_of(entry->ifa_netmask)),
                                    speed_of(entry->ifa_name)};
        if (count < LG_SUBNETS_MOST) {
            count++;
        } else { /* It may take the place of the slowest. */
            for (unsigned i = at = 0; i < count; i++)
                if (network->subnets[i].speed_gbit <= network->subnets[at].speed_gbit)
                    at = i;
            if (network->subnets[at].speed_gbit >= subnet.speed_gbit)
                continue;
        }
        network->subnets[at] = subnet;
        snprintf(names->names[at], LG_NAME_BYTES, "%s", entry->ifa_name);
    }
    freeifaddrs(list);
}

static const struct lg_network *nth(const struct lg_network *all, size_t stride, uint32_t index)
{
    return (const struct lg_network *)((const char *)all + index * stride);
}

static unsigned count_subnets(const struct lg_network *network)
{
    unsigned count = 0;

    while (count < LG_SUBNETS_MOST && network->subnets[count].address)
        count++;
    return count;
}

static bool is_one_host(const struct lg_network *all, size_t stride, uint32_t count)
{
    for (uint32_t i = 1; i < count; i++)
        if (nth(all, stride, i)->id != all->id)
            return false;
    return true;
}

unsigned lg_network_choices(const struct lg_network *all, size_t stride, uint32_t count)
{
    unsigned most = 1;

    for (uint32_t i = 0; i < count; i++)
        most = (unsigned)lg_max(most, count_subnets(nth(all, stride, i)));
    return is_one_host(all, stride, count) ? 1 : most;
}

/* The same on each host of a subnet, so that all try it together. It puts first a subnet that most
 * hosts are on, then a fast one, and last one where two have the same address, like a container
 * bridge. */
static uint64_t merit(const struct lg_network *mine, struct lg_subnet subnet,
                      const struct lg_network *all, size_t stride, uint32_t count)
{
    uint32_t mask = subnet.prefix ? UINT32_MAX << (32 - subnet.prefix) : 0;
    uint64_t members = 0, speed = subnet.speed_gbit;

    for (uint32_t i = 0; i < count; i++) {
        const struct lg_network *other = nth(all, stride, i);
        bool member = false;

        for (unsigned j = 0; j < count_subnets(other); j++) {
            if (other->subnets[j].address == subnet.address && other->id != mine->id)
                return 0;
            if (!((other->subnets[j].address ^ subnet.address) & mask)) {
                member = true;
                speed = lg_min(speed, other->subnets[j].speed_gbit);
            }
        }
        members += member;
    }
    return (members * 0xffff / count) << 48 | speed << 32 | ~(subnet.address & mask);
}

const char *lg_network_choose(const struct lg_network *mine, const struct lg_interface_names *names,
                              const struct lg_network *all, size_t stride, uint32_t count,
                              unsigned choice)
{
    unsigned subnets = count_subnets(mine);
    uint64_t merits[LG_SUBNETS_MOST];

    if (is_one_host(all, stride, count))
        return "lo";
    for (unsigned i = 0; i < subnets; i++)
        merits[i] = merit(mine, mine->subnets[i], all, stride, count);
    for (unsigned i = 0; i < subnets; i++) {
        unsigned better = 0;

        for (unsigned j = 0; j < subnets; j++)
            better += merits[j] > merits[i] || (merits[j] == merits[i] && j < i);
        if (better == choice % subnets)
            return names->names[i];
    }
    return "";
}
