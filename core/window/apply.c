/* What each one-sided operation does to the target's memory. */
#include "core/window/part.h"

#include <string.h>

/* Scattered or foreign memory is reduced in a copy of this size, which stays in the cache. */
#define SCRATCH_BYTES (24 * LG_KIB)

bool lg_window_action_is_valid(struct lg_window_action action, uint64_t bytes)
{
    if (action.verb == LG_WINDOW_SWAP)
        return bytes <= LG_ELEMENT_MOST;
    if (!lg_window_is_atomic(action))
        return true;
    return action.verb < LG_WINDOW_VERBS && lg_reduce_defined(action.type, action.op) &&
           bytes % lg_type_bytes(action.type) == 0;
}

static bool overwrites(struct lg_window_action action)
{
    return action.verb == LG_WINDOW_PUT ||
           (action.verb != LG_WINDOW_SWAP && lg_window_is_atomic(action) &&
            action.op == LUGGER_REPLACE);
}

/* A word moves in one access, so that a rank that polls it never sees half of it. */
static void move(void *to, const void *from, size_t bytes)
{
    if (bytes == 8)
        memmove(to, from, 8);
    else if (bytes == 4)
        memmove(to, from, 4);
    else
        memmove(to, from, bytes);
}

void lg_window_apply_here(struct lg_window_action action, void *target, size_t bytes,
                          const void *in, void *out)
{
    if (lg_window_fetches(action))
        move(out, target, bytes);
    if (overwrites(action)) {
        move(target, in, bytes);
    } else if (action.verb == LG_WINDOW_SWAP) {
        if (!memcmp(target, (const char *)in + bytes, bytes))
            move(target, in, bytes);
    } else if (lg_window_input_bytes(action, bytes)) {
        uint32_t element = lg_type_bytes(action.type);

        lg_reduce(action.type, action.op, target, target, in,
                  bytes == element ? 1 : bytes / element);
    }
}

static int reduce_in_copies(struct lg_window_action action, const struct lg_memory *memory,
                            const struct lg_buffer *target, uint64_t skip, size_t bytes,
                            const char *in, char *out)
{
    alignas(LG_LINE) char scratch[SCRATCH_BYTES];
    const size_t element = lg_type_bytes(action.type);
    int rc = 0;

    for (size_t done = 0, step; !rc && done < bytes; done += step) {
        char *old = action.verb == LG_WINDOW_FETCH ? out + done : scratch;

        step = lg_window_cut(action, bytes - done, SCRATCH_BYTES);
        if ((rc = lg_memory_read(memory, target, skip + done, old, step)))
            break;
        lg_reduce(action.type, action.op, scratch, old, in + done, step / element);
        rc = lg_memory_write(memory, target, skip + done, scratch, step);
    }
    return rc;
}

int lg_window_apply(struct lg_window_action action, const struct lg_memory *memory,
                    const struct lg_buffer *target, uint64_t skip, size_t bytes, const void *in,
                    void *out)
{
    const bool swaps = action.verb == LG_WINDOW_SWAP;
    void *mapped = target->layout ? nullptr : lg_memory_map(memory, target->address + skip, bytes);
    int rc = 0;

    if (mapped) {
        lg_window_apply_here(action, mapped, bytes, in, out);
        return 0;
    }
    if (!swaps && !overwrites(action) && lg_window_input_bytes(action, bytes))
        return reduce_in_copies(action, memory, target, skip, bytes, in, out);
    if (lg_window_fetches(action))
        rc = lg_memory_read(memory, target, skip, out, bytes);
    if (!rc && (overwrites(action) || (swaps && !memcmp(out, (const char *)in + bytes, bytes))))
        rc = lg_memory_write(memory, target, skip, in, bytes);
    return rc;
}
