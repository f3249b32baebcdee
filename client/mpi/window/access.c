/* Put, get and the atomic operations. */
#include "client/mpi/reduction.h"
#include "client/mpi/request.h"
#include "client/mpi/window/window.h"

#include <float.h>
#include <inttypes.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

/* A buffer as the program names it. */
struct side {
    const void *address;
    MPI_Count count;
    MPI_Datatype type;
};

/* The arguments of any of the calls. Each wrapper inlines the checks for its own constant verb. */
struct call {
    enum lg_window_verb verb;
    struct side origin, result;
    int rank;
    MPI_Aint displacement;
    MPI_Count count;
    MPI_Datatype type;
    MPI_Op op;
};

/* The kernel for a type from MPI_Type_create_f90_real() or its kin, or 0. */
static __attribute__((cold)) uint32_t parameterized_type(const struct lg_mpi_type *type)
{
    int integers, addresses, types, combiner, digits[2] = {};
    MPI_Datatype named;

    if (type->element == MPI_DATATYPE_NULL ||
        PMPI_Type_get_envelope(type->element, &integers, &addresses, &types, &combiner))
        return 0;

    const int class = combiner == MPI_COMBINER_F90_INTEGER   ? MPI_TYPECLASS_INTEGER
                      : combiner == MPI_COMBINER_F90_REAL    ? MPI_TYPECLASS_REAL
                      : combiner == MPI_COMBINER_F90_COMPLEX ? MPI_TYPECLASS_COMPLEX
                                                             : MPI_UNDEFINED;

    if (class == MPI_UNDEFINED ||
        PMPI_Type_get_contents(type->element, integers, 0, 0, digits, nullptr, nullptr) ||
        PMPI_Type_match_size(class, (int)type->element_bytes, &named))
        return 0;

    const uint32_t kernel = lg_mpi_reduction_type(named);

    /* Fortran takes the least precise kind that will do, and two have the same size. */
    if (digits[0] <= LDBL_DIG && (kernel == LG_QUAD || kernel == LG_QUAD_COMPLEX))
        return kernel == LG_QUAD ? LG_LONG_DOUBLE : LG_LONG_DOUBLE_COMPLEX;
    return kernel;
}

INLINE uint32_t element_of(const struct lg_mpi_type *type)
{
    const uint32_t element = lg_mpi_reduction_type(type->element);

    return lg_likely(element) ? element : parameterized_type(type);
}

/* `origin` and `result` are nullptr where the action has none. */
INLINE int choose_kernel(struct lg_window_action *action, struct lg_mpi_type *target,
                         struct lg_mpi_type *origin, struct lg_mpi_type *result)
{
    const uint32_t element = element_of(target);

    if (action->op == LUGGER_REPLACE || action->op == LUGGER_NO_OP) {
        /* These only copy. The element tells where a long one may be cut. */
        action->type = element && (!origin || origin == target || element_of(origin) == element)
                           ? element
                           : LUGGER_UINT8;
        return MPI_SUCCESS;
    }
    if (!element || (origin && origin != target && element_of(origin) != element) ||
        (result && result != target && element_of(result) != element))
        return lg_mpi_error(MPI_ERR_TYPE, "an accumulate's datatypes must all consist of one and "
                                          "the same predefined type");
    action->type = element;
    return lg_reduce_defined(element, action->op)
               ? MPI_SUCCESS
               : lg_mpi_error(MPI_ERR_OP, "the operation is not defined on this datatype");
}

INLINE int describe_target(const struct call *call, struct lg_mpi_data *target)
{
    uint64_t bytes;
    int rc = lg_mpi_type_find(call->type, &target->type);

    if (rc)
        return rc;
    if (call->count < 0 || ckd_mul(&bytes, call->count, target->type->size))
        return lg_mpi_error(MPI_ERR_COUNT, "the target's count %lld is negative or too large",
                            (long long)call->count);
    target->buffer = lg_mpi_buffer(target->type, 0, call->count);
    return MPI_SUCCESS;
}

INLINE int check_room(uint64_t bytes, uint64_t room, const char *where)
{
    return lg_likely(bytes <= room)
               ? MPI_SUCCESS
               : lg_mpi_error(MPI_ERR_TRUNCATE,
                              "%" PRIu64 " bytes do not fit in the %s buffer of %" PRIu64, bytes,
                              where, room);
}

