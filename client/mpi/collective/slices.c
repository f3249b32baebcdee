/* The collectives that a node makes as one: MPI's arguments as a struct lg_collective. */
#include "client/mpi/collective/collective.h"

#include "client/mpi/reduction.h"

#include <stdlib.h>

/* A call that is ready to go. */
struct prepared {
    struct lg_collective is;
    struct lg_mpi_type *types[2];
    struct detour *detour;
};

/* A result that would overwrite input which is still needed goes here first. */
struct detour {
    struct lg_loan *loan;
    struct lg_buffer to;
    alignas(LG_ELEMENT_MOST / 2) char data[];
};

static int end_detour(struct detour *detour, int rc)
{
    if (detour && !rc)
        lg_mpi_unpack(&detour->to, detour->data, detour->to.bytes);
    free(detour);
    return lg_mpi_result(rc);
}

static const struct lg_mpi_request_kind detour_kind;

static struct lg_loan *loan_of(const struct lg_mpi_request *request)
{
    return request->kind == &detour_kind ? ((struct detour *)request->state)->loan : request->state;
}

static bool is_done(const struct lg_mpi_request *request)
{
    return lg_collective_is_done(&request->comm->core, loan_of(request));
}

static void attend(struct lg_mpi_request *request)
{
    /* It fails only with the job, which the wait that follows reports. */
    lg_collective_attend(&request->comm->core, loan_of(request));
}

static int finish(struct lg_mpi_request *request)
{
    return end_detour(request->kind == &detour_kind ? request->state : nullptr,
                      lg_collective_finish(&request->comm->core, loan_of(request)));
}

static const struct lg_mpi_request_kind direct_kind = {
    .is_done = is_done, .attend = attend, .finish = finish};
static const struct lg_mpi_request_kind detour_kind = {
    .is_done = is_done, .attend = attend, .finish = finish};

static int start(const struct lg_mpi_call *call, const struct prepared *prepared)
{
    struct lg_loan *loan;
    const int rc = lg_collective_start(&call->comm->core, &prepared->is, &loan);

    if (rc || !loan) {
        *call->request = rc ? MPI_REQUEST_NULL : lg_mpi_done_handle;
        return end_detour(prepared->detour, rc);
    }
    struct lg_mpi_request *request = lg_mpi_request_new(call->comm, prepared->types[0]);

    if (!request)
        lg_mpi_abort("no memory for the request of a collective");
    request->types[1] = lg_mpi_type_hold(prepared->types[1]);
    request->kind = prepared->detour ? &detour_kind : &direct_kind;
    request->state = prepared->detour ? (void *)prepared->detour : loan;
    if (prepared->detour)
        prepared->detour->loan = loan;
    *call->request = request->handle;
    return MPI_SUCCESS;
}

static int carry(const struct lg_mpi_call *call, struct prepared *prepared)
{
    lg_mpi_count(call->kind, LG_ROUTE_CARRIED, prepared->is.in.bytes);
    if (call->request)
        return start(call, prepared);
    return end_detour(prepared->detour, lg_collective_run(&call->comm->core, &prepared->is));
}

static struct prepared prepare(struct lg_call what, const struct lg_mpi_data *in,
                               const struct lg_mpi_data *out)
{
    return (struct prepared){.is = {.call = what, .in = in->buffer, .out = out->buffer},
                             .types = {in->type, out->type}};
}

static int carry_plain(const struct lg_mpi_call *call, struct lg_call what,
                       const struct lg_mpi_data *in, const struct lg_mpi_data *out)
{
    const int rc = lg_mpi_route(call, what.kind, what.bytes);

    if (rc)
        return rc;
    struct prepared prepared = prepare(what, in, out);

    return carry(call, &prepared);
}

int lg_mpi_barrier(const struct lg_mpi_call *call)
{
    return lg_mpi_route(call, LG_CALL_BARRIER, 0)
               ?: carry(call, &(struct prepared){.is.call.kind = LG_CALL_BARRIER});
}

