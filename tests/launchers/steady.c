/* steady [FILE]: passes checked messages round a ring, for a few steps or until FILE exists. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

enum {
    LARGE = 300000,
    LEAST_STEPS = 6
};

static void pass(int step, int rank, int ranks)
{
    static int out[LARGE], in[LARGE];
    const int count = step % 2 ? LARGE : 3, left = (rank + ranks - 1) % ranks;

    for (int i = 0; i < count; i++)
        out[i] = i ^ (step + rank);
    MPI_Sendrecv(out, count, MPI_INT, (rank + 1) % ranks, 0, in, count, MPI_INT, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        if (in[i] != (i ^ (step + left))) {
            fprintf(stderr, "rank %d: wrong data in step %d\n", rank, step);
            MPI_Abort(MPI_COMM_WORLD, 3);
        }
}

int main(int argc, char **argv)
{
    int rank, ranks;

    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    for (int step = 0, go = 1; go; step++) {
        int wish = step < LEAST_STEPS || (argc > 1 && access(argv[1], F_OK) != 0);

        pass(step, rank, ranks);
        MPI_Allreduce(&wish, &go, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (step == 1) {
            puts("running");
            fflush(stdout);
        }
    }
    printf("rank %d of %d is done\n", rank, ranks);
    return MPI_Finalize();
}
