#include "core/reduce.h"

#include <float.h>
#include <string.h>

#ifndef __clang__
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic", "fp-contract=off")
#define INDEPENDENT _Pragma("GCC ivdep")
#else
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#endif

#if LDBL_MANT_DIG == 113
typedef long double quad;
#else
typedef __float128 quad;
#endif

typedef void kernel(void *out, const void *left, const void *right, size_t count);

/* The arguments of these macros are types and names, which cannot stand in parentheses. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* clang-format off */

#define KERNEL(name, target, type, result)                                                         \
    target static void name(void *out, const void *left, const void *right, size_t count)          \
    {                                                                                              \
        typedef type element __attribute__((aligned(1), may_alias));                               \
        INDEPENDENT                                                                                \
        for (size_t i = 0; i < count; i++) {                                                       \
            const type a = ((const element *)left)[i], b = ((const element *)right)[i];            \
            ((element *)out)[i] = result;                                                          \
        }                                                                                          \
    }

/* A SCALAR kernel serves every CPU. A VECTOR kernel is compiled once for each instruction set. */
#define SCALAR(name, type, result)                                                                 \
    KERNEL(name##_base, , type, result)                                                            \
    static kernel *const name[LG_ISAS] = {name##_base, name##_base, name##_base};

#ifdef __x86_64__
#define VECTOR(name, type, result)                                                                 \
    KERNEL(name##_base, , type, result)                                                            \
    KERNEL(name##_avx2, __attribute__((target("avx2"))), type, result)                             \
    KERNEL(name##_avx512, __attribute__((target("avx512f,avx512bw,avx512dq"))), type, result)      \
    static kernel *const name[LG_ISAS] = {name##_base, name##_avx2, name##_avx512};
#else
#define VECTOR SCALAR
#endif

#define ORDERED(kind, name, type)                                                                  \
    kind(name##_max, type, a > b ? a : b)                                                          \
    kind(name##_min, type, a < b ? a : b)

#define REAL(kind, name, type)                                                                     \
    ORDERED(kind, name, type)                                                                      \
    kind(name##_sum, type, a + b)                                                                  \
    kind(name##_prod, type, a * b)

/* Signed and unsigned integers differ only in their order, and both wrap. */
#define INTEGER(kind, n, type, unsigned_type)                                                      \
    ORDERED(kind, int##n, type)                                                                    \
    ORDERED(kind, uint##n, unsigned_type)                                                          \
    kind(word##n##_sum, unsigned_type, a + b)                                                      \
    kind(word##n##_prod, unsigned_type, 1U * a * b)                                                \
    kind(word##n##_land, unsigned_type, (a != 0) & (b != 0))                                       \
    kind(word##n##_lor, unsigned_type, (a | b) != 0)                                               \
    kind(word##n##_lxor, unsigned_type, (a != 0) ^ (b != 0))                                       \
    kind(word##n##_band, unsigned_type, a & b)                                                     \
    kind(word##n##_bor, unsigned_type, a | b)                                                      \
    kind(word##n##_bxor, unsigned_type, a ^ b)

/* Products stay scalar: vector units fuse their multiplications and additions, and so round
 * differently. */
#define COMPLEX(kind, name, type)                                                                  \
    struct name {                                                                                  \
        type re, im;                                                                               \
    } __attribute__((packed, may_alias));                                                          \
    kind(name##_sum, struct name, ((struct name){a.re + b.re, a.im + b.im}))                       \
    SCALAR(name##_prod, struct name,                                                               \
           ((struct name){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}))

#define PAIR(name, value_type, index_type)                                                         \
    struct name {                                                                                  \
        value_type value;                                                                          \
        index_type index;                                                                          \
    } __attribute__((packed, may_alias));                                                          \
    SCALAR(name##_maxloc, struct name,                                                             \
           a.value > b.value || (a.value == b.value && a.index < b.index) ? a : b)                 \
    SCALAR(name##_minloc, struct name,                                                             \
           a.value < b.value || (a.value == b.value && a.index < b.index) ? a : b)

INTEGER(VECTOR, 8, int8_t, uint8_t)
INTEGER(VECTOR, 16, int16_t, uint16_t)
INTEGER(VECTOR, 32, int32_t, uint32_t)
INTEGER(VECTOR, 64, int64_t, uint64_t)
INTEGER(SCALAR, 128, __int128, unsigned __int128)
REAL(VECTOR, float, float)
REAL(VECTOR, double, double)
REAL(SCALAR, long_double, long double)
REAL(SCALAR, quad, quad)
COMPLEX(VECTOR, float_complex, float)
COMPLEX(VECTOR, double_complex, double)
COMPLEX(SCALAR, long_double_complex, long double)
COMPLEX(SCALAR, quad_complex, quad)
PAIR(int16_int, int16_t, int32_t)
PAIR(int32_int, int32_t, int32_t)
PAIR(int64_int, int64_t, int32_t)
PAIR(float_int, float, int32_t)
PAIR(double_int, double, int32_t)
PAIR(long_double_int, long double, int32_t)
PAIR(int64_pair, int64_t, int64_t)
PAIR(float_pair, float, float)
PAIR(double_pair, double, double)

#define ORDERED_OPS(name) [LUGGER_MAX] = name##_max, [LUGGER_MIN] = name##_min
#define FIELD_OPS(name) [LUGGER_SUM] = name##_sum, [LUGGER_PROD] = name##_prod
#define INTEGER_ROW(name, n) {n / 8, {ORDERED_OPS(name##n), FIELD_OPS(word##n),                    \
    [LUGGER_LAND] = word##n##_land, [LUGGER_LOR] = word##n##_lor, [LUGGER_LXOR] = word##n##_lxor,  \
    [LUGGER_BAND] = word##n##_band, [LUGGER_BOR] = word##n##_bor, [LUGGER_BXOR] = word##n##_bxor}}
#define REAL_ROW(name, type) {sizeof(type), {ORDERED_OPS(name), FIELD_OPS(name)}}
#define COMPLEX_ROW(name) {sizeof(struct name), {FIELD_OPS(name)}}
#define PAIR_ROW(name)                                                                             \
    {sizeof(struct name), {[LG_MAXLOC] = name##_maxloc, [LG_MINLOC] = name##_minloc}}
/* clang-format on */

/* NOLINTEND(bugprone-macro-parentheses) */

static const struct {
    uint32_t bytes;
    kernel *const *kernels[LG_OPS];
} types[LG_TYPES] = {
    [LUGGER_INT8] = INTEGER_ROW(int, 8),
    [LUGGER_INT16] = INTEGER_ROW(int, 16),
    [LUGGER_INT32] = INTEGER_ROW(int, 32),
    [LUGGER_INT64] = INTEGER_ROW(int, 64),
    [LUGGER_UINT8] = INTEGER_ROW(uint, 8),
    [LUGGER_UINT16] = INTEGER_ROW(uint, 16),
    [LUGGER_UINT32] = INTEGER_ROW(uint, 32),
    [LUGGER_UINT64] = INTEGER_ROW(uint, 64),
    [LUGGER_FLOAT] = REAL_ROW(float, float),
    [LUGGER_DOUBLE] = REAL_ROW(double, double),
    [LUGGER_FLOAT_COMPLEX] = COMPLEX_ROW(float_complex),
    [LUGGER_DOUBLE_COMPLEX] = COMPLEX_ROW(double_complex),
    [LG_INT128] = INTEGER_ROW(int, 128),
    [LG_UINT128] = INTEGER_ROW(uint, 128),
    [LG_LONG_DOUBLE] = REAL_ROW(long_double, long double),
    [LG_LONG_DOUBLE_COMPLEX] = COMPLEX_ROW(long_double_complex),
    [LG_QUAD] = REAL_ROW(quad, quad),
    [LG_QUAD_COMPLEX] = COMPLEX_ROW(quad_complex),
    [LG_INT16_INT] = PAIR_ROW(int16_int),
    [LG_INT32_INT] = PAIR_ROW(int32_int),
    [LG_INT64_INT] = PAIR_ROW(int64_int),
    [LG_FLOAT_INT] = PAIR_ROW(float_int),
    [LG_DOUBLE_INT] = PAIR_ROW(double_int),
    [LG_LONG_DOUBLE_INT] = PAIR_ROW(long_double_int),
    [LG_INT64_PAIR] = PAIR_ROW(int64_pair),
    [LG_FLOAT_PAIR] = PAIR_ROW(float_pair),
    [LG_DOUBLE_PAIR] = PAIR_ROW(double_pair),
};

uint32_t lg_type_bytes(uint32_t type)
{
    return type < LG_TYPES ? types[type].bytes : 0;
}

bool lg_reduce_defined(uint32_t type, uint32_t op)
{
    if (!lg_type_bytes(type) || op >= LG_OPS)
        return false;
    return op == LUGGER_REPLACE || op == LUGGER_NO_OP || types[type].kernels[op];
}

enum lg_isa lg_reduce_isa(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq"))
        return LG_ISA_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return LG_ISA_AVX2;
#endif
    return LG_ISA_BASE;
}

void lg_reduce_with(enum lg_isa isa, uint32_t type, uint32_t op, void *out, const void *left,
                    const void *right, size_t count)
{
    if (op == LUGGER_REPLACE || op == LUGGER_NO_OP) {
        const void *kept = op == LUGGER_REPLACE ? right : left;

        if (kept != out && count)
            memcpy(out, kept, count * types[type].bytes);
        return;
    }
    types[type].kernels[op][isa](out, left, right, count);
}

void lg_reduce(uint32_t type, uint32_t op, void *out, const void *left, const void *right,
               size_t count)
{
    /* Wide code pays only once it fills a vector. */
    enum lg_isa isa = count < 8 ? LG_ISA_BASE : lg_reduce_isa();

    lg_reduce_with(isa, type, op, out, left, right, count);
}
