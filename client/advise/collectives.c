/* Collectives. Each blocking and nonblocking pair shares its parameters and its description. */
#include "client/advise/call.h"

/* Counts or displacements, as int or as the wider type of a large-count call. */
struct numbers {
    const void *at;
    size_t bytes;
};
#define NUMBERS(array) ((struct numbers){array, sizeof(*(array))})

/* One of the two buffers of a collective. */
struct buffer {
    enum {
        NO_BLOCK,
        ONE_BLOCK,
        BLOCK_FOR_EACH,
        OWN_COUNT,     /* One block, of this rank's entry in `counts`. */
        ALL_COUNTS,    /* One block, of their sum. */
        PLACED_BLOCKS, /* As `counts` and `displacements` say. */
        TYPED_BLOCKS   /* With a type each. Only their size is taken. */
    } form;
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
    struct numbers counts, displacements;
    const MPI_Datatype *types;
};

#define NONE ((struct buffer){.form = NO_BLOCK})
#define BLOCKS(how, data, n, t) \
    ((struct buffer){.form = (how), .address = (data), .count = (n), .type = (t)})
#define ONE(data, n, t) BLOCKS(ONE_BLOCK, data, n, t)
#define EACH(data, n, t) BLOCKS(BLOCK_FOR_EACH, data, n, t)
#define COUNTED(how, data, ns, t) \
    ((struct buffer){.form = (how), .address = (data), .counts = NUMBERS(ns), .type = (t)})
#define PLACED(data, ns, at, t)                    \
    ((struct buffer){.form = PLACED_BLOCKS,        \
                     .address = (data),            \
                     .counts = NUMBERS(ns),        \
                     .displacements = NUMBERS(at), \
                     .type = (t)})
#define TYPED(data, ns, ts) \
    ((struct buffer){.form = TYPED_BLOCKS, .address = (data), .counts = NUMBERS(ns), .types = (ts)})

static int64_t number(struct numbers numbers, int i)
{
    return numbers.bytes == sizeof(int) ? ((const int *)numbers.at)[i]
                                        : ((const MPI_Count *)numbers.at)[i];
}

static struct lg_area area_of(const struct buffer *buffer, const struct lg_group *group)
{
    struct lg_area area = {};
    MPI_Count count = 0;

    if (buffer->form == NO_BLOCK || buffer->address == MPI_IN_PLACE)
        return area;
    if (buffer->form == ONE_BLOCK || buffer->form == BLOCK_FOR_EACH)
        return lg_area_of(buffer->address,
                          buffer->count * (buffer->form == ONE_BLOCK ? 1 : group->size),
                          buffer->type);
    if (buffer->form == OWN_COUNT)
        return lg_area_of(buffer->address, number(buffer->counts, group->rank), buffer->type);
    for (int i = 0; i < group->size; i++) {
        const int64_t n = number(buffer->counts, i);

        if (buffer->form == PLACED_BLOCKS)
            lg_area_add(&area, buffer->address, n, number(buffer->displacements, i), buffer->type);
        else if (buffer->form == TYPED_BLOCKS && n)
            area.bytes += lg_area_of(nullptr, n, buffer->types[i]).bytes;
        count += n;
    }
    return buffer->form == ALL_COUNTS ? lg_area_of(buffer->address, count, buffer->type) : area;
}

static struct lg_operation collective_of(struct lg_group *group, struct buffer out,
                                         struct buffer in)
{
    struct lg_operation operation = {.role = LG_ROLE_COLLECTIVE, .group = group};

    if (group && group->rank != MPI_UNDEFINED) {
        operation.areas[LG_OUTGOING] = area_of(&out, group);
        operation.areas[LG_INCOMING] = area_of(&in, group);
    }
    return operation;
}

#define SPREAD(...) __VA_ARGS__
#define IS_ROOT (group && group->rank == root)

