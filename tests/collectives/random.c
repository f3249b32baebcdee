/* random FOLDER SEED ROUNDS MOST_BYTES THREADS [blocking]
 *
 * Runs seeded, random collectives on random communicators, many at a time, and writes a line about
 * each result to FOLDER/RANK.THREAD. The lines are the same under every correct MPI.
 * `blocking` leaves out the nonblocking forms, in which the libraries themselves have faults. */
#include "tests/collectives/random.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define COMMS 6
#define MOST_AT_ONCE 48 /* More than a communicator's ring of slots holds. */
#define MOST_THREADS 8

struct worker {
    pthread_t thread;
    uint64_t seed;
    int rounds, most_bytes;
    bool only_blocks;
    FILE *log;
    MPI_Comm comms[COMMS];
    struct operation operations[MOST_AT_ONCE];
    MPI_Request requests[MOST_AT_ONCE];
};

static void make_comms(struct worker *worker)
{
    MPI_Comm *comms = worker->comms;
    int rank, size;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int key = (int)(mix(worker->seed, 0, (uint64_t)rank) % 1000);

    MPI_Comm_dup(MPI_COMM_WORLD, &comms[0]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, key, &comms[1]);
    MPI_Comm_split(MPI_COMM_WORLD, key % 3 == 0, -rank, &comms[2]);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 3, rank, &comms[3]);
    /* Libraries disagree on rings of one or two ranks; see scenarios.c. */
    MPI_Cart_create(comms[1], 1, &size, (int[]){size > 2 && worker->seed % 2}, 0, &comms[4]);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, size > 3 ? 2 : 1,
                                   (int[]){(rank + 1) % size, (rank + 3) % size}, (int[]){1, 1},
                                   size > 3 ? 2 : 1,
                                   (int[]){(rank + size - 1) % size, (rank + size - 3) % size},
                                   (int[]){1, 1}, MPI_INFO_NULL, 0, &comms[5]);
}

static void complete(MPI_Request *requests, int count, uint64_t way)
{
    MPI_Status statuses[MOST_AT_ONCE];
    int done = 0, index;

    if (way == 0)
        MPI_Waitall(count, requests, statuses);
    for (int i = count - 1; way == 1 && i >= 0; i--)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; way == 2 && i < count; i++)
        MPI_Waitany(count, requests, &index, MPI_STATUS_IGNORE);
    while (way == 3 && !done)
        MPI_Testall(count, requests, &done, statuses);
}

static void run_round(struct worker *worker, int round, int rank)
{
    const uint64_t key = mix(worker->seed, 1, (uint64_t)round);
    const bool crowded = key % 8 == 0;
    const int count = crowded ? MOST_AT_ONCE : 1 + (int)(key / 8 % 6);

    for (int i = 0; i < count; i++) {
        const bool blocks = worker->only_blocks || !(mix(key, 4, (uint64_t)i) % (crowded ? 16 : 2));

        worker->requests[i] = MPI_REQUEST_NULL;
        worker->operations[i] = (struct operation){
            .key = mix(key, 2, (uint64_t)i),
            .comm = worker->comms[mix(key, 3, crowded ? 0 : (uint64_t)i) % COMMS],
            .request = blocks ? nullptr : &worker->requests[i],
            .most_bytes = worker->most_bytes};
        operation_start(&worker->operations[i]);
    }
    complete(worker->requests, count, mix(key, 5, (uint64_t)rank) % 4);
    for (struct operation *o = worker->operations; o < worker->operations + count; o++)
        fprintf(worker->log, "round %d: %s, scale %d%s, rank %d of %d: %016" PRIx64 "\n", round,
                o->name, o->scale, o->in_place ? " in place" : "", o->rank, o->size,
                operation_end(o));
}

static void *work(void *arg)
{
    struct worker *worker = arg;
    int rank;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < worker->rounds; round++)
        run_round(worker, round, rank);
    return nullptr;
}

static int number(const char *text)
{
    return (int)strtol(text, nullptr, 10);
}

int main(int argc, char **argv)
{
    static struct worker workers[MOST_THREADS];
    const int threads = argc >= 6 ? number(argv[5]) : 0;
    int level, rank;

    if (threads < 1 || threads > MOST_THREADS)
        return 2;
    MPI_Init_thread(nullptr, nullptr, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < threads; i++) {
        char path[4096];

        snprintf(path, sizeof(path), "%s/%d.%d", argv[1], rank, i);
        workers[i].seed = (uint64_t)number(argv[2]) + 1001 * (uint64_t)i;
        workers[i].rounds = number(argv[3]);
        workers[i].most_bytes = number(argv[4]);
        workers[i].only_blocks = argc > 6;
        workers[i].log = fopen(path, "w");
        if (!workers[i].log)
            MPI_Abort(MPI_COMM_WORLD, 2);
        setvbuf(workers[i].log, nullptr, _IOLBF, 0);
        make_comms(&workers[i]);
    }
    for (int i = 1; i < threads; i++)
        pthread_create(&workers[i].thread, nullptr, work, &workers[i]);
    work(&workers[0]);
    for (int i = 1; i < threads; i++)
        pthread_join(workers[i].thread, nullptr);
    for (int i = 0; i < threads; i++) {
        fclose(workers[i].log);
        for (int comm = 0; comm < COMMS; comm++)
            MPI_Comm_free(&workers[i].comms[comm]);
    }
    return MPI_Finalize();
}
