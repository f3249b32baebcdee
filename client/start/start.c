/* Starts a job on all ranks or on none, and ends it.
 *
 * The ranks introduce themselves and form nodes. Each node's lowest rank, its leader, gets an
 * engine, and the leaders publish their endpoints. The ranks attach, and the engines greet their
 * neighbours. Every step ends in an exchange, which tells all ranks whether one has failed. */
#include "client/collective.h"
#include "client/start/attach.h"
#include "client/start/domain.h"
#include "client/start/launch.h"
#include "client/start/network.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>
#include <uthash.h>

#define LINK_TRIAL_NS (3 * LG_NS_PER_S) /* For an interface, while there are others to try. */
#define BUDGET_PER_RANK_BYTES (256 * LG_MIB)
#define EXIT_MS 2000

/* Each exchanged struct starts with `failed`. This one keeps its size in every version. */
struct hello {
    uint32_t failed, version;
    uint64_t pid_namespace;
    struct lg_network network;
    /* Rank 0's hold for all. */
    struct lg_job_key key;
    uint8_t uuid[16];
    uint64_t peer_timeout_ns;
    uint32_t ranks_per_engine, native, collectives;
    uint32_t domain; /* This one is each rank's own: see domain.h. */
};
static_assert(sizeof(struct hello) == 128, "versions must be able to tell that they differ");

struct advert {
    uint32_t failed;
    struct lg_endpoint endpoint; /* A leader's. */
};

struct starter {
    const struct lg_start *start;
    struct lugger *job;
    struct lg_error *err;
    struct lg_interface_names interfaces;
    struct hello *hellos; /* These three by rank. */
    struct advert *adverts;
    struct lg_place *places;
    uint32_t leader, local_count;
    int control_fd, segment_fd; /* The leader's. */
    bool over_tcp;
};

static int gather(struct starter *starter, const void *mine, void *all, size_t bytes)
{
    int32_t rc = starter->start->allgather(mine, all, bytes, starter->start->arg);

    if (rc == 0)
        return 0;
    return lg_fail(starter->err, rc == -EPROTO ? EPROTO : ECONNABORTED,
                   "the ranks cannot exchange their addresses (%s); check that all of them start "
                   "lugger, from one release",
                   strerror(rc < 0 ? -rc : EIO));
}

/* Gives every rank the error of `culprit`. */
static int share_error(struct starter *starter, uint32_t culprit)
{
    struct lg_error *all = calloc((uint32_t)starter->start->size, sizeof(*all)), mine;
    char host[LG_HOST_BYTES + 1] = "";
    int rc;

    if (!all)
        return lg_fail(starter->err, ENOMEM, "out of memory");
    gethostname(host, LG_HOST_BYTES);
    mine = *starter->err;
    if (!lg_names_a_node(mine.text))
        lg_error_set(&mine, mine.code, "rank %u on %s: %s", culprit, host, starter->err->text);
    if ((rc = gather(starter, &mine, all, sizeof(mine))) == 0)
        rc = lg_fail(starter->err, all[culprit].code > 0 ? all[culprit].code : EPROTO, "%.*s",
                     LG_ERROR_BYTES - 1, all[culprit].text);
    free(all);
    return rc;
}

/* `rc` is this rank's result of the step. Fails on all ranks, or on none. */
static int exchange(struct starter *starter, int rc, void *mine, void *all, size_t bytes)
{
    *(uint32_t *)mine = rc < 0;
    if ((rc = gather(starter, mine, all, bytes)) < 0)
        return rc;
    for (uint32_t rank = 0; rank < (uint32_t)starter->start->size; rank++)
        if (*(const uint32_t *)((const char *)all + rank * bytes))
            return share_error(starter, rank);
    return 0;
}

static int vote(struct starter *starter, int rc)
{
    uint32_t failed;

    return exchange(starter, rc, &failed, starter->adverts, sizeof(failed));
}

