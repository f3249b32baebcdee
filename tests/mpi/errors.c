/* An erroneous call gives the standard's class, through its own communicator's handler, once. */
#include "conformance.h"

#include <stdio.h>
#include <unistd.h>

static MPI_Comm comm;
static int calls, handled;

static int class_of(int code)
{
    int error_class;

    MPI_Error_class(code, &error_class);
    return error_class;
}

static void note(MPI_Comm *on, int *code, ...) /* NOLINT(readability-non-const-parameter) */
{
    CHECK(comm == MPI_COMM_NULL || *on == comm);
    calls++;
    handled = class_of(*code);
}

#define RAISES(call, error_class)           \
    do {                                    \
        calls = 0;                          \
        EQUAL(class_of(call), error_class); \
        EQUAL(calls, 1);                    \
        EQUAL(handled, error_class);        \
    } while (0)

static void begin(void)
{
    MPI_Errhandler handler;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
}

static void bad_arguments_have_their_classes(void)
{
    MPI_Datatype uncommitted;
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int x = 0;

    begin();
    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    RAISES(MPI_Send(&x, -1, MPI_INT, next, 0, comm), MPI_ERR_COUNT);
    RAISES(MPI_Send(&x, 1, MPI_DATATYPE_NULL, next, 0, comm), MPI_ERR_TYPE);
    RAISES(MPI_Ssend(&x, 1, uncommitted, next, 0, comm), MPI_ERR_TYPE);
    RAISES(MPI_Send(nullptr, 1, MPI_INT, next, 0, comm), MPI_ERR_BUFFER);
    RAISES(MPI_Send(&x, 1, MPI_INT, size, 0, comm), MPI_ERR_RANK);
    RAISES(MPI_Isend(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request), MPI_ERR_RANK);
    RAISES(MPI_Send_init(&x, 1, MPI_INT, next, MPI_ANY_TAG, comm, &request), MPI_ERR_TAG);
    RAISES(MPI_Recv(&x, 1, MPI_INT, -9, 0, comm, &status), MPI_ERR_RANK);
    RAISES(MPI_Irecv(&x, 1, MPI_INT, next, -9, comm, &request), MPI_ERR_TAG);
    RAISES(MPI_Recv_init(&x, -1, MPI_INT, next, 0, comm, &request), MPI_ERR_COUNT);
    RAISES(MPI_Sendrecv(&x, 1, MPI_INT, next, 0, &calls, 1, MPI_INT, size, 0, comm, &status),
           MPI_ERR_RANK);
    RAISES(MPI_Iprobe(size, 0, comm, &x, &status), MPI_ERR_RANK);
    RAISES(MPI_Mprobe(next, -9, comm, &message, &status), MPI_ERR_TAG);
    MPI_Type_commit(&uncommitted);
    EQUAL(MPI_Sendrecv_replace(&x, 1, uncommitted, next, 0, previous, 0, comm, &status),
          MPI_SUCCESS);
    MPI_Type_free(&uncommitted);
    MPI_Comm_free(&comm);
}

