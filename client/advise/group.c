#include "client/advise/group.h"

#include <pthread.h>

#define MOST_GROUPS 4096

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lg_group *groups;
static int attribute = MPI_KEYVAL_INVALID;
static MPI_Group world;
static struct lg_group *everyone;
static _Atomic uint64_t freed_communicators;

static thread_local struct {
    MPI_Comm comm;
    struct lg_group *group;
    uint64_t freed_communicators;
} latest;

static int note_free(MPI_Comm, int, void *, void *)
{
    atomic_fetch_add_explicit(&freed_communicators, 1, memory_order_relaxed);
    return MPI_SUCCESS;
}

/* Takes `made`, and returns it or its equal. */
static struct lg_group *keep(struct lg_group *made)
{
    struct lg_group *group;

    pthread_mutex_lock(&lock);
    HASH_FIND(hh, groups, &made->id, sizeof(made->id), group);
    if (!group && HASH_COUNT(groups) < MOST_GROUPS) {
        HASH_ADD(hh, groups, id, sizeof(made->id), made);
        group = made->hh.tbl ? made : nullptr;
    }
    pthread_mutex_unlock(&lock);
    if (group != made)
        free(made);
    return group;
}

static struct lg_group *read_members(MPI_Group members, bool is_world)
{
    struct lg_group *group;
    int size, *ranks;

    PMPI_Group_size(members, &size);
    group = calloc(1, sizeof(*group) + (size_t)size * sizeof(int));
    ranks = calloc((size_t)size, sizeof(int));
    if (!group || !ranks) {
        free(group);
        free(ranks);
        return nullptr;
    }
    group->size = size;
    PMPI_Group_rank(members, &group->rank);
    for (int i = 0; i < size; i++)
        group->members[i] = ranks[i] = i;
    if (!is_world) /* This takes quadratic time in Open MPI. */
        PMPI_Group_translate_ranks(members, size, ranks, world, group->members);
    free(ranks);
    for (int i = 0; i < size; i++)
        group->id = lg_mix(group->id, (uint64_t)group->members[i]);
    return keep(group);
}

void lg_groups_start(void)
{
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note_free, &attribute, nullptr);
    everyone = read_members(world, true);
}

void lg_groups_end(void)
{
    PMPI_Group_free(&world);
    PMPI_Comm_free_keyval(&attribute);
}

static struct lg_group *learn(MPI_Comm comm)
{
    struct lg_group *group = nullptr;
    MPI_Group members;
    int found, is_inter;

    PMPI_Comm_get_attr(comm, attribute, (void *)&group, &found);
    if (found)
        return group;
    PMPI_Comm_test_inter(comm, &is_inter);
    (is_inter ? PMPI_Comm_remote_group : PMPI_Comm_group)(comm, &members);
    group = read_members(members, false);
    PMPI_Group_free(&members);
    PMPI_Comm_set_attr(comm, attribute, group);
    return group;
}

struct lg_group *lg_group_of(MPI_Comm comm)
{
    if (comm == MPI_COMM_WORLD)
        return everyone;

    const uint64_t freed = lg_load(&freed_communicators);

    if (latest.comm != comm || latest.freed_communicators != freed) {
        latest.group = learn(comm);
        latest.comm = comm;
        latest.freed_communicators = freed;
    }
    return latest.group;
}
