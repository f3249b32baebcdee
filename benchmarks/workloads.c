/* workloads NAME [SIZE [SECONDS]]: the workloads that the speed targets name, in plain MPI.
 *
 * Each checks its data and prints "NAME figure unit". `workloads calibrate` prints a value for
 * SPINS_PER_S, which gives every contender the same fixed work. */
#include "benchmarks/job.h"

#include <pthread.h>

enum {
    STEPS = 7,
    MOST_THREADS = 32,
    IDLE_TAG = 63
};

static double spins_per_s;
static long size;        /* Bytes, integers or threads. */
static double compute_s; /* Beside each transfer. */

static void spin(long count)
{
    volatile double x = 1;

    for (long i = 0; i < count; i++)
        x = x * 1.0000001 + 1e-9;
}

/* A fixed amount of work, so that CPU time lost to a progress thread or a daemon shows. */
static void compute(double seconds)
{
    spin(seconds * spins_per_s);
}

static double calibrate(void)
{
    const char *given = getenv("SPINS_PER_S");
    const long count = 30000000;
    double start = clock_s(CLOCK_THREAD_CPUTIME_ID);

    if (given)
        return strtod(given, nullptr);
    spin(count);
    return count / (clock_s(CLOCK_THREAD_CPUTIME_ID) - start);
}

static double ping(char *data, int peer)
{
    static double times[100000];
    double end = now_s() + 1;
    int n = 0;

    for (;; n++) {
        double start = now_s();
        int last = n == (int)COUNT_OF(times) - 1 || (start > end && n > 20);
        MPI_Status status;

        data[size - 1] = n;
        MPI_Send(data, size, MPI_BYTE, peer, last, WORLD);
        MPI_Recv(data, size, MPI_BYTE, peer, 0, WORLD, &status);
        times[n] = (now_s() - start) / 2;
        expect(data[size - 1] == (char)(n + 1));
        if (last)
            return median(times + n / 10, n - n / 10);
    }
}

static void pong(char *data)
{
    MPI_Status status;

    do {
        MPI_Recv(data, size, MPI_BYTE, 0, MPI_ANY_TAG, WORLD, &status);
        data[size - 1]++;
        MPI_Send(data, size, MPI_BYTE, 0, 0, WORLD);
    } while (!status.MPI_TAG);
}

/* Half a round trip between the first rank and the last. */
static double pingpong(void)
{
    char *data = allocate(size + 1, 1);
    double time = 0;

    if (rank == 0)
        time = ping(data, ranks - 1);
    else if (rank == ranks - 1)
        pong(data);
    free(data);
    return time;
}

/* The time for each 8-byte message, in windows of 64. */
static double rate(void)
{
    enum {
        WINDOW = 64
    };
    long values[WINDOW], rounds = 0;
    MPI_Request requests[WINDOW];
    double start = now_s();

    for (int go = 1; go; rounds++) {
        for (int i = 0; i < WINDOW; i++)
            if (rank == 0) {
                values[i] = rounds + i;
                MPI_Isend(&values[i], 1, MPI_LONG, 1, 1, WORLD, &requests[i]);
            } else {
                MPI_Irecv(&values[i], 1, MPI_LONG, 0, 1, WORLD, &requests[i]);
            }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        if (rank == 0) {
            MPI_Recv(&go, 1, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);
        } else {
            expect(values[WINDOW - 1] == rounds + WINDOW - 1);
            go = now_s() - start < 1;
            MPI_Send(&go, 1, MPI_INT, 0, 2, WORLD);
        }
    }
    return (now_s() - start) / rounds / WINDOW;
}

struct talker {
    pthread_t thread;
    int tag;
    double mean_s;
};

