#include "core/collective/call.h"
#include "core/record.h"

#include <inttypes.h>
#include <stdio.h>

#define SLICE_BYTES (2 * LG_PAYLOAD_MOST)
#define WIDE_RANKS 4 /* A node with so many takes slices half as long, which stay in the cache. */
#define SLICE_LEAST_BYTES (32 * LG_KIB)
#define OPERANDS_BYTES (4 * LG_MIB) /* What a node's ranks together put in a slice. */

/* A slice takes at least this much of every member's part, since each is a copy of its own. */
#define GATHERED_PIECE_BYTES (4 * LG_KIB)
#define SCATTERED_PIECE_BYTES 256

#define ALLTOALL_PART_BYTES (32 * LG_KIB) /* Longer parts are quicker as messages. */
#define ALLTOALL_GATHERED_BYTES (32 * LG_KIB)

#define CALL_MOST_BYTES (UINT64_C(1) << 56)

static uint64_t slice_bytes(const struct lg_call *call, const struct lg_spread *spread)
{
    uint64_t bytes = spread->widest < WIDE_RANKS ? SLICE_BYTES : SLICE_BYTES / 2;

    if (lg_call_reduces(call))
        bytes = lg_min(bytes, lg_max(OPERANDS_BYTES / spread->widest, SLICE_LEAST_BYTES));
    if (call->kind == LG_CALL_ALLGATHER)
        return lg_max(bytes, spread->size * GATHERED_PIECE_BYTES);
    if (call->kind == LG_CALL_REDUCE_SCATTER)
        return lg_max(bytes, (uint64_t)spread->size * SCATTERED_PIECE_BYTES);
    return bytes;
}

uint64_t lg_call_slices(const struct lg_call *call, const struct lg_spread *spread)
{
    const uint64_t total =
        call->bytes * (lg_call_has_parts(call) && !call->varied ? spread->size : 1);

    if (call->kind == LG_CALL_BARRIER)
        return 1;
    if (lg_likely(total <= SLICE_LEAST_BYTES) || call->kind == LG_CALL_ALLTOALL)
        return total != 0;
    return (total - 1) / slice_bytes(call, spread) + 1;
}

bool lg_alltoall_is_gathered(uint64_t bytes, const struct lg_spread *spread)
{
    return spread->nodes == 1 ||
           (spread->nodes > 3 && bytes <= ALLTOALL_GATHERED_BYTES / spread->size / spread->size);
}

bool lg_alltoall_fits(uint64_t bytes, const struct lg_spread *spread)
{
    if (bytes > ALLTOALL_PART_BYTES || bytes > OPERANDS_BYTES / spread->size / spread->widest)
        return false;
    return spread->nodes <= LG_ALLTOALL_MOST_NODES || lg_alltoall_is_gathered(bytes, spread);
}

bool lg_call_is_valid(const struct lg_call *call, const struct lg_spread *spread)
{
    const bool multiplied = lg_call_has_parts(call) && !call->varied;

    if (call->kind >= LG_CALL_KINDS || (uint32_t)call->root >= spread->size ||
        call->bytes > CALL_MOST_BYTES / (multiplied ? spread->size : 1) ||
        (call->varied && !lg_call_has_parts(call)))
        return false;
    if (call->kind == LG_CALL_ALLTOALL)
        return lg_alltoall_fits(call->bytes, spread);
    return !lg_call_reduces(call) ||
           (lg_reduce_defined(call->type, call->op) && call->bytes % lg_call_unit(call) == 0);
}

const char *lg_call_describe(const struct lg_call *call, char text[LG_CALL_TEXT_BYTES])
{
    static const char *const names[LG_CALL_KINDS] = {
        "a barrier", "a broadcast",  "an allgather",    "an alltoall",
        "a reduce",  "an allreduce", "a reduce-scatter"};
    char root[24] = "", operation[40] = "";

    if (call->kind == LG_CALL_BARRIER || call->kind >= LG_CALL_KINDS)
        return call->kind == LG_CALL_BARRIER ? names[call->kind] : "an unknown call";
    if (call->kind == LG_CALL_BROADCAST || call->kind == LG_CALL_REDUCE)
        snprintf(root, sizeof(root), " with root %" PRId32, call->root);
    if (lg_call_reduces(call))
        snprintf(operation, sizeof(operation), " (type %u, operation %u)", call->type, call->op);
    snprintf(text, LG_CALL_TEXT_BYTES, "%s of %" PRIu64 " bytes%s%s", names[call->kind],
             call->bytes, root, operation);
    return text;
}