/* `out` and `in` may use `group`. */
#define PAIR(name, iname, kind, parameters, arguments, out, in)              \
    int lg_advise_##name(SPREAD parameters)                                  \
    {                                                                        \
        LG_CALL(name, kind, SPREAD arguments);                               \
        struct lg_group *group = lg_group_of(comm);                          \
        struct lg_operation operation = collective_of(group, out, in);       \
        return lg_call_blocking(&call, &operation, 1, nullptr);              \
    }                                                                        \
    int lg_advise_##iname(SPREAD parameters, MPI_Request *request)           \
    {                                                                        \
        LG_CALL(iname, LG_CALL_START, SPREAD arguments, request);            \
        struct lg_group *group = lg_group_of(comm);                          \
        const struct lg_operation operation = collective_of(group, out, in); \
        return lg_call_nonblocking(&call, &operation, *request, false);      \
    }

PAIR(Barrier, Ibarrier, LG_CALL_BARRIER, (MPI_Comm comm), (comm), NONE, NONE)

/* clang-format off */
#define SIZED(c, name, iname, parameters, arguments, out, in) \
    PAIR(name##c, iname##c, LG_CALL_COLLECTIVE, parameters, arguments, out, in)

#define REDUCTION(c, Count, name, iname, out_form, in) \
    SIZED(c, name, iname, \
          (const void *s, void *r, Count n, MPI_Datatype t, MPI_Op op, MPI_Comm comm), \
          (s, r, n, t, op, comm), BLOCKS(out_form, s, n, t), in)

#define EVEN(c, Count, name, iname, out, in) \
    SIZED(c, name, iname, \
          (const void *s, Count sn, MPI_Datatype st, void *r, Count rn, MPI_Datatype rt, \
           MPI_Comm comm), \
          (s, sn, st, r, rn, rt, comm), out, in)

#define ROOTED(c, Count, name, iname, out, in) \
    SIZED(c, name, iname, \
          (const void *s, Count sn, MPI_Datatype st, void *r, Count rn, MPI_Datatype rt, int root, \
           MPI_Comm comm), \
          (s, sn, st, r, rn, rt, root, comm), out, in)

#define GATHERED(c, Count, Place, name, iname, out, in) \
    SIZED(c, name, iname, \
          (const void *s, Count sn, MPI_Datatype st, void *r, const Count rn[], const Place rat[], \
           MPI_Datatype rt, MPI_Comm comm), \
          (s, sn, st, r, rn, rat, rt, comm), out, in)

#define UNEVEN(c, Count, Place, name, iname, out, in) \
    SIZED(c, name, iname, \
          (const void *s, const Count sn[], const Place sat[], MPI_Datatype st, void *r, \
           const Count rn[], const Place rat[], MPI_Datatype rt, MPI_Comm comm), \
          (s, sn, sat, st, r, rn, rat, rt, comm), out, in)

#define MIXED(c, Count, Place, name, iname, out, in) \
    SIZED(c, name, iname, \
          (const void *s, const Count sn[], const Place sat[], const MPI_Datatype st[], void *r, \
           const Count rn[], const Place rat[], const MPI_Datatype rt[], MPI_Comm comm), \
          (s, sn, sat, st, r, rn, rat, rt, comm), out, in)

/* The buffers of neighbourhood collectives are left out. */
#define COLLECTIVES(c, Count, Place) \
    SIZED(c, Bcast, Ibcast, (void *data, Count n, MPI_Datatype t, int root, MPI_Comm comm), \
          (data, n, t, root, comm), \
          IS_ROOT ? ONE(data, n, t) : NONE, IS_ROOT ? NONE : ONE(data, n, t)) \
    SIZED(c, Reduce, Ireduce, \
          (const void *s, void *r, Count n, MPI_Datatype t, MPI_Op op, int root, MPI_Comm comm), \
          (s, r, n, t, op, root, comm), ONE(s, n, t), IS_ROOT ? ONE(r, n, t) : NONE) \
    REDUCTION(c, Count, Allreduce, Iallreduce, ONE_BLOCK, ONE(r, n, t)) \
    REDUCTION(c, Count, Scan, Iscan, ONE_BLOCK, ONE(r, n, t)) \
    REDUCTION(c, Count, Exscan, Iexscan, ONE_BLOCK, group && group->rank ? ONE(r, n, t) : NONE) \
    REDUCTION(c, Count, Reduce_scatter_block, Ireduce_scatter_block, BLOCK_FOR_EACH, ONE(r, n, t)) \
    SIZED(c, Reduce_scatter, Ireduce_scatter, \
          (const void *s, void *r, const Count n[], MPI_Datatype t, MPI_Op op, MPI_Comm comm), \
          (s, r, n, t, op, comm), COUNTED(ALL_COUNTS, s, n, t), COUNTED(OWN_COUNT, r, n, t)) \
    ROOTED(c, Count, Gather, Igather, ONE(s, sn, st), IS_ROOT ? EACH(r, rn, rt) : NONE) \
    ROOTED(c, Count, Scatter, Iscatter, IS_ROOT ? EACH(s, sn, st) : NONE, ONE(r, rn, rt)) \
    SIZED(c, Gatherv, Igatherv, \
          (const void *s, Count sn, MPI_Datatype st, void *r, const Count rn[], const Place rat[], \
           MPI_Datatype rt, int root, MPI_Comm comm), \
          (s, sn, st, r, rn, rat, rt, root, comm), \
          ONE(s, sn, st), IS_ROOT ? PLACED(r, rn, rat, rt) : NONE) \
    SIZED(c, Scatterv, Iscatterv, \
          (const void *s, const Count sn[], const Place sat[], MPI_Datatype st, void *r, Count rn, \
           MPI_Datatype rt, int root, MPI_Comm comm), \
          (s, sn, sat, st, r, rn, rt, root, comm), \
          IS_ROOT ? PLACED(s, sn, sat, st) : NONE, ONE(r, rn, rt)) \
    EVEN(c, Count, Allgather, Iallgather, ONE(s, sn, st), EACH(r, rn, rt)) \
    EVEN(c, Count, Alltoall, Ialltoall, EACH(s, sn, st), EACH(r, rn, rt)) \
    EVEN(c, Count, Neighbor_allgather, Ineighbor_allgather, NONE, NONE) \
    EVEN(c, Count, Neighbor_alltoall, Ineighbor_alltoall, NONE, NONE) \
    GATHERED(c, Count, Place, Allgatherv, Iallgatherv, ONE(s, sn, st), PLACED(r, rn, rat, rt)) \
    GATHERED(c, Count, Place, Neighbor_allgatherv, Ineighbor_allgatherv, NONE, NONE) \
    UNEVEN(c, Count, Place, Alltoallv, Ialltoallv, PLACED(s, sn, sat, st), PLACED(r, rn, rat, rt)) \
    UNEVEN(c, Count, Place, Neighbor_alltoallv, Ineighbor_alltoallv, NONE, NONE) \
    MIXED(c, Count, Place, Alltoallw, Ialltoallw, TYPED(s, sn, st), TYPED(r, rn, rt)) \
    MIXED(c, Count, MPI_Aint, Neighbor_alltoallw, Ineighbor_alltoallw, NONE, NONE)

COLLECTIVES(, int, int)
LG_MPI_IF_LARGE(COLLECTIVES(_c, MPI_Count, MPI_Aint))
/* clang-format on */

/* These wait for all ranks too. */
#define CONSTRUCTOR(name, parameters, arguments)                                      \
    int lg_advise_##name(SPREAD parameters)                                           \
    {                                                                                 \
        LG_CALL(name, LG_CALL_BARRIER, SPREAD arguments);                             \
        struct lg_operation operation = collective_of(lg_group_of(comm), NONE, NONE); \
        return lg_call_blocking(&call, &operation, 1, nullptr);                       \
    }
#define WINDOWS(c, Unit)                                                                     \
    CONSTRUCTOR(                                                                             \
        Win_create##c,                                                                       \
        (void *base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, MPI_Win *made), \
        (base, size, unit, info, comm, made))                                                \
    CONSTRUCTOR(                                                                             \
        Win_allocate##c,                                                                     \
        (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *made), \
        (size, unit, info, comm, base, made))
CONSTRUCTOR(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
CONSTRUCTOR(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *made),
            (comm, colour, key, made))
CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group members, MPI_Comm *made), (comm, members, made))
WINDOWS(, int)
LG_MPI_IF_LARGE(WINDOWS(_c, MPI_Aint))
