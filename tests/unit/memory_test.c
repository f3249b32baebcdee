/* Each way into another process's memory, tried on this process. */
#include "core/memory.h"
#include "tests/unit/support.h"

#include <fcntl.h>
#include <unistd.h>

#define SPAN (4 * LG_MIB)

static uint8_t theirs[SPAN], expected[SPAN], packed[SPAN], reference[SPAN];

static lg_ref strided(struct lg_heap *heap, uint64_t block_bytes, int64_t extent)
{
    struct lg_layout_builder builder = {};
    struct lg_layout *layout;
    lg_ref ref;

    lg_layout_add_block(&builder, 0, block_bytes);
    assert_int_equal(lg_layout_finish(&builder, extent, &layout), 0);
    ref = lg_heap_alloc(heap, layout->bytes);
    memcpy(lg_at(heap, ref), layout, layout->bytes);
    free(layout);
    return ref;
}

static void copy_both_ways(const struct lg_memory *memory, unsigned *seed)
{
    uint32_t block = 1 + draw(seed, draw(seed, 2) ? 16 : 3000), count = 1 + draw(seed, 600);
    int64_t extent =
        (int64_t)(block + draw(seed, draw(seed, 2) ? 16 : 3000)) * (draw(seed, 4) ? 1 : -1);
    uint64_t start = extent < 0 ? SPAN - block : 0;
    struct lg_buffer buffer = {(uintptr_t)theirs + start, block * count,
                               strided(memory->heap, block, extent)};
    const struct lg_layout *layout = lg_at(memory->heap, buffer.layout);
    uint32_t offset = draw(seed, block * count), bytes = block * count - offset;

    lg_layout_pack(layout, buffer.address, offset, reference, bytes);
    assert_int_equal(lg_memory_read(memory, &buffer, offset, packed, bytes), 0);
    assert_int_equal(memcmp(packed, reference, bytes), 0);
    for (uint32_t i = 0; i < bytes; i++)
        packed[i] += (uint8_t)(i | 1);
    lg_layout_unpack(layout, (uintptr_t)expected + start, offset, packed, bytes);
    assert_int_equal(lg_memory_write(memory, &buffer, offset, packed, bytes), 0);
    assert_int_equal(memcmp(theirs, expected, SPAN), 0);
}

static void try_way(enum lg_way way)
{
    struct lg_heap *heap = map_heap(LG_MIB);
    struct lg_memory memory = {heap, (uintptr_t)heap, way, getpid(),
                               open("/proc/self/mem", O_RDWR)};
    struct lg_buffer unmapped = {.address = 4096, .bytes = 8};
    unsigned seed = way;

    for (size_t i = 0; i < SPAN; i++)
        expected[i] = theirs[i] = (uint8_t)(i * 7 + i / 251);
    for (int turn = 0; turn < 40; turn++)
        copy_both_ways(&memory, &seed);
    assert_int_equal(lg_memory_read(&memory, &unmapped, 0, packed, 8), -EFAULT);
    assert_int_equal(lg_memory_write(&memory, &unmapped, 0, packed, 8), -EFAULT);
    assert_null(lg_memory_map(&memory, (uintptr_t)heap + LG_MIB - 4, 8));
    assert_ptr_equal(lg_memory_map(&memory, (uintptr_t)heap + 64, 8), (char *)heap + 64);
    close(memory.fd);
    unmap_heap(heap);
}

static void system_calls_copy_exactly_the_layout(void **)
{
    try_way(LG_WAY_SYSCALL);
}

static void a_memory_descriptor_copies_exactly_the_layout(void **)
{
    try_way(LG_WAY_PROCFS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(system_calls_copy_exactly_the_layout),
        cmocka_unit_test(a_memory_descriptor_copies_exactly_the_layout),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