/* The libraries disagree on these, or crash. */
static void bad_requests_and_outputs_have_their_classes(void)
{
    unsigned char *data = allocate(LARGE_BYTES);
    MPI_Request request;

    begin();
    if (carried) {
        RAISES(MPI_Bsend(data, LARGE_BYTES, MPI_BYTE, next, 0, comm), MPI_ERR_BUFFER);
        RAISES(MPI_Isend(data, 1, MPI_BYTE, next, 0, comm, nullptr), MPI_ERR_ARG);
        RAISES(MPI_Iprobe(next, 0, comm, nullptr, MPI_STATUS_IGNORE), MPI_ERR_ARG);
        MPI_Irecv(data, 1, MPI_BYTE, next, 0, comm, &request);
        RAISES(MPI_Start(&request), MPI_ERR_REQUEST);
        RAISES(MPI_Test(&request, nullptr, MPI_STATUS_IGNORE), MPI_ERR_ARG);
        MPI_Cancel(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    free(data);
    MPI_Comm_free(&comm);
}

static void a_long_message_is_truncated_and_writes_no_further(void)
{
    begin();
    for (int bytes = 16; bytes <= (carried ? LARGE_BYTES : 16); bytes *= 16) {
        unsigned char *out = patterned((size_t)bytes, 1), *in = allocate((size_t)bytes);
        MPI_Request request;
        MPI_Status status;

        MPI_Isend(out, bytes, MPI_BYTE, next, 8, comm, &request);
        RAISES(MPI_Recv(in, bytes / 2, MPI_BYTE, previous, MPI_ANY_TAG, comm, &status),
               MPI_ERR_TRUNCATE);
        EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
        CHECK(status.MPI_SOURCE == previous && status.MPI_TAG == 8);
        for (int i = bytes / 2; i < bytes; i++)
            EQUAL(in[i], 0);
        free(out);
        free(in);
    }
    MPI_Comm_free(&comm);
}

/* The second of the three receives is too short. */
static void start_three(MPI_Request *requests)
{
    static int in[3][2];
    const int out[2] = {};

    for (int i = 0; i < 3; i++)
        MPI_Irecv(in[i], i == 1 ? 1 : 2, MPI_INT, previous, i, comm, &requests[i]);
    for (int i = 0; i < 3; i++)
        MPI_Send(out, 2, MPI_INT, next, i, comm);
    MPI_Sendrecv(nullptr, 0, MPI_INT, next, 3, nullptr, 0, MPI_INT, previous, 3, comm,
                 MPI_STATUS_IGNORE);
}

/* MPICH raises the error of a request on MPI_COMM_WORLD. */
static void a_request_raises_its_error_when_it_completes(void)
{
    MPI_Request requests[4];
    MPI_Status statuses[4];
    int indices[4], done;

    if (!carried)
        return;
    begin();
    for (int way = 0; way < 4; way++) {
        start_three(requests);
        requests[3] = way % 2 ? generalized_request() : MPI_REQUEST_NULL;
        if (way % 2)
            MPI_Grequest_complete(requests[3]);
        memset(statuses, 1, sizeof(statuses));
        calls = 0;
        done = 4;
        EQUAL(way / 2 ? MPI_Waitsome(4, requests, &done, indices, statuses)
                      : MPI_Waitall(4, requests, statuses),
              MPI_ERR_IN_STATUS);
        CHECK(calls == 1 && handled == MPI_ERR_TRUNCATE && done == 4 - (way == 2));
        for (int i = 0; i < done; i++)
            EQUAL(statuses[i].MPI_ERROR,
                  (way / 2 ? indices[i] : i) == 1 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    }
    start_three(requests);
    RAISES(MPI_Waitany(2, requests + 1, indices, statuses), MPI_ERR_TRUNCATE);
    EQUAL(MPI_Waitall(3, requests, statuses), MPI_SUCCESS);
    start_three(requests);
    MPI_Comm_free(&comm);
    RAISES(MPI_Wait(&requests[1], statuses), MPI_ERR_TRUNCATE);
    EQUAL(MPI_Waitall(3, requests, statuses), MPI_SUCCESS);
}

const struct test error_tests[] = {
    TEST(bad_arguments_have_their_classes),
    TEST(bad_requests_and_outputs_have_their_classes),
    TEST(a_long_message_is_truncated_and_writes_no_further),
    TEST(a_request_raises_its_error_when_it_completes),
    {},
};

static void the_default_handler_ends_the_job(void)
{
    if (rank == 0)
        MPI_Send(nullptr, 0, MPI_INT, size, 0, WORLD);
}

const struct test fatal_tests[] = {TEST(the_default_handler_ends_the_job), {}};

/* Nothing is ever sent. The test kills the engine once the ranks say that they are waiting. */
static void every_wait_ends_when_the_job_fails(void)
{
    MPI_Request requests[5];
    MPI_Status status;
    int index, flag;

    begin();
    for (int i = 0; i < COUNT(requests); i++)
        MPI_Irecv(nullptr, 0, MPI_INT, previous, i, comm, &requests[i]);
    puts("waiting");
    RAISES(MPI_Recv(nullptr, 0, MPI_INT, previous, 9, comm, &status), MPI_ERR_OTHER);
    RAISES(MPI_Probe(previous, 9, comm, &status), MPI_ERR_OTHER);
    RAISES(MPI_Ssend(nullptr, 0, MPI_INT, next, 8, comm), MPI_ERR_OTHER);
    RAISES(MPI_Wait(&requests[0], &status), MPI_ERR_OTHER);
    RAISES(MPI_Test(&requests[1], &flag, &status), MPI_ERR_OTHER);
    RAISES(MPI_Waitany(1, &requests[2], &index, &status), MPI_ERR_OTHER);
    EQUAL(MPI_Waitall(1, &requests[3], &status), MPI_ERR_IN_STATUS);
    EQUAL(status.MPI_ERROR, MPI_ERR_OTHER);
    EQUAL(MPI_Waitsome(1, &requests[4], &flag, &index, &status), MPI_ERR_IN_STATUS);
    puts("every call returned");
    pause();
}

const struct test failure_tests[] = {TEST(every_wait_ends_when_the_job_fails), {}};
