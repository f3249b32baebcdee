#include "core/ring.h"
#include "tests/unit/support.h"

#include <pthread.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRODUCERS 3
#define RECORDS 40000

struct fixture {
    struct lg_heap *heap;
    struct lg_ring *ring;
};

static int set_up(void **state)
{
    static struct fixture fixture;

    fixture.heap = map_heap(4 * LG_GIB);
    fixture.ring = lg_at(fixture.heap, lg_heap_alloc(fixture.heap, sizeof(struct lg_ring)));
    *state = &fixture;
    return 0;
}

static int tear_down(void **state)
{
    unmap_heap(((struct fixture *)*state)->heap);
    return 0;
}

/* Record number `serial` of a producer has that in `to`, and its low byte as data. */
static bool put(const struct fixture *fixture, uint32_t producer, uint32_t serial, uint32_t bytes)
{
    struct lg_record head = {bytes, LG_RECORD_EAGER, .to = serial, .from = producer};
    struct lg_record *record =
        bytes <= LG_INLINE_MOST ? lg_ring_reserve(fixture->ring, bytes) : nullptr;
    struct lg_block *block;

    if (record) {
        memset(record + 1, (int)serial, bytes - sizeof(head));
        lg_ring_publish(record, &head);
        return false;
    }
    block = lg_at(fixture->heap, lg_heap_alloc(fixture->heap, sizeof(*block) + bytes));
    block->capacity = (uint32_t)sizeof(*block) + bytes;
    memset(lg_block_record(block), (int)serial, bytes);
    *lg_block_record(block) = head;
    return lg_ring_put_block(fixture->heap, fixture->ring, block);
}

/* Returns false if there is no record. It must be its producer's next. */
static bool take(const struct fixture *fixture, uint32_t *next_serials)
{
    struct lg_parcel parcel;
    struct lg_error err;
    int rc = lg_ring_peek(fixture->heap, fixture->ring, &parcel, &err);

    assert_in_range(rc, 0, 1);
    if (!rc)
        return false;
    lg_ring_pop(fixture->ring, &parcel);
    assert_int_equal(parcel.head.to, next_serials[parcel.head.from]++);
    for (uint32_t at = sizeof(parcel.head); at < parcel.head.bytes; at += 13)
        assert_int_equal(((const uint8_t *)parcel.record)[at], (uint8_t)parcel.head.to);
    if (parcel.block)
        lg_heap_free(fixture->heap, lg_ref_of(fixture->heap, parcel.block), parcel.block->capacity);
    lg_ring_recycle(fixture->ring);
    return true;
}

static uint32_t some_length(unsigned *seed)
{
    return (uint32_t)sizeof(struct lg_record) +
           draw(seed, draw(seed, 8) ? 200 : 2 * LG_INLINE_MOST);
}

static void records_keep_their_order_through_spills_and_the_wrap(void **state)
{
    struct fixture *fixture = *state;
    uint32_t put_count = 0, taken = 0, spills = 0, start = UINT32_MAX - 5000;
    unsigned seed = 1;

    lg_store(&fixture->ring->tail, (uint64_t)start << 32);
    lg_store(&fixture->ring->head, start);
    lg_store(&fixture->ring->cleared, start);
    for (int round = 0; round < 300; round++) {
        for (uint32_t n = draw(&seed, 500); n; n--)
            spills += put(fixture, 0, put_count++, some_length(&seed));
        for (uint32_t n = draw(&seed, 600); n; n--) {
            bool any = taken < put_count;

            assert_int_equal(lg_ring_has_record(fixture->ring), any);
            assert_int_equal(lg_ring_is_empty(fixture->ring), !any);
            assert_int_equal(take(fixture, &taken), any);
        }
    }
    assert_in_range(spills, 1, put_count - 1);
}

