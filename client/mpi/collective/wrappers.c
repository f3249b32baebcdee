/* The wrappers of all collectives. Each row makes a call's blocking and nonblocking forms, and
 * their large-count twins where the ABI has them. */
#include "client/mpi/collective/collective.h"

/* Returns false if the call is native, and has then counted it. */
static bool begin(struct lg_mpi_call *call, MPI_Comm handle)
{
    call->comm = lg_mpi_comm_for(handle, call->kind);
    if (!call->comm || lg_mpi_carries(LG_KIND_COLLECTIVES))
        return call->comm;
    /* Reductions are collectives too. */
    lg_mpi_stay_native(call, LG_ROUTE_ASKED);
    return false;
}

static int no_request(void)
{
    return lg_mpi_error(MPI_ERR_ARG, "the request argument of a nonblocking collective is NULL");
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists. */
/* clang-format off */

#define LIST(...) __VA_ARGS__

/* `parameters` and `arguments` are in parentheses, and each of their members ends in a comma. */
#define WRAP(name, iname, family, parameters, arguments, body) \
    int lg_MPI_##name(LIST parameters MPI_Comm comm) \
    { \
        struct lg_mpi_call call = {.kind = LG_KIND_##family}; \
        const int rc = begin(&call, comm) ? body : LG_MPI_STAYS_NATIVE; \
        if (rc != LG_MPI_STAYS_NATIVE) \
            return lg_mpi_raise(call.comm, rc); \
        return lg_pmpi.name(LIST arguments comm); \
    } \
    int lg_MPI_##iname(LIST parameters MPI_Comm comm, MPI_Request *request) \
    { \
        struct lg_mpi_call call = {.kind = LG_KIND_##family, .request = request}; \
        const int rc = !begin(&call, comm) ? LG_MPI_STAYS_NATIVE : request ? body : no_request(); \
        if (rc != LG_MPI_STAYS_NATIVE) \
            return lg_mpi_raise(call.comm, rc); \
        return lg_mpi_native_request(lg_pmpi.iname(LIST arguments comm, request)); \
    }

/* A shape takes the two names, the types of counts and displacements, and its own arguments. */
#define FORMS(SHAPE, name, iname, ...) \
    SHAPE(name, iname, int, int __VA_OPT__(, ) __VA_ARGS__) \
    LG_MPI_IF_LARGE(SHAPE(name##_c, iname##_c, MPI_Count, MPI_Aint __VA_OPT__(, ) __VA_ARGS__))

/* The ways to give one side of a call. Each has its parameters (_P), their names (_A) and a struct
 * lg_mpi_parts (_S). */
#define PARTS(...) &(struct lg_mpi_parts){__VA_ARGS__}
#define ARRAY(array) {array, sizeof(*array)}
#define ONE_P(x, C, D) x, C x##_count, MPI_Datatype x##_type,
#define ONE_A(x) x, x##_count, x##_type,
#define ONE_S(x) PARTS(x, x##_type, x##_count, .shared = true)
#define EACH_P ONE_P
#define EACH_A ONE_A
#define EACH_S(x) PARTS(x, x##_type, .count = x##_count)
#define VARIED_P(x, C, D) x, const C x##_counts[], const D x##_at[], MPI_Datatype x##_type,
#define VARIED_A(x) x, x##_counts, x##_at, x##_type,
#define VARIED_S(x) PARTS(x, x##_type, .counts = ARRAY(x##_counts), ARRAY(x##_at))
#define TYPED_P(x, C, D) x, const C x##_counts[], const D x##_at[], const MPI_Datatype x##_types[],
#define TYPED_A(x) x, x##_counts, x##_at, x##_types,
#define TYPED_S(x) PARTS(x, .counts = ARRAY(x##_counts), ARRAY(x##_at), x##_types)
#define WIDE_P(x, C, D) TYPED_P(x, C, MPI_Aint)
#define WIDE_A TYPED_A
#define WIDE_S TYPED_S

#define TWO_SIDES(name, iname, C, D, IN, OUT, function) \
    WRAP(name, iname, COLLECTIVES, (const void *IN##_P(in, C, D) void *OUT##_P(out, C, D)), \
         (IN##_A(in) OUT##_A(out)), function(&call, IN##_S(in), OUT##_S(out)))

#define ROOTED(name, iname, C, D, IN, OUT, function) \
    WRAP(name, iname, COLLECTIVES, \
         (const void *IN##_P(in, C, D) void *OUT##_P(out, C, D) int root,), \
         (IN##_A(in) OUT##_A(out) root,), function(&call, IN##_S(in), OUT##_S(out), root))

#define BCAST(name, iname, C, D) \
    WRAP(name, iname, COLLECTIVES, (void *ONE_P(data, C, D) int root,), (ONE_A(data) root,), \
         lg_mpi_bcast(&call, ONE_S(data), root))

#define REDUCTION(name, iname, C, D, body) \
    WRAP(name, iname, REDUCTIONS, (const void *in, void *ONE_P(out, C, D) MPI_Op op,), \
         (in, ONE_A(out) op,), body)

#define REDUCE(name, iname, C, D) \
    WRAP(name, iname, REDUCTIONS, (const void *in, void *ONE_P(out, C, D) MPI_Op op, int root,), \
         (in, ONE_A(out) op, root,), lg_mpi_reduce(&call, in, ONE_S(out), op, root))

#define REDUCE_SCATTER(name, iname, C, D) \
    WRAP(name, iname, REDUCTIONS, \
         (const void *in, void *out, const C counts[], MPI_Datatype type, MPI_Op op,), \
         (in, out, counts, type, op,), \
         lg_mpi_reduce_scatter(&call, PARTS(in, type, .counts = ARRAY(counts)), out, op))

#define REDUCE_SCATTER_BLOCK(name, iname, C, D) \
    WRAP(name, iname, REDUCTIONS, \
         (const void *in, void *out, C count, MPI_Datatype type, MPI_Op op,), \
         (in, out, count, type, op,), \
         lg_mpi_reduce_scatter(&call, PARTS(in, type, .count = count), out, op))

#define ALLREDUCE(name, iname, C, D) \
    REDUCTION(name, iname, C, D, lg_mpi_allreduce(&call, in, ONE_S(out), op))

#define SCAN(name, iname, C, D) \
    REDUCTION(name, iname, C, D, lg_mpi_stay_native(&call, LG_ROUTE_OPERATION))

WRAP(Barrier, Ibarrier, COLLECTIVES, (), (), lg_mpi_barrier(&call))
FORMS(BCAST, Bcast, Ibcast)
FORMS(REDUCE, Reduce, Ireduce)
FORMS(ALLREDUCE, Allreduce, Iallreduce)
FORMS(REDUCE_SCATTER, Reduce_scatter, Ireduce_scatter)
FORMS(REDUCE_SCATTER_BLOCK, Reduce_scatter_block, Ireduce_scatter_block)
FORMS(SCAN, Scan, Iscan)
FORMS(SCAN, Exscan, Iexscan)
FORMS(ROOTED, Gather, Igather, ONE, EACH, lg_mpi_gather)
FORMS(ROOTED, Gatherv, Igatherv, ONE, VARIED, lg_mpi_gather)
FORMS(ROOTED, Scatter, Iscatter, EACH, ONE, lg_mpi_scatter)
FORMS(ROOTED, Scatterv, Iscatterv, VARIED, ONE, lg_mpi_scatter)
FORMS(TWO_SIDES, Allgather, Iallgather, ONE, EACH, lg_mpi_allgather)
FORMS(TWO_SIDES, Allgatherv, Iallgatherv, ONE, VARIED, lg_mpi_allgather)
FORMS(TWO_SIDES, Alltoall, Ialltoall, EACH, EACH, lg_mpi_alltoall)
FORMS(TWO_SIDES, Alltoallv, Ialltoallv, VARIED, VARIED, lg_mpi_with_all)
FORMS(TWO_SIDES, Alltoallw, Ialltoallw, TYPED, TYPED, lg_mpi_with_all)
FORMS(TWO_SIDES, Neighbor_allgather, Ineighbor_allgather, ONE, EACH, lg_mpi_with_neighbours)
FORMS(TWO_SIDES, Neighbor_allgatherv, Ineighbor_allgatherv, ONE, VARIED, lg_mpi_with_neighbours)
FORMS(TWO_SIDES, Neighbor_alltoall, Ineighbor_alltoall, EACH, EACH, lg_mpi_with_neighbours)
FORMS(TWO_SIDES, Neighbor_alltoallv, Ineighbor_alltoallv, VARIED, VARIED, lg_mpi_with_neighbours)
FORMS(TWO_SIDES, Neighbor_alltoallw, Ineighbor_alltoallw, WIDE, WIDE, lg_mpi_with_neighbours)

/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */
