/* Element-wise reductions, for collectives and for one-sided accumulates.
 *
 * Types and operations are numbers: those of lugger.h, and after them the ones that only MPI has.
 * Data is packed and needs no alignment. A result does not depend on which CPU computed it. */
#pragma once

#include "core/base.h"

#include <lugger.h>

enum {
    LG_INT128 = LUGGER_DOUBLE_COMPLEX + 1,
    LG_UINT128,
    LG_LONG_DOUBLE,
    LG_LONG_DOUBLE_COMPLEX,
    LG_QUAD, /* IEEE binary128: Fortran's REAL*16. */
    LG_QUAD_COMPLEX,
    /* A value and its index, with no padding between or after them: LG_DOUBLE_INT has 12 bytes. */
    LG_INT16_INT,
    LG_INT32_INT,
    LG_INT64_INT,
    LG_FLOAT_INT,
    LG_DOUBLE_INT,
    LG_LONG_DOUBLE_INT,
    LG_INT64_PAIR,
    LG_FLOAT_PAIR,
    LG_DOUBLE_PAIR,
    LG_TYPES
};

enum {
    LG_MAXLOC = LUGGER_NO_OP + 1,
    LG_MINLOC,
    LG_OPS
};

#define LG_ELEMENT_MOST 32 /* Bytes in the largest type. */

/* Packed bytes in an element, or 0 if there is no such type. */
uint32_t lg_type_bytes(uint32_t type);

/* Whether the operation is defined on the type. Takes any numbers. */
bool lg_reduce_defined(uint32_t type, uint32_t op);

/* out[i] = left[i] op right[i], for a defined operation. LUGGER_REPLACE gives `right` and
 * LUGGER_NO_OP gives `left`. `out` may be either input, but overlaps them in no other way. */
void lg_reduce(uint32_t type, uint32_t op, void *out, const void *left, const void *right,
               size_t count);

/* The instruction sets that the kernels are compiled for. */
enum lg_isa {
    LG_ISA_BASE,
    LG_ISA_AVX2,
    LG_ISA_AVX512,
    LG_ISAS
};

enum lg_isa lg_reduce_isa(void); /* The best that this CPU runs, which lg_reduce() uses. */
void lg_reduce_with(enum lg_isa isa, uint32_t type, uint32_t op, void *out, const void *left,
                    const void *right, size_t count);
