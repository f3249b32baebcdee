/* Passes a large block around a ring of ranks while each of them computes.
 *
 *     cc ring.c $(pkg-config --cflags --libs lugger) -o ring && mpirun -np 4 ./ring
 */
#include <lugger.h>

#include <stdio.h>
#include <stdlib.h>

#define COUNT (1 << 20)
#define TAG 7

static double outgoing[COUNT], incoming[COUNT];

static void check(int32_t code)
{
    if (code == LUGGER_OK)
        return;
    fprintf(stderr, "ring: %s: %s\n", lugger_strerror(code), lugger_last_error());
    exit(1);
}

int main(void)
{
    lugger_request_t *requests[2];
    lugger_t *job;
    int32_t rank, size;
    double sum = 0;

    check(lugger_init(&job));
    rank = lugger_rank(job);
    size = lugger_size(job);
    for (int i = 0; i < COUNT; i++)
        outgoing[i] = rank;

    check(
        lugger_irecv(job, incoming, sizeof(incoming), (rank + size - 1) % size, TAG, &requests[0]));
    check(lugger_isend(job, outgoing, sizeof(outgoing), (rank + 1) % size, TAG, &requests[1]));
    for (int i = 0; i < COUNT; i++) /* The blocks travel meanwhile. */
        sum += outgoing[i];
    check(lugger_waitall(job, 2, requests, nullptr));

    for (int i = 0; i < COUNT; i++)
        sum += incoming[i];
    printf("rank %d of %d: the two blocks add up to %.0f each\n", rank, size, sum / COUNT);
    check(lugger_finalize(job));
    return 0;
}
