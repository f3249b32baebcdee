/* Programs whose advice is known. The tests find lines by the marks in their comments.
 * Usage: patterns NAME [STEPS]. Ranks work in pairs. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define N (512 * 1024)
#define WORK_US 8000
#define SEPARATE __attribute__((noinline))

static int rank, peer, step;
static double *out, *in, *other;
static volatile double total;
static volatile size_t whole = N * sizeof(double); /* So that memcpy() stays a call. */

/* Asleep, so that the tests leave the cores to others. */
static void work(int times)
{
    usleep(times * WORK_US);
}

SEPARATE static void fill(double *data)
{
    for (int i = 0; i < N; i++)
        data[i] = rank + step + i % 7; /* @fill */
}

SEPARATE static void use(const volatile double *data, int first, int end, int stride)
{
    double sum = 0;

    for (int i = first; i != end; i += stride)
        sum += data[i]; /* @use */
    total += sum;
}

SEPARATE static void exchange(void)
{
    MPI_Sendrecv(out, N, MPI_DOUBLE, peer, 0, in, N, MPI_DOUBLE, peer, 0, WORLD, /* @exchange */
                 MPI_STATUS_IGNORE);
}

SEPARATE static void late_use(void)
{
    fill(out);
    exchange();
    work(1);
    use(in, 0, N, 1); /* @late_use */
    work(2);
}

SEPARATE static void early_fill(void)
{
    fill(out);
    work(1);
    exchange();
    use(in, 0, N, 1);
}

SEPARATE static void at_once(void)
{
    work(1);
    fill(out);
    exchange();
    use(in, 0, N, 1);
}

/* The ends are never read, and the loop takes long to get to the middle. */
SEPARATE static void inner_backwards(void)
{
    work(1);
    fill(out);
    exchange();
    use(in, N - 3, 1, -1);
}

SEPARATE static void one_element(void)
{
    fill(out);
    exchange();
    use(in, N / 3, N / 3 + 1, 1);
    work(1);
}

SEPARATE static void overwritten(void)
{
    exchange();
    fill(out);
    work(1);
    use(in, 0, N, 1);
    fill(out);
}

SEPARATE static void copied(void)
{
    fill(out);
    exchange();
    work(1);
    memcpy(other, in, whole); /* @copy */
    total += other[step];
}

SEPARATE static void written_to_file(void)
{
    static int fd;

    if (!fd)
        fd = open("/tmp", O_TMPFILE | O_WRONLY, 0600);
    fill(out);
    exchange();
    if (pwrite(fd, in, whole, 0) != (ssize_t)whole) /* @write */
        abort();
    work(1);
    use(in, 0, N, 1);
}

SEPARATE static void forwarded(void)
{
    fill(out);
    exchange();
    MPI_Bcast(in, N, MPI_DOUBLE, 0, MPI_COMM_SELF); /* @forward */
    work(1);
    use(in, 0, N, 1);
}

static pthread_barrier_t turn;

static void *use_in_turn(void *forever)
{
    do {
        pthread_barrier_wait(&turn);
        use(in, 0, N, 1);
        pthread_barrier_wait(&turn);
    } while (forever);
    return nullptr;
}

/* A thread reads the data, while the rank itself does so only after more work. */
static void with_thread(bool is_pooled)
{
    pthread_t thread;

    if (step == 0)
        pthread_barrier_init(&turn, nullptr, 2);
    if (step == 0 && is_pooled && !pthread_create(&thread, nullptr, use_in_turn, &turn))
        pthread_detach(thread);
    fill(out);
    exchange();
    work(1);
    if (!is_pooled && !pthread_create(&thread, nullptr, use_in_turn, nullptr))
        pthread_detach(thread);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    work(4);
    total += in[0];
}

SEPARATE static void pooled_thread(void)
{
    with_thread(true);
}

SEPARATE static void new_thread(void)
{
    with_thread(false);
}

