#include "client/mpi/reduction.h"

/* The standard's groups of datatypes, each named by the operations that it allows. */
#define OP(name) (1U << LUGGER_##name)
enum {
    OPAQUE = OP(REPLACE) | OP(NO_OP),
    COMPLEX = OPAQUE | OP(SUM) | OP(PROD),
    REAL = COMPLEX | OP(MAX) | OP(MIN),
    LOGICAL = OPAQUE | OP(LAND) | OP(LOR) | OP(LXOR),
    BITS = OPAQUE | OP(BAND) | OP(BOR) | OP(BXOR),
    INTEGER = REAL | LOGICAL | BITS,
    PAIR = OPAQUE | 1U << LG_MAXLOC | 1U << LG_MINLOC
};

/* Kernels that differ only in size. A datatype's size picks one, since Fortran's sizes depend on
 * how the library was built. */
#define FAMILY_MOST 7
typedef uint8_t family[FAMILY_MOST];
static const family signed_integers = {LUGGER_INT8, LUGGER_INT16, LUGGER_INT32, LUGGER_INT64,
                                       LG_INT128};
static const family unsigned_integers = {LUGGER_UINT8, LUGGER_UINT16, LUGGER_UINT32, LUGGER_UINT64};
static const family c_reals = {LUGGER_FLOAT, LUGGER_DOUBLE, LG_LONG_DOUBLE};
static const family c_complexes = {LUGGER_FLOAT_COMPLEX, LUGGER_DOUBLE_COMPLEX,
                                   LG_LONG_DOUBLE_COMPLEX};
static const family fortran_reals = {LUGGER_FLOAT, LUGGER_DOUBLE, LG_QUAD};
static const family fortran_complexes = {LUGGER_FLOAT_COMPLEX, LUGGER_DOUBLE_COMPLEX,
                                         LG_QUAD_COMPLEX};
static const family integer_and_int = {LG_INT16_INT, LG_INT32_INT, LG_INT64_INT};
static const family real_and_int = {LG_FLOAT_INT, LG_DOUBLE_INT, LG_LONG_DOUBLE_INT};
static const family integer_pairs = {LG_INT32_INT, LG_INT64_PAIR};
static const family real_pairs = {LG_FLOAT_PAIR, LG_DOUBLE_PAIR};

/* An open-addressed table, filled at the start and only read afterwards. */
#define ROW_BITS 8
static struct row {
    MPI_Datatype datatype;
    uint32_t type; /* 0: the row is empty. */
    uint32_t ops;
} rows[1 << ROW_BITS];

static struct row *find_row(MPI_Datatype datatype)
{
    size_t at = ((uintptr_t)datatype * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - ROW_BITS);

    while (rows[at].type && rows[at].datatype != datatype)
        at = (at + 1) % LG_COUNT(rows);
    return &rows[at];
}

static void add(const family members, uint32_t ops, const MPI_Datatype *datatypes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        int bytes = 0;

        if (datatypes[i] == MPI_DATATYPE_NULL || PMPI_Type_size(datatypes[i], &bytes))
            continue;
        for (const uint8_t *type = members; *type; type++)
            if (lg_type_bytes(*type) == (uint32_t)bytes)
                *find_row(datatypes[i]) = (struct row){datatypes[i], *type, ops};
    }
}

#define ADD(members, ops, ...)                             \
    add(members, ops, (const MPI_Datatype[]){__VA_ARGS__}, \
        sizeof((const MPI_Datatype[]){__VA_ARGS__}) / sizeof(MPI_Datatype))

static void add_c_types(void)
{
    ADD(signed_integers, INTEGER, MPI_SIGNED_CHAR, MPI_SHORT, MPI_INT, MPI_LONG, MPI_LONG_LONG,
        MPI_INT8_T, MPI_INT16_T, MPI_INT32_T, MPI_INT64_T, MPI_AINT, MPI_OFFSET, MPI_COUNT);
    ADD(unsigned_integers, INTEGER, MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT, MPI_UNSIGNED,
        MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T,
        MPI_UINT64_T);
    /* The standard leaves it out, but every library computes with it. */
    ADD((char)-1 < 0 ? signed_integers : unsigned_integers, INTEGER, MPI_CHAR);
    ADD(unsigned_integers, BITS, MPI_BYTE);
    ADD(unsigned_integers, OPAQUE, MPI_WCHAR, MPI_PACKED);
    ADD(unsigned_integers, LOGICAL, MPI_C_BOOL, MPI_CXX_BOOL);
    ADD(c_reals, REAL, MPI_FLOAT, MPI_DOUBLE, MPI_LONG_DOUBLE);
    ADD(c_complexes, COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_C_LONG_DOUBLE_COMPLEX,
        MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_LONG_DOUBLE_COMPLEX);
    ADD(integer_and_int, PAIR, MPI_SHORT_INT, MPI_2INT, MPI_LONG_INT);
    ADD(real_and_int, PAIR, MPI_FLOAT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT);
}

static void add_fortran_types(void)
{
    ADD(signed_integers, REAL | BITS, MPI_INTEGER, MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4,
        MPI_INTEGER8);
    ADD(unsigned_integers, OPAQUE, MPI_CHARACTER);
    ADD(signed_integers, LOGICAL, MPI_LOGICAL);
    ADD(fortran_reals, REAL, MPI_REAL, MPI_DOUBLE_PRECISION, MPI_REAL4, MPI_REAL8);
    ADD(fortran_complexes, COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX, MPI_COMPLEX8, MPI_COMPLEX16);
    ADD(integer_pairs, PAIR, MPI_2INTEGER);
    ADD(real_pairs, PAIR, MPI_2REAL, MPI_2DOUBLE_PRECISION);
#ifdef MPI_INTEGER16
    ADD(signed_integers, REAL | BITS, MPI_INTEGER16);
#endif
#ifdef MPI_REAL16
    ADD(fortran_reals, REAL, MPI_REAL16);
    ADD(fortran_complexes, COMPLEX, MPI_COMPLEX32);
#endif
#ifdef MPI_LOGICAL8
    ADD(signed_integers, LOGICAL, MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8);
#endif
}

void lg_mpi_reduction_start(void)
{
    add_c_types();
    add_fortran_types();
}

uint32_t lg_mpi_reduction_op(MPI_Op op)
{
    static const MPI_Op ops[LG_OPS] = {
        [LUGGER_SUM] = MPI_SUM,   [LUGGER_PROD] = MPI_PROD,       [LUGGER_MAX] = MPI_MAX,
        [LUGGER_MIN] = MPI_MIN,   [LUGGER_LAND] = MPI_LAND,       [LUGGER_LOR] = MPI_LOR,
        [LUGGER_LXOR] = MPI_LXOR, [LUGGER_BAND] = MPI_BAND,       [LUGGER_BOR] = MPI_BOR,
        [LUGGER_BXOR] = MPI_BXOR, [LUGGER_REPLACE] = MPI_REPLACE, [LUGGER_NO_OP] = MPI_NO_OP,
        [LG_MAXLOC] = MPI_MAXLOC, [LG_MINLOC] = MPI_MINLOC};

    for (uint32_t i = LUGGER_SUM; i < LG_OPS; i++)
        if (ops[i] == op)
            return i;
    return 0;
}

uint32_t lg_mpi_reduction_type(MPI_Datatype datatype)
{
    return find_row(datatype)->type;
}

uint32_t lg_mpi_reduction_type_for(MPI_Datatype datatype, uint32_t op)
{
    const struct row *row = find_row(datatype);

    return row->ops >> op & 1 ? row->type : 0;
}
