/* lugger.h: collectives. */
#include "client/api/check.h"
#include "client/collective.h"

/* Where a nonblocking call's request goes. The blocking forms have none. */
struct form {
    bool blocks;
    lugger_request_t **request;
};

#define BLOCKING ((struct form){.blocks = true})
#define NONBLOCKING(place) ((struct form){.request = (place)})

static int check_form(const lugger_t *job, struct form form)
{
    return lg_check_job(job)
               ?: form.blocks ? 0
                              : lg_check_given(form.request, "the place for the request");
}

static int begin(lugger_t *job, struct form form, const struct lg_collective *collective)
{
    if (form.blocks)
        return lg_collective_run(&job->world, collective);
    struct lg_loan *loan;
    const int rc = lg_collective_start(&job->world, collective, &loan);

    *form.request = nullptr;
    if (rc || !loan)
        return rc;
    if (!(*form.request = lg_request_new(job))) /* The call has begun, and others depend on it. */
        return lg_job_fail(job);
    (*form.request)->kind = LG_REQUEST_COLLECTIVE;
    (*form.request)->loan = loan;
    return 0;
}

static int barrier(lugger_t *job, struct form form)
{
    return check_form(job, form)
               ?: begin(job, form, &(struct lg_collective){.call.kind = LG_CALL_BARRIER});
}

static int broadcast(lugger_t *job, struct form form, void *data, uint64_t bytes, int32_t root)
{
    const struct lg_collective collective = {
        .call = {.kind = LG_CALL_BROADCAST, .root = root, .bytes = bytes},
        .in = lg_contiguous(data, bytes),
        .out = lg_contiguous(data, bytes)};
    const int rc = check_form(job, form) ?: lg_check_rank(job, root) ?: lg_check_data(data, bytes);

    return rc ?: begin(job, form, &collective);
}

static int check_kernel(uint64_t count, int32_t type, int32_t op)
{
    if (type < LUGGER_INT8 || type > LUGGER_DOUBLE_COMPLEX)
        return LG_REFUSE("%d is none of the element types in lugger.h", type);
    if (op >= LUGGER_REPLACE || !lg_reduce_defined((uint32_t)type, (uint32_t)op))
        return LG_REFUSE("operation %d does not reduce elements of type %d", op, type);
    if (count > INT64_MAX / lg_type_bytes((uint32_t)type))
        return LG_REFUSE("%" PRIu64 " elements do not fit in the address space", count);
    return 0;
}

/* `call` has its kind and its root. */
static int reduce(lugger_t *job, struct form form, struct lg_call call, const void *in, void *out,
                  uint64_t count, int32_t type, int32_t op)
{
    int rc = check_form(job, form) ?: lg_check_rank(job, call.root) ?: check_kernel(count, type, op);

    if (rc)
        return rc;
    call.type = (uint8_t)type;
    call.op = (uint8_t)op;
    call.bytes = count * lg_type_bytes(call.type);

    const bool has_result = call.kind == LG_CALL_ALLREDUCE || call.root == job->world.rank;
    const struct lg_collective collective = {.call = call,
                                             .in = lg_contiguous(in, call.bytes),
                                             .out =
                                                 lg_contiguous(out, has_result ? call.bytes : 0)};

    rc = lg_check_data(in, call.bytes) ?: lg_check_data(out, collective.out.bytes);
    return rc ?: begin(job, form, &collective);
}

static int allgather(lugger_t *job, struct form form, const void *mine, void *all, uint64_t bytes)
{
    struct lg_collective collective = {.call = {.kind = LG_CALL_ALLGATHER, .bytes = bytes},
                                       .in = lg_contiguous(mine, bytes)};
    const int rc = check_form(job, form) ?: lg_check_data(mine, bytes);
    uint64_t total;

    if (rc)
        return rc;
    if (ckd_mul(&total, bytes, job->world.size))
        total = UINT64_MAX;
    collective.out = lg_contiguous(all, total);
    return lg_check_data(all, total) ?: begin(job, form, &collective);
}