int lg_mpi_bcast(const struct lg_mpi_call *call, const struct lg_mpi_parts *buffer, int root)
{
    struct lg_mpi_data data;
    int rc = lg_mpi_check_root(call, root);

    if (rc || (rc = lg_mpi_check_data(buffer->address, buffer->count, buffer->type, &data)))
        return rc;
    const struct lg_call what = {
        .kind = LG_CALL_BROADCAST, .root = root, .bytes = data.buffer.bytes};

    return carry_plain(call, what, &data, &data);
}

/* What lugger has no kernel for goes to the library, and so does what is in error. */
static int choose_kernel(const struct lg_mpi_call *call, MPI_Datatype type, MPI_Op op,
                         struct lg_call *what)
{
    what->op = (uint8_t)lg_mpi_reduction_op(op);
    if (!what->op || what->op == LUGGER_REPLACE || what->op == LUGGER_NO_OP)
        return lg_mpi_stay_native(call, LG_ROUTE_USER_OP);
    what->type = (uint8_t)lg_mpi_reduction_type_for(type, what->op);
    return what->type ? MPI_SUCCESS : lg_mpi_stay_native(call, LG_ROUTE_DATATYPE);
}

static int reduce(const struct lg_mpi_call *call, struct lg_call what, const void *in,
                  const struct lg_mpi_parts *out, MPI_Op op)
{
    const bool has_result = what.kind == LG_CALL_ALLREDUCE || what.root == call->comm->core.rank;
    struct lg_mpi_data input, output = {};
    int rc = choose_kernel(call, out->type, op, &what);

    if (!rc && has_result)
        rc = lg_mpi_check_data(out->address, out->count, out->type, &output);
    if (rc || (rc = lg_mpi_check_data(in == MPI_IN_PLACE && has_result ? out->address : in,
                                      out->count, out->type, &input)))
        return rc;
    what.bytes = input.buffer.bytes;
    return carry_plain(call, what, &input, &output);
}

int lg_mpi_reduce(const struct lg_mpi_call *call, const void *in, const struct lg_mpi_parts *out,
                  MPI_Op op, int root)
{
    const int rc = lg_mpi_check_root(call, root);

    return rc ? rc
              : reduce(call, (struct lg_call){.kind = LG_CALL_REDUCE, .root = root}, in, out, op);
}

int lg_mpi_allreduce(const struct lg_mpi_call *call, const void *in, const struct lg_mpi_parts *out,
                     MPI_Op op)
{
    return reduce(call, (struct lg_call){.kind = LG_CALL_ALLREDUCE}, in, out, op);
}

static int route_parts(const struct lg_mpi_call *call, enum lg_call_kind kind,
                       const struct lg_mpi_data *whole)
{
    return lg_mpi_route(call, kind, whole->buffer.bytes / (uint64_t)call->comm->core.size);
}

/* Describes the parts of `whole`, from lg_mpi_check_whole(), in the call. */
static int list_parts(const struct lg_mpi_call *call, const struct lg_mpi_parts *parts,
                      const struct lg_mpi_data *whole, struct lg_collective *collective)
{
    struct lg_comm *comm = &call->comm->core;
    const struct lg_mpi_type *type = whole->type;

    if (!parts->counts.width) {
        collective->call.bytes = (uint64_t)parts->count * type->size;
        return MPI_SUCCESS;
    }
    struct lg_part *table = lg_collective_add_parts(comm, collective);

    if (!table)
        return lg_mpi_failure(-ECONNABORTED);
    collective->call.bytes = whole->buffer.bytes;
    for (int64_t rank = 0, next = 0; rank < comm->size; rank++) {
        const int64_t count = lg_mpi_array_at(parts->counts, (int)rank);
        const int64_t at =
            parts->displacements.width ? lg_mpi_array_at(parts->displacements, (int)rank) : next;

        table[rank] = (struct lg_part){at * type->extent, (uint64_t)count * type->size};
        next += count;
    }
    return MPI_SUCCESS;
}

