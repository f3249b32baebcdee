/* Follows communicators from their constructors to their end.
 *
 * The library makes each one. An attribute holds lugger's record of it, so that the record goes
 * when the handle does. A child of a native communicator is native. */
#include "client/collective.h"
#include "client/mpi/p2p.h"

#include <stdlib.h>

/* Open MPI compares every member with every rank to translate a group. Past so many comparisons
 * it is quicker to ask the members. */
#define TRANSLATION_MOST (UINT64_C(1) << 22)

struct lg_handles lg_mpi_comms = LG_HANDLES_INITIALIZER;

static int keyval;
static MPI_Group world_group;
static _Atomic uint64_t contexts_led;

/* What this thread's MPI_Comm_dup() has the library attach to the copy. The attribute could not be
 * set afterwards on a communicator from MPI_Comm_idup(). */
static thread_local struct lg_mpi_comm *copy_record;

static uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* A context is a hash of its ancestry, so members agree on it without a message. */
static uint64_t derive(uint64_t context, uint64_t number)
{
    return scramble(scramble(context + 1) + number) & ~(uint64_t)(LG_CHANNELS - 1);
}

uint64_t lg_mpi_comm_draw_context(struct lg_mpi_comm *comm)
{
    return derive(comm->core.context, lg_mpi_add(&comm->children, 1));
}

/* For a communicator whose members have no parent in common. No drawn context comes from here. */
static uint64_t lead_context(void)
{
    return derive(2 * (uint64_t)lg_mpi.rank * LG_CHANNELS + 1,
                  atomic_fetch_add_explicit(&contexts_led, 1, memory_order_relaxed));
}

static void *need(void *memory)
{
    if (!memory)
        lg_mpi_abort("out of memory for a communicator");
    return memory;
}

static struct lg_mpi_comm *new_record(void)
{
    struct lg_mpi_comm *comm = need(malloc(sizeof(*comm)));

    *comm = (struct lg_mpi_comm){.core.job = lg_mpi.job,
                                 .handle = MPI_COMM_NULL,
                                 .handler = MPI_ERRHANDLER_NULL,
                                 .references = 1};
    return comm;
}

static void free_collectives(void *record)
{
    struct lg_mpi_comm *comm = record;

    if (comm->collectives && lg_mpi.job)
        comm->free_collectives(comm->collectives);
    comm->collectives = nullptr;
    if (lg_mpi.job)
        lg_collective_forget(&comm->core);
}

void lg_mpi_comm_destroy(struct lg_mpi_comm *comm)
{
    free_collectives(comm);
    if (comm->handler != MPI_ERRHANDLER_NULL)
        PMPI_Errhandler_free(&comm->handler);
    if (comm->original)
        lg_mpi_comm_release(comm->original);
    else
        free((void *)comm->core.members);
    free(comm->buffered);
    free(comm);
}

int lg_mpi_comm_raise(const struct lg_mpi_comm *comm, int error_class)
{
    MPI_Comm stand_in;

    if (comm && comm->handle != MPI_COMM_NULL)
        return lg_mpi_raise_on(comm->handle, error_class);
    if (!comm || comm->handler == MPI_ERRHANDLER_NULL ||
        lg_pmpi.Comm_dup(lg_mpi.quiet, &stand_in) != MPI_SUCCESS)
        return lg_mpi_raise_on(MPI_COMM_WORLD, error_class);
    PMPI_Comm_set_errhandler(stand_in, comm->handler);
    lg_mpi_raise_on(stand_in, error_class);
    lg_pmpi.Comm_free(&stand_in);
    return error_class;
}

static int copy_attribute(MPI_Comm, int, void *, void *, void *out, int *copied)
{
    *copied = copy_record != nullptr;
    if (copy_record)
        *(void **)out = lg_mpi_comm_hold(copy_record);
    return MPI_SUCCESS;
}

static int delete_attribute(MPI_Comm handle, int, void *record, void *)
{
    struct lg_mpi_comm *comm = record;

    lg_handles_remove(&lg_mpi_comms, lg_mpi_key(handle));
    comm->handle = MPI_COMM_NULL;
    lg_mpi_comm_release(comm);
    return MPI_SUCCESS;
}

static void publish(struct lg_mpi_comm *comm, MPI_Comm handle)
{
    comm->handle = handle;
    need(lg_handles_add(&lg_mpi_comms, lg_mpi_key(handle), comm));
}

/* Gives false if one is outside this job. Every member then finds the same. */
static bool translate_members(MPI_Comm handle, int size, int *members)
{
    int *ranks = need(calloc((size_t)size, sizeof(*ranks)));
    bool inside = true;
    MPI_Group group;

    for (int i = 0; i < size; i++)
        ranks[i] = i;
    PMPI_Comm_group(handle, &group);
    PMPI_Group_translate_ranks(group, size, ranks, world_group, members);
    PMPI_Group_free(&group);
    free(ranks);
    for (int i = 0; i < size; i++)
        inside &= members[i] != MPI_UNDEFINED;
    return inside;
}

