/* What only lugger promises. The first and the last rank talk, and signal each other by files in
 * the working directory, so that a rank can wait outside MPI. */
#include "conformance.h"

#include <fcntl.h>
#include <unistd.h>

#define BYTES (8 * LARGE_BYTES)

void tell(const char *name)
{
    const int fd = open(name, O_CREAT | O_WRONLY, 0600);

    CHECK(fd >= 0);
    close(fd);
}

void await(const char *name)
{
    for (int naps = 0; unlink(name) != 0; naps++) {
        CHECK(naps < 30000);
        usleep(1000);
    }
}

static void a_large_send_returns_before_its_receive_is_posted(void)
{
    unsigned char *data = patterned(BYTES, (unsigned)rank);

    if (rank == 0) {
        MPI_Send(data, BYTES, MPI_BYTE, size - 1, 0, WORLD);
        memset(data, 0, BYTES);
        tell("sent");
        await("received");
    } else if (rank == size - 1) {
        await("sent");
        MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(has_pattern(data, BYTES, 0));
        tell("received");
    }
    free(data);
}

static void a_send_completes_while_its_receiver_is_outside(void)
{
    unsigned char *data = patterned(BYTES, (unsigned)rank);
    MPI_Request request;

    if (rank == 0) {
        await("posted");
        MPI_Ssend(data, BYTES, MPI_BYTE, size - 1, 0, WORLD);
        tell("sent");
    } else if (rank == size - 1) {
        MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, WORLD, &request);
        tell("posted");
        await("sent");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(has_pattern(data, BYTES, 0));
    }
    free(data);
}

static void a_receive_completes_while_its_sender_is_outside(void)
{
    unsigned char *data = patterned(BYTES, (unsigned)rank);
    MPI_Request request;

    if (rank == 0) {
        MPI_Issend(data, BYTES, MPI_BYTE, size - 1, 0, WORLD, &request);
        tell("posted");
        await("received");
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == size - 1) {
        await("posted");
        MPI_Recv(data, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK(has_pattern(data, BYTES, 0));
        tell("received");
    }
    free(data);
}

const struct test progress_tests[] = {
    TEST(a_large_send_returns_before_its_receive_is_posted),
    TEST(a_send_completes_while_its_receiver_is_outside),
    TEST(a_receive_completes_while_its_sender_is_outside),
    {},
};