static int check_match(uint64_t sent, uint64_t expected)
{
    if (lg_likely(sent == expected))
        return MPI_SUCCESS;
    return lg_mpi_error(sent > expected ? MPI_ERR_TRUNCATE : MPI_ERR_COUNT,
                        "this rank gives %llu bytes to a collective that takes %llu from it",
                        (unsigned long long)sent, (unsigned long long)expected);
}

int lg_mpi_allgather(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                     const struct lg_mpi_parts *out)
{
    struct lg_mpi_data whole, place, mine;
    int rc = lg_mpi_check_whole(call, out, &whole);

    if (rc || (rc = lg_mpi_part(out, call->comm->core.rank, &place)))
        return rc;
    mine = place;
    if (in->address != MPI_IN_PLACE && ((rc = lg_mpi_part(in, 0, &mine)) ||
                                        (rc = check_match(mine.buffer.bytes, place.buffer.bytes))))
        return rc;
    if ((rc = route_parts(call, LG_CALL_ALLGATHER, &whole)))
        return rc;
    struct prepared prepared = prepare((struct lg_call){.kind = LG_CALL_ALLGATHER}, &mine, &whole);

    rc = list_parts(call, out, &whole, &prepared.is);
    return rc ? rc : carry(call, &prepared);
}

/* The result would land on parts that later slices have yet to read. */
static void add_detour(struct prepared *prepared)
{
    struct lg_buffer *out = &prepared->is.out;

    prepared->detour = malloc(sizeof(struct detour) + out->bytes);
    if (!prepared->detour)
        lg_mpi_abort("no memory for the result of a reduce-scatter in place");
    prepared->detour->to = *out;
    *out = lg_contiguous(prepared->detour->data, out->bytes);
}

int lg_mpi_reduce_scatter(const struct lg_mpi_call *call, const struct lg_mpi_parts *in, void *out,
                          MPI_Op op)
{
    struct lg_call what = {.kind = LG_CALL_REDUCE_SCATTER};
    struct lg_mpi_parts source = *in;
    struct lg_mpi_data whole, mine;
    int rc = choose_kernel(call, in->type, op, &what);

    if (in->address == MPI_IN_PLACE)
        source.address = out;
    if (rc || (rc = lg_mpi_check_whole(call, &source, &whole)))
        return rc;
    rc = lg_mpi_check_data(
        out, in->counts.width ? lg_mpi_array_at(in->counts, call->comm->core.rank) : in->count,
        in->type, &mine);
    if (rc || (rc = route_parts(call, what.kind, &whole)))
        return rc;
    struct prepared prepared = prepare(what, &whole, &mine);

    rc = list_parts(call, &source, &whole, &prepared.is);
    if (!rc && source.address == out)
        add_detour(&prepared);
    return rc ? rc : carry(call, &prepared);
}

int lg_mpi_alltoall(const struct lg_mpi_call *call, const struct lg_mpi_parts *in,
                    const struct lg_mpi_parts *out)
{
    const struct lg_spread *spread = lg_collective_spread(&call->comm->core);
    struct lg_mpi_data input, output;
    int rc = spread ? lg_mpi_check_whole(call, out, &output) : lg_mpi_failure(-ECONNABORTED);

    if (rc || !spread)
        return rc;
    input = output;
    if (in->address != MPI_IN_PLACE &&
        ((rc = lg_mpi_check_whole(call, in, &input)) ||
         (rc = check_match(input.buffer.bytes, output.buffer.bytes))))
        return rc;
    const struct lg_call what = {.kind = LG_CALL_ALLTOALL,
                                 .bytes = (uint64_t)out->count * output.type->size};

    if (!lg_alltoall_fits(what.bytes, spread))
        return lg_mpi_route(call, what.kind, what.bytes) ?: lg_mpi_with_all(call, in, out);
    return carry_plain(call, what, &input, &output);
}
