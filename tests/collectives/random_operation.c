#include "tests/collectives/random.h"

#include <complex.h>
#include <stdlib.h>
#include <string.h>

#define GUARD_BYTES 64
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define CALL(operation, name, iname, ...)                                                     \
    ((operation)->request ? MPI_##iname(__VA_ARGS__, (operation)->comm, (operation)->request) \
                          : MPI_##name(__VA_ARGS__, (operation)->comm))

uint64_t mix(uint64_t key, uint64_t a, uint64_t b)
{
    const uint64_t words[] = {a, b, 0};

    for (size_t i = 0; i < COUNT(words); i++) {
        key = (key + words[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
        key ^= key >> 29;
    }
    return key;
}

enum question {
    KIND,
    SCALE,
    ROOT,
    IN_PLACE,
    KERNEL,
    SKEW,
    SHAPE_IN,
    SHAPE_OUT,
    DATA,
    PAIR
};

/* The answer is the same on all ranks that give the same `detail`. */
static int choose(const struct operation *operation, enum question question, int detail,
                  int choices)
{
    return (int)(mix(operation->key, question, (uint64_t)detail) % (uint64_t)choices);
}

/* Units that go from one rank to another: often none, and sometimes nearly all from one rank. */
static int varied_count(const struct operation *operation, int from, int to)
{
    if (!choose(operation, SKEW, 0, 4))
        return from == choose(operation, SKEW, 1, operation->size) ? operation->scale : from % 2;
    const int count = choose(operation, PAIR, from * MOST_PEERS + to, operation->scale * 4 / 3 + 1);

    return count > operation->scale ? 0 : count;
}

static void allocate(const struct operation *operation, struct side *side, size_t bytes)
{
    const uint64_t seed = mix(operation->key, DATA, 2 * operation->rank + (side == &operation->in));

    side->bytes = (bytes + GUARD_BYTES) / 8 * 8;
    side->data = malloc(side->bytes);
    if (!side->data)
        abort();
    for (size_t i = 0; i < side->bytes / 8; i++)
        ((uint64_t *)side->data)[i] = seed * (2 * i + 1);
}

/* Data moves in units of two ints, which each rank lays out in its own way. Returns the number of
 * elements in a unit. */
static int make_type(int shape, MPI_Datatype *type)
{
    MPI_Datatype inner;

    if (shape < 3) {
        *type = MPI_INT;
        return 2;
    }
    if (shape == 3) {
        MPI_Type_contiguous(2, MPI_INT, type);
    } else if (shape == 4) {
        MPI_Type_create_indexed_block(2, 1, (int[]){2, 1}, MPI_INT, type);
    } else {
        MPI_Type_vector(2, 1, 2, MPI_INT, &inner);
        MPI_Type_create_resized(inner, 0, 4 * sizeof(int), type);
        MPI_Type_free(&inner);
    }
    MPI_Type_commit(type);
    return 1;
}

/* `units` gives each part's length, or is nullptr if all have the operation's scale. Parts that
 * vary lie in reverse order, with gaps. */
static void lay_out(struct operation *operation, struct side *side, int parts, const int *units)
{
    const int shape =
        choose(operation, side == &operation->in ? SHAPE_IN : SHAPE_OUT, operation->rank, 6);
    const int factor = make_type(shape, &side->type);
    MPI_Aint low, extent;
    int end = 0;

    MPI_Type_get_extent(side->type, &low, &extent);
    side->count = operation->scale * factor;
    for (int i = parts - 1; i >= 0; i--) {
        side->counts[i] = units ? units[i] * factor : side->count;
        side->at[i] = end;
        side->wide_at[i] = end * extent;
        side->types[i] = side->type;
        end += side->counts[i] + (units && i % 2);
    }
    allocate(operation, side, (size_t)end * (size_t)extent);
    if (side == &operation->out)
        operation->result_bytes = side->bytes;
}

static void count_in_bytes(struct side *side, int parts)
{
    for (int i = 0; i < parts; i++)
        side->at[i] = (int)side->wide_at[i];
}

/* Turns the displacements into addresses. */
static void *from_bottom(struct side *side, int parts)
{
    for (int i = 0; i < parts; i++)
        side->wide_at[i] += (MPI_Aint)side->data;
    return MPI_BOTTOM;
}

#define ONE(side) (side).count, (side).type
#define VARIED(side) (side).counts, (side).at, (side).type
#define TYPED(side) (side).counts, (side).at, (side).types

static const void *source(const struct operation *operation)
{
    return operation->in_place ? MPI_IN_PLACE : operation->in.data;
}

static int root_of(const struct operation *operation)
{
    return choose(operation, ROOT, 0, operation->size);
}

static void barrier(struct operation *o, int)
{
    if (o->request)
        MPI_Ibarrier(o->comm, o->request);
    else
        MPI_Barrier(o->comm);
}

static void bcast(struct operation *o, int)
{
    lay_out(o, &o->out, 1, nullptr);
    CALL(o, Bcast, Ibcast, o->out.data, ONE(o->out), root_of(o));
}

/* `one` gets this rank's part, and `all` one for each rank. */
static void lay_out_one_and_all(struct operation *o, struct side *one, struct side *all,
                                bool varied)
{
    int units[MOST_PEERS] = {};

    for (int i = 0; i < o->size; i++)
        units[i] = varied_count(o, i, 0);
    lay_out(o, one, 1, varied ? &units[o->rank] : nullptr);
    one->count = one->counts[0];
    lay_out(o, all, o->size, varied ? units : nullptr);
}

static void allgather(struct operation *o, int varied)
{
    lay_out_one_and_all(o, &o->in, &o->out, varied);
    if (varied)
        CALL(o, Allgatherv, Iallgatherv, source(o), ONE(o->in), o->out.data, VARIED(o->out));
    else
        CALL(o, Allgather, Iallgather, source(o), ONE(o->in), o->out.data, ONE(o->out));
}

static void gather(struct operation *o, int varied)
{
    const int root = root_of(o);

    o->in_place &= o->rank == root;
    lay_out_one_and_all(o, &o->in, &o->out, varied);
    if (varied)
        CALL(o, Gatherv, Igatherv, source(o), ONE(o->in), o->out.data, VARIED(o->out), root);
    else
        CALL(o, Gather, Igather, source(o), ONE(o->in), o->out.data, ONE(o->out), root);
}

static void scatter(struct operation *o, int varied)
{
    const int root = root_of(o);

    lay_out_one_and_all(o, &o->out, &o->in, varied);
    void *out = o->in_place && o->rank == root ? MPI_IN_PLACE : o->out.data;

    if (varied)
        CALL(o, Scatterv, Iscatterv, o->in.data, VARIED(o->in), out, ONE(o->out), root);
    else
        CALL(o, Scatter, Iscatter, o->in.data, ONE(o->in), out, ONE(o->out), root);
}

static void alltoall(struct operation *o, int variant)
{
    int sent[MOST_PEERS] = {}, received[MOST_PEERS] = {};

    for (int i = 0; i < o->size; i++) {
        const bool swap = o->in_place && i > o->rank; /* In place, both ways are equally long. */

        sent[i] = varied_count(o, o->rank, i);
        received[i] = swap ? sent[i] : varied_count(o, i, o->rank);
    }
    lay_out(o, &o->in, o->size, variant ? sent : nullptr);
    lay_out(o, &o->out, o->size, variant ? received : nullptr);
    if (variant == 0) {
        CALL(o, Alltoall, Ialltoall, source(o), ONE(o->in), o->out.data, ONE(o->out));
    } else if (variant == 1) {
        CALL(o, Alltoallv, Ialltoallv, source(o), VARIED(o->in), o->out.data, VARIED(o->out));
    } else {
        count_in_bytes(&o->in, o->size);
        count_in_bytes(&o->out, o->size);
        CALL(o, Alltoallw, Ialltoallw, source(o), TYPED(o->in), o->out.data, TYPED(o->out));
    }
}

/* Lists the sources and the destinations, and returns how many there are of each. */
static int list_neighbours(MPI_Comm comm, int *from, int *to)
{
    int topology, count = 0, weighted;

    MPI_Topo_test(comm, &topology);
    if (topology == MPI_CART) {
        MPI_Cart_shift(comm, 0, 1, &from[0], &from[1]);
        memcpy(to, from, 2 * sizeof(*to));
        return 2;
    }
    if (topology == MPI_DIST_GRAPH) {
        MPI_Dist_graph_neighbors_count(comm, &count, &count, &weighted);
        MPI_Dist_graph_neighbors(comm, count, from, (int[MOST_PEERS]){}, count, to,
                                 (int[MOST_PEERS]){});
    }
    return count;
}

static void neighbours(struct operation *o, int variant)
{
    int from[MOST_PEERS], to[MOST_PEERS], sent[MOST_PEERS] = {}, received[MOST_PEERS] = {};
    const int count = list_neighbours(o->comm, from, to);
    const bool varied = variant >= 2, gathers = variant == 0 || variant == 2;
    struct side *in = &o->in, *out = &o->out;

    o->in_place = false;
    if (!count) {
        o->name = "barrier";
        barrier(o, 0);
        return;
    }
    for (int i = 0; i < count; i++) {
        sent[i] = gathers || to[i] >= 0 ? varied_count(o, o->rank, gathers ? 0 : to[i]) : 1;
        received[i] = from[i] < 0 ? 1 : varied_count(o, from[i], gathers ? 0 : o->rank);
    }
    lay_out(o, in, gathers ? 1 : count, varied ? sent : nullptr);
    lay_out(o, out, count, varied ? received : nullptr);
    in->count = in->counts[0];
    if (variant == 0)
        CALL(o, Neighbor_allgather, Ineighbor_allgather, in->data, ONE(*in), out->data, ONE(*out));
    else if (variant == 1)
        CALL(o, Neighbor_alltoall, Ineighbor_alltoall, in->data, ONE(*in), out->data, ONE(*out));
    else if (variant == 2)
        CALL(o, Neighbor_allgatherv, Ineighbor_allgatherv, in->data, ONE(*in), out->data,
             VARIED(*out));
    else if (variant == 3)
        CALL(o, Neighbor_alltoallv, Ineighbor_alltoallv, in->data, VARIED(*in), out->data,
             VARIED(*out));
    else
        CALL(o, Neighbor_alltoallw, Ineighbor_alltoallw, from_bottom(in, count), in->counts,
             in->wide_at, in->types, out->data, out->counts, out->wide_at, out->types);
}

/* Reductions. Values are small integers, so that no order of operations rounds. */

struct double_int {
    double value;
    int index;
};
struct short_int {
    short value;
    int index;
};

static void set_element(MPI_Datatype type, void *data, size_t i, int value, int rank)
{
    if (type == MPI_INT || type == MPI_UNSIGNED)
        ((int *)data)[i] = value;
    else if (type == MPI_INT64_T)
        ((int64_t *)data)[i] = value * INT64_C(5000000000);
    else if (type == MPI_SHORT)
        ((short *)data)[i] = (short)value;
    else if (type == MPI_FLOAT)
        ((float *)data)[i] = (float)value;
    else if (type == MPI_DOUBLE)
        ((double *)data)[i] = value;
    else if (type == MPI_C_DOUBLE_COMPLEX)
        ((double complex *)data)[i] = value + rank * I;
    else if (type == MPI_DOUBLE_INT)
        ((struct double_int *)data)[i].value = value, ((struct double_int *)data)[i].index = rank;
    else if (type == MPI_SHORT_INT)
        ((struct short_int *)data)[i].value = (short)value,
                           ((struct short_int *)data)[i].index = rank;
}

/* Fills both sides with `count` elements, and returns the operation. */
static MPI_Op lay_out_operands(struct operation *o, size_t count, size_t result_count)
{
    const struct {
        MPI_Datatype type;
        MPI_Op op;
    } kernels[] = {{MPI_INT, MPI_SUM},           {MPI_INT, MPI_MIN},
                   {MPI_INT, MPI_LOR},           {MPI_UNSIGNED, MPI_PROD},
                   {MPI_INT64_T, MPI_MAX},       {MPI_SHORT, MPI_BAND},
                   {MPI_BYTE, MPI_BXOR},         {MPI_FLOAT, MPI_MAX},
                   {MPI_DOUBLE, MPI_SUM},        {MPI_C_DOUBLE_COMPLEX, MPI_SUM},
                   {MPI_DOUBLE_INT, MPI_MAXLOC}, {MPI_SHORT_INT, MPI_MINLOC}};
    const int kernel = choose(o, KERNEL, 0, COUNT(kernels));
    MPI_Datatype type = o->in.type = o->out.type = kernels[kernel].type;
    MPI_Aint low, extent;

    MPI_Type_get_extent(type, &low, &extent);
    for (int is_out = 0; is_out < 2; is_out++) {
        struct side *side = is_out ? &o->out : &o->in;

        allocate(o, side, count * (size_t)extent);
        /* Libraries differ in whether they copy the padding of pairs. */
        if (type != MPI_BYTE)
            memset(side->data, 0, count * (size_t)extent);
        for (size_t i = 0; i < count; i++)
            set_element(type, side->data, i,
                        (int)((i * 7 + (size_t)o->rank * 5 + i / 1000) % 23) - 9, o->rank);
    }
    o->result_bytes = result_count == count ? o->out.bytes : result_count * (size_t)extent;
    return kernels[kernel].op;
}

static void reduce(struct operation *o, int everywhere)
{
    MPI_Op op = lay_out_operands(o, (size_t)o->scale, (size_t)o->scale);

    o->in_place &= everywhere || o->rank == root_of(o);
    if (everywhere)
        CALL(o, Allreduce, Iallreduce, source(o), o->out.data, o->scale, o->in.type, op);
    else
        CALL(o, Reduce, Ireduce, source(o), o->out.data, o->scale, o->in.type, op, root_of(o));
}

static void reduce_scatter(struct operation *o, int varied)
{
    size_t total = 0;

    for (int i = 0; i < o->size; i++)
        total += (size_t)(o->in.counts[i] = varied ? varied_count(o, i, 0) : o->scale);
    MPI_Op op = lay_out_operands(o, total, o->in_place ? (size_t)o->in.counts[o->rank] : total);

    if (varied)
        CALL(o, Reduce_scatter, Ireduce_scatter, source(o), o->out.data, o->in.counts, o->in.type,
             op);
    else
        CALL(o, Reduce_scatter_block, Ireduce_scatter_block, source(o), o->out.data, o->scale,
             o->in.type, op);
}

static const struct {
    const char *name;
    void (*start)(struct operation *operation, int variant);
    int variant;
    bool has_parts;
} kinds[] = {
    {"barrier", barrier, 0, false},
    {"bcast", bcast, 0, false},
    {"bcast", bcast, 0, false},
    {"reduce", reduce, 0, false},
    {"reduce", reduce, 0, false},
    {"allreduce", reduce, 1, false},
    {"allreduce", reduce, 1, false},
    {"reduce_scatter_block", reduce_scatter, 0, true},
    {"reduce_scatter", reduce_scatter, 1, true},
    {"allgather", allgather, 0, true},
    {"allgatherv", allgather, 1, true},
    {"gather", gather, 0, true},
    {"gatherv", gather, 1, true},
    {"scatter", scatter, 0, true},
    {"scatterv", scatter, 1, true},
    {"alltoall", alltoall, 0, true},
    {"alltoall", alltoall, 0, true},
    {"alltoallv", alltoall, 1, true},
    {"alltoallw", alltoall, 2, true},
    {"neighbor_allgather", neighbours, 0, true},
    {"neighbor_alltoall", neighbours, 1, true},
    {"neighbor_allgatherv", neighbours, 2, true},
    {"neighbor_alltoallv", neighbours, 3, true},
    {"neighbor_alltoallw", neighbours, 4, true},
};

void operation_start(struct operation *o)
{
    const int kind = choose(o, KIND, 0, COUNT(kinds));

    MPI_Comm_rank(o->comm, &o->rank);
    MPI_Comm_size(o->comm, &o->size);
    const int most = o->most_bytes / 8 / (kinds[kind].has_parts ? o->size : 1);
    const int limits[] = {3, 3, 40, 40, 40, most / 100, most / 10, most};

    o->name = kinds[kind].name;
    o->scale = choose(o, SCALE, 1, limits[choose(o, SCALE, 0, COUNT(limits))] + 1);
    o->in_place = !choose(o, IN_PLACE, 0, 3);
    o->in.type = o->out.type = MPI_INT;
    kinds[kind].start(o, kinds[kind].variant);
}

uint64_t operation_end(struct operation *o)
{
    uint64_t hash = 0;

    for (size_t at = 0; at < o->result_bytes; at += sizeof(hash)) {
        uint64_t word = 0;

        memcpy(&word, o->out.data + at, o->result_bytes - at < 8 ? o->result_bytes - at : 8);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    for (int is_out = 0; is_out < 2; is_out++) {
        struct side *side = is_out ? &o->out : &o->in;
        int integers, addresses, types, combiner;

        MPI_Type_get_envelope(side->type, &integers, &addresses, &types, &combiner);
        if (combiner != MPI_COMBINER_NAMED)
            MPI_Type_free(&side->type);
        free(side->data);
    }
    return hash;
}