static void *sit(void *unused)
{
    int word;

    MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, IDLE_TAG, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void *talk(void *arg)
{
    struct talker *talker = arg;
    double start = now_s();
    int n = 0;

    for (int go = 1; go; n++)
        if (rank == 0) {
            go = now_s() - start < 1;
            MPI_Send(&go, 1, MPI_INT, 1, talker->tag, WORLD);
            MPI_Recv(&go, 1, MPI_INT, 1, talker->tag, WORLD, MPI_STATUS_IGNORE);
        } else {
            MPI_Recv(&go, 1, MPI_INT, 0, talker->tag, WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&go, 1, MPI_INT, 0, talker->tag, WORLD);
        }
    talker->mean_s = (now_s() - start) / n / 2;
    return nullptr;
}

/* Half a round trip for each of `size` threads, while one more sits in MPI_Recv. */
static double threads(void)
{
    struct talker talkers[MOST_THREADS];
    const int count = size;
    pthread_t idle;
    double sum = 0;

    if (count > MOST_THREADS)
        job_fail("too many threads");
    pthread_create(&idle, nullptr, sit, nullptr);
    for (int i = 0; i < count; i++) {
        talkers[i] = (struct talker){.tag = i};
        pthread_create(&talkers[i].thread, nullptr, talk, &talkers[i]);
    }
    for (int i = 0; i < count; i++) {
        pthread_join(talkers[i].thread, nullptr);
        sum += talkers[i].mean_s;
    }
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, IDLE_TAG, WORLD);
    pthread_join(idle, nullptr);
    return sum / count;
}

/* What progress costs a rank that only computes. */
static double tax(void)
{
    MPI_Barrier(WORLD);
    double start = now_s();

    compute(1);
    MPI_Barrier(WORLD);
    return now_s() - start;
}

/* Every rank sends `size` integers to the last, with nothing to overlap. */
static double fanin(void)
{
    int *data = allocate(ranks * size, sizeof(*data)), last = ranks - 1, n = 0;
    MPI_Request *requests = allocate(ranks, sizeof(MPI_Request));

    MPI_Barrier(WORLD);
    double start = now_s();

    for (int go = 1; go; n++) {
        if (rank < last) {
            data[size - 1] = 1 + n;
            MPI_Send(data, size, MPI_INT, last, 9, WORLD);
        } else {
            for (int i = 0; i < last; i++)
                MPI_Irecv(data + i * size, size, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD,
                          &requests[i]);
            MPI_Waitall(last, requests, MPI_STATUSES_IGNORE);
            expect(data[size - 1] == 1 + n);
        }
        go = now_s() - start < 1;
        MPI_Bcast(&go, 1, MPI_INT, last, WORLD);
    }
    double time = (now_s() - start) / n;

    free(requests);
    free(data);
    return time;
}

/* Starts moving `n` doubles, and returns what the last of `in` will be. */
typedef int transfer(double *out, double *in, int n, int step, MPI_Request requests[2]);

/* One whole step: start a transfer, compute, wait. */
static double overlap(transfer *begin)
{
    int n = size / sizeof(double);
    double *out = allocate((long)n * ranks, sizeof(*out)), times[STEPS];
    double *in = allocate((long)n * ranks, sizeof(*in));

    for (int step = 0; step < STEPS; step++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};

        out[n - 1] = in[n - 1] = rank + step;
        MPI_Barrier(WORLD);
        double start = now_s();
        int last = begin(out, in, n, step, requests);

        compute(compute_s);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        times[step] = now_s() - start;
        expect(in[n - 1] == last);
    }
    free(in);
    free(out);
    return median(times, STEPS);
}