/* Column 1 of a grid. Its corners are never read, and column 2 is in use all the time. */
SEPARATE static void column(void)
{
    MPI_Datatype type;

    MPI_Type_vector(N / 4, 1, 4, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    fill(out);
    MPI_Sendrecv(out + 1, 1, type, peer, 0, in + 1, 1, type, peer, 0, WORLD, /* @column */
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    for (int i = 2; i < N; i += 4)
        in[i] = i;
    work(1);
    use(in, 5, N - 3, 4);
}

SEPARATE static void early_wait(void)
{
    MPI_Request requests[2];

    fill(out);
    MPI_Irecv(in, N, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Isend(out, N, MPI_DOUBLE, peer, step, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* @early_wait */
    work(1);
    use(in, 0, N, 1);
}

/* The send buffer has slack, but the rank cannot compute before the partner's data is there. */
SEPARATE static void needed_reply(void)
{
    MPI_Request request;

    fill(out);
    MPI_Irecv(in, N, MPI_DOUBLE, peer, 0, WORLD, &request);
    MPI_Send(out, N, MPI_DOUBLE, peer, 0, WORLD); /* @needed_reply */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    use(in, 0, N, 1);
    work(1);
}

SEPARATE static void overlapped(void)
{
    MPI_Request requests[2];

    fill(out);
    MPI_Irecv(in, N, MPI_DOUBLE, peer, 0, WORLD, &requests[0]);
    MPI_Isend(out, N, MPI_DOUBLE, peer, 0, WORLD, &requests[1]);
    work(1);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* @overlapped */
    use(in, 0, N, 1);
}

SEPARATE static void reduction(void)
{
    fill(out);
    MPI_Allreduce(out, in, N, MPI_DOUBLE, MPI_SUM, WORLD); /* @reduction */
    work(1);
    use(in, 0, N, 1);
}

SEPARATE static void late_sender(void)
{
    if (rank % 2) {
        work(16);
        MPI_Ssend(out, 1000, MPI_DOUBLE, peer, 0, WORLD);
    } else {
        MPI_Recv(in, N, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE); /* @late_sender */
        use(in, 0, 1000, 1);
    }
}

SEPARATE static void late_barrier(void)
{
    static MPI_Comm reversed;

    if (step == 0)
        MPI_Comm_split(WORLD, 0, -rank, &reversed);
    work(rank == 1 ? 16 : 0);
    MPI_Barrier(reversed); /* @late_barrier */
}

SEPARATE static void paused(void)
{
    MPI_Pcontrol(step % 2);
    late_use();
}

SEPARATE static void many_calls(void)
{
    MPI_Request requests[2];

    MPI_Irecv(in, 1, MPI_DOUBLE, 0, step % 30000, MPI_COMM_SELF, &requests[0]);
    MPI_Isend(out, 1, MPI_DOUBLE, 0, step % 30000, MPI_COMM_SELF, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* @many_calls */
    total += in[0];
}

#define PATTERN(name) {#name, name},
/* clang-format off */
static const struct {
    const char *name;
    void (*step)(void);
} patterns[] = {
    PATTERN(late_use) PATTERN(early_fill) PATTERN(at_once) PATTERN(inner_backwards)
    PATTERN(one_element) PATTERN(overwritten) PATTERN(copied) PATTERN(written_to_file)
    PATTERN(forwarded) PATTERN(pooled_thread) PATTERN(new_thread) PATTERN(column)
    PATTERN(early_wait) PATTERN(overlapped) PATTERN(reduction) PATTERN(late_sender)
    PATTERN(late_barrier) PATTERN(paused) PATTERN(many_calls) PATTERN(needed_reply) {}};
/* clang-format on */

int main(int argc, char **argv)
{
    static double memory[3][N];
    const long steps = argc > 2 ? strtol(argv[2], nullptr, 10) : 16;
    struct rusage usage;
    size_t chosen = 0;
    int provided;

    while (patterns[chosen].name && argc > 1 && strcmp(argv[1], patterns[chosen].name) != 0)
        chosen++;
    if (!patterns[chosen].name)
        return 2;
    memset(memory, 0, sizeof(memory));
    out = memory[0], in = memory[1], other = memory[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(WORLD, &rank);
    peer = rank ^ 1;
    for (step = 0; step < steps; step++)
        patterns[chosen].step();
    MPI_Finalize();
    getrusage(RUSAGE_SELF, &usage);
    if (rank == 0)
        printf("total %.0f\npeak_kib %ld\n", total, usage.ru_maxrss);
    return 0;
}