static void a_stalled_producer_holds_back_only_what_follows_it(void **state)
{
    struct fixture *fixture = *state;
    struct lg_record head = {sizeof(head), LG_RECORD_EAGER, .to = 1}, *stalled;
    uint32_t serial = 2, taken = 0;

    put(fixture, 0, 0, 100);
    stalled = lg_ring_reserve(fixture->ring, head.bytes);
    while (!put(fixture, 0, serial++, 100))
        ;
    assert_false(lg_ring_has_room(fixture->ring));
    assert_true(take(fixture, &taken));
    assert_false(take(fixture, &taken));
    assert_false(lg_ring_has_record(fixture->ring));
    assert_false(lg_ring_is_empty(fixture->ring));
    lg_ring_publish(stalled, &head);
    while (take(fixture, &taken))
        ;
    assert_int_equal(taken, serial);
    assert_true(lg_ring_has_room(fixture->ring));
}

static void a_malformed_record_is_refused(void **state)
{
    struct fixture *fixture = *state;
    lg_ref block = lg_heap_alloc(fixture->heap, 1024);
    const struct lg_record heads[] = {{.bytes = 8, .type = LG_RECORD_EAGER},
                                      {.bytes = LG_INLINE_MOST + 1, .type = LG_RECORD_EAGER},
                                      {.bytes = 16, .to = 0},
                                      {.bytes = 16, .to = UINT32_MAX},
                                      {.bytes = 16, .to = block}};
    struct lg_parcel parcel;
    struct lg_error err;

    ((struct lg_block *)lg_at(fixture->heap, block))->capacity = 1024;
    lg_block_record(lg_at(fixture->heap, block))->bytes = 1024;
    for (size_t i = 0; i < LG_COUNT(heads); i++) {
        lg_ring_publish(lg_ring_at(fixture->ring, 0), &heads[i]);
        assert_int_equal(lg_ring_peek(fixture->heap, fixture->ring, &parcel, &err), -EPROTO);
        assert_non_null(strstr(err.text, "malformed ring record"));
    }
}

struct producer {
    const struct fixture *fixture;
    uint32_t number;
};

static void *produce(void *arg)
{
    const struct producer *self = arg;
    unsigned seed = self->number;

    for (uint32_t serial = 0; serial < RECORDS; serial++)
        if (put(self->fixture, self->number, serial, some_length(&seed)) && !draw(&seed, 8))
            sched_yield();
    return nullptr;
}

static void consume(const struct fixture *fixture)
{
    uint32_t next_serials[PRODUCERS] = {};

    for (uint32_t left = PRODUCERS * RECORDS; left;) {
        if (lg_ring_has_record(fixture->ring) && take(fixture, next_serials))
            left--;
        else
            sched_yield();
    }
    assert_true(lg_ring_is_empty(fixture->ring));
}

static void threads_lose_and_repeat_nothing(void **state)
{
    struct producer producers[PRODUCERS];
    pthread_t threads[PRODUCERS];

    for (uint32_t i = 0; i < PRODUCERS; i++) {
        producers[i] = (struct producer){*state, i};
        pthread_create(&threads[i], nullptr, produce, &producers[i]);
    }
    consume(*state);
    for (uint32_t i = 0; i < PRODUCERS; i++)
        pthread_join(threads[i], nullptr);
}

static void processes_lose_and_repeat_nothing(void **state)
{
    for (uint32_t i = 0; i < PRODUCERS; i++) {
        if (fork() == 0) {
            produce(&(struct producer){*state, i});
            _exit(0);
        }
    }
    consume(*state);
    while (wait(nullptr) > 0)
        ;
}

#define WITH_RING(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RING(records_keep_their_order_through_spills_and_the_wrap),
        WITH_RING(a_stalled_producer_holds_back_only_what_follows_it),
        WITH_RING(a_malformed_record_is_refused),
        WITH_RING(threads_lose_and_repeat_nothing),
        WITH_RING(processes_lose_and_repeat_nothing),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