INLINE int describe(const struct call *call, struct lg_access *access)
{
    struct lg_window_action *action = &access->action;
    struct lg_mpi_data origin = {}, result = {}, target = {};
    const bool reduces = call->verb == LG_WINDOW_ACCUMULATE || call->verb == LG_WINDOW_FETCH;
    int rc = describe_target(call, &target);

    if (rc)
        return rc;
    *action = (struct lg_window_action){.verb = call->verb};
    if (reduces && !(action->op = lg_mpi_reduction_op(call->op)))
        return lg_mpi_error(MPI_ERR_OP, "an accumulate needs a predefined operation");
    if (call->verb == LG_WINDOW_ACCUMULATE && action->op == LUGGER_NO_OP)
        return lg_mpi_error(MPI_ERR_OP, "MPI_NO_OP is only for operations that fetch");
    if (lg_window_input_bytes(*action, 1)) {
        if ((rc = lg_mpi_data(call->origin.address, call->origin.count, call->origin.type,
                              &origin)) ||
            (rc = check_room(origin.buffer.bytes, target.buffer.bytes, "target")))
            return rc;
        target.buffer.bytes = origin.buffer.bytes;
    }
    if (lg_window_fetches(*action) &&
        ((rc = lg_mpi_data(call->result.address, call->result.count, call->result.type, &result)) ||
         (rc = check_room(target.buffer.bytes, result.buffer.bytes, "result"))))
        return rc;
    access->rank = call->rank;
    access->displacement = call->displacement;
    access->target = target.buffer;
    access->input = origin.buffer;
    access->result = result.buffer;
    return reduces && target.buffer.bytes
               ? choose_kernel(action, target.type, origin.type, result.type)
               : MPI_SUCCESS;
}

/* A request's `state` is its core request, and once that has finished, its window's handle. Until
 * then the core request's unused key holds the handle and the target. */

static bool is_done(const struct lg_mpi_request *request)
{
    return lg_request_done(request->state);
}

static int finish(struct lg_mpi_request *request)
{
    struct lugger_request *core = request->state;
    const int rc = lg_status_report(&core->status);
    const struct lg_mpi_window *window = lg_handles_find(&lg_mpi_windows, core->key.context);

    if (window && window->core)
        lg_window_collect(window->core, core->key.source);
    request->state = (void *)(uintptr_t)core->key.context;
    lg_request_free(lg_mpi.job, core);
    return rc ? lg_mpi_window_failure(rc) : MPI_SUCCESS;
}

static void raise_error(struct lg_mpi_request *request, int error_class)
{
    const struct lg_mpi_window *window =
        lg_handles_find(&lg_mpi_windows, (uintptr_t)request->state);

    if (window)
        lg_mpi_window_raise(window, error_class);
    else
        lg_mpi_raise_on(MPI_COMM_WORLD, error_class);
}

static const struct lg_mpi_request_kind fetching = {
    .is_done = is_done, .finish = finish, .raise = raise_error};

static int start_with_request(const struct lg_mpi_window *window, const struct lg_access *access,
                              MPI_Request *handle)
{
    struct lg_mpi_request *request = lg_mpi_request_new(nullptr, nullptr);
    struct lugger_request *core;

    if (!request)
        return lg_mpi_error(MPI_ERR_NO_MEM, "no memory is left for a request");

    int rc = lg_window_access(window->core, access, &core);

    if (rc || !core) {
        lg_mpi_request_drop(request);
        return rc;
    }
    core->key = (struct lg_key){.context = lg_mpi_key(window->handle), .source = access->rank};
    request->kind = &fetching;
    request->state = core;
    *handle = request->handle;
    return MPI_SUCCESS;
}

