/* Calls from MPI 4. The library at run time may have them although the header does not, so they
 * are looked up; a test is left out where the library lacks its call. */
#include "conformance.h"

#include <dlfcn.h>

#define FIND(name) typeof (&PMPI_##name)(name) = dlsym(RTLD_DEFAULT, "MPI_" #name)

static void isendrecv_shifts_a_ring(void)
{
    FIND(Isendrecv);
    FIND(Isendrecv_replace);

    /* MPICH gives no status. */
    for (int bytes = 1; Isendrecv && carried && bytes <= LARGE_BYTES; bytes *= 32) {
        unsigned char *data = patterned((size_t)bytes, (unsigned)rank),
                      *in = allocate((size_t)bytes);
        MPI_Request request;
        MPI_Status status;

        Isendrecv(data, bytes, MPI_BYTE, next, 1, in, bytes, MPI_BYTE, previous, 1, WORLD,
                  &request);
        MPI_Wait(&request, &status);
        CHECK(status.MPI_SOURCE == previous && has_pattern(in, (size_t)bytes, (unsigned)previous));
        Isendrecv_replace(data, bytes, MPI_BYTE, previous, 2, next, 2, WORLD, &request);
        for (int done = false; !done;)
            MPI_Test(&request, &done, &status);
        CHECK(status.MPI_TAG == 2 && has_pattern(data, (size_t)bytes, (unsigned)next));
        free(data);
        free(in);
    }
}

static void idup_with_info_gives_a_communicator(void)
{
    FIND(Comm_idup_with_info);
    MPI_Request request;
    MPI_Comm comm;
    int value = rank;

    if (!Comm_idup_with_info)
        return;
    Comm_idup_with_info(WORLD, MPI_INFO_NULL, &comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, comm, MPI_STATUS_IGNORE);
    EQUAL(value, previous);
    MPI_Comm_free(&comm);
}

#if LG_MPI_LARGE
static void large_count_calls_meet_the_others(void)
{
    MPI_Request requests[3];
    MPI_Message message;
    int got[4];

    MPI_Send_c(&rank, 1, MPI_INT, next, 0, WORLD);
    MPI_Issend_c(&rank, 1, MPI_INT, next, 1, WORLD, &requests[0]);
    MPI_Send_init_c(&rank, 1, MPI_INT, next, 2, WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Send(&rank, 1, MPI_INT, next, 3, WORLD);
    MPI_Recv(&got[0], 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Recv_c(&got[1], 1, MPI_INT, previous, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv_c(&got[3], 1, MPI_INT, previous, 3, WORLD, &requests[2]);
    MPI_Mprobe(previous, 2, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv_c(&got[2], 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT(requests); i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[1]);
    for (int i = 0; i < COUNT(got); i++)
        EQUAL(got[i], previous);
}

static void partitioned_requests_start_beside_others(void)
{
    const int out[2] = {rank, -rank};
    MPI_Request requests[4];
    int in[3];

    MPI_Psend_init((void *)out, 2, 1, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Recv_init(&in[2], 1, MPI_INT, previous, 0, WORLD, &requests[1]);
    MPI_Precv_init(in, 2, 1, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &requests[2]);
    MPI_Send_init(&size, 1, MPI_INT, next, 0, WORLD, &requests[3]);
    MPI_Startall(4, requests);
    MPI_Pready_range(0, 1, requests[0]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(in[0] == previous && in[1] == -previous && in[2] == size);
    for (int i = 0; i < COUNT(requests); i++)
        MPI_Request_free(&requests[i]);
}

static void statuses_of_many_leave_the_requests(void)
{
    FIND(Request_get_status_all);
    FIND(Request_get_status_any);
    FIND(Request_get_status_some);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int indices[2], done;

    if (!Request_get_status_all || !carried)
        return;
    requests[0] = generalized_request();
    MPI_Irecv(nullptr, 0, MPI_INT, rank, 6, WORLD, &requests[1]);
    Request_get_status_some(2, requests, &done, indices, statuses);
    EQUAL(done, 0);
    MPI_Ssend(nullptr, 0, MPI_INT, rank, 6, WORLD);
    Request_get_status_any(2, requests, indices, &done, statuses);
    CHECK(done && indices[0] == 1 && statuses[0].MPI_TAG == 6);
    Request_get_status_all(2, requests, &done, statuses);
    CHECK(!done);
    MPI_Grequest_complete(requests[0]);
    Request_get_status_some(2, requests, &done, indices, statuses);
    EQUAL(done, 2);
    Request_get_status_all(2, requests, &done, statuses);
    CHECK(done && statuses[1].MPI_TAG == 6 && requests[1] != MPI_REQUEST_NULL);
    MPI_Waitall(2, requests, statuses);
    CHECK(statuses[0].MPI_TAG == 42 && statuses[1].MPI_TAG == 6);
}

static void a_communicator_can_have_an_automatic_buffer(void)
{
    FIND(Comm_attach_buffer);
    FIND(Comm_flush_buffer);
    FIND(Comm_detach_buffer);
    void *buffer;
    int bytes;

    if (!Comm_attach_buffer)
        return;
    unsigned char *data = patterned(LARGE_BYTES, (unsigned)rank);

    Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, LARGE_BYTES, MPI_BYTE, next, 0, WORLD);
    MPI_Recv(data, LARGE_BYTES, MPI_BYTE, previous, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(has_pattern(data, LARGE_BYTES, (unsigned)previous));
    Comm_flush_buffer(WORLD);
    Comm_detach_buffer(WORLD, &buffer, &bytes);
    free(data);
}
#endif

const struct test newer_tests[] = {
    TEST(isendrecv_shifts_a_ring),
    TEST(idup_with_info_gives_a_communicator),
#if LG_MPI_LARGE
    TEST(large_count_calls_meet_the_others),
    TEST(partitioned_requests_start_beside_others),
    TEST(statuses_of_many_leave_the_requests),
    TEST(a_communicator_can_have_an_automatic_buffer),
#endif
    {},
};