static int introduce(struct starter *starter)
{
    struct lg_settings *settings = &starter->job->settings;
    struct hello mine = {.version = LG_PROTOCOL_VERSION,
                         .pid_namespace = lg_namespace_id("pid"),
                         .peer_timeout_ns = settings->peer_timeout_ns,
                         .ranks_per_engine = settings->ranks_per_engine,
                         .native = settings->native,
                         .collectives = settings->collectives,
                         .domain = lg_engine_domain(settings)};
    const struct hello *first = starter->hellos;
    int rc = 0;

    lg_network_describe(&mine.network, &starter->interfaces);
    if (settings->interface[0])
        memset(mine.network.subnets, 0, sizeof(mine.network.subnets));
    if (starter->start->veto)
        rc = lg_fail(starter->err, starter->start->veto->code, "%s", starter->start->veto->text);
    else if (getentropy(&mine.key, sizeof(mine.key)) || getentropy(mine.uuid, sizeof(mine.uuid)))
        rc = lg_fail(starter->err, errno, "cannot draw the job's key: %m");
    if ((rc = exchange(starter, rc, &mine, starter->hellos, sizeof(mine))) < 0)
        return rc;
    for (int32_t rank = 0; rank < starter->start->size; rank++)
        if (starter->hellos[rank].version != first->version)
            return lg_fail(
                starter->err, EPROTO,
                "rank 0 speaks version %u and rank %d version %u; install one release of "
                "lugger on all nodes",
                first->version, rank, starter->hellos[rank].version);
    settings->peer_timeout_ns = first->peer_timeout_ns;
    settings->ranks_per_engine = first->ranks_per_engine;
    settings->native = first->native;
    settings->collectives = first->collectives;
    return 0;
}

/* Within one host, shared memory does better than several engines and the fabric. */
static bool splits_by_domain(const struct starter *starter)
{
    for (int32_t rank = 0; rank < starter->start->size; rank++)
        if (starter->hellos[rank].network.id != starter->hellos->network.id)
            return !starter->job->settings.ranks_per_engine;
    return false;
}

/* Ranks can share an engine if they see the same abstract sockets and process ids. */
static int form_nodes(struct starter *starter)
{
    struct host {
        uint64_t key[3];
        struct lg_place next;
        UT_hash_handle hh;
    } *room = calloc((uint32_t)starter->start->size, sizeof(*room)), *hosts = nullptr, *host;
    uint32_t most = starter->job->settings.ranks_per_engine, nodes = 0, me;
    const bool by_domain = splits_by_domain(starter);

    if (!room)
        return lg_fail(starter->err, ENOMEM, "out of memory");
    for (int32_t rank = 0; rank < starter->start->size; rank++) {
        const struct hello *hello = &starter->hellos[rank];
        uint64_t key[3] = {hello->network.id, hello->pid_namespace, by_domain ? hello->domain : 0};

        /* NOLINTNEXTLINE(clang-analyzer-*): it cannot follow words that are read as bytes. */
        HASH_FIND(hh, hosts, key, sizeof(key), host);
        if (!host) {
            host = &room[HASH_COUNT(hosts)];
            memcpy(host->key, key, sizeof(key));
            HASH_ADD(hh, hosts, key, sizeof(key), host);
        }
        if (host->next.local == 0 || host->next.local == most)
            host->next = (struct lg_place){nodes++, 0};
        starter->places[rank] = host->next;
        host->next.local++;
    }
    HASH_CLEAR(hh, hosts);
    free(room);
    me = starter->places[starter->start->rank].node;
    for (uint32_t rank = (uint32_t)starter->start->size; rank--;) {
        if (starter->places[rank].node == me) {
            starter->leader = rank;
            starter->local_count++;
        }
    }
    return 0;
}

static uint64_t soft_limit(int resource)
{
    struct rlimit limit;

    return getrlimit(resource, &limit) ? UINT64_MAX : limit.rlim_cur;
}

static int create_segment(struct starter *starter, const struct lg_settings *settings)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t heap = settings->heap_size, budget = settings->memory_budget;

    if (!heap)
        heap = lg_min(4 * memory, lg_min(soft_limit(RLIMIT_AS) / 8, soft_limit(RLIMIT_FSIZE) / 2));
    if (!budget)
        budget = lg_min(memory / 16, starter->local_count * BUDGET_PER_RANK_BYTES);
    return starter->segment_fd =
               lg_node_create(starter->places, (uint32_t)starter->start->size,
                              starter->places[starter->leader].node, heap, budget, starter->err);
}