static bool is_identity(const int *members, int size)
{
    for (int i = 0; members && i < size; i++)
        if (members[i] != i)
            return false;
    return true;
}

/* Takes `members` over. */
static void adopt(MPI_Comm handle, uint64_t context, int size, int *members)
{
    struct lg_mpi_comm *comm = new_record();

    comm->core.context = context;
    comm->core.size = size;
    PMPI_Comm_rank(handle, &comm->core.rank);
    if (is_identity(members, size))
        free(members);
    else
        comm->core.members = (const uint32_t *)members;
    PMPI_Comm_set_attr(handle, keyval, comm);
    publish(comm, handle);
}

static int *room_for_members(MPI_Comm handle, int *size)
{
    PMPI_Comm_size(handle, size);
    return need(calloc((size_t)*size, sizeof(int)));
}

static struct lg_mpi_comm *find_parent(MPI_Comm handle)
{
    lg_mpi_native_used();
    return lg_mpi_depth ? nullptr : lg_mpi_comm_find(handle);
}

/* After a constructor that all members of `parent` call. Siblings differ in their first member. */
static int adopt_child(int rc, MPI_Comm parent_handle, const MPI_Comm *made)
{
    struct lg_mpi_comm *parent = find_parent(parent_handle);

    if (rc != MPI_SUCCESS || !parent)
        return rc;
    const uint64_t family = lg_mpi_comm_draw_context(parent);
    int size, *members;

    if (*made == MPI_COMM_NULL)
        return rc;
    members = room_for_members(*made, &size);
    if ((uint64_t)size * (uint64_t)lg_mpi.size <= TRANSLATION_MOST)
        translate_members(*made, size, members);
    else
        LG_MPI_NESTED(PMPI_Allgather(&lg_mpi.rank, 1, MPI_INT, members, 1, MPI_INT, *made));
    adopt(*made, derive(family, (uint64_t)members[0]), size, members);
    return rc;
}

/* After any other constructor. */
static int adopt_orphan(int rc, const MPI_Comm *made)
{
    if (rc != MPI_SUCCESS || !lg_mpi.job || lg_mpi_depth || *made == MPI_COMM_NULL)
        return rc;
    int size, *members = room_for_members(*made, &size);
    uint64_t context = lead_context();

    if (!translate_members(*made, size, members)) {
        free(members);
        return rc;
    }
    LG_MPI_NESTED(PMPI_Bcast(&context, 1, MPI_UINT64_T, 0, *made));
    lg_mpi_native_used();
    adopt(*made, context, size, members);
    return rc;
}

struct copying {
    struct lg_mpi_comm *parent, *outer_record;
};

static struct copying begin_copy(MPI_Comm handle)
{
    const struct copying copying = {find_parent(handle), copy_record};

    copy_record = copying.parent ? new_record() : nullptr;
    lg_mpi_depth++;
    return copying;
}

static int end_copy(struct copying copying, int rc, const MPI_Comm *made)
{
    struct lg_mpi_comm *comm = copy_record, *parent = copying.parent;

    lg_mpi_depth--;
    copy_record = copying.outer_record;
    if (parent && rc == MPI_SUCCESS) {
        if (comm->references == 1)
            lg_mpi_abort("the MPI library did not copy a communicator's attributes");
        comm->core = parent->core;
        comm->core.member = nullptr;
        comm->core.context = lg_mpi_comm_draw_context(parent);
        if (comm->core.members)
            comm->original = lg_mpi_comm_hold(parent->original ? parent->original : parent);
        publish(comm, *made);
    }
    lg_mpi_comm_release(comm);
    return rc;
}

int lg_MPI_Comm_dup(MPI_Comm comm, MPI_Comm *made)
{
    const struct copying copying = begin_copy(comm);

    return end_copy(copying, lg_pmpi.Comm_dup(comm, made), made);
}

int lg_MPI_Comm_dup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made)
{
    const struct copying copying = begin_copy(comm);

    return end_copy(copying, lg_pmpi.Comm_dup_with_info(comm, info, made), made);
}

int lg_MPI_Comm_idup(MPI_Comm comm, MPI_Comm *made, MPI_Request *request)
{
    const struct copying copying = begin_copy(comm);

    return end_copy(copying, lg_mpi_native_request(lg_pmpi.Comm_idup(comm, made, request)), made);
}

int lg_MPI_Comm_idup_with_info(MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request)
{
    const struct copying copying = begin_copy(comm);
    const int rc = lg_pmpi.Comm_idup_with_info(comm, info, made, request);

    return end_copy(copying, lg_mpi_native_request(rc), made);
}

