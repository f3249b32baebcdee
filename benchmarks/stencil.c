/* A Jacobi stencil on a ring of ranks, for checking `lugger advise`.
 *
 * stencil FORM [SWEEPS [copy]]: FORM says how the halos are exchanged. "sendrecv" and "ordered"
 * block, and "overlapped" is what the advice makes of either. SWEEPS over the interior set the
 * computing time. With "copy" they are memcpy(), which watchpoints slow down most on some
 * processors. It prints the seconds that the steps took, and a sum that is the same for all forms.
 */
#include "benchmarks/job.h"

#define WIDTH (256 * 1024)
#define ROWS 16
#define STEPS 20

typedef double row[WIDTH];

static bool only_copies;

static void relax(row *to, row *from, int first, int last)
{
    for (int i = first; only_copies && i <= last; i++)
        for (int j = 0; j < WIDTH; j += WIDTH / 16)
            memcpy(&to[i][j], &from[i == 1 ? 0 : i + 1][j], sizeof(row) / 16);
    for (int i = first; !only_copies && i <= last; i++)
        for (int j = 1; j < WIDTH - 1; j++)
            to[i][j] = 0.25 * (from[i - 1][j] + from[i + 1][j] + from[i][j - 1] + from[i][j + 1]);
}

static void shift(const char *form, double *out, int to, double *in, int from, int tag,
                  MPI_Request requests[2])
{
    if (strcmp(form, "overlapped") == 0) {
        MPI_Irecv(in, WIDTH, MPI_DOUBLE, from, tag, WORLD, &requests[0]);
        MPI_Isend(out, WIDTH, MPI_DOUBLE, to, tag, WORLD, &requests[1]);
    } else if (strcmp(form, "sendrecv") == 0) {
        MPI_Sendrecv(out, WIDTH, MPI_DOUBLE, to, tag, in, WIDTH, MPI_DOUBLE, from, tag, WORLD,
                     MPI_STATUS_IGNORE);
    } else {
        if (rank % 2 == 0)
            MPI_Send(out, WIDTH, MPI_DOUBLE, to, tag, WORLD);
        MPI_Recv(in, WIDTH, MPI_DOUBLE, from, tag, WORLD, MPI_STATUS_IGNORE);
        if (rank % 2 == 1)
            MPI_Send(out, WIDTH, MPI_DOUBLE, to, tag, WORLD);
    }
}

static void step(const char *form, long sweeps, row *to, row *from)
{
    const int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL,
                              MPI_REQUEST_NULL};

    shift(form, from[1], up, from[ROWS + 1], down, 0, requests);
    shift(form, from[ROWS], down, from[0], up, 1, requests + 2);
    for (long i = 0; i < sweeps; i++)
        relax(to, from, 2, ROWS - 1);
    MPI_Waitall(COUNT_OF(requests), requests, MPI_STATUSES_IGNORE);
    relax(to, from, 1, 1);
    relax(to, from, ROWS, ROWS);
}

int main(int argc, char **argv)
{
    row *grids[] = {allocate(ROWS + 2, sizeof(row)), allocate(ROWS + 2, sizeof(row))};
    double sum = 0, start_s;

    job_start(false);
    only_copies = argc > 3;
    if (argc < 2 || ranks % 2)
        job_fail("usage: stencil sendrecv|ordered|overlapped [SWEEPS], on an even number of ranks");
    for (int i = 0; i < ROWS + 2; i++)
        for (int j = 0; j < WIDTH; j++)
            grids[0][i][j] = grids[1][i][j] = rank + (i + j) % 11;
    MPI_Barrier(WORLD);
    start_s = now_s();
    for (int i = 0; i < STEPS; i++)
        step(argv[1], argc > 2 ? strtol(argv[2], nullptr, 10) : 20, grids[!(i % 2)], grids[i % 2]);
    MPI_Barrier(WORLD);
    for (int j = 0; j < WIDTH; j++)
        sum += grids[STEPS % 2][1][j] + grids[STEPS % 2][ROWS][j];
    if (rank == 0)
        printf("stencil %.4f s %.17g\n", now_s() - start_s, sum);
    return MPI_Finalize();
}
