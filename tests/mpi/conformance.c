/* conformance [--carried] [--seed N] SUITE...: runs the suites, and aborts at the first failure. */
#include "conformance.h"

#include <stdio.h>

int rank, size, next, previous;
unsigned seed = 1;
bool carried;

static const struct suite {
    const char *name;
    const struct test *tests;
} suites[] = {
    {"messages", message_tests},
    {"requests", request_tests},
    {"communicators", communicator_tests},
    {"datatypes", datatype_tests},
    {"errors", error_tests},
    {"threads", thread_tests},
    {"traffic", traffic_tests},
    {"progress", progress_tests},
    {"large", large_tests},
    {"newer", newer_tests},
    {"files", file_tests},
    {"collectives", collective_tests},
    {"rounding", rounding_tests},
    {"mismatch", mismatch_tests},
    {"death", death_tests},
    {"fatal", fatal_tests},
    {"failure", failure_tests},
};

static const char *running = "start";

void fail(const char *file, int line, const char *what, long long got, long long wanted)
{
    fprintf(stderr, "%s:%d: rank %d, %s, seed %u: %s is %lld, not %lld\n", file, line, rank,
            running, seed, what, got, wanted);
    MPI_Abort(WORLD, 1);
    abort();
}

void *allocate(size_t bytes)
{
    void *memory = calloc(bytes + 1, 1);

    CHECK(memory);
    return memory;
}

static unsigned char pattern(size_t i, unsigned mark)
{
    return (unsigned char)(i + i / 251 + mark * 7 + 1);
}

unsigned char *patterned(size_t bytes, unsigned mark)
{
    unsigned char *data = allocate(bytes);

    for (size_t i = 0; i < bytes; i++)
        data[i] = pattern(i, mark);
    return data;
}

bool has_pattern(const unsigned char *data, size_t bytes, unsigned mark)
{
    for (size_t i = 0; i < bytes; i++)
        if (data[i] != pattern(i, mark))
            return false;
    return true;
}

bool library_is(const char *name)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;

    if (!version[0])
        MPI_Get_library_version(version, &length);
    return strncmp(version, name, strlen(name)) == 0;
}

int count_of(const MPI_Status *status, MPI_Datatype type)
{
    int count;

    MPI_Get_count(status, type, &count);
    return count;
}

bool is_cancelled(const MPI_Status *status)
{
    int cancelled;

    MPI_Test_cancelled(status, &cancelled);
    return cancelled;
}

bool is_empty(const MPI_Status *status)
{
    return status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG &&
           count_of(status, MPI_BYTE) == 0 && !is_cancelled(status);
}

int pick(unsigned *state, int low, int high)
{
    return low + rand_r(state) % (high - low + 1);
}

MPI_Comm intercommunicator(void)
{
    MPI_Comm half, inter;

    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 77, &inter);
    MPI_Comm_free(&half);
    return inter;
}

static int query_request(void *, MPI_Status *status)
{
    status->MPI_SOURCE = status->MPI_TAG = 42;
    MPI_Status_set_cancelled(status, false);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

static int free_request(void *)
{
    return MPI_SUCCESS;
}

static int cancel_request(void *, int)
{
    return MPI_SUCCESS;
}

MPI_Request generalized_request(void)
{
    MPI_Request request;

    MPI_Grequest_start(query_request, free_request, cancel_request, nullptr, &request);
    return request;
}

static void run_suite(const char *name)
{
    const struct test *test = nullptr;
    int stray;

    for (int i = 0; i < COUNT(suites); i++)
        if (strcmp(name, suites[i].name) == 0)
            test = suites[i].tests;
    running = name;
    CHECK(test);
    for (; test->name; test++) {
        const double start = MPI_Wtime();

        running = test->name;
        test->run();
        MPI_Barrier(WORLD);
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &stray, MPI_STATUS_IGNORE);
        CHECK(!stray);
        MPI_Barrier(WORLD);
        if (rank == 0)
            printf("ok %s %.3f\n", test->name, MPI_Wtime() - start);
    }
}

/* A library's clean-up, which still communicates inside MPI_Finalize(). */
static int at_finalize(MPI_Comm, int, void *, void *)
{
    int got = -1;

    running = "finalize";
    MPI_Recv(&got, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    EQUAL(got, previous);
    if (rank == 0)
        puts("finished");
    return MPI_SUCCESS;
}

int main(int argc, char **argv)
{
    int wanted = MPI_THREAD_SINGLE, level, keyval;

    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], "threads") == 0)
            wanted = MPI_THREAD_MULTIPLE;
    MPI_Init_thread(&argc, &argv, wanted, &level);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    CHECK(level >= wanted);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--carried") == 0)
            carried = true;
        else if (strcmp(argv[i], "--seed") == 0 && i + 1 < argc)
            seed = (unsigned)strtoul(argv[++i], nullptr, 10);
        else
            run_suite(argv[i]);
    }
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &keyval, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, nullptr);
    MPI_Comm_free_keyval(&keyval);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    return MPI_Finalize();
}
