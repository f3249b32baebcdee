/* Messages of any datatype against the library's own MPI_Pack() and MPI_Unpack(). */
#include "conformance.h"

enum {
    MOST_BLOCKS = 4,
    MOST_SPAN = 1 << 22
};

static unsigned state;

/* Intel MPI 2021 packs some distributed arrays as if they had no gaps, against their own extent. */
static bool library_packs_darrays(void)
{
    return !library_is("Intel");
}

static MPI_Datatype random_type(int depth);

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint low, extent;

    MPI_Type_get_extent(type, &low, &extent);
    return extent;
}

static void release(MPI_Datatype type)
{
    int integers, addresses, types, combiner;

    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(&type);
}

/* Moves the bounds around the data, so that no two elements overlap. */
static MPI_Datatype fenced(MPI_Datatype type)
{
    MPI_Aint low, span;
    MPI_Datatype made;

    MPI_Type_get_true_extent(type, &low, &span);
    MPI_Type_create_resized(type, low, span + pick(&state, 0, 1) * pick(&state, 0, 9), &made);
    MPI_Type_free(&type);
    return made;
}

static MPI_Datatype random_array(MPI_Datatype inner, bool is_distributed)
{
    const int dimensions = pick(&state, 1, 3);
    const int order = pick(&state, 0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    const int ways[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
    int sizes[3], parts[3], starts[3], how[3], lengths[3], grid[3], places = 1;
    MPI_Datatype made;

    for (int d = 0; d < dimensions; d++) {
        how[d] = ways[pick(&state, 0, 2)];
        grid[d] = how[d] == MPI_DISTRIBUTE_NONE ? 1 : pick(&state, 1, 2);
        sizes[d] = pick(&state, 3, 7);
        parts[d] = pick(&state, 1, sizes[d]);
        starts[d] = pick(&state, 0, sizes[d] - parts[d]);
        lengths[d] =
            how[d] == MPI_DISTRIBUTE_CYCLIC && pick(&state, 0, 1) ? 2 : MPI_DISTRIBUTE_DFLT_DARG;
        places *= grid[d];
    }
    if (is_distributed)
        MPI_Type_create_darray(places, pick(&state, 0, places - 1), dimensions, sizes, how, lengths,
                               grid, order, inner, &made);
    else
        MPI_Type_create_subarray(dimensions, sizes, parts, starts, order, inner, &made);
    return made;
}

static MPI_Datatype random_struct(int depth)
{
    const int count = pick(&state, 1, MOST_BLOCKS);
    MPI_Datatype types[MOST_BLOCKS], made;
    MPI_Aint offsets[MOST_BLOCKS], at = pick(&state, -20, 20), low, extent;
    int lengths[MOST_BLOCKS];

    for (int i = 0; i < count; i++) {
        types[i] = random_type(pick(&state, 0, depth - 1));
        lengths[i] = pick(&state, i == 0, 3);
        MPI_Type_get_extent(types[i], &low, &extent);
        offsets[i] = at - low;
        at += lengths[i] * extent + pick(&state, 0, 1) * pick(&state, 0, 12);
    }
    MPI_Type_create_struct(count, lengths, offsets, types, &made);
    for (int i = 0; i < count; i++)
        release(types[i]);
    return made;
}

static MPI_Datatype random_blocks(int kind, MPI_Datatype inner)
{
    const int count = pick(&state, 1, MOST_BLOCKS), length = pick(&state, 1, 3);
    const int stride = pick(&state, 3, 5) * (pick(&state, 0, 3) ? 1 : -1);
    const MPI_Aint byte_stride = stride * (extent_of(inner) + pick(&state, 0, 1));
    int lengths[MOST_BLOCKS], places[MOST_BLOCKS];
    MPI_Aint offsets[MOST_BLOCKS];
    MPI_Datatype made;

    for (int i = 0; i < count; i++) {
        lengths[i] = pick(&state, i == 0, 3);
        places[i] = (i ^ 1) * stride;
        offsets[i] = (i ^ 2) * byte_stride;
    }
    if (kind == 0)
        MPI_Type_contiguous(count, inner, &made);
    else if (kind == 1)
        MPI_Type_vector(count, length, stride, inner, &made);
    else if (kind == 2)
        MPI_Type_create_hvector(count, length, byte_stride, inner, &made);
    else if (kind == 3)
        MPI_Type_indexed(count, lengths, places, inner, &made);
    else if (kind == 4)
        MPI_Type_create_hindexed(count, lengths, offsets, inner, &made);
    else if (kind == 5)
        MPI_Type_create_indexed_block(count, length, places, inner, &made);
    else if (kind == 6)
        MPI_Type_create_hindexed_block(count, length, offsets, inner, &made);
    else if (kind == 7)
        MPI_Type_dup(inner, &made);
    else
        made = random_array(inner, kind == 9 && library_packs_darrays());
    return made;
}

static MPI_Datatype random_type(int depth)
{
    const MPI_Datatype named[] = {MPI_CHAR,      MPI_SHORT,      MPI_INT,  MPI_DOUBLE,
                                  MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_2INT, MPI_C_DOUBLE_COMPLEX};
    const int kind = pick(&state, 0, 11);

    if (depth == 0)
        return named[pick(&state, 0, COUNT(named) - 1)];
    if (kind > 9)
        return fenced(random_struct(depth));
    MPI_Datatype inner = random_type(depth - 1), made = random_blocks(kind, inner);

    release(inner);
    return fenced(made);
}

/* Sends it typed and receives it packed, and then the other way round. Frees it while in use. */
static void check_type(MPI_Datatype type, int count)
{
    MPI_Aint low, span;
    MPI_Request requests[4];
    int bytes, position = 0;

    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    MPI_Type_get_true_extent(type, &low, &span);
    span += (count - 1) * extent_of(type);
    bytes *= count;
    unsigned char *memory = patterned((size_t)span, 1), *filled = patterned((size_t)span, 2);
    unsigned char *expected = patterned((size_t)span, 2);
    unsigned char *packed = allocate((size_t)bytes), *got = allocate((size_t)bytes);

    MPI_Pack(memory - low, count, type, packed, bytes, &position, WORLD);
    position = 0;
    MPI_Unpack(packed, bytes, &position, expected - low, count, type, WORLD);
    MPI_Irecv(filled - low, count, type, previous, 1, WORLD, &requests[0]);
    MPI_Isend(memory - low, count, type, next, 0, WORLD, &requests[1]);
    MPI_Type_free(&type);
    MPI_Isend(packed, bytes, MPI_PACKED, next, 1, WORLD, &requests[2]);
    MPI_Irecv(got, bytes, MPI_PACKED, previous, 0, WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(memcmp(got, packed, (size_t)bytes) == 0);
    CHECK(memcmp(filled, expected, (size_t)span) == 0);
    free(memory);
    free(filled);
    free(expected);
    free(packed);
    free(got);
}

static void random_types_move_what_the_library_packs(void)
{
    state = seed;
    for (int round = 0; round < (carried ? 600 : 40); round++) {
        MPI_Datatype type = random_type(pick(&state, 1, 3));
        const MPI_Aint extent = extent_of(type);

        if (extent > MOST_SPAN)
            MPI_Type_free(&type);
        else
            check_type(type, round % 50 ? pick(&state, 1, 3) : (int)(LARGE_BYTES / extent + 1));
    }
}

static MPI_Datatype pair_of(MPI_Datatype type)
{
    MPI_Datatype made;

    MPI_Type_vector(2, 1, 2, type, &made);
    return made;
}

static void unusual_elements_move_too(void)
{
    MPI_Datatype real, empty;

    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &real);
    check_type(pair_of(real), 2);
    check_type(pair_of(real), 2);
    check_type(pair_of(MPI_LONG_INT), 3);
    check_type(pair_of(MPI_FLOAT_INT), 3);
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Sendrecv(nullptr, 5, empty, next, 0, nullptr, 5, empty, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&empty);
}

static void a_negative_extent_runs_backwards(void)
{
    const int out[3] = {1, 2, 3};
    MPI_Datatype backwards;
    int in[3];

    MPI_Type_create_resized(MPI_INT, 0, -(MPI_Aint)sizeof(int), &backwards);
    MPI_Type_commit(&backwards);
    MPI_Sendrecv(out + 2, 3, backwards, next, 0, in, 3, MPI_INT, previous, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK(in[0] == 3 && in[1] == 2 && in[2] == 1);
    MPI_Type_free(&backwards);
}

static void absolute_addresses_start_from_bottom(void)
{
    static double far;
    const MPI_Datatype types[2] = {MPI_INT, MPI_DOUBLE};
    const int lengths[2] = {1, 1};
    int near = rank;
    MPI_Aint addresses[2];
    MPI_Datatype type;

    far = rank + 0.5;
    MPI_Get_address(&near, &addresses[0]);
    MPI_Get_address(&far, &addresses[1]);
    for (int count = 1; count <= 2; count++) {
        near = rank;
        MPI_Type_create_struct(count, lengths, addresses, types, &type);
        MPI_Type_commit(&type);
        MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Type_free(&type);
        EQUAL(near, previous);
    }
    CHECK(far == previous + 0.5);
}

static void a_short_message_fills_part_of_an_element(void)
{
    const int out[3] = {1, 2, 3}, expected[8] = {1, 2, 0, 0, 3, 0, 0, 0};
    MPI_Datatype type;
    int in[8] = {};

    MPI_Type_vector(2, 2, 4, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(out, 3, MPI_INT, next, 0, in, 1, type, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(memcmp(in, expected, sizeof(in)) == 0);
    MPI_Type_free(&type);
}

/* Only the large-count decoders can read these. */
static void large_count_constructors_move_too(void)
{
#if LG_MPI_LARGE
    const MPI_Count sizes[2] = {6, 7}, parts[2] = {2, 3}, starts[2] = {3, 1}, offsets[2] = {64, 8};
    const int how[2] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, lengths[2] = {2, 4};
    const int grid[2] = {2, 2};
    const MPI_Datatype members[2] = {MPI_INT, MPI_DOUBLE};
    MPI_Datatype types[10];

    MPI_Type_contiguous_c(3, MPI_SHORT_INT, &types[0]);
    MPI_Type_vector_c(3, 2, 5, MPI_INT, &types[1]);
    MPI_Type_create_hvector_c(3, 2, 20, MPI_INT, &types[2]);
    MPI_Type_indexed_c(2, parts, offsets, MPI_INT, &types[3]);
    MPI_Type_create_hindexed_c(2, parts, offsets, MPI_INT, &types[4]);
    MPI_Type_create_indexed_block_c(2, 3, offsets, MPI_INT, &types[5]);
    MPI_Type_create_struct_c(2, parts, offsets, members, &types[6]);
    MPI_Type_create_subarray_c(2, sizes, parts, starts, MPI_ORDER_FORTRAN, MPI_INT, &types[7]);
    MPI_Type_create_darray_c(4, 1, 2, sizes, how, lengths, grid, MPI_ORDER_C, MPI_INT, &types[8]);
    MPI_Type_create_resized_c(MPI_INT, -4, 12, &types[9]);
    for (int i = 0; i < COUNT(types); i++)
        if (i != 8 || library_packs_darrays())
            check_type(types[i], 2);
#endif
}

const struct test datatype_tests[] = {
    TEST(random_types_move_what_the_library_packs),
    TEST(unusual_elements_move_too),
    TEST(a_negative_extent_runs_backwards),
    TEST(absolute_addresses_start_from_bottom),
    TEST(a_short_message_fills_part_of_an_element),
    TEST(large_count_constructors_move_too),
    {},
};

/* The sender's elements all lie in one place, which spares its memory. */
static void a_message_can_exceed_four_gibibytes(void)
{
    enum {
        PIECES = 4100
    };
    unsigned char *piece = patterned(LARGE_BYTES, 1);
    MPI_Datatype block, repeated;
    MPI_Status status;
    MPI_Count bytes;

    MPI_Type_contiguous(LARGE_BYTES, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 0, 0, &repeated);
    MPI_Type_commit(&repeated);
    if (rank == 0)
        MPI_Send(piece, PIECES, repeated, size - 1, 0, WORLD);
    if (rank == size - 1) {
        unsigned char *in = allocate((size_t)PIECES * LARGE_BYTES);

        MPI_Type_commit(&block);
#if LG_MPI_LARGE
        MPI_Recv_c(in, (MPI_Count)PIECES * LARGE_BYTES, MPI_BYTE, 0, 0, WORLD, &status);
#else
        MPI_Recv(in, PIECES, block, 0, 0, WORLD, &status);
#endif
        MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
        EQUAL(bytes, (MPI_Count)PIECES * LARGE_BYTES);
        for (size_t i = 0; i < PIECES; i++)
            CHECK(memcmp(in + i * LARGE_BYTES, piece, LARGE_BYTES) == 0);
        free(in);
    }
    MPI_Type_free(&block);
    MPI_Type_free(&repeated);
    free(piece);
}

const struct test large_tests[] = {TEST(a_message_can_exceed_four_gibibytes), {}};
