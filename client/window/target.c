/* The table of the targets that a rank has touched, and how it reaches each. */
#include "client/window/state.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_BITS 2

int lg_window_no_memory(void)
{
    return lg_fail(lg_last_error(), ENOMEM,
                   "no memory is left for a window; if the node has some, raise --heap-size");
}

int lg_window_fault(int code, int32_t rank)
{
    if (code == -ERANGE)
        return lg_fail(lg_last_error(), ERANGE,
                       "an access lies outside the memory that rank %d has in the window", rank);
    errno = -code;
    return lg_fail(lg_last_error(), EFAULT,
                   "cannot access the window of rank %d, or the buffer for its data: %m", rank);
}

static void insert(struct lg_targets *table, struct lg_target *target)
{
    uint32_t i = lg_target_home(table, target->rank);

    while (lg_load(&table->slots[i]))
        i = (i + 1) & ((1U << table->bits) - 1);
    atomic_store_explicit(&table->slots[i], target, memory_order_release); /* P1, pairs with P2 */
    table->count++;
}

static int grow(struct lugger_window *window)
{
    struct lg_targets *smaller = lg_load(&window->targets);
    const uint32_t bits = smaller ? smaller->bits + 1 : FIRST_BITS;
    struct lg_targets *table = calloc(1, sizeof(*table) + (sizeof(table->slots[0]) << bits));

    if (!table)
        return lg_window_no_memory();
    table->smaller = smaller;
    table->bits = bits;
    for (uint32_t i = 0; smaller && i < 1U << smaller->bits; i++)
        if (lg_load(&smaller->slots[i]))
            insert(table, lg_load(&smaller->slots[i]));
    atomic_store_explicit(&window->targets, table, memory_order_release); /* P1, pairs with P2 */
    return 0;
}

int lg_targets_start(struct lugger_window *window)
{
    return grow(window);
}

struct lg_target *lg_target_next(struct lugger_window *window, uint32_t *position)
{
    struct lg_targets *table = lg_load(&window->targets);
    struct lg_target *target = nullptr;

    while (table && !target && *position < 1U << table->bits)
        target = lg_load(&table->slots[(*position)++]);
    return target;
}

void lg_targets_end(struct lugger_window *window)
{
    struct lg_target *target;

    for (uint32_t position = 0; (target = lg_target_next(window, &position)); free(target)) {
        if (!target->receipts)
            continue;
        target->receipts->context = 0;
        lg_heap_free(window->heap, lg_ref_of(window->heap, target->receipts),
                     sizeof(*target->receipts));
    }
    for (struct lg_targets *table = lg_load(&window->targets), *smaller; table; table = smaller) {
        smaller = table->smaller;
        free(table);
    }
}

/* Whether the kernel lets this rank copy from and to the part's owner. */
static bool may_copy(struct lugger_window *window, const struct lg_window_part *part,
                     const struct lg_memory *memory)
{
    uint64_t context = 0;
    const uint64_t theirs = memory->heap_address + ((uintptr_t)part - (uintptr_t)window->heap);
    const struct iovec local = {&context, sizeof(context)};
    const struct iovec remote = {(void *)(uintptr_t)theirs, sizeof(context)};

    return window->comm.job->settings.copy == LG_COPY_AUTO &&
           process_vm_readv(memory->pid, &local, 1, &remote, 1, 0) == sizeof(context) &&
           context == window->comm.context;
}

/* For a target on this node. It stays far if only the engine reaches its memory. */
static void come_near(struct lugger_window *window, struct lg_target *target,
                      struct lg_window_part *part)
{
    const struct lg_window_memory *theirs = &part->memory;

    lg_store(&target->bytes, theirs->bytes);
    lg_store(&target->unit, theirs->unit);
    target->memory =
        (struct lg_memory){window->heap, part->heap_address,
                           part == window->part ? LG_WAY_SELF : LG_WAY_SYSCALL, part->pid, -1};
    if (theirs->bytes)
        target->mapped = lg_memory_map(&target->memory, theirs->address, theirs->bytes);
    if (part == window->part || target->mapped || (!theirs->bytes && !theirs->dynamic) ||
        may_copy(window, part, &target->memory))
        target->part = part;
}

static int reach(struct lugger_window *window, struct lg_target *target)
{
    const uint32_t member = lg_comm_member(&window->comm, target->rank);
    struct lg_window_part *part;
    lg_ref ref;

    lg_store(&target->bytes, window->least.bytes);
    lg_store(&target->unit, window->least.unit);
    if (lg_node_has(window->node, member) &&
        (part =
             lg_window_part_find(window->heap, &lg_window_state_of(window, target->rank)->windows,
                                 window->comm.context)))
        come_near(window, target, part);
    if (target->part)
        return 0;
    if (!(ref = lg_heap_alloc(window->heap, sizeof(*target->receipts))))
        return lg_window_no_memory();
    target->receipts = lg_at(window->heap, ref);
    *target->receipts = (struct lg_window_receipts){
        .context = window->comm.context,
        .origin = lg_comm_member(&window->comm, window->comm.rank),
        .target = member,
    };
    return 0;
}

int lg_target_touch(struct lugger_window *window, int32_t rank, struct lg_target **target)
{
    const struct lg_targets *table = lg_load(&window->targets);
    struct lg_target *made;
    int rc;

    if ((*target = lg_target_find(window, rank)))
        return 0;
    if (2 * table->count >= 1U << table->bits && (rc = grow(window)))
        return rc;
    if (!(made = calloc(1, sizeof(*made))))
        return lg_window_no_memory();
    made->rank = rank;
    if ((rc = reach(window, made))) {
        free(made);
        return rc;
    }
    insert(lg_load(&window->targets), *target = made);
    return 0;
}
