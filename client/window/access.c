/* Checks an operation's epoch and range, and chooses who carries it out. */
#include "client/window/state.h"

#include <inttypes.h>

static inline bool locate(const struct lugger_window *window, struct lg_target *target,
                          const struct lg_access *access, uint64_t *offset)
{
    /* P6, pairs with P5: the unit is known once the size is. */
    uint64_t bytes = atomic_load_explicit(&target->bytes, memory_order_acquire);
    int64_t start;

    return !ckd_mul(&start, access->displacement, (int64_t)lg_load(&target->unit)) &&
           !ckd_add((int64_t *)offset, start, (int64_t)access->target.address) &&
           lg_window_fits(bytes, *offset, lg_window_layout(window, &access->target),
                          access->target.bytes);
}

/* The smallest part would not hold it, but the target's may. */
static __attribute__((noinline)) int locate_again(struct lugger_window *window,
                                                  struct lg_target *target,
                                                  const struct lg_access *access, uint64_t *offset)
{
    int rc = target->part ? 0 : lg_far_describe(window, target);

    if (rc || locate(window, target, access, offset))
        return rc;
    return lg_fail(lg_last_error(), ERANGE,
                   "%" PRIu64 " bytes at displacement %" PRId64 " lie outside the window of rank "
                   "%d, which has %" PRIu64 " bytes and a displacement unit of %u",
                   access->target.bytes, access->displacement, target->rank,
                   lg_load(&target->bytes), lg_load(&target->unit));
}

static inline int apply_mapped(struct lugger_window *window, struct lg_target *target,
                               const struct lg_access *access, uint64_t offset)
{
    const bool atomic = lg_window_is_atomic(access->action);
    int rc;

    if (atomic && (rc = lg_near_guard(window->comm.job, target->part)))
        return rc;
    lg_window_apply_here(access->action, target->mapped + offset, access->target.bytes,
                         (const void *)(uintptr_t)access->input.address,
                         (void *)(uintptr_t)access->result.address);
    if (atomic)
        lg_near_unguard(window->comm.job, target->part);
    return 0;
}

int lg_window_access(struct lugger_window *window, const struct lg_access *access,
                     struct lugger_request **request)
{
    struct lg_target *target = lg_target_find(window, access->rank);
    uint64_t offset = (uint64_t)access->displacement + access->target.address;
    int rc;

    if (request)
        *request = nullptr;
    if (lg_unlikely(!target || (lg_load(&window->epoch) < LG_EPOCH_UNCHECKED_ALL &&
                                lg_target_hold(target) < LG_HOLD_UNSENT)) &&
        (rc = lg_epoch_open(window, access->rank, &target)))
        return rc;
    if (!access->target.bytes)
        return 0;
    if (!window->dynamic && lg_unlikely(!locate(window, target, access, &offset)) &&
        (rc = locate_again(window, target, access, &offset)))
        return rc;
    if (access->action.verb == LG_WINDOW_PUT && !window->threaded)
        lg_store(&window->stored, true);
    if (target->mapped && !(access->target.layout | access->input.layout | access->result.layout) &&
        (access->target.bytes <= LG_PAYLOAD_MOST || !lg_window_is_atomic(access->action)))
        return apply_mapped(window, target, access, offset);
    return target->part ? lg_near_access(window, target, access, offset)
                        : lg_far_access(window, target, access, offset, request);
}
