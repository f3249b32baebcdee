/* Does what a profiler could break, checks every result, and prints "ok". Usage: undisturbed */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define BYTES 32768
#define STEPS 12
#define THREADS 3
#define CHECK(condition) check(condition, __LINE__)

static int rank, peer;
static sigjmp_buf recovery;
static volatile sig_atomic_t signals;

/* The neighbours share pages, and even words, with the buffers. */
static struct {
    char before, out[BYTES], between, in[BYTES], after;
} packed;

static void check(int condition, int line)
{
    if (condition)
        return;
    fprintf(stderr, "rank %d: wrong at line %d\n", rank, line);
    MPI_Abort(WORLD, 3);
}

static void on_signal(int number)
{
    signals++;
    if (number == SIGSEGV)
        siglongjmp(recovery, 1);
}

/* A site for each caller, which the late partner makes worth watching. */
#define EXCHANGE(data, step)                                                                      \
    do {                                                                                          \
        memset(packed.out, rank + (step), BYTES);                                                 \
        usleep(rank == (step) % 2 ? 2000 : 0);                                                    \
        MPI_Sendrecv(packed.out, BYTES, MPI_CHAR, peer, 0, data, BYTES, MPI_CHAR, peer, 0, WORLD, \
                     MPI_STATUS_IGNORE);                                                          \
    } while (0)

static int is_all(const char *data, int value)
{
    return data[0] == (char)value && memcmp(data, data + 1, BYTES - 1) == 0;
}

static void system_calls_and_neighbours(void)
{
    int ends[2];

    CHECK(pipe(ends) == 0);
    for (int step = 0; step < STEPS; step++) {
        const int free_fd = dup(0);

        close(free_fd);
        EXCHANGE(packed.in, step);
        packed.before++, packed.between++, packed.after++;
        CHECK(write(ends[1], packed.in, BYTES) == BYTES);
        CHECK(read(ends[0], packed.out, BYTES) == BYTES);
        CHECK(is_all(packed.out, peer + step));
        CHECK(dup(0) == free_fd && close(free_fd) == 0);
    }
    CHECK(packed.before == STEPS && packed.between == STEPS && packed.after == STEPS);
}

static void own_protection_and_handlers(void)
{
    const int numbers[] = {SIGSEGV, SIGTRAP, SIGIO, SIGBUS};
    struct sigaction action = {.sa_handler = on_signal}, old[4];

    for (int i = 0; i < 4; i++)
        sigaction(numbers[i], &action, &old[i]);
    for (volatile int step = 0; step < STEPS; step++) {
        char *data =
            mmap(nullptr, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        EXCHANGE(data, step);
        mprotect(data, BYTES, PROT_READ);
        if (!sigsetjmp(recovery, 1))
            *(volatile char *)data = 0;
        CHECK(is_all(data, peer + step));
        munmap(data, BYTES);
    }
    CHECK(signals == STEPS);
    for (int i = 0; i < 4; i++)
        sigaction(numbers[i], &old[i], nullptr);
}

static void stack_and_fork(void)
{
    for (int step = 0; step < STEPS; step++) {
        char data[BYTES];
        int status;

        EXCHANGE(data, step);

        const pid_t child = fork();

        if (child == 0)
            _exit(is_all(data, peer + step) ? 7 : 1);
        CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    }
}

static void *chat(void *arg)
{
    MPI_Comm comm = *(MPI_Comm *)arg;

    for (int step = 0, got, sum; step < STEPS; step++) {
        MPI_Request request;

        MPI_Irecv(&got, 1, MPI_INT, peer, 0, comm, &request);
        MPI_Send(&step, 1, MPI_INT, peer, 0, comm);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Allreduce(&got, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK(sum == 2 * step);
    }
    return nullptr;
}

static void threads(void)
{
    pthread_t ids[THREADS];
    MPI_Comm comms[THREADS];

    for (int i = 0; i < THREADS; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        CHECK(pthread_create(&ids[i], nullptr, chat, &comms[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], nullptr);
        MPI_Comm_free(&comms[i]);
    }
}

static void errors(void)
{
    MPI_Request request;
    MPI_Status status;
    int class, flag, two[2] = {};

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Send(two, 1, MPI_DATATYPE_NULL, peer, 0, WORLD), &class);
    CHECK(class == MPI_ERR_TYPE);
    MPI_Error_class(MPI_Bcast(two, 1, MPI_INT, 99, WORLD), &class);
    CHECK(class == MPI_ERR_ROOT);
    MPI_Irecv(&flag, 1, MPI_INT, peer, 1, WORLD, &request);
    MPI_Send(two, 2, MPI_INT, peer, 1, WORLD);
    MPI_Error_class(MPI_Wait(&request, MPI_STATUS_IGNORE), &class);
    CHECK(class == MPI_ERR_TRUNCATE);
    MPI_Irecv(two, 2, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
}

/* Rank 1 cannot get to MPI_Finalize() before rank 0 is inside it. */
static int send_from_finalize(MPI_Comm, int, void *, void *)
{
    return MPI_Ssend(&rank, 1, MPI_INT, peer, 3, WORLD);
}

int main(int argc, char **argv)
{
    int provided, key;

    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    peer = !rank;
    system_calls_and_neighbours();
    own_protection_and_handlers();
    stack_and_fork();
    threads();
    errors();
    if (rank == 0) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, send_from_finalize, &key, nullptr);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    } else {
        MPI_Recv(&key, 1, MPI_INT, peer, 3, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
    puts("ok");
    return 0;
}
