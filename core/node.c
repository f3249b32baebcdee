#include "core/node.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC 0x6767756c /* "lugg" */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)
#define LEAST_HEAP_BYTES (16 * LG_MIB)

/* Where the tables lie that follow the ranks. */
struct plan {
    uint64_t places, leaders, sites, pressed, end;
};

static struct plan plan_of(const struct lg_node_shape *shape)
{
    struct plan plan;

    plan.places = sizeof(struct lg_segment) + shape->local_count * sizeof(struct lg_rank_state);
    plan.leaders = plan.places + shape->job_size * sizeof(struct lg_place);
    plan.sites = plan.leaders + shape->nodes * sizeof(uint32_t);
    plan.pressed = lg_round_up(plan.sites + shape->nodes * sizeof(struct lg_site), LG_LINE);
    plan.end = plan.pressed + shape->nodes;
    return plan;
}

static void *map(int fd, uint64_t bytes)
{
    void *base = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);

    if (base == MAP_FAILED)
        return nullptr;
    madvise(base, bytes, MADV_DONTFORK);
    madvise(base, bytes, MADV_DONTDUMP);
    return base;
}

static void fill(struct lg_segment *segment, const struct lg_node_shape *shape,
                 const struct lg_place *places)
{
    struct plan plan = plan_of(shape);
    uint32_t *leaders = (uint32_t *)((char *)segment + plan.leaders);

    lg_heap_init(&segment->heap, shape->bytes, plan.end);
    segment->shape = *shape;
    memcpy((char *)segment + plan.places, places, shape->job_size * sizeof(*places));
    for (uint32_t rank = 0; rank < shape->job_size; rank++) {
        if (places[rank].local == 0)
            leaders[places[rank].node] = rank;
        if (places[rank].node == shape->index)
            segment->ranks[places[rank].local].id = rank;
    }
}

int lg_node_create(const struct lg_place *places, uint32_t job_size, uint32_t index, uint64_t bytes,
                   uint64_t budget_bytes, struct lg_error *err)
{
    struct lg_node_shape shape = {MAGIC, LG_PROTOCOL_VERSION, index, .job_size = job_size};
    struct lg_segment *segment;
    uint64_t least;
    int fd;

    for (uint32_t rank = 0; rank < job_size; rank++) {
        shape.nodes = (uint32_t)lg_max(shape.nodes, places[rank].node + 1);
        shape.local_count += places[rank].node == index;
    }
    if (shape.local_count > LG_LOCAL_MOST)
        return lg_fail(err, EINVAL, "an engine serves at most %d ranks, not %u; set %s",
                       LG_LOCAL_MOST, shape.local_count, "--ranks-per-engine");
    least = plan_of(&shape).end + LEAST_HEAP_BYTES;
    shape.bytes = lg_round_up(lg_max(lg_min(bytes, LG_HEAP_MOST_BYTES), least), LG_MIB);
    fd = memfd_create("lugger", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return lg_fail(err, errno, "cannot create the shared segment: %m; check `ulimit -n`");
    if (ftruncate(fd, (off_t)shape.bytes) || fcntl(fd, F_ADD_SEALS, SEALS) ||
        !(segment = map(fd, shape.bytes))) {
        lg_error_set(err, errno, "cannot map a shared segment of %llu MiB: %m; lower --heap-size",
                     (unsigned long long)(shape.bytes / LG_MIB));
        close(fd);
        return lg_error_result(err);
    }
    fill(segment, &shape, places);
    lg_store(&segment->budget_bytes, lg_min(budget_bytes, shape.bytes / 4));
    munmap(segment, shape.bytes);
    return fd;
}

static int read_shape(int fd, struct lg_node_shape *shape, struct lg_error *err)
{
    struct stat file;
    int seals = fcntl(fd, F_GET_SEALS);

    if (seals < 0 || (seals & SEALS) != SEALS || fstat(fd, &file) ||
        pread(fd, shape, sizeof(*shape), offsetof(struct lg_segment, shape)) != sizeof(*shape) ||
        shape->magic != MAGIC)
        return lg_fail(err, EPROTO, "the descriptor that was passed is not a lugger segment");
    if (shape->version != LG_PROTOCOL_VERSION)
        return lg_fail(err, EPROTO,
                       "the shared segment has version %u, not %u; install luggerd and liblugger "
                       "from one release",
                       shape->version, LG_PROTOCOL_VERSION);
    if (shape->bytes != (uint64_t)file.st_size || shape->index >= shape->nodes ||
        shape->nodes > shape->job_size || shape->job_size > LG_RANKS_MOST || !shape->local_count ||
        shape->local_count > LG_LOCAL_MOST || plan_of(shape).end > shape->bytes)
        return lg_fail(err, EPROTO, "the shared segment has a damaged header");
    return 0;
}

int lg_node_open(struct lg_node *node, int fd, struct lg_error *err)
{
    struct lg_node_shape shape;
    struct plan plan;
    char *base;
    int rc = read_shape(fd, &shape, err);

    if (rc < 0)
        return rc;
    if (!(base = map(fd, shape.bytes)))
        return lg_fail(err, errno, "cannot map the shared segment of %llu MiB: %m; lower %s",
                       (unsigned long long)(shape.bytes / LG_MIB), "--heap-size");
    plan = plan_of(&shape);
    *node = (struct lg_node){.heap = (void *)base,
                             .segment = (void *)base,
                             .shape = shape,
                             .places = (void *)(base + plan.places),
                             .leaders = (void *)(base + plan.leaders),
                             .sites = (void *)(base + plan.sites),
                             .pressed = (void *)(base + plan.pressed),
                             .doorbell = -1};
    return 0;
}

void lg_node_close(struct lg_node *node)
{
    if (!node->segment)
        return;
    munmap(node->segment, node->shape.bytes);
    if (node->doorbell >= 0)
        close(node->doorbell);
    node->segment = nullptr;
}

struct lg_rank lg_node_rank(struct lg_node *node, uint32_t local)
{
    struct lg_rank_state *state = &node->segment->ranks[local];

    return (struct lg_rank){
        node, state, state->id, {node->heap, (uintptr_t)node->heap, LG_WAY_SELF, .fd = -1}};
}

void lg_node_note_cpus(struct lg_node *node)
{
    cpu_set_t cpus;
    const bool is_known = sched_getaffinity(0, sizeof(cpus), &cpus) == 0;

    for (unsigned cpu = 0; cpu < 64 * LG_COUNT(node->segment->rank_cpus); cpu++)
        if (!is_known || CPU_ISSET(cpu, &cpus))
            atomic_fetch_or_explicit(&node->segment->rank_cpus[cpu / 64], UINT64_C(1) << cpu % 64,
                                     memory_order_relaxed);
}

uint32_t lg_node_ranks_per_cpu(const struct lg_node *node)
{
    uint32_t cpus = 0;

    for (size_t i = 0; i < LG_COUNT(node->segment->rank_cpus); i++)
        cpus += (uint32_t)__builtin_popcountll(lg_load(&node->segment->rank_cpus[i]));
    return (node->shape.local_count - 1) / (uint32_t)lg_max(cpus, 1) + 1;
}