static int start_engine(struct starter *starter, unsigned choice, struct lg_endpoint *endpoint)
{
    const struct hello *hellos = starter->hellos;
    struct lg_setup setup = {.settings = starter->job->settings, .key = hellos->key};
    struct lg_control_message ask = {LG_CONTROL_SETUP, &setup, sizeof(setup), .fd_count = 1};
    struct lg_control_message answer = {LG_CONTROL_ENDPOINT, endpoint, .bytes = sizeof(*endpoint)};
    int rc;

    if (!memccpy(setup.fi_provider, getenv("FI_PROVIDER") ?: "", '\0', sizeof(setup.fi_provider)))
        return lg_fail(starter->err, EINVAL, "FI_PROVIDER is longer than %zu bytes; shorten it",
                       sizeof(setup.fi_provider) - 1);
    memcpy(setup.uuid, hellos->uuid, sizeof(setup.uuid));
    snprintf(setup.ip_interface, sizeof(setup.ip_interface), "%s",
             lg_network_choose(&hellos[starter->leader].network, &starter->interfaces,
                               &hellos->network, sizeof(*hellos), (uint32_t)starter->start->size,
                               choice));
    if ((rc = lg_launch_engine(&setup.settings, &starter->control_fd, starter->err)) < 0 ||
        (rc = ask.fds[0] = create_segment(starter, &setup.settings)) < 0)
        return rc;
    /* If this fails, the engine may have left its reason. */
    lg_control_send(starter->control_fd, &ask, starter->err);
    rc = lg_control_expect(starter->control_fd, &answer, setup.settings.start_timeout_ns,
                           starter->err);
    if (rc == -EPIPE)
        return lg_fail(starter->err, EPIPE,
                       "the engine died as it started; set FI_LOG_LEVEL=warn to see its output");
    return rc;
}

static int check_providers(struct starter *starter)
{
    const struct lg_endpoint *first = &starter->adverts->endpoint;
    const int width = sizeof(first->provider);

    for (int32_t rank = 0; rank < starter->start->size; rank++) {
        const struct lg_endpoint *other = &starter->adverts[rank].endpoint;

        if (starter->places[rank].local == 0 && (other->protocol != first->protocol ||
                                                 strncmp(other->provider, first->provider, width)))
            return lg_fail(
                starter->err, EPROTO,
                "%.*s uses the provider %.*s (protocol %u) and %.*s uses %.*s (%u); give "
                "all nodes one libfabric and one --provider",
                LG_HOST_BYTES, first->site.host, width, first->provider, first->protocol,
                LG_HOST_BYTES, other->site.host, width, other->provider, other->protocol);
    }
    starter->over_tcp = lg_provider_is_tcp(first->provider);
    return 0;
}

static int join_engine(struct starter *starter)
{
    struct lugger *job = starter->job;
    struct lg_attach request = {starter->hellos->key, starter->places[starter->start->rank].local};
    int rc =
        lg_attach(job, starter->adverts[starter->leader].endpoint.socket, &request, starter->err);

    if (rc >= 0)
        lg_node_note_cpus(&job->node);
    if (rc < 0 || request.local)
        return rc;
    for (uint32_t index = 0; index < job->node.shape.nodes; index++)
        job->node.sites[index] = starter->adverts[job->node.leaders[index]].endpoint.site;
    return lg_control_send(starter->control_fd,
                           &(struct lg_control_message){.type = LG_CONTROL_CONNECT}, starter->err);
}

static bool is_past(struct lugger *job, enum lg_phase phase)
{
    /* J2, pairs with J1 in daemon/engine/job.c */
    return atomic_load(&job->node.segment->phase) > phase;
}

static bool is_linked(void *job)
{
    return is_past(job, LG_PHASE_STARTING) && !lg_node_failed(&((struct lugger *)job)->node);
}

static int await_link(struct starter *starter, uint64_t patience_ns)
{
    struct lg_node *node = &starter->job->node;
    int rc = lg_wait_for(starter->job, is_linked, starter->job, patience_ns);

    if (rc != -ETIMEDOUT)
        return rc < 0 ? lg_fail(starter->err, ECONNABORTED, "%s", node->segment->failure.text) : 0;
    return lg_fail(starter->err, ECONNABORTED,
                   LG_NODE_FORMAT
                   " has not heard from its neighbours over %s in %.0f s; check "
                   "firewalls and --ports, or choose an --interface that reaches them",
                   LG_NODE_NAME(node, node->shape.index), starter->job->provider,
                   (double)patience_ns / LG_NS_PER_S);
}

static void close_leader_fds(struct starter *starter)
{
    if (starter->control_fd >= 0)
        close(starter->control_fd);
    if (starter->segment_fd >= 0)
        close(starter->segment_fd);
    starter->control_fd = starter->segment_fd = -1;
}

