/* The network, as an engine would find it. */
#include "daemon/fabric/fabric.h"
#include "tools/lugger/doctor/doctor.h"

#include <arpa/inet.h>
#include <glob.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/resource.h>

#define RDMA_DEVICES "/sys/class/infiniband/"
#define ENOUGH_LOCKED_BYTES LG_GIB

static void append(char *list, size_t room, const char *item)
{
    const size_t used = strlen(list);

    snprintf(list + used, room - used, "%s%s", used ? ", " : "", item);
}

static void list_ip_interfaces(char *list, size_t room)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) < 0)
        return;
    for (const struct ifaddrs *i = all; i; i = i->ifa_next) {
        char address[INET6_ADDRSTRLEN + IF_NAMESIZE], item[sizeof(address) + IF_NAMESIZE];

        if (!i->ifa_addr || (i->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING ||
            getnameinfo(i->ifa_addr, sizeof(struct sockaddr_in6), address, sizeof(address), nullptr,
                        0, NI_NUMERICHOST) != 0 ||
            strchr(address, '%')) /* Link-local. */
            continue;
        snprintf(item, sizeof(item), "%s %s", i->ifa_name, address);
        append(list, room, item);
    }
    freeifaddrs(all);
}

/* Lists the RDMA devices' ports that are active, or those that are not. */
static void list_rdma_ports(bool active, char *list, size_t room)
{
    glob_t found;

    if (glob(RDMA_DEVICES "*/ports/*/state", 0, nullptr, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char state[32] = "", item[128], *rest = found.gl_pathv[i] + strlen(RDMA_DEVICES);
        FILE *file = fopen(found.gl_pathv[i], "re");
        const char *device = strsep(&rest, "/");

        if (!file)
            continue;
        strsep(&rest, "/");
        snprintf(item, sizeof(item), "%s port %s", device, strsep(&rest, "/"));
        if (fgets(state, sizeof(state), file) && (strstr(state, "ACTIVE") != nullptr) == active)
            append(list, room, item);
        fclose(file);
    }
    globfree(&found);
}

static bool has_rdma(void)
{
    char ports[64] = "";

    list_rdma_ports(true, ports, sizeof(ports));
    return ports[0];
}

void lg_check_interfaces(struct lg_doctor *doctor)
{
    char usable[800] = "", down[400] = "";

    list_rdma_ports(true, usable, sizeof(usable));
    list_rdma_ports(false, down, sizeof(down));
    if (down[0] && !usable[0])
        lg_doctor_find(doctor, LG_LEVEL_WARNING,
                       "check the cable and the subnet manager; `rdma link` shows the state",
                       "no RDMA port is active: %s", down);
    list_ip_interfaces(usable, sizeof(usable));
    if (usable[0])
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr, "%s", usable);
    else
        lg_doctor_find(doctor, LG_LEVEL_WARNING, "bring an interface up and give it an address",
                       "only loopback is up, so jobs cannot leave this node");
}

static int try_provider(const void *settings, struct lg_error *out)
{
    const struct lg_fabric_request request = {.settings = settings, .peers = 2, .uuid = {1}};
    struct lg_fabric *fabric;

    if (lg_fabric_open(&request, &fabric, out) < 0)
        return lg_error_result(out);
    snprintf(out->text, sizeof(out->text), "%s on %s (libfabric %u.%u)", fabric->provider,
             fabric->interface, fabric->version >> 16, fabric->version & 0xffff);
    fabric->close(fabric);
    return 0;
}

static void list_providers(const struct lg_doctor *doctor, char *list, size_t room)
{
    static const char *const names[] = {"psm2", "psm3", "verbs", "tcp"};
    struct lg_attempt attempts[LG_COUNT(names)];
    struct lg_settings settings = doctor->settings;
    struct lg_error result;

    lg_settings_set(&settings, "interface", "", &result);
    for (size_t i = 0; i < LG_COUNT(names); i++) {
        lg_settings_set(&settings, "provider", names[i], &result);
        attempts[i] = lg_attempt_start(try_provider, &settings);
    }
    for (size_t i = 0; i < LG_COUNT(names); i++)
        if (lg_attempt_finish(attempts[i], &result) == 0)
            append(list, room, names[i]);
}

void lg_check_providers(struct lg_doctor *doctor)
{
    struct lg_error chosen;
    const int rc = lg_attempt_finish(lg_attempt_start(try_provider, &doctor->settings), &chosen);
    char usable[64] = "";

    list_providers(doctor, usable, sizeof(usable));
    if (rc < 0)
        lg_doctor_find(doctor, LG_LEVEL_PROBLEM,
                       "correct or unset the provider and the interface, in the job and in "
                       "luggerd.conf; `fi_info` lists what libfabric offers",
                       "%s (usable: %s)", chosen.text, usable[0] ? usable : "none");
    else if (strcmp(usable, "tcp") == 0 && has_rdma())
        lg_doctor_find(doctor, LG_LEVEL_WARNING,
                       "install the adapter's library (ibverbs-providers, libpsm2-2), give its "
                       "interface an IP address (IPoIB), and raise `ulimit -l`",
                       "an RDMA port is active, but jobs use %s", chosen.text);
    else
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr, "jobs use %s; usable: %s", chosen.text,
                       usable);
}

void lg_check_memlock(struct lg_doctor *doctor)
{
    struct rlimit limit;
    char size[32] = "unlimited";

    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (limit.rlim_max != RLIM_INFINITY)
        lg_format_size(limit.rlim_max, size, sizeof(size));
    if (limit.rlim_max >= ENOUGH_LOCKED_BYTES)
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr, "%s", size);
    else if (!has_rdma())
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr, "%s, and TCP locks no memory", size);
    else
        lg_doctor_find(doctor, LG_LEVEL_WARNING,
                       "put `* - memlock unlimited` in /etc/security/limits.conf, and "
                       "LimitMEMLOCK=infinity in slurmd.service",
                       "%s is too little for the buffers that RDMA registers", size);
}
