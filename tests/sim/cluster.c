#include "tests/sim/cluster.h"
#include "tests/unit/support.h"

#include <sys/eventfd.h>
#include <unistd.h>

static void open_host(struct cluster *cluster, const struct lg_place *places, uint32_t index,
                      uint64_t budget_bytes)
{
    struct host *host = &cluster->hosts[index];
    struct lg_fabric *fabric =
        cluster->nodes > 1 ? network_fabric(cluster->network, index) : nullptr;
    struct lg_error err;
    int fd = lg_node_create(places, cluster->size, index, LG_GIB, budget_bytes, &err);

    assert_true(fd >= 0);
    assert_int_equal(lg_node_open(&host->engine_view, fd, &err), 0);
    close(fd);
    host->rank_view = host->engine_view;
    host->rank_view.doorbell = eventfd(0, EFD_NONBLOCK);
    assert_int_equal(lg_engine_open(&host->engine, &host->engine_view, fabric,
                                    &(struct lg_job_key){{7, 9}}, PEER_TIMEOUT_NS, &err),
                     0);
}

void cluster_open(struct cluster *cluster, uint32_t nodes, uint32_t size, uint64_t budget_bytes,
                  unsigned seed)
{
    struct lg_place *places = calloc(size, sizeof(*places));
    uint32_t *counts = calloc(nodes, sizeof(*counts));

    *cluster = (struct cluster){LG_NS_PER_S,
                                seed,
                                nodes,
                                size,
                                network_new(nodes, seed, &cluster->now_ns),
                                calloc(nodes, sizeof(struct host)),
                                calloc(size, sizeof(struct lg_rank))};
    for (uint32_t rank = 0; rank < size; rank++) {
        uint32_t node = rank < nodes ? rank : draw(&cluster->seed, nodes);

        places[rank] = (struct lg_place){node, counts[node]++};
    }
    for (uint32_t node = 0; node < nodes; node++)
        open_host(cluster, places, node, budget_bytes);
    for (uint32_t rank = 0; rank < size; rank++)
        cluster->ranks[rank] =
            lg_node_rank(&cluster->hosts[places[rank].node].rank_view, places[rank].local);
    free(places);
    free(counts);
}

void cluster_close(struct cluster *cluster)
{
    for (struct host *host = cluster->hosts; host < cluster->hosts + cluster->nodes; host++) {
        lg_engine_close(&host->engine);
        lg_node_close(&host->rank_view);
    }
    network_free(cluster->network);
    free(cluster->hosts);
    free(cluster->ranks);
}

void cluster_kill(struct cluster *cluster, uint32_t node)
{
    cluster->hosts[node].dead = true;
    network_unplug(cluster->network, node);
}

static uint64_t due_ns(struct cluster *cluster, uint32_t node)
{
    const struct host *host = &cluster->hosts[node];

    if (!host->asleep || lg_load(&host->engine_view.segment->engine_state) == LG_ENGINE_AWAKE)
        return 0;
    return lg_min(host->due_ns, network_due_ns(cluster->network, node));
}

static void run_pass(struct cluster *cluster, uint32_t node)
{
    struct host *host = &cluster->hosts[node];

    host->asleep = !lg_engine_step(&host->engine, cluster->now_ns);
    host->due_ns = lg_engine_deadline(&host->engine);
    lg_store(&host->engine_view.segment->engine_state,
             host->asleep ? LG_ENGINE_ASLEEP : LG_ENGINE_AWAKE);
    if (host->engine.over)
        cluster_kill(cluster, node);
}

bool cluster_turn(struct cluster *cluster, bool skip)
{
    uint64_t next_ns = LG_NEVER;
    bool alive = false;

    cluster->now_ns += LG_NS_PER_US;
    for (uint32_t node = 0; node < cluster->nodes; node++) {
        if (cluster->hosts[node].dead)
            continue;
        alive = true;
        next_ns = lg_min(next_ns, due_ns(cluster, node));
        if (due_ns(cluster, node) <= cluster->now_ns && draw(&cluster->seed, 3))
            run_pass(cluster, node);
    }
    if (skip && next_ns > cluster->now_ns)
        cluster->now_ns = lg_min(next_ns, cluster->now_ns + LG_NS_PER_S);
    return alive;
}