/* Returns 1 if the engines could not reach each other, and another choice is worth a try. */
static int try_interface(struct starter *starter, int rc, unsigned choice, bool last)
{
    struct advert mine = {};

    if (rc == 0 && starter->leader == (uint32_t)starter->start->rank)
        rc = start_engine(starter, choice, &mine.endpoint);
    if ((rc = exchange(starter, rc, &mine, starter->adverts, sizeof(mine))) < 0 ||
        (rc = check_providers(starter)) < 0 || (rc = vote(starter, join_engine(starter))) < 0)
        return rc;
    starter->job->is_crowded = lg_node_is_crowded(&starter->job->node);
    last |= !starter->over_tcp;
    rc = vote(starter,
              await_link(starter, last ? starter->job->settings.start_timeout_ns : LINK_TRIAL_NS));
    return rc < 0 && !last ? 1 : rc;
}

static int negotiate(struct starter *starter)
{
    unsigned choices;
    int rc = introduce(starter);

    if (rc < 0)
        return rc;
    rc = form_nodes(starter);
    choices = lg_network_choices(&starter->hellos->network, sizeof(struct hello),
                                 (uint32_t)starter->start->size);
    /* After the last choice, the best gets a second chance, with the full timeout. */
    for (unsigned choice = 0;; choice++) {
        rc = try_interface(starter, rc, choice % choices, choices == 1 || choice == choices);
        close_leader_fds(starter);
        if (rc != 0)
            lg_detach(starter->job);
        if (rc <= 0)
            return rc;
        rc = 0;
    }
}

int lg_session_start(const struct lg_start *start, struct lg_settings *settings,
                     struct lugger **out)
{
    size_t size = (size_t)start->size;
    struct starter starter = {start, .err = lg_last_error(), .control_fd = -1, .segment_fd = -1};
    struct lugger *job;
    int rc;

    if (size > LG_RANKS_MOST)
        return lg_fail(starter.err, EINVAL, "a job has at most %u ranks, not %zu", LG_RANKS_MOST,
                       size);
    starter.job = job = calloc(1, sizeof(*job));
    starter.hellos = calloc(size, sizeof(*starter.hellos));
    starter.adverts = calloc(size, sizeof(*starter.adverts));
    starter.places = calloc(size, sizeof(*starter.places));
    if (job && starter.hellos && starter.adverts && starter.places) {
        *job = (struct lugger){.world = {job, .rank = start->rank, .size = start->size},
                               .own = {job, LG_CHANNELS, .rank = start->rank, .size = start->size},
                               .is_serial = start->is_serial,
                               .sleepers_lock = PTHREAD_MUTEX_INITIALIZER,
                               .socket = -1,
                               .settings = *settings};
        rc = negotiate(&starter);
        *settings = job->settings;
    } else {
        rc = lg_fail(starter.err, ENOMEM, "out of memory");
    }
    free(starter.hellos);
    free(starter.adverts);
    free(starter.places);
    if (rc < 0) {
        free(job);
        return rc;
    }
    snprintf(settings->provider, sizeof(settings->provider), "%s", job->provider);
    *out = job;
    return 0;
}

static bool is_released(void *job)
{
    return is_past(job, LG_PHASE_RUNNING);
}

/* No rank may still tend the other library when the first begins to shut it down: see
 * client/mpi/symmetry.c. */
static void stop_tending(struct lugger *job)
{
    if (job->tend)
        lg_barrier(&job->own); /* A failure shows again in the next wait. */
    job->tend = nullptr;
}

/* Sends go on meanwhile. Once all ranks are here, none that is left will ever be received. */
int lg_session_end(struct lugger *job)
{
    struct lg_draft draft;
    int rc = -ECONNABORTED;

    stop_tending(job);
    lg_collective_forget(&job->own);
    lg_collective_forget(&job->world);
    lg_store(&job->rank.state->finalizing, 1);
    if (lg_session_begin(job, job->rank.id, LG_RECORD_JOB, sizeof(struct lg_record), &draft)) {
        draft.head.op = LG_JOB_FINISH;
        lg_session_commit(job, &draft, true);
        rc = lg_wait(job, is_released, job);
    }
    if (rc == 0 && lg_node_failed(&job->node))
        rc = lg_job_failure(job);
    lg_job_engine_has_gone(job, EXIT_MS);
    lg_detach(job);
    free(job);
    return rc;
}