#define CHILD(name, ...) \
    adopt_child(LG_MPI_NESTED(lg_pmpi.name(comm, __VA_ARGS__, made)), comm, made)

int lg_MPI_Comm_create(MPI_Comm comm, MPI_Group group, MPI_Comm *made)
{
    return CHILD(Comm_create, group);
}

int lg_MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    return CHILD(Comm_split, color, key);
}

int lg_MPI_Comm_split_type(MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made)
{
    return CHILD(Comm_split_type, type, key, info);
}

int lg_MPI_Cart_create(MPI_Comm comm, int count, const int dims[], const int periods[], int reorder,
                       MPI_Comm *made)
{
    return CHILD(Cart_create, count, dims, periods, reorder);
}

int lg_MPI_Cart_sub(MPI_Comm comm, const int kept[], MPI_Comm *made)
{
    return CHILD(Cart_sub, kept);
}

int lg_MPI_Graph_create(MPI_Comm comm, int nodes, const int index[], const int edges[], int reorder,
                        MPI_Comm *made)
{
    return CHILD(Graph_create, nodes, index, edges, reorder);
}

int lg_MPI_Dist_graph_create(MPI_Comm comm, int count, const int sources[], const int degrees[],
                             const int targets[], const int weights[], MPI_Info info, int reorder,
                             MPI_Comm *made)
{
    return CHILD(Dist_graph_create, count, sources, degrees, targets, weights, info, reorder);
}

int lg_MPI_Dist_graph_create_adjacent(MPI_Comm comm, int in, const int sources[],
                                      const int in_weights[], int out, const int targets[],
                                      const int out_weights[], MPI_Info info, int reorder,
                                      MPI_Comm *made)
{
    return CHILD(Dist_graph_create_adjacent, in, sources, in_weights, out, targets, out_weights,
                 info, reorder);
}

int lg_MPI_Comm_create_group(MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made)
{
    const int rc = LG_MPI_NESTED(lg_pmpi.Comm_create_group(comm, group, tag, made));

    return find_parent(comm) ? adopt_orphan(rc, made) : rc;
}

int lg_MPI_Intercomm_merge(MPI_Comm inter, int high, MPI_Comm *made)
{
    return adopt_orphan(LG_MPI_NESTED(lg_pmpi.Intercomm_merge(inter, high, made)), made);
}

int lg_MPI_File_open(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file)
{
    lg_mpi_native_used();
    return LG_MPI_NESTED(lg_pmpi.File_open(comm, name, mode, info, file));
}

/* Operations that are still pending need the error handler afterwards. */
static int give_up(MPI_Comm *handle, int (*native)(MPI_Comm *))
{
    struct lg_mpi_comm *comm = handle ? lg_mpi_comm_find(*handle) : nullptr;

    if (!comm)
        return native(handle);
    if (lg_mpi_add(&comm->references, 1) > 2 && comm->handler == MPI_ERRHANDLER_NULL)
        PMPI_Comm_get_errhandler(*handle, &comm->handler);
    const int rc = native(handle);

    if (rc == MPI_SUCCESS)
        comm->handle = MPI_COMM_NULL;
    lg_mpi_comm_release(comm);
    return rc;
}

int lg_MPI_Comm_free(MPI_Comm *handle)
{
    return give_up(handle, lg_pmpi.Comm_free);
}

static bool is_on(const struct lg_mpi_request *request, const void *comm)
{
    return request->comm == comm;
}

int lg_MPI_Comm_disconnect(MPI_Comm *handle)
{
    const struct lg_mpi_comm *comm = handle ? lg_mpi_comm_find(*handle) : nullptr;

    if (comm)
        lg_mpi_abandoned_settle(is_on, comm);
    return give_up(handle, lg_pmpi.Comm_disconnect);
}

void lg_mpi_comms_start(void)
{
    int *self = need(malloc(sizeof(*self)));

    *self = lg_mpi.rank;
    PMPI_Comm_group(MPI_COMM_WORLD, &world_group);
    PMPI_Comm_create_keyval(copy_attribute, delete_attribute, &keyval, nullptr);
    adopt(MPI_COMM_WORLD, lg_session_world(lg_mpi.job)->context, lg_mpi.size, nullptr);
    adopt(MPI_COMM_SELF, lead_context(), 1, self);
}

void lg_mpi_comms_end(void)
{
    lg_mpi_abandoned_settle(nullptr, nullptr);
    lg_handles_clear(&lg_mpi_comms, free_collectives);
    PMPI_Comm_delete_attr(MPI_COMM_WORLD, keyval);
    PMPI_Comm_free_keyval(&keyval);
    PMPI_Group_free(&world_group);
}