static int begin_halo(double *out, double *in, int n, int step, MPI_Request requests[2])
{
    MPI_Irecv(in, n, MPI_DOUBLE, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Isend(out, n, MPI_DOUBLE, 1 - rank, 0, WORLD, &requests[1]);
    return 1 - rank + step;
}

static int begin_allreduce(double *out, double *in, int n, int step, MPI_Request requests[2])
{
    MPI_Iallreduce(out, in, n, MPI_DOUBLE, MPI_SUM, WORLD, requests);
    return ranks * step + ranks * (ranks - 1) / 2;
}

/* From the last rank, so that rank 0, which reports, times the delivery. */
static int begin_bcast(double *out, double *in, int n, int step, MPI_Request requests[2])
{
    MPI_Ibcast(rank == ranks - 1 ? out : in, n, MPI_DOUBLE, ranks - 1, WORLD, requests);
    return ranks - 1 + step;
}

#ifndef LUGGER_H
static int begin_alltoall(double *out, double *in, int n, int step, MPI_Request requests[2])
{
    for (long to = 1; to < ranks; to++)
        out[to * n + n - 1] = out[n - 1];
    MPI_Ialltoall(out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, WORLD, requests);
    return step;
}

static double ialltoall(void)
{
    return overlap(begin_alltoall);
}
#endif

static double halo(void)
{
    return overlap(begin_halo);
}

static double iallreduce(void)
{
    return overlap(begin_allreduce);
}

static double ibcast(void)
{
    return overlap(begin_bcast);
}

/* Blocking code: one rank sends and then computes, the other computes and then receives. */
static double naive(void)
{
    char *data = allocate(size, 1);
    double times[STEPS];

    for (int step = 0; step < STEPS; step++) {
        data[size - 1] = rank ? -1 : step;
        MPI_Barrier(WORLD);
        double start = now_s();

        if (rank == 0)
            MPI_Send(data, size, MPI_BYTE, 1, 0, WORLD);
        compute(compute_s);
        if (rank != 0)
            MPI_Recv(data, size, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        times[step] = now_s() - start;
        expect(data[size - 1] == step);
    }
    free(data);
    return median(times, STEPS);
}

/* Two ranks take turns to send, and both then do a short piece of work. */
static double turns(void)
{
    enum {
        TURNS = 400
    };
    char *data = allocate(size, 1);
    double times[STEPS];

    for (int step = 0; step < STEPS; step++) {
        MPI_Barrier(WORLD);
        double start = now_s();

        for (int turn = 0; turn < TURNS; turn++) {
            data[size - 1] = rank == turn % 2 ? turn : ~turn;
            if (rank == turn % 2)
                MPI_Send(data, size, MPI_BYTE, !rank, 0, WORLD);
            else
                MPI_Recv(data, size, MPI_BYTE, !rank, 0, WORLD, MPI_STATUS_IGNORE);
            expect(data[size - 1] == (char)turn);
            compute(compute_s);
        }
        times[step] = (now_s() - start) / TURNS;
    }
    free(data);
    return median(times, STEPS);
}

/* The last rank's wait for a counter under an exclusive lock, on a rank that computes. */
static double counter(void)
{
    long *cell, one = 1, item, mine = 0, all;
    double waited = 0;
    MPI_Win window;

    MPI_Win_allocate(sizeof(*cell), sizeof(*cell), MPI_INFO_NULL, WORLD, &cell, &window);
    *cell = 0;
    MPI_Barrier(WORLD);
    for (double end = now_s() + 1.5; now_s() < end; mine++) {
        double start = now_s();

        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Fetch_and_op(&one, &item, MPI_LONG, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        waited += now_s() - start;
        compute(rank ? 0.0003 : 0.002);
    }
    MPI_Allreduce(&mine, &all, 1, MPI_LONG, MPI_SUM, WORLD);
    if (rank == 0) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        expect(*cell == all);
        MPI_Win_unlock(0, window);
    }
    waited /= mine;
    MPI_Bcast(&waited, 1, MPI_DOUBLE, ranks - 1, WORLD);
    MPI_Win_free(&window);
    return waited;
}

/* Every rank needs 4 to 1500 bytes from every other; in four steps of five, 50 or fewer. */
static double exchange(void)
{
    enum {
        LEAST = 4,
        SMALL = 50,
        LARGE = 1500
    };
    int *counts = allocate(ranks, sizeof(int)), *offsets = allocate(ranks, sizeof(int)), n = 0;
    char mine[LARGE], *all = allocate(ranks, LARGE);
    unsigned seed = 1;

    MPI_Barrier(WORLD);
    double start = now_s();

    do {
        int most = rand_r(&seed) % 5 == 0 ? LARGE : SMALL;

        for (int i = 0; i < ranks; i++) {
            counts[i] = LEAST + rand_r(&seed) % (most - LEAST + 1);
            offsets[i] = i * LARGE;
        }
        memset(mine, rank + n, counts[rank]);
        mine[0] = now_s() - start < 1;
        MPI_Allgatherv(mine, counts[rank], MPI_BYTE, all, counts, offsets, MPI_BYTE, WORLD);
        for (int i = 0; i < ranks; i++)
            expect(all[offsets[i] + counts[i] - 1] == (char)(i + n));
        n++;
    } while (all[0]);
    double time = (now_s() - start) / n;

    free(all);
    free(offsets);
    free(counts);
    return time;
}

static int engine(void)
{
    int pid = find_engine();

    if (!pid)
        job_fail("this workload needs an engine");
    return pid;
}

/* The share of a core that the engine takes while its ranks sleep. */
static double idle(void)
{
    clockid_t clock;

    if (clock_getcpuclockid(engine(), &clock) != 0)
        job_fail("cannot read the engine's clock");
    usleep(200000);
    double start = now_s(), used = clock_s(clock);

    sleep(1);
    return (clock_s(clock) - used) / (now_s() - start);
}

static double engine_memory(void)
{
    return status_bytes(engine(), "VmRSS:");
}

static double rank_memory(void)
{
    return status_bytes(getpid(), "VmRSS:");
}

static double startup(void)
{
    return job_start_s;
}

static const struct workload {
    const char *name;
    double (*run)(void); /* Returns seconds, bytes or a share. */
    long least_size;
    double scale;
    const char *unit;
} workloads[] = {
    {"pingpong", pingpong, 1, 1e6, "us"},
    {"rate", rate, 0, 1e6, "us/msg"},
    {"threads", threads, 1, 1e6, "us"},
    {"tax", tax, 0, 1, "x"},
    {"fanin", fanin, 1, 1e6, "us"},
    {"halo", halo, sizeof(double), 1e3, "ms"},
    {"iallreduce", iallreduce, sizeof(double), 1e3, "ms"},
    {"ibcast", ibcast, sizeof(double), 1e3, "ms"},
#ifndef LUGGER_H
    {"ialltoall", ialltoall, sizeof(double), 1e3, "ms"},
#endif
    {"naive", naive, 1, 1e3, "ms"},
    {"turns", turns, 1, 1e6, "us"},
    {"counter", counter, 0, 1e6, "us"},
    {"exchange", exchange, 0, 1e6, "us"},
    {"idle", idle, 0, 100, "%"},
    {"engine_memory", engine_memory, 0, 0x1p-20, "MiB"},
    {"rank_memory", rank_memory, 0, 0x1p-20, "MiB"},
    {"startup", startup, 0, 1, "s"},
};

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";

    size = argc > 2 ? strtol(argv[2], nullptr, 10) : 0;
    compute_s = argc > 3 ? strtod(argv[3], nullptr) : 0;
    spins_per_s = calibrate();
    if (strcmp(name, "calibrate") == 0)
        return printf("%.0f\n", spins_per_s) < 0;
    for (const struct workload *w = workloads; w < workloads + COUNT_OF(workloads); w++)
        if (strcmp(name, w->name) == 0 && size >= w->least_size) {
            job_start(w->run == threads);
            double figure = w->run() * w->scale;

            if (rank == 0)
                printf("%s %.3f %s\n", name, figure, w->unit);
            return MPI_Finalize();
        }
    fputs("usage: workloads calibrate | rate | tax | counter | exchange | pingpong BYTES |\n"
          "       idle | engine_memory | rank_memory | startup |\n"
          "       threads COUNT | fanin INTEGERS |\n"
          "       {halo|iallreduce|ibcast|ialltoall|naive|turns} BYTES SECONDS\n",
          stderr);
    return 2;
}
