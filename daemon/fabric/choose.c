#include "daemon/fabric/choose.h"
#include "daemon/fabric/adapter.h"

#include <net/if.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define API FI_VERSION(1, 17)
#define SHARED_RECEIVES_LEAST_PEERS 64

bool lg_ofi_is(const struct fi_info *info, const char *name)
{
    const char *full = info->fabric_attr->prov_name;
    size_t length = strcspn(name, ";");

    return strcspn(full, ";") == length && strncmp(full, name, length) == 0;
}

static bool is_tcp(const struct fi_info *info)
{
    return lg_ofi_is(info, "tcp") || lg_ofi_is(info, "net");
}

static void set_number(const char *variable, uint32_t value, bool overwrite)
{
    char text[16];

    snprintf(text, sizeof(text), "%u", value);
    setenv(variable, text, overwrite);
}

static void set_variables(const struct lg_fabric_request *request)
{
    const struct lg_settings *settings = request->settings;
    char uuid[40], *at = uuid;

    for (unsigned i = 0; i < sizeof(request->uuid); i++)
        at +=
            sprintf(at, i == 4 || i == 6 || i == 8 || i == 10 ? "-%02x" : "%02x", request->uuid[i]);
    setenv("FI_PSM2_UUID", uuid, 1);
    setenv("FI_PSM3_UUID", uuid, 1);
    setenv("FI_PSM2_NAME_SERVER", "0", 1);
    setenv("FI_PSM3_NAME_SERVER", "0", 1);
    setenv("HFI_NO_CPUAFFINITY", "1", 0);
    setenv("PSM3_NO_CPUAFFINITY", "1", 0);
    setenv("FI_MR_CACHE_MAX_COUNT", "0", 1);    /* Its monitor patches libc, and we keep our own. */
    setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 0); /* The default takes 85 MiB over TCP. */
    setenv("FI_OFI_RXM_CM_PROGRESS_INTERVAL", "200", 0);
    set_number("FI_UNIVERSE_SIZE", (uint32_t)lg_max(request->peers, 16), false);
    if (request->peers >= SHARED_RECEIVES_LEAST_PEERS)
        setenv("FI_OFI_RXM_USE_SRX", "1", 0);
    if (settings->provider[0])
        unsetenv("FI_PROVIDER");
    if (settings->interface[0]) {
        unsetenv("FI_TCP_IFACE");
        unsetenv("FI_NET_IFACE");
        if (if_nametoindex(settings->interface))
            setenv("FI_VERBS_IFACE", settings->interface, 1);
    }
    if (settings->ports.high) {
        set_number("FI_TCP_PORT_LOW_RANGE", settings->ports.low, true);
        set_number("FI_NET_PORT_LOW_RANGE", settings->ports.low, true);
        set_number("FI_TCP_PORT_HIGH_RANGE", settings->ports.high, true);
        set_number("FI_NET_PORT_HIGH_RANGE", settings->ports.high, true);
    }
}

/* All entries of a provider, or with nullptr, of all. */
static struct fi_info *list_entries(const char *provider)
{
    struct fi_info *hints = fi_allocinfo(), *entries = nullptr;

    if (!hints)
        return nullptr;
    hints->caps = FI_MSG;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->av_type = FI_AV_TABLE;
    hints->domain_attr->data_progress = hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->fabric_attr->prov_name = provider ? strdup(provider) : nullptr;
    if (fi_getinfo(API, nullptr, nullptr, 0, hints, &entries) != 0)
        entries = nullptr;
    fi_freeinfo(hints);
    return entries;
}

/* The interface that an entry must be on, or nullptr for any. */
static const char *wanted_interface(const struct lg_fabric_request *request,
                                    const struct fi_info *info)
{
    const char *given = request->settings->interface, *variable;

    if (given[0]) /* For verbs, FI_VERBS_IFACE has already picked by network interface. */
        return lg_ofi_is(info, "verbs") && if_nametoindex(given) ? nullptr : given;
    if (!is_tcp(info))
        return nullptr;
    if ((variable = getenv("FI_TCP_IFACE")) || (variable = getenv("FI_NET_IFACE")))
        return variable;
    return request->ip_interface;
}

/* Higher is better, and 0 will not do. */
static int merit(const struct lg_fabric_request *request, const struct fi_info *info,
                 const char *provider)
{
    const char *name = info->fabric_attr->prov_name, *interface = wanted_interface(request, info);
    const struct sockaddr_in6 *ip6 = info->src_addr;
    bool exact = provider && strcmp(name, provider) == 0;
    bool is_ip6 = info->addr_format == FI_SOCKADDR_IN6 && ip6;

    if ((interface && strcmp(info->domain_attr->name, interface) != 0) ||
        (!exact && strstr(name, "ofi_rxd")) || (is_ip6 && IN6_IS_ADDR_LINKLOCAL(&ip6->sin6_addr)))
        return 0;
    return 1 + 2 * exact + !is_ip6;
}

/* Sets *offered if the provider has any entry at all. */
static struct fi_info *best_entry(const struct lg_fabric_request *request, const char *provider,
                                  bool *offered)
{
    struct fi_info *entries = list_entries(provider), *best = nullptr;
    int best_merit = 0;

    for (struct fi_info *entry = entries; entry; entry = entry->next) {
        int value = merit(request, entry, provider);

        if (value > best_merit) {
            best = entry;
            best_merit = value;
        }
    }
    *offered |= entries != nullptr;
    best = best ? fi_dupinfo(best) : nullptr;
    fi_freeinfo(entries);
    return best;
}

static struct fi_info *best_provider(const struct lg_fabric_request *request, bool *offered)
{
    /* Native messages over TCP are called net in 1.17, and tcp from 1.18 on. */
    static const char *const providers[] = {"psm2", "psm3", "verbs", "net", "tcp"};
    bool filtered = getenv("FI_PROVIDER");
    struct fi_info *info = nullptr;

    for (size_t i = 0; i < LG_COUNT(providers) && !info; i++) {
        /* Without an adapter psm3 runs over sockets, where it cannot wake a sleeping engine. */
        if (strcmp(providers[i], "psm3") == 0 && !filtered && !lg_has_rdma_adapter())
            continue;
        info = best_entry(request, providers[i], offered);
    }
    return !info && filtered ? best_entry(request, nullptr, offered) : info;
}

int lg_ofi_choose(const struct lg_fabric_request *request, struct fi_info **info,
                  struct lg_error *err)
{
    const struct lg_settings *settings = request->settings;
    const char *provider = settings->provider[0] ? settings->provider : getenv("FI_PROVIDER");
    const char *interface = settings->interface[0] ? settings->interface : getenv("FI_TCP_IFACE");
    bool offered = false;

    set_variables(request);
    *info = settings->provider[0] ? best_entry(request, provider, &offered)
                                  : best_provider(request, &offered);
    if (*info)
        return 0;
    if (offered)
        return lg_fail(err, ENODEV,
                       "libfabric has no interface \"%s\"; `fi_info -t FI_EP_RDM` lists them as "
                       "domains, and --interface chooses one",
                       interface ? interface : "that is up");
    return lg_fail(
        err, ENODEV,
        "libfabric has no usable provider \"%s\"; `fi_info -t FI_EP_RDM` lists them, and "
        "--provider chooses one%s",
        provider ? provider : "psm2, psm3, verbs or tcp",
        provider && strstr(provider, "verbs") ? " (verbs needs an IP address on the adapter)" : "");
}
