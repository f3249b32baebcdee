/* Layouts against a model that lists the offset of every byte. */
#include "core/layout.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    MOST_BYTES = 4096,
    ELEMENTS = 3
};

struct model {
    struct lg_layout *layout;
    int64_t extent;
    size_t size;
    int64_t offsets[MOST_BYTES];
};

static unsigned seed;

static int64_t pick(int64_t low, int64_t high)
{
    return low + rand_r(&seed) % (high - low + 1);
}

static struct lg_layout *finish(struct lg_layout_builder *builder, int64_t extent)
{
    struct lg_layout *layout = nullptr;

    assert_int_equal(lg_layout_finish(builder, extent, &layout), 0);
    assert_int_equal(lg_layout_check(layout, layout->bytes), 0);
    return layout;
}

static struct lg_layout *block(uint64_t bytes)
{
    struct lg_layout_builder builder = {};

    lg_layout_add_block(&builder, 0, bytes);
    return finish(&builder, (int64_t)bytes);
}

/* Takes `element` over. */
static struct lg_layout *vector(struct lg_layout *element, uint64_t length, uint64_t count,
                                int64_t stride)
{
    struct lg_layout_builder builder = {};

    lg_layout_use(&builder, element);
    lg_layout_add(&builder, 0, length, count, stride);
    free(element);
    return finish(&builder, (int64_t)count * stride);
}

static void add_runs(struct lg_layout_builder *builder, struct model *model,
                     const struct model *element, int64_t offset)
{
    const int64_t length = pick(0, 1) ? 1 : pick(0, 4), count = pick(0, 1) ? 1 : pick(0, 9);
    const int64_t stride = pick(0, 2) ? pick(-40, 90) : length * element->extent;

    if (model->size + (size_t)(length * count) * element->size > MOST_BYTES)
        return;
    lg_layout_add(builder, offset, (uint64_t)length, (uint64_t)count, stride);
    for (int64_t i = 0; i < count * length; i++)
        for (size_t k = 0; k < element->size; k++)
            model->offsets[model->size++] =
                offset + i / length * stride + i % length * element->extent + element->offsets[k];
}

static void free_model(struct model *model)
{
    free(model->layout);
    free(model);
}

static struct model *random_model(int depth)
{
    struct model *model = calloc(1, sizeof(*model));
    struct lg_layout_builder builder = {};

    assert_non_null(model);
    if (!depth) {
        model->size = (size_t)(pick(0, 1) ? 1 << pick(0, 4) : pick(0, 80));
        for (size_t i = 0; i < model->size; i++)
            model->offsets[i] = (int64_t)i;
        lg_layout_add_block(&builder, 0, model->size);
    }
    for (int64_t kinds = depth ? pick(1, 3) : 0; kinds; kinds--) {
        struct model *element = random_model((int)pick(0, depth - 1));
        const int64_t gap = pick(0, 1) ? element->extent : pick(-30, 60);
        int64_t offset = pick(-50, 50);

        lg_layout_use(&builder, element->layout);
        for (int64_t runs = pick(1, 6); runs; runs--, offset += pick(0, 4) ? gap : pick(-9, 9))
            add_runs(&builder, model, element, offset);
        free_model(element);
    }
    model->extent = pick(0, 1) ? (int64_t)model->size : pick(-60, 200);
    model->layout = finish(&builder, model->extent);
    return model;
}

static int64_t offset_of(const struct model *model, size_t packed)
{
    return (int64_t)(packed / model->size) * model->extent + model->offsets[packed % model->size];
}

static void check_list(const struct model *model, size_t from, size_t bytes)
{
    const uint64_t address = UINT64_C(1) << 40;

    while (bytes) {
        struct iovec blocks[7];
        size_t count = (size_t)pick(1, LG_COUNT(blocks)), seen = 0;
        size_t covered = lg_layout_list(model->layout, address, from, bytes, blocks, &count);

        assert_in_range(covered, 1, bytes);
        for (size_t i = 0; i < count; i++)
            for (size_t k = 0; k < blocks[i].iov_len; k++)
                assert_true((uintptr_t)blocks[i].iov_base + k ==
                            address + (uint64_t)offset_of(model, from + seen++));
        assert_int_equal(seen, covered);
        from += covered;
        bytes -= covered;
    }
}

static void check_copies(const struct model *model, size_t from, size_t bytes)
{
    int64_t low, high, least = INT64_MAX, most = INT64_MIN;

    assert_true(lg_layout_bounds(model->layout, ELEMENTS * model->size, &low, &high));
    for (size_t i = 0; i < ELEMENTS * model->size; i++) {
        least = offset_of(model, i) < least ? offset_of(model, i) : least;
        most = offset_of(model, i) > most ? offset_of(model, i) : most;
    }
    assert_true(low == least && high == most + 1);

    const size_t span = (size_t)(high - low);
    unsigned char *memory = test_malloc(span), *expected = test_malloc(span);
    unsigned char *packed = test_malloc(bytes);
    const uint64_t address = (uintptr_t)memory - (uint64_t)low;

    for (size_t i = 0; i < span; i++)
        memory[i] = expected[i] = (unsigned char)rand_r(&seed);
    lg_layout_pack(model->layout, address, from, packed, bytes);
    for (size_t i = 0; i < bytes; i++) {
        assert_true(packed[i] == memory[offset_of(model, from + i) - low]);
        packed[i] = expected[offset_of(model, from + i) - low] = (unsigned char)rand_r(&seed);
    }
    lg_layout_unpack(model->layout, address, from, packed, bytes);
    assert_memory_equal(memory, expected, span);
    test_free(memory);
    test_free(expected);
    test_free(packed);
}

