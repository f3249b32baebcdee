#include "core/reduce.h"

#include <complex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define MOST 259 /* Several vectors of the narrowest type, and a remainder. */
#define ROOM (MOST * LG_ELEMENT_MOST + 2)

static void fill(unsigned char *data, unsigned *seed)
{
    for (size_t i = 0; i < ROOM; i++)
        data[i] = rand_r(seed) % 4 ? (unsigned char)rand_r(seed) : 0;
}

static uint64_t expected_integer(uint32_t op, uint64_t a, uint64_t b, bool a_is_greater)
{
    const uint64_t results[LG_OPS] = {[LUGGER_SUM] = a + b,
                                      [LUGGER_PROD] = a * b,
                                      [LUGGER_MAX] = a_is_greater ? a : b,
                                      [LUGGER_MIN] = a_is_greater ? b : a,
                                      [LUGGER_LAND] = a && b,
                                      [LUGGER_LOR] = a || b,
                                      [LUGGER_LXOR] = !a != !b,
                                      [LUGGER_BAND] = a & b,
                                      [LUGGER_BOR] = a | b,
                                      [LUGGER_BXOR] = a ^ b,
                                      [LUGGER_REPLACE] = b,
                                      [LUGGER_NO_OP] = a};

    return results[op];
}

static void check_integers(enum lg_isa isa, uint32_t type, uint32_t op, unsigned *seed)
{
    static unsigned char left[ROOM], right[ROOM], out[ROOM];
    const size_t bytes = lg_type_bytes(type);
    const uint64_t sign = type <= LUGGER_INT64 ? UINT64_C(1) << (8 * bytes - 1) : 0;

    fill(left, seed);
    fill(right, seed);
    memset(out, 0x5a, sizeof(out));
    lg_reduce_with(isa, type, op, out + 1, left + 1, right + 1, MOST);
    for (size_t at = 1; at <= MOST * bytes; at += bytes) {
        uint64_t a = 0, b = 0;

        memcpy(&a, left + at, bytes);
        memcpy(&b, right + at, bytes);
        const uint64_t expected = expected_integer(op, a, b, (a ^ sign) > (b ^ sign));

        assert_memory_equal(out + at, &expected, bytes);
    }
    assert_int_equal(out[0], 0x5a);
    assert_int_equal(out[1 + MOST * bytes], 0x5a);
}

static void integers_wrap_and_keep_their_sign_at_any_alignment(void **)
{
    unsigned seed = 1;

    for (enum lg_isa isa = 0; isa <= lg_reduce_isa(); isa++)
        for (uint32_t type = LUGGER_INT8; type <= LUGGER_UINT64; type++)
            for (uint32_t op = LUGGER_SUM; op <= LUGGER_NO_OP; op++)
                check_integers(isa, type, op, &seed);
}

/* Numbers whose sums and products round. */
static void fill_reals(uint32_t type, void *data, unsigned *seed)
{
    for (size_t i = 0; i < (size_t)2 * MOST; i++) {
        const double value = (rand_r(seed) - RAND_MAX / 2) / 7e3;

        if (type == LUGGER_FLOAT || type == LUGGER_FLOAT_COMPLEX)
            ((float *)data)[i] = (float)value;
        else
            ((double *)data)[i] = value;
    }
}

static void every_cpu_gets_the_same_bits_also_in_place(void **)
{
    static double left[2 * MOST], right[2 * MOST], single[2 * MOST], out[2 * MOST];
    unsigned seed = 2;

    for (uint32_t type = LUGGER_FLOAT; type <= LUGGER_DOUBLE_COMPLEX; type++) {
        for (uint32_t op = LUGGER_SUM; op <= LUGGER_MIN && lg_reduce_defined(type, op); op++) {
            const size_t bytes = lg_type_bytes(type);

            fill_reals(type, left, &seed);
            fill_reals(type, right, &seed);
            for (size_t at = 0; at < MOST * bytes; at += bytes)
                lg_reduce(type, op, (char *)single + at, (char *)left + at, (char *)right + at, 1);
            for (enum lg_isa isa = 0; isa <= lg_reduce_isa(); isa++) {
                lg_reduce_with(isa, type, op, memcpy(out, left, sizeof(out)), out, right, MOST);
                assert_memory_equal(out, single, MOST * bytes);
                lg_reduce_with(isa, type, op, memcpy(out, right, sizeof(out)), left, out, MOST);
                assert_memory_equal(out, single, MOST * bytes);
            }
        }
    }
}