INLINE int start(const struct lg_mpi_window *window, const struct lg_access *access,
                 MPI_Request *request)
{
    int rc = lg_mpi_window_check_rank(window, access->rank);

    if (rc)
        return rc;
    if (access->displacement < 0 && window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return lg_mpi_error(MPI_ERR_DISP, "the displacement %" PRId64 " is negative",
                            access->displacement);
    lg_mpi_count(LG_KIND_RMA, LG_ROUTE_CARRIED, access->target.bytes);
    if (request && lg_window_fetches(access->action))
        return start_with_request(window, access, request);
    return lg_window_access(window->core, access, nullptr);
}

INLINE int carry(const struct lg_mpi_window *window, const struct call *call, MPI_Request *request)
{
    struct lg_access access;

    if (request)
        *request = lg_mpi_done_handle;
    if (call->rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    return lg_mpi_window_raise(window, describe(call, &access) ?: start(window, &access, request));
}

static int stayed_native(int rc)
{
    lg_mpi_count_native(LG_KIND_RMA,
                        lg_mpi_carries(LG_KIND_RMA) ? LG_ROUTE_WINDOW : LG_ROUTE_ASKED);
    return rc;
}

/* Defines a call and its form with a request. Both lists are in parentheses and lack the window. */
#define UNWRAP(...) __VA_ARGS__
#define DEFINE_PAIR(plain, requesting, parameters, arguments, ...)                                \
    int lg_MPI_##plain(UNWRAP parameters, MPI_Win handle)                                         \
    {                                                                                             \
        const struct lg_mpi_window *window = lg_mpi_window_find(handle);                          \
                                                                                                  \
        if (!window)                                                                              \
            return stayed_native(lg_pmpi.plain(UNWRAP arguments, handle));                        \
        return carry(window, &(struct call){__VA_ARGS__}, nullptr);                               \
    }                                                                                             \
                                                                                                  \
    int lg_MPI_##requesting(UNWRAP parameters, MPI_Win handle, MPI_Request *request)              \
    {                                                                                             \
        const struct lg_mpi_window *window = lg_mpi_window_find(handle);                          \
                                                                                                  \
        if (!window)                                                                              \
            return lg_mpi_native_request(                                                         \
                stayed_native(lg_pmpi.requesting(UNWRAP arguments, handle, request)));            \
        if (!request)                                                                             \
            return lg_mpi_window_raise(window, lg_mpi_error(MPI_ERR_ARG, "the request is NULL")); \
        return carry(window, &(struct call){__VA_ARGS__}, request);                               \
    }

/* clang-format off */
#define ORIGIN_PARAMETERS(Count) const void *data, Count data_count, MPI_Datatype data_type
#define RESULT_PARAMETERS(Count) void *result, Count result_count, MPI_Datatype result_type
#define TARGET_PARAMETERS(Count) int rank, MPI_Aint displacement, Count count, MPI_Datatype type
#define ORIGIN data, data_count, data_type
#define RESULT result, result_count, result_type
#define TARGET rank, displacement, count, type

#define DEFINE_ALL(suffix, Count) \
    DEFINE_PAIR(Put##suffix, Rput##suffix, \
                (ORIGIN_PARAMETERS(Count), TARGET_PARAMETERS(Count)), (ORIGIN, TARGET), \
                LG_WINDOW_PUT, {ORIGIN}, {}, TARGET, MPI_OP_NULL) \
    DEFINE_PAIR(Get##suffix, Rget##suffix, \
                (RESULT_PARAMETERS(Count), TARGET_PARAMETERS(Count)), (RESULT, TARGET), \
                LG_WINDOW_GET, {}, {RESULT}, TARGET, MPI_OP_NULL) \
    DEFINE_PAIR(Accumulate##suffix, Raccumulate##suffix, \
                (ORIGIN_PARAMETERS(Count), TARGET_PARAMETERS(Count), MPI_Op op), \
                (ORIGIN, TARGET, op), LG_WINDOW_ACCUMULATE, {ORIGIN}, {}, TARGET, op) \
    DEFINE_PAIR(Get_accumulate##suffix, Rget_accumulate##suffix, \
                (ORIGIN_PARAMETERS(Count), RESULT_PARAMETERS(Count), TARGET_PARAMETERS(Count), \
                 MPI_Op op), \
                (ORIGIN, RESULT, TARGET, op), LG_WINDOW_FETCH, {ORIGIN}, {RESULT}, TARGET, op)

DEFINE_ALL(, int)
LG_MPI_IF_LARGE(DEFINE_ALL(_c, MPI_Count))
/* clang-format on */

int lg_MPI_Fetch_and_op(const void *data, void *result, MPI_Datatype type, int rank,
                        MPI_Aint displacement, MPI_Op op, MPI_Win handle)
{
    const struct lg_mpi_window *window = lg_mpi_window_find(handle);
    const struct call call = {
        LG_WINDOW_FETCH, {data, 1, type}, {result, 1, type}, rank, displacement, 1, type, op};

    if (!window)
        return stayed_native(
            lg_pmpi.Fetch_and_op(data, result, type, rank, displacement, op, handle));
    return carry(window, &call, nullptr);
}

static bool is_integer(uint32_t element)
{
    return (element >= LUGGER_INT8 && element <= LUGGER_UINT64) || element == LG_INT128;
}

static int compare_and_swap(const struct lg_mpi_window *window, const void *desired,
                            const void *expected, void *result, MPI_Datatype datatype, int rank,
                            MPI_Aint displacement)
{
    char both[2 * LG_ELEMENT_MOST];
    struct lg_mpi_type *type;
    int rc = lg_mpi_type_find(datatype, &type);

    if (rc)
        return rc;
    if (type->element != datatype || !is_integer(element_of(type)))
        return lg_mpi_error(MPI_ERR_TYPE, "a compare-and-swap needs a predefined integer, logical "
                                          "or byte type");
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (!desired || !expected || !result)
        return lg_mpi_error(MPI_ERR_BUFFER, "a buffer of the compare-and-swap is NULL");
    memcpy(both, desired, type->size);
    memcpy(both + type->size, expected, type->size);

    const struct lg_access access = {{.verb = LG_WINDOW_SWAP},
                                     rank,
                                     displacement,
                                     {.bytes = type->size},
                                     lg_contiguous(both, 2 * type->size),
                                     lg_contiguous(result, type->size)};

    return start(window, &access, nullptr);
}

int lg_MPI_Compare_and_swap(const void *desired, const void *expected, void *result,
                            MPI_Datatype type, int rank, MPI_Aint displacement, MPI_Win handle)
{
    const struct lg_mpi_window *window = lg_mpi_window_find(handle);

    if (!window)
        return stayed_native(
            lg_pmpi.Compare_and_swap(desired, expected, result, type, rank, displacement, handle));
    return lg_mpi_window_raise(
        window, compare_and_swap(window, desired, expected, result, type, rank, displacement));
}
