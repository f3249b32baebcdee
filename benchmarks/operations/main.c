/* operations CASE...: times each case, which is NAME:SIZE, NAME:SIZE:strided or NAME:SIZE:cold.
 *
 * It prints "CASE seconds digest" for each. The digest covers what the first step received, and
 * is the same under every correct MPI. The cases startup:0, shutdown:0 and memory:0 (the bytes at
 * the peak so far) describe the job. Without a case, it lists the operations. */
#include "benchmarks/operations/operation.h"

enum {
    BATCHES = 5,
    COLD_BYTES = 128 << 20 /* Beyond the caches. */
};
static const double batch_s = 0.004, long_step_s = 0.2;

long size, buffer_bytes;
char *out, *in;
MPI_Datatype type;
int count, partner;

static const struct operation *const tables[] = {message_operations, collective_operations,
                                                 window_operations};

/* A cold case takes the next pair of buffers at each step. */
static struct {
    char *out, *in;
    long pitch_bytes, pairs, next;
} pool;

static const struct operation *find_operation(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct operation *op = tables[i]; op->name; op++)
            if (strcmp(op->name, name) == 0)
                return op;
    job_fail("no such operation");
}

static void make_type(bool strided)
{
    type = MPI_BYTE;
    count = size;
    if (!strided)
        return;
#ifdef LUGGER_H
    job_fail("the C API has no strided data");
#else
    count = 1;
    MPI_Type_vector(doubles(), 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
#endif
}

static void make_buffers(enum size_kind kind, bool strided, bool cold)
{
    long blocks = kind == BYTES_PER_RANK ? ranks : kind == ITEMS ? (long)sizeof(double) : 1;

    buffer_bytes = (size * blocks * (strided ? 2 : 1) / 64 + 1) * 64;
    pool.pitch_bytes = buffer_bytes + 4096;
    pool.pairs = cold ? COLD_BYTES / ranks / pool.pitch_bytes + 1 : 1;
    pool.next = 0;
    out = pool.out = allocate(pool.pairs, pool.pitch_bytes);
    in = pool.in = allocate(pool.pairs, pool.pitch_bytes);
    for (long i = 0; i < pool.pairs * pool.pitch_bytes / (long)sizeof(double); i++) {
        ((double *)out)[i] = 1 + rank + i % 251;
        ((double *)in)[i] = -1;
    }
}

static double over_ranks(double mine, MPI_Op op)
{
    double all;

    MPI_Allreduce(&mine, &all, 1, MPI_DOUBLE, op, WORLD);
    return all;
}

static double digest(void)
{
    uint64_t hash = rank;

    for (long i = 0; i < buffer_bytes / (long)sizeof(hash); i++)
        hash = (hash ^ hash >> 29 ^ ((uint64_t *)in)[i]) * 0x9e3779b97f4a7c15;
    return over_ranks(hash >> 32, MPI_SUM);
}

/* The time for each of `steps` steps, until all ranks have finished: those that share a core might
 * otherwise run one after another, and each see only its own share. */
static double batch(const struct operation *op, long steps)
{
    MPI_Barrier(WORLD);
    double start = now_s();

    for (long i = 0; i < steps; i++) {
        out = pool.out + pool.next * pool.pitch_bytes;
        in = pool.in + pool.next * pool.pitch_bytes;
        pool.next = pool.next + 1 < pool.pairs ? pool.next + 1 : 0;
        op->step();
    }
    MPI_Barrier(WORLD);
    return over_ranks((now_s() - start) / steps, MPI_MAX);
}

static double time_steps(const struct operation *op)
{
    double times[BATCHES];
    long steps = 1;

    while ((times[0] = batch(op, steps)) * steps < batch_s)
        steps *= times[0] * steps < batch_s / 8 ? 4 : 2;
    if (times[0] > long_step_s)
        return times[0];
    for (int i = 1; i < BATCHES; i++)
        times[i] = batch(op, steps);
    return median(times, BATCHES);
}

static void report(const char *text, double figure, double digest_value)
{
    if (rank == 0)
        printf("%s %.4e %.0f\n", text, figure, digest_value);
    fflush(stdout);
}

static void run_case(const char *text)
{
    char name[64] = "", *variant;
    size_t length = strcspn(text, ":");

    if (length >= sizeof(name) || !text[length])
        job_fail("a case is NAME:SIZE");
    memcpy(name, text, length);
    size = strtol(text + length + 1, &variant, 10);
    const struct operation *op = find_operation(name);
    bool strided = strcmp(variant, ":strided") == 0;

    make_type(strided);
    make_buffers(op->kind, strided, strcmp(variant, ":cold") == 0);
    alarm(10 + buffer_bytes * ranks / 5000000); /* Some peers hang on some cases. */
    if (op->open)
        op->open();
    batch(op, 1);
    double received = digest();

    report(text, time_steps(op), received);
    if (op->close)
        op->close();
    alarm(0);
#ifndef LUGGER_H
    if (strided)
        MPI_Type_free(&type);
#endif
    free(pool.in);
    free(pool.out);
}

/* Of all ranks, and of the first and the last rank's engine. */
static double peak_bytes(void)
{
    int engine = rank == 0 || rank == ranks - 1 ? find_engine() : 0;

    return over_ranks(status_bytes(getpid(), "VmHWM:") + status_bytes(engine, "VmHWM:"), MPI_SUM);
}

int main(int argc, char **argv)
{
    bool shutdown = false;

    if (argc == 1) {
        for (size_t i = 0; i < COUNT_OF(tables); i++)
            for (const struct operation *op = tables[i]; op->name; op++)
                puts(op->name);
        return 0;
    }
    job_start(strncmp(argv[1], "threads:", strlen("threads:")) == 0);
    if (ranks % 2)
        job_fail("the number of ranks must be even");
    partner = (rank + ranks / 2) % ranks;
    for (char **text = argv + 1; *text; text++)
        if (strcmp(*text, "startup:0") == 0)
            report(*text, over_ranks(job_start_s, MPI_MAX), 0);
        else if (strcmp(*text, "memory:0") == 0)
            report(*text, peak_bytes(), 0);
        else if (strcmp(*text, "shutdown:0") == 0)
            shutdown = true;
        else
            run_case(*text);
    MPI_Barrier(WORLD);
    double start = now_s();

    MPI_Finalize();
    if (shutdown)
        report("shutdown:0", now_s() - start, 0);
    return 0;
}