/* Fills in the table, and the call's sizes. */
static int list_parts(int32_t size, const uint64_t *bytes, const uint64_t *offsets,
                      struct lg_part *parts, struct lg_collective *collective)
{
    for (int32_t rank = 0; rank < size; rank++) {
        const uint64_t at = offsets ? offsets[rank] : collective->call.bytes;

        if ((at | bytes[rank] | collective->call.bytes) > INT64_MAX)
            return LG_REFUSE("the part of rank %d does not fit in the address space", rank);
        parts[rank] = (struct lg_part){(int64_t)at, bytes[rank]};
        collective->call.bytes += bytes[rank];
        collective->out.bytes = lg_max(collective->out.bytes, bytes[rank] ? at + bytes[rank] : 0);
    }
    return 0;
}

static int allgatherv(lugger_t *job, struct form form, const void *mine, void *all,
                      const uint64_t *bytes, const uint64_t *offsets)
{
    int rc = check_form(job, form) ?: lg_check_given(bytes, "the array of lengths");

    if (rc || (rc = lg_check_data(mine, bytes[job->world.rank])))
        return rc;
    struct lg_collective collective = {.call.kind = LG_CALL_ALLGATHER,
                                       .in = lg_contiguous(mine, bytes[job->world.rank]),
                                       .out = lg_contiguous(all, 0)};
    struct lg_part *parts = lg_collective_add_parts(&job->world, &collective);

    if (!parts)
        return LUGGER_ERR_JOB_FAILED;
    rc = list_parts(job->world.size, bytes, offsets, parts, &collective)
             ?: lg_check_data(all, collective.out.bytes);
    if (rc)
        lg_collective_drop_parts(&job->world, &collective);
    return rc ?: begin(job, form, &collective);
}

int32_t lugger_barrier(lugger_t *job)
{
    return barrier(job, BLOCKING);
}

int32_t lugger_ibarrier(lugger_t *job, lugger_request_t **request)
{
    return barrier(job, NONBLOCKING(request));
}

int32_t lugger_broadcast(lugger_t *job, void *data, uint64_t bytes, int32_t root)
{
    return broadcast(job, BLOCKING, data, bytes, root);
}

int32_t lugger_ibroadcast(lugger_t *job, void *data, uint64_t bytes, int32_t root,
                          lugger_request_t **request)
{
    return broadcast(job, NONBLOCKING(request), data, bytes, root);
}

int32_t lugger_reduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                      int32_t op, int32_t root)
{
    return reduce(job, BLOCKING, (struct lg_call){LG_CALL_REDUCE, .root = root}, in, out, count,
                  type, op);
}

int32_t lugger_ireduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                       int32_t op, int32_t root, lugger_request_t **request)
{
    return reduce(job, NONBLOCKING(request), (struct lg_call){LG_CALL_REDUCE, .root = root}, in,
                  out, count, type, op);
}

int32_t lugger_allreduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                         int32_t op)
{
    return reduce(job, BLOCKING, (struct lg_call){.kind = LG_CALL_ALLREDUCE}, in, out, count, type,
                  op);
}

int32_t lugger_iallreduce(lugger_t *job, const void *in, void *out, uint64_t count, int32_t type,
                          int32_t op, lugger_request_t **request)
{
    return reduce(job, NONBLOCKING(request), (struct lg_call){.kind = LG_CALL_ALLREDUCE}, in, out,
                  count, type, op);
}

int32_t lugger_allgather(lugger_t *job, const void *mine, void *all, uint64_t bytes)
{
    return allgather(job, BLOCKING, mine, all, bytes);
}

int32_t lugger_iallgather(lugger_t *job, const void *mine, void *all, uint64_t bytes,
                          lugger_request_t **request)
{
    return allgather(job, NONBLOCKING(request), mine, all, bytes);
}

int32_t lugger_allgatherv(lugger_t *job, const void *mine, void *all, const uint64_t *bytes,
                          const uint64_t *offsets)
{
    return allgatherv(job, BLOCKING, mine, all, bytes, offsets);
}

int32_t lugger_iallgatherv(lugger_t *job, const void *mine, void *all, const uint64_t *bytes,
                           const uint64_t *offsets, lugger_request_t **request)
{
    return allgatherv(job, NONBLOCKING(request), mine, all, bytes, offsets);
}
