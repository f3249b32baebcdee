#include "core/heap.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAGE_LINES 64
#define KEPT_MOST_BYTES (64 * LG_MIB)

/* Classes hold 1, 2, 3, 4, 6, 8, 12, 16... lines. */
static unsigned class_of(uint64_t bytes)
{
    uint64_t last = bytes ? (bytes - 1) / LG_LINE : 0;
    unsigned octave;

    if (last < 2)
        return (unsigned)last;
    octave = 63 - (unsigned)__builtin_clzll(last);
    return 2 * octave + (unsigned)(last >> (octave - 1) & 1);
}

static uint64_t lines_of(unsigned class)
{
    return class < 2 ? class + 1 : (UINT64_C(3) + class % 2) << (class / 2 - 1);
}

uint64_t lg_heap_capacity(uint64_t bytes)
{
    return lines_of(class_of(bytes)) * LG_LINE;
}

void lg_heap_init(struct lg_heap *heap, uint64_t bytes, uint64_t reserved_bytes)
{
    heap->lines = lg_min(bytes, LG_HEAP_MOST_BYTES) / LG_LINE;
    lg_store(&heap->used_lines, lg_round_up(reserved_bytes, LG_LINE) / LG_LINE);
}

static uint64_t changed(uint64_t top, lg_ref ref)
{
    return ((top >> 32) + 1) << 32 | ref;
}

void lg_stack_push(struct lg_heap *heap, struct lg_stack *stack, lg_ref ref)
{
    uint64_t top = lg_load(&stack->top);

    do
        lg_store((_Atomic lg_ref *)lg_at(heap, ref), (lg_ref)top);
    /* H1, pairs with H2: the last user has finished with the object. */
    while (!atomic_compare_exchange_weak_explicit(&stack->top, &top, changed(top, ref),
                                                  memory_order_release, memory_order_relaxed));
}

/* Another thread may have popped the object and be writing it. The count then fails the pop. */
__attribute__((no_sanitize("thread"))) static lg_ref next_of(struct lg_heap *heap, lg_ref ref)
{
    return *(volatile lg_ref *)lg_at(heap, ref);
}

lg_ref lg_stack_pop(struct lg_heap *heap, struct lg_stack *stack)
{
    /* H2, here and below, pairs with H1. */
    uint64_t top = atomic_load_explicit(&stack->top, memory_order_acquire);

    while (lg_heap_holds(heap, (lg_ref)top, LG_LINE))
        if (atomic_compare_exchange_weak_explicit(&stack->top, &top,
                                                  changed(top, next_of(heap, (lg_ref)top)),
                                                  memory_order_acquire, memory_order_acquire))
            return (lg_ref)top;
    return 0;
}

static lg_ref carve(struct lg_heap *heap, uint64_t lines)
{
    uint64_t used = lg_load(&heap->used_lines), start;

    do {
        start = lines >= PAGE_LINES ? lg_round_up(used, PAGE_LINES) : used;
        if (start + lines > heap->lines)
            return 0;
    } while (!atomic_compare_exchange_weak_explicit(&heap->used_lines, &used, start + lines,
                                                    memory_order_relaxed, memory_order_relaxed));
    return (lg_ref)start;
}

lg_ref lg_heap_alloc(struct lg_heap *heap, uint64_t bytes)
{
    unsigned class = class_of(bytes);
    uint64_t capacity;
    lg_ref ref;

    if (class >= LG_HEAP_CLASSES)
        return 0;
    capacity = lines_of(class) * LG_LINE;
    ref = lg_stack_pop(heap, &heap->free[class].warm);
    if (ref && capacity >= LG_HEAP_RETURN_BYTES)
        atomic_fetch_sub_explicit(&heap->kept_bytes, capacity, memory_order_relaxed);
    if (!ref)
        ref = lg_stack_pop(heap, &heap->free[class].cold);
    return ref ? ref : carve(heap, lines_of(class));
}

static void return_pages(void *piece, uint64_t bytes)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t start = lg_round_up((uintptr_t)piece, page);

    madvise((void *)start, ((uintptr_t)piece + bytes - start) / page * page, MADV_REMOVE);
}

void lg_heap_free(struct lg_heap *heap, lg_ref ref, uint64_t bytes)
{
    unsigned class = class_of(bytes);
    uint64_t capacity = lines_of(class) * LG_LINE;
    struct lg_stack *stack = &heap->free[class].warm;

    if (capacity >= LG_HEAP_RETURN_BYTES) {
        if (lg_load(&heap->kept_bytes) + capacity <= KEPT_MOST_BYTES) {
            atomic_fetch_add_explicit(&heap->kept_bytes, capacity, memory_order_relaxed);
        } else {
            return_pages(lg_at(heap, ref), capacity);
            stack = &heap->free[class].cold;
        }
    }
    lg_stack_push(heap, stack, ref);
}
