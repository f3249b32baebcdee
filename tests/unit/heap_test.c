#include "tests/unit/support.h"

#include <pthread.h>

#define THREADS 4
#define HELD 64

static void a_piece_is_large_enough_and_wastes_at_most_half(void **)
{
    for (uint64_t bytes = 1; bytes < 128 * LG_GIB; bytes += bytes / 7 + 1) {
        uint64_t capacity = lg_heap_capacity(bytes);

        assert_in_range(capacity, bytes, bytes + bytes / 2 + LG_LINE);
        assert_int_equal(lg_heap_capacity(capacity), capacity);
    }
}

static void a_full_heap_refuses_and_recovers(void **)
{
    struct lg_heap *heap = map_heap(LG_MIB);
    lg_ref last = 0;
    unsigned count = 0;

    assert_int_equal(lg_heap_alloc(heap, LG_HEAP_MOST_BYTES + 1), 0);
    assert_int_equal(lg_heap_alloc(heap, UINT64_MAX), 0);
    for (lg_ref ref; (ref = lg_heap_alloc(heap, 64 * LG_KIB)); count++) {
        assert_true(lg_heap_holds(heap, ref, 64 * LG_KIB));
        last = ref;
    }
    assert_int_equal(count, 15);
    lg_heap_free(heap, last, 64 * LG_KIB);
    assert_int_equal(lg_heap_alloc(heap, 60 * LG_KIB), last);
    unmap_heap(heap);
}

static void large_pieces_give_their_pages_back(void **)
{
    const uint64_t bytes = 96 * LG_MIB;
    struct lg_heap *heap = map_heap(LG_GIB);
    lg_ref ref = lg_heap_alloc(heap, bytes);
    char *middle = (char *)lg_at(heap, ref) + bytes / 2;

    *middle = 1;
    lg_heap_free(heap, ref, bytes);
    assert_int_equal(lg_heap_alloc(heap, bytes), ref);
    assert_int_equal(*middle, 0);
    unmap_heap(heap);
}

struct churner {
    struct lg_heap *heap;
    unsigned seed;
    bool overlapped;
};

static void *churn(void *arg)
{
    struct churner *self = arg;
    struct piece {
        lg_ref ref;
        uint32_t bytes;
        uint8_t fill;
    } held[HELD] = {};

    for (int turn = 0; turn < 50000; turn++) {
        struct piece *piece = &held[draw(&self->seed, HELD)];
        uint8_t *data = lg_at(self->heap, piece->ref);

        if (piece->ref) {
            self->overlapped |= *data != piece->fill || memcmp(data, data + 1, piece->bytes - 1);
            lg_heap_free(self->heap, piece->ref, piece->bytes);
        }
        piece->bytes = 1 + draw(&self->seed, 600);
        piece->fill = (uint8_t)draw(&self->seed, 256);
        piece->ref = lg_heap_alloc(self->heap, piece->bytes);
        memset(lg_at(self->heap, piece->ref), piece->fill, piece->bytes);
    }
    return nullptr;
}

static void pieces_never_overlap_and_are_used_again(void **)
{
    struct lg_heap *heap = map_heap(LG_GIB);
    struct churner churners[THREADS];
    pthread_t threads[THREADS];

    for (unsigned i = 0; i < THREADS; i++) {
        churners[i] = (struct churner){heap, i, false};
        pthread_create(&threads[i], nullptr, churn, &churners[i]);
    }
    for (unsigned i = 0; i < THREADS; i++) {
        pthread_join(threads[i], nullptr);
        assert_false(churners[i].overlapped);
    }
    assert_in_range(lg_load(&heap->used_lines) * LG_LINE, 1, LG_MIB);
    unmap_heap(heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_piece_is_large_enough_and_wastes_at_most_half),
        cmocka_unit_test(a_full_heap_refuses_and_recovers),
        cmocka_unit_test(large_pieces_give_their_pages_back),
        cmocka_unit_test(pieces_never_overlap_and_are_used_again),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
