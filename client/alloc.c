/* Memory for the program, from the shared heap. */
#include "client/job.h"

#include <inttypes.h>

#define MAGIC UINT64_C(0x636f6c6c61676c)

/* In the line before the memory. */
struct label {
    lg_ref next; /* The heap's. */
    uint64_t bytes;
    _Atomic uint64_t magic;
};

int32_t lugger_alloc(lugger_t *job, uint64_t bytes, void **memory)
{
    struct label *label;
    lg_ref ref;

    if (!job || !memory)
        return lg_fail(lg_last_error(), EINVAL, "the job or the place for the memory is NULL");
    if (bytes > LG_HEAP_MOST_BYTES ||
        !(ref = lg_heap_alloc(job->node.heap, LG_LINE + lg_max(bytes, 1))))
        return lg_fail(lg_last_error(), ENOMEM,
                       "the shared heap has no room for %" PRIu64 " bytes; raise --heap-size",
                       bytes);
    label = lg_at(job->node.heap, ref);
    label->bytes = LG_LINE + lg_max(bytes, 1);
    lg_store(&label->magic, MAGIC ^ ref);
    atomic_fetch_add_explicit(&job->allocations, 1, memory_order_relaxed);
    *memory = (char *)label + LG_LINE;
    return 0;
}

bool lg_session_owns(struct lugger *job, const void *memory)
{
    return (uintptr_t)memory - (uintptr_t)job->node.heap - LG_LINE <
           job->node.shape.bytes - LG_LINE;
}

int32_t lugger_free(lugger_t *job, void *memory)
{
    if (!memory)
        return 0;
    if (job && lg_session_owns(job, memory) && (uintptr_t)memory % LG_LINE == 0) {
        struct label *label = (struct label *)((char *)memory - LG_LINE);
        lg_ref ref = lg_ref_of(job->node.heap, label);
        uint64_t magic = MAGIC ^ ref;

        if (atomic_compare_exchange_strong_explicit(&label->magic, &magic, 0, memory_order_relaxed,
                                                    memory_order_relaxed)) {
            lg_heap_free(job->node.heap, ref, label->bytes);
            atomic_fetch_sub_explicit(&job->allocations, 1, memory_order_relaxed);
            return 0;
        }
    }
    return lg_fail(lg_last_error(), EINVAL,
                   "%p is not from this job's lugger_alloc(), or has been freed already", memory);
}