#define CHECK(c_type, type, op, left, right, expected)    \
    do {                                                  \
        const c_type a = (left), b = (right);             \
        c_type result;                                    \
        assert_int_equal(lg_type_bytes(type), sizeof(a)); \
        lg_reduce(type, op, &result, &a, &b, 1);          \
        assert_true(result == (expected));                \
    } while (0)

static void wide_and_complex_types_compute_in_their_own_precision(void **)
{
    CHECK(float, LUGGER_FLOAT, LUGGER_MAX, -2.5F, -1.5F, -1.5F);
    CHECK(double, LUGGER_DOUBLE, LUGGER_MIN, 3, -4, -4);
    CHECK(double, LUGGER_DOUBLE, LUGGER_PROD, 1.5, -4, -6);
    CHECK(long double, LG_LONG_DOUBLE, LUGGER_SUM, 0x1p60L, 1, 0x1p60L + 1);
    CHECK(__int128, LG_INT128, LUGGER_PROD, INT64_MIN, 4, (__int128)INT64_MIN * 4);
    CHECK(float complex, LUGGER_FLOAT_COMPLEX, LUGGER_SUM, 1 + 2 * I, 3 - 5 * I, 4 - 3 * I);
    CHECK(double complex, LUGGER_DOUBLE_COMPLEX, LUGGER_PROD, 1 + 2 * I, 3 + 4 * I, -5 + 10 * I);
    CHECK(long double complex, LG_LONG_DOUBLE_COMPLEX, LUGGER_PROD, I, I, -1);
}

static void pairs_are_packed_and_a_tie_goes_to_the_lower_index(void **)
{
    struct __attribute__((packed)) pair {
        double value;
        int32_t index;
    };
    const struct pair left[] = {{1, 7}, {5, 7}, {3, 7}, {3, 1}};
    const struct pair right[] = {{2, 4}, {2, 4}, {3, 4}, {3, 4}};
    const struct pair most[] = {{2, 4}, {5, 7}, {3, 4}, {3, 1}};
    const struct pair least[] = {{1, 7}, {2, 4}, {3, 4}, {3, 1}};
    struct pair out[4];

    lg_reduce(LG_DOUBLE_INT, LG_MAXLOC, out, left, right, 4);
    assert_memory_equal(out, most, sizeof(out));
    lg_reduce(LG_DOUBLE_INT, LG_MINLOC, out, left, right, 4);
    assert_memory_equal(out, least, sizeof(out));
}

static void what_has_no_meaning_is_not_defined(void **)
{
    assert_false(lg_reduce_defined(LUGGER_DOUBLE, LUGGER_BAND));
    assert_false(lg_reduce_defined(LUGGER_FLOAT_COMPLEX, LUGGER_MAX));
    assert_false(lg_reduce_defined(LUGGER_INT32, LG_MAXLOC));
    assert_false(lg_reduce_defined(LG_INT32_INT, LUGGER_SUM));
    assert_false(lg_reduce_defined(0, LUGGER_REPLACE));
    assert_false(lg_reduce_defined(LG_TYPES, LUGGER_SUM));
    assert_false(lg_reduce_defined(LUGGER_INT32, 0));
    assert_false(lg_reduce_defined(LUGGER_INT32, LG_OPS));
    for (uint32_t type = LUGGER_INT8; type < LG_TYPES; type++) {
        assert_in_range(lg_type_bytes(type), 1, LG_ELEMENT_MOST);
        assert_true(lg_reduce_defined(type, type < LG_INT16_INT ? LUGGER_SUM : LG_MINLOC));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_wrap_and_keep_their_sign_at_any_alignment),
        cmocka_unit_test(every_cpu_gets_the_same_bits_also_in_place),
        cmocka_unit_test(wide_and_complex_types_compute_in_their_own_precision),
        cmocka_unit_test(pairs_are_packed_and_a_tie_goes_to_the_lower_index),
        cmocka_unit_test(what_has_no_meaning_is_not_defined),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
