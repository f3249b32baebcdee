/* Collectives, where tests/collectives/random.c cannot judge them by the native result. */
#include "conformance.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define LARGE_COUNT (3 * LARGE_BYTES / 8 + 11) /* More slices than one call keeps in flight. */

static double *doubles(size_t count, double value)
{
    double *data = allocate(count * sizeof(*data));

    for (size_t i = 0; i < count; i++)
        data[i] = value;
    return data;
}

/* Even ranks give the first operand, and odd ones the second. */
static void check_kernel(const char *name, MPI_Datatype type, MPI_Op op, const void *operands,
                         size_t bytes)
{
    unsigned char expected[32] = {}, got[32] = {};
    const char *first = operands, *other = first + bytes;

    memcpy(expected, first, bytes);
    for (int i = 1; i < size; i++)
        MPI_Reduce_local(i % 2 ? other : first, expected, 1, type, op);
    memcpy(got, rank % 2 ? other : first, bytes);
    MPI_Allreduce(MPI_IN_PLACE, got, 1, type, op, WORLD);
    check_equal(__FILE__, __LINE__, name, memcmp(got, expected, bytes), 0);
}

#define CHECK_KERNELS(c_type, type, ops, ...)                              \
    do {                                                                   \
        static const c_type operands[] = {__VA_ARGS__};                    \
        for (int i = 0; i < COUNT(ops); i++)                               \
            check_kernel(#type, type, (ops)[i], operands, sizeof(c_type)); \
    } while (0)

#define PAIR(value_type, index_type) \
    struct {                         \
        value_type value;            \
        index_type index;            \
    }

static void predefined_types_reduce_as_the_library_does(void)
{
    const MPI_Op reals[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN}, fields[] = {MPI_SUM, MPI_PROD};
    const MPI_Op bits[] = {MPI_BAND, MPI_BOR, MPI_BXOR}, logic[] = {MPI_LAND, MPI_LOR, MPI_LXOR};
    const MPI_Op places[] = {MPI_MAXLOC, MPI_MINLOC};

    CHECK_KERNELS(signed char, MPI_SIGNED_CHAR, reals, -1, 2);
    CHECK_KERNELS(short, MPI_SHORT, reals, -1, 3);
    CHECK_KERNELS(long, MPI_LONG, reals, -1, 3);
    CHECK_KERNELS(long long, MPI_LONG_LONG, logic, 0, 1LL << 40);
    CHECK_KERNELS(unsigned short, MPI_UNSIGNED_SHORT, bits, 0xf0f0, 0xff00);
    CHECK_KERNELS(uint64_t, MPI_UINT64_T, reals, 1, 3);
    CHECK_KERNELS(MPI_Aint, MPI_AINT, reals, -1, 3);
    CHECK_KERNELS(MPI_Offset, MPI_OFFSET, reals, 1, 3); /* Open MPI takes it for unsigned. */
    CHECK_KERNELS(bool, MPI_C_BOOL, logic, true, false);
    CHECK_KERNELS(long double, MPI_LONG_DOUBLE, reals, -1.5L, 2);
    CHECK_KERNELS(PAIR(float, float), MPI_C_FLOAT_COMPLEX, fields, {1, 2}, {-1, 1});
    CHECK_KERNELS(PAIR(long double, long double), MPI_C_LONG_DOUBLE_COMPLEX, fields, {1, 2},
                  {3, 1});
    CHECK_KERNELS(PAIR(float, int), MPI_FLOAT_INT, places, {1, 2}, {-1, 1});
    CHECK_KERNELS(PAIR(long, int), MPI_LONG_INT, places, {5, 2}, {5, 1});
    CHECK_KERNELS(PAIR(int, int), MPI_2INT, places, {-5, 2}, {5, 3});
    CHECK_KERNELS(PAIR(long double, int), MPI_LONG_DOUBLE_INT, places, {1, 2}, {-1, 1});
    CHECK_KERNELS(MPI_Fint, MPI_INTEGER, reals, -1, 3);
    CHECK_KERNELS(int64_t, MPI_INTEGER8, bits, -2, 3);
    CHECK_KERNELS(float, MPI_REAL, reals, -1.5F, 2);
    CHECK_KERNELS(double, MPI_DOUBLE_PRECISION, reals, -1.5, 2);
    CHECK_KERNELS(PAIR(double, double), MPI_DOUBLE_COMPLEX, fields, {1, 2}, {-1, 1});
    CHECK_KERNELS(PAIR(double, double), MPI_2DOUBLE_PRECISION, places, {1, 2}, {1, 1});
}

/* Prints a hash of the bits, for comparing runs. */
static void sums_round_alike_on_all_ranks_whatever_the_timing(void)
{
    const int counts[] = {3, 5000, LARGE_COUNT};
    double *in = doubles(LARGE_COUNT, 0), *out = doubles(LARGE_COUNT, 0);
    double *again = doubles(LARGE_COUNT, 0);
    unsigned values = (unsigned)rank, delays = (unsigned)getpid();
    uint64_t hash = 0;
    MPI_Request request;

    for (int i = 0; i < LARGE_COUNT; i++)
        in[i] = pick(&values, -999999, 999999) / (1.0 + pick(&values, 0, 99999));
    for (int i = 0; i < COUNT(counts); i++) {
        const size_t bytes = (size_t)counts[i] * sizeof(double);

        usleep((useconds_t)pick(&delays, 0, 2000));
        MPI_Allreduce(in, out, counts[i], MPI_DOUBLE, MPI_SUM, WORLD);
        MPI_Iallreduce(in, again, counts[i], MPI_DOUBLE, MPI_SUM, WORLD, &request);
        usleep((useconds_t)pick(&delays, 0, 4000));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Bcast(again, counts[i], MPI_DOUBLE, size - 1, WORLD);
        CHECK(memcmp((char *)out, (char *)again, bytes) == 0);
        for (size_t at = 0; at < bytes; at++)
            hash = hash * 1099511628211U + ((unsigned char *)out)[at];
    }
    if (rank == 0)
        printf("bits %016llx\n", (unsigned long long)hash);
    free(in);
    free(out);
    free(again);
}

/* More small calls than a communicator has slots, and large ones of each kind. */
static void others_finish_while_a_rank_stays_outside(void)
{
    enum {
        SMALL = 100,
        PART = LARGE_BYTES / 16
    };
    double *in = doubles((size_t)size * PART + LARGE_COUNT, rank + 1);
    double *sum = doubles(LARGE_COUNT, 0), *sent = doubles(LARGE_COUNT, rank);
    double *swapped = doubles((size_t)size * PART, 0), *all = doubles((size_t)size * PART, 0);
    double *share = doubles(PART, 0), small[SMALL];
    MPI_Request requests[SMALL + 6];
    MPI_Status statuses[SMALL + 6];

    for (int i = 0; i < SMALL; i++)
        MPI_Iallreduce(in, &small[i], 1, MPI_DOUBLE, MPI_MAX, WORLD, &requests[6 + i]);
    MPI_Iallreduce(in, sum, LARGE_COUNT, MPI_DOUBLE, MPI_SUM, WORLD, &requests[0]);
    MPI_Ibcast(sent, LARGE_COUNT, MPI_DOUBLE, 0, WORLD, &requests[1]);
    MPI_Ialltoall(in, PART, MPI_DOUBLE, swapped, PART, MPI_DOUBLE, WORLD, &requests[2]);
    MPI_Iallgather(in, PART, MPI_DOUBLE, all, PART, MPI_DOUBLE, WORLD, &requests[3]);
    MPI_Ireduce_scatter_block(in, share, PART, MPI_DOUBLE, MPI_MIN, WORLD, &requests[4]);
    MPI_Ibarrier(WORLD, &requests[5]);
    if (rank == 0) {
        await("finished");
        /* Its own results come too, though perhaps a little later than the others'. */
        for (int naps = 0; ((volatile double *)sum)[LARGE_COUNT - 1] == 0; naps++) {
            CHECK(naps < 30000);
            usleep(1000);
        }
    }
    MPI_Waitall(SMALL + 6, requests, statuses);
    if (rank == size - 1)
        tell("finished");
    EQUAL(small[SMALL - 1], size);
    EQUAL(sum[LARGE_COUNT - 1], size * (size + 1) / 2);
    EQUAL(sent[LARGE_COUNT - 1] + swapped[PART - 1] + all[PART - 1] + share[PART - 1], 3);
    free(in), free(sum), free(sent), free(swapped), free(all), free(share);
}

static void a_barrier_holds_everyone_until_the_last_has_come(void)
{
    for (int late = 0; late < size; late++) {
        MPI_Request request;
        int done = 0, token = 0;

        for (int i = 1; rank == late && i < size; i++)
            MPI_Recv(&token, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Ibarrier(WORLD, &request);
        if (rank != late) {
            usleep(2000);
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
            CHECK(!done);
            MPI_Send(&token, 1, MPI_INT, late, 0, WORLD);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static void a_root_runs_ahead_but_not_without_limit(void)
{
    for (int i = 0; i < 2000; i++) {
        int value = rank == 0 ? i : -1;

        if (rank == size - 1 && i == 0) {
            await("ahead");
            usleep(50000);
            CHECK(access("far ahead", F_OK) != 0);
        }
        MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
        EQUAL(value, i);
        if (rank == 0 && (i == 8 || i == 1000))
            tell(i == 8 ? "ahead" : "far ahead");
    }
    if (rank == size - 1)
        await("far ahead");
}

static void a_pending_call_keeps_its_type_and_communicator(void)
{
    double *data = doubles((size_t)2 * LARGE_COUNT, rank);
    MPI_Datatype every_other;
    MPI_Request request;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_vector(LARGE_COUNT / 8, 8, 16, MPI_DOUBLE, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Ibcast(data, 1, every_other, size - 1, comm, &request);
    MPI_Type_free(&every_other);
    MPI_Comm_free(&comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < LARGE_COUNT / 8 * 16; i++)
        EQUAL(data[i], i % 16 < 8 ? size - 1 : rank);
    free(data);
}

static void calls_on_many_communicators_may_start_in_any_order(void)
{
    enum {
        COMMS = 300
    };
    MPI_Comm comms[COMMS];
    MPI_Request requests[COMMS];
    int sums[COMMS];

    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int n = 0; n < COMMS; n++) {
        const int i = rank % 2 ? COMMS - 1 - n : n;

        sums[i] = i;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, comms[i], &requests[i]);
    }
    for (int i = 0; i < COMMS; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        EQUAL(sums[i], i * size);
        MPI_Comm_free(&comms[i]);
    }
}

/* Both neighbours are the same rank, and yet what is sent upwards arrives from below. */
static void rings_of_one_and_two_keep_their_directions_apart(void)
{
    MPI_Comm pair, ring;
    MPI_Request request;
    int members, place, got[4];

    MPI_Comm_split(WORLD, rank / 2, rank, &pair);
    MPI_Comm_size(pair, &members);
    MPI_Comm_rank(pair, &place);
    MPI_Cart_create(pair, 2, (int[]){members, 1}, (int[]){1, 1}, 0, &ring);
    const int sent[4] = {place * 10, place * 10 + 1, 2, 3}, other = (members - 1 - place) * 10;

    MPI_Ineighbor_alltoall(sent, 1, MPI_INT, got, 1, MPI_INT, ring, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(got[0] == other + 1 && got[1] == other && got[2] == 3 && got[3] == 2);
    MPI_Comm_free(&ring);
    MPI_Comm_free(&pair);
}

static void keep_left(void *left, void *right, int *count, MPI_Datatype *)
{
    memcpy(right, left, (size_t)*count * sizeof(int));
}

static void native_calls_mix_with_carried_ones(void)
{
    int value = rank + 1, first, prefix, sum;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Op op;

    MPI_Op_create(keep_left, false, &op);
    MPI_Iallreduce(&value, &first, 1, MPI_INT, op, WORLD, &requests[0]);
    MPI_Iallreduce(&value, &sum, 1, MPI_INT, MPI_SUM, WORLD, &requests[1]);
    MPI_Scan(&value, &prefix, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Barrier(WORLD);
    MPI_Waitall(2, requests, statuses);
    CHECK(first == 1 && prefix == value * (value + 1) / 2 && sum == size * (size + 1) / 2);
    MPI_Op_free(&op);
}

static int class_of(int code)
{
    MPI_Error_class(code, &code);
    return code;
}

static void bad_arguments_are_refused_and_start_nothing(void)
{
    int *data = allocate(4 * (size_t)size * sizeof(int)), one = 1;
    MPI_Request request;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    EQUAL(class_of(MPI_Bcast(data, 1, MPI_INT, size, comm)), MPI_ERR_ROOT);
    EQUAL(class_of(MPI_Gather(&one, 1, MPI_INT, data, 1, MPI_INT, -7, comm)), MPI_ERR_ROOT);
    EQUAL(class_of(MPI_Ibcast(data, -1, MPI_INT, 0, comm, &request)), MPI_ERR_COUNT);
    EQUAL(class_of(MPI_Bcast(data, 1, MPI_DATATYPE_NULL, 0, comm)), MPI_ERR_TYPE);
    EQUAL(class_of(MPI_Allreduce(&one, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm)), MPI_ERR_BUFFER);
    EQUAL(class_of(MPI_Allreduce(&one, data, 1, MPI_FLOAT, MPI_BAND, comm)), MPI_ERR_OP);
    EQUAL(class_of(MPI_Allgather(data, 2, MPI_INT, data + 2, 1, MPI_INT, comm)), MPI_ERR_TRUNCATE);
    EQUAL(class_of(MPI_Allgatherv(&one, 1, MPI_INT, data, nullptr, nullptr, MPI_INT, comm)),
          MPI_ERR_ARG);
    EQUAL(class_of(MPI_Ineighbor_allgather(&one, 1, MPI_INT, data, 1, MPI_INT, comm, &request)),
          MPI_ERR_TOPOLOGY);
    EQUAL(MPI_Allreduce(&one, data, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    EQUAL(data[0], size);
    MPI_Comm_free(&comm);
    free(data);
}

/* The root gets only part of the last broadcast out before rank 1 joins. */
static void a_test_never_waits_for_the_rest_of_a_call(void)
{
    enum {
        CALLS = 5,
        BYTES = 7 << 18
    };
    unsigned char *data = allocate((size_t)CALLS * BYTES);
    MPI_Request requests[CALLS];
    int done = 0;

    if (size < 3)
        return;
    memset(data, rank == 0, (size_t)CALLS * BYTES);
    if (rank == 1)
        MPI_Recv(nullptr, 0, MPI_BYTE, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < CALLS; i++) {
        MPI_Ibcast(data + i * BYTES, BYTES, MPI_BYTE, 0, WORLD, &requests[i]);
        usleep(20000); /* The engine makes room for the next. */
    }
    if (rank == size - 1) {
        for (const double end = MPI_Wtime() + 0.2; MPI_Wtime() < end && !done;)
            MPI_Test(&requests[CALLS - 1], &done, MPI_STATUS_IGNORE);
        MPI_Send(nullptr, 0, MPI_BYTE, 1, 0, WORLD);
    }
    MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
    CHECK(!memchr(data, 0, (size_t)CALLS * BYTES));
    free(data);
}

const struct test collective_tests[] = {
    TEST(predefined_types_reduce_as_the_library_does),
    TEST(sums_round_alike_on_all_ranks_whatever_the_timing),
    TEST(others_finish_while_a_rank_stays_outside),
    TEST(a_barrier_holds_everyone_until_the_last_has_come),
    TEST(a_root_runs_ahead_but_not_without_limit),
    TEST(a_test_never_waits_for_the_rest_of_a_call),
    TEST(a_pending_call_keeps_its_type_and_communicator),
    TEST(calls_on_many_communicators_may_start_in_any_order),
    TEST(rings_of_one_and_two_keep_their_directions_apart),
    TEST(native_calls_mix_with_carried_ones),
    TEST(bad_arguments_are_refused_and_start_nothing),
    {},
};

const struct test rounding_tests[] = {
    TEST(sums_round_alike_on_all_ranks_whatever_the_timing),
    {},
};

/* These two end the job. */

static void the_last_rank_gives_another_count(void)
{
    double data[2] = {};

    MPI_Allreduce(MPI_IN_PLACE, data, rank == size - 1 ? 2 : 1, MPI_DOUBLE, MPI_SUM, WORLD);
}

const struct test mismatch_tests[] = {TEST(the_last_rank_gives_another_count), {}};

static void the_last_rank_dies_in_a_collective(void)
{
    double *data = doubles(LARGE_COUNT, 0);
    MPI_Request request;

    if (rank == 0) /* The collective cannot end before the death. */
        MPI_Recv(data, 1, MPI_DOUBLE, size - 1, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, data, LARGE_COUNT, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    if (rank == size - 1)
        raise(SIGKILL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(data);
}

const struct test death_tests[] = {TEST(the_last_rank_dies_in_a_collective), {}};
