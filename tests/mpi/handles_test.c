#include "client/mpi/handles.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    KEYS = 500
};

static struct lg_handles table = LG_HANDLES_INITIALIZER;
static uint64_t keys[KEYS];
static atomic_bool is_changing;
static int dropped;

static void draw_keys(unsigned *seed)
{
    for (uint64_t i = 0; i < KEYS; i++)
        keys[i] = (uint64_t)rand_r(seed) << 16 | (i + 1);
}

static void count_dropped(void *)
{
    dropped++;
}

static void the_table_agrees_with_a_model(void **)
{
    bool is_in[KEYS] = {};
    unsigned seed = 1;
    int left = 0, other;

    draw_keys(&seed);
    for (int step = 0; step < 3000; step++) {
        const int i = rand_r(&seed) % KEYS;
        void *object = is_in[i] ? (void *)&other : &keys[i];

        is_in[i] = rand_r(&seed) % 3;
        if (is_in[i])
            assert_ptr_equal(lg_handles_add(&table, keys[i], object), &keys[i]);
        else
            lg_handles_remove(&table, keys[i]);
        for (int k = 0; k < KEYS; k++)
            assert_ptr_equal(lg_handles_find(&table, keys[k]), is_in[k] ? &keys[k] : nullptr);
    }
    for (int i = 0; i < KEYS; i++)
        left += is_in[i];
    assert_in_range(left, KEYS / 2, KEYS * 3 / 4);
    assert_null(lg_handles_find(&table, 0));
    lg_handles_clear(&table, count_dropped);
    assert_int_equal(dropped, left);
}

/* Key i is always in the table if i % 10 is 0, and never if it is 1. */
static void *change(void *unused)
{
    unsigned seed = 2;

    for (int step = 0; step < 300000; step++) {
        const int i = rand_r(&seed) % KEYS;

        if (i % 10 > 1 && step % 2)
            lg_handles_add(&table, keys[i], &keys[i]);
        else if (i % 10 > 1)
            lg_handles_remove(&table, keys[i]);
    }
    is_changing = false;
    return unused;
}

static void a_reader_is_right_while_other_keys_come_and_go(void **)
{
    unsigned seed = 3, wrong = 0;
    pthread_t writer;

    draw_keys(&seed);
    for (int i = 0; i < KEYS; i += 10)
        lg_handles_add(&table, keys[i], &keys[i]);
    is_changing = true;
    assert_int_equal(pthread_create(&writer, nullptr, change, nullptr), 0);
    while (is_changing) {
        for (int i = 0; i < KEYS; i++) {
            const void *found = lg_handles_find(&table, keys[i]);

            wrong += found ? found != &keys[i] || i % 10 == 1 : i % 10 == 0;
        }
    }
    pthread_join(writer, nullptr);
    assert_int_equal(wrong, 0);
    lg_handles_clear(&table, nullptr);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_agrees_with_a_model),
        cmocka_unit_test(a_reader_is_right_while_other_keys_come_and_go),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
