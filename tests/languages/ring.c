/* ring [fork|abort|pause|tools]: passes ROUNDS numbers round the ranks, with a disturbance. */
#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 10

static void check(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "wrong: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The child runs the exit handlers of every library, with a receive of its parent's pending. */
static void start_children(void)
{
    int status = 0;
    const pid_t child = fork();

    if (child == 0)
        exit(7);
    check(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7, "fork");
    /* NOLINTNEXTLINE(cert-env33-c,bugprone-command-processor): system() is what is tested. */
    status = system("! grep lugger-mpi- /proc/$$/maps && ! ls -l /proc/$$/fd | grep memfd:lugger");
    check(status == 0, "a shell inherits nothing of the layer");
    check(wait(nullptr) < 0, "the program has no child that it did not start");
}

static void await(const sigset_t *signals)
{
    int number;

    fputs("paused\n", stderr);
    sigwait(signals, &number);
}

int main(int argc, char **argv)
{
    const char *disturbance = argc > 1 ? argv[1] : "";
    sigset_t resume;
    int rank, size;

    sigemptyset(&resume);
    sigaddset(&resume, SIGUSR1);
    sigprocmask(SIG_BLOCK, &resume, nullptr);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int round = 0; round < ROUNDS; round++) {
        const int left = (rank + size - 1) % size, sent = rank + round;
        MPI_Request request;
        int received = -1;

        MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
        if (round == ROUNDS / 2 && strcmp(disturbance, "fork") == 0)
            start_children();
        if (round == ROUNDS / 2 && strcmp(disturbance, "abort") == 0 && rank == 0)
            MPI_Abort(MPI_COMM_WORLD, 42);
        if (round == ROUNDS / 2 && strcmp(disturbance, "pause") == 0)
            await(&resume);
        MPI_Send(&sent, 1, MPI_INT, (rank + 1) % size, round, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check(received == left + round, "message");
    }
    if (strcmp(disturbance, "tools") == 0) {
        MPI_T_init_thread(MPI_THREAD_SINGLE, &size);
        MPI_T_finalize();
    }
    MPI_Finalize();
    if (rank == 0)
        puts("ok");
    return 0;
}