static void any_range_of_any_layout_agrees_with_the_model(void **)
{
    for (unsigned round = 0; round < 1500; round++) {
        seed = round;
        struct model *model = random_model((int)pick(1, 4));
        const int64_t total = ELEMENTS * (int64_t)model->size;

        assert_int_equal(model->layout->size, model->size);
        for (int i = 0; i < 3 && total; i++) {
            const int64_t from = i ? pick(0, total - 1) : 0;
            const int64_t bytes = i ? pick(1, total - from) : total;

            check_copies(model, (size_t)from, (size_t)bytes);
            check_list(model, (size_t)from, (size_t)bytes);
        }
        free_model(model);
    }
}

/* Whatever a changed layout that passes the check lists must lie within its stated bounds. */
static void a_damaged_layout_is_refused_or_stays_in_bounds(void **)
{
    unsigned refused = 0, passed = 0;

    for (unsigned round = 0; round < 3000; round++) {
        seed = round;
        struct model *model = random_model((int)pick(1, 3));
        struct lg_layout *layout = model->layout;
        const uint64_t bytes = layout->bytes;
        struct iovec blocks[256];
        size_t count = LG_COUNT(blocks);

        ((unsigned char *)layout)[pick(0, (int64_t)bytes - 1)] ^= 1U << pick(0, 7);
        if (lg_layout_check(layout, bytes)) {
            refused++;
        } else {
            passed++;
            lg_layout_list(layout, 0, 0, layout->size, blocks, &count);
            for (size_t i = 0; i < count; i++)
                assert_true((intptr_t)blocks[i].iov_base >= layout->low &&
                            (intptr_t)(blocks[i].iov_len + (uintptr_t)blocks[i].iov_base) <=
                                layout->high);
        }
        free_model(model);
    }
    assert_true(refused > 1000 && passed > 100);
}

static void a_group_that_holds_itself_is_refused(void **)
{
    struct lg_layout *layout = vector(vector(block(1), 1, 2, 2), 1, 2, 9);

    assert_int_equal(layout->root.members, 1);
    assert_int_equal(lg_layout_check(layout, layout->bytes - 1), -EPROTO);
    layout->parts[0] = (struct lg_layout_part){.count = 1, .size = 2, .members = 1};
    assert_int_equal(lg_layout_check(layout, layout->bytes), -EPROTO);
    free(layout);
}

static void nested_vectors_stay_small_and_seek_at_once(void **)
{
    struct lg_layout *layout = vector(block(8), 3, 10000, 80);
    struct iovec last;
    size_t count = 1;

    layout = vector(vector(layout, 1, 10000, 1000000), 1, 10000, 20000000000);
    assert_true(layout->bytes <= 256);
    assert_int_equal(layout->blocks, 1000000000000);
    assert_int_equal(lg_layout_list(layout, 0, layout->size - 1, 1, &last, &count), 1);
    assert_int_equal((uintptr_t)last.iov_base, layout->high - 1);
    free(layout);
}

static void regular_lists_collapse(void **)
{
    struct lg_layout_builder builder = {};

    for (int64_t stride = 8; stride <= 16; stride += 8) {
        for (int64_t i = 0; i < 1000; i++)
            lg_layout_add_block(&builder, i * stride, 8);
        struct lg_layout *layout = finish(&builder, 1000 * stride);

        assert_int_equal(layout->bytes, sizeof(*layout));
        assert_int_equal(layout->blocks, stride == 8 ? 1 : 1000);
        free(layout);
    }
}

static void nesting_is_refused_past_the_limit_and_not_before(void **)
{
    struct lg_layout *layout = block(1);
    struct lg_layout_builder builder = {};

    for (int depth = 1; depth <= LG_LAYOUT_MOST_DEPTH + 1; depth++) {
        struct lg_layout *inner = layout;

        lg_layout_use(&builder, inner);
        lg_layout_add(&builder, 2, 1, 1, 0);
        lg_layout_add_block(&builder, 0, 1);
        assert_int_equal(lg_layout_finish(&builder, 1, &layout),
                         depth <= LG_LAYOUT_MOST_DEPTH ? 0 : -EOVERFLOW);
        free(inner);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_range_of_any_layout_agrees_with_the_model),
        cmocka_unit_test(a_damaged_layout_is_refused_or_stays_in_bounds),
        cmocka_unit_test(a_group_that_holds_itself_is_refused),
        cmocka_unit_test(nested_vectors_stay_small_and_seek_at_once),
        cmocka_unit_test(regular_lists_collapse),
        cmocka_unit_test(nesting_is_refused_past_the_limit_and_not_before),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
