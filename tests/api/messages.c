/* lugger.h's messages between real processes: messages RANKS [deny-copying] CASE...
 *
 * It forks its ranks, and starts them with an allgather through shared memory. */
#include <lugger.h>

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MIB (UINT64_C(1) << 20)
#define THREADS 6

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == 0)

static struct board {
    pthread_barrier_t barrier;
    char slots[16 * 1024];
} *board;
static lugger_t *job;
static int32_t me, size, next, previous;

static void expect(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "rank %d, line %d: %s (%s)\n", me, line, text, lugger_last_error());
    _exit(1);
}

/* Outside lugger. */
static void meet(void)
{
    pthread_barrier_wait(&board->barrier);
}

static int32_t allgather(const void *mine, void *all, uint64_t bytes, void *)
{
    memcpy(board->slots + me * bytes, mine, bytes);
    meet();
    memcpy(all, board->slots, size * bytes);
    meet();
    return 0;
}

static uint8_t *filled(uint8_t *data, uint64_t bytes, uint64_t seed)
{
    for (uint64_t i = 0; i < bytes; i++)
        data[i] = (uint8_t)(seed + i * 3 + i / 509);
    return data;
}

static bool holds(const uint8_t *data, uint64_t bytes, uint64_t seed)
{
    uint8_t *expected = filled(malloc(bytes + 1), bytes, seed);
    bool same = memcmp(data, expected, bytes) == 0;

    free(expected);
    return same;
}

static void shift(uint8_t *out, uint8_t *in, uint64_t bytes, bool receive_first)
{
    lugger_request_t *requests[2];
    lugger_status_t statuses[2];

    in[bytes] = 0x5a;
    if (receive_first)
        OK(lugger_irecv(job, in, bytes + 1, previous, 1, &requests[0]));
    OK(lugger_isend(job, filled(out, bytes, me + bytes), bytes, next, 1, &requests[1]));
    if (!receive_first) {
        OK(lugger_probe(job, previous, LUGGER_ANY_TAG, statuses));
        EXPECT(statuses->bytes == bytes && statuses->tag == 1);
        OK(lugger_irecv(job, in, bytes + 1, previous, 1, &requests[0]));
    }
    OK(lugger_waitall(job, 2, requests, statuses));
    EXPECT(!requests[0] && statuses->source == previous && statuses->bytes == bytes);
    EXPECT(holds(in, bytes, previous + bytes) && in[bytes] == 0x5a);
}

/* Around each length at which the protocol changes. */
static void lengths(void)
{
    static const uint64_t edges[] = {1,     32,    160,     2080,    8160, 16352,
                                     32768, 65536, MIB / 4, MIB / 2, MIB,  3 * MIB};
    uint8_t *own = malloc(8 * MIB);
    void *shared;

    OK(lugger_alloc(job, 8 * MIB, &shared));
    for (size_t i = 0; i < sizeof(edges) / sizeof(*edges); i++) {
        for (uint64_t bytes = edges[i] - 1; bytes <= edges[i] + 1; bytes++) {
            uint8_t *memory = bytes % 2 ? own : shared;

            shift(memory, memory + 4 * MIB, bytes, true);
            shift(memory, memory + 4 * MIB, bytes, false);
        }
    }
    OK(lugger_free(job, shared));
    EXPECT(lugger_free(job, shared) == LUGGER_ERR_ARGUMENT);
    free(own);
}

/* The data arrives while both ranks stay outside the library. */
static void absent(void)
{
    const uint64_t bytes = 20 * MIB;
    uint8_t *out = filled(malloc(bytes), bytes, me), *in = calloc(bytes, 1);
    lugger_request_t *requests[2];
    int waited_ms = 0;

    OK(lugger_irecv(job, in, bytes, previous, 2, &requests[0]));
    meet();
    OK(lugger_isend(job, out, bytes, next, 2, &requests[1]));
    for (; !holds(in, bytes, previous); waited_ms += 20) {
        EXPECT(waited_ms < 20000);
        usleep(20000);
    }
    meet();
    OK(lugger_waitall(job, 2, requests, nullptr));
    free(out);
    free(in);
}

/* Sends finish although no receive has been posted. */
static void early_return(void)
{
    const uint64_t bytes = 10 * MIB;
    uint8_t *data = filled(malloc(bytes), bytes, me);
    lugger_request_t *request;

    OK(lugger_isend(job, data, 100000, next, 3, &request));
    OK(lugger_wait(job, &request, nullptr));
    OK(lugger_send(job, data, bytes, next, 3));
    memset(data, 0, bytes);
    meet();
    OK(lugger_recv(job, data, bytes, previous, 3, nullptr));
    EXPECT(holds(data, 100000, previous) && data[100001] == 0);
    OK(lugger_recv(job, data, bytes, previous, 3, nullptr));
    EXPECT(holds(data, bytes, previous));
    free(data);
}

/* Short messages do not overtake long ones, under wildcards either. */
static void order(void)
{
    const int32_t count = 60;
    uint8_t *data = calloc(2, MIB);
    int32_t *seen = calloc((size_t)size, sizeof(*seen));
    lugger_request_t *requests[60];
    lugger_status_t status;

    for (int32_t i = 0; i < count; i++)
        OK(lugger_isend(job, data, i % 4 ? (uint64_t)i : MIB, 0, 100 + i, &requests[i]));
    for (int32_t i = 0; me == 0 && i < count * size; i++) {
        OK(lugger_recv(job, data + MIB, MIB, LUGGER_ANY_SOURCE, LUGGER_ANY_TAG, &status));
        EXPECT(status.tag == 100 + seen[status.source]++);
    }
    OK(lugger_waitall(job, count, requests, nullptr));
    free(seen);
    free(data);
}

static void cancel(void)
{
    const uint64_t bytes = 64 * MIB;
    void *data = calloc(bytes, 1);
    lugger_request_t *request;
    lugger_status_t status;
    int32_t flag;

    OK(lugger_irecv(job, data, 8, previous, 4, &request));
    OK(lugger_test(job, &request, &flag, nullptr));
    EXPECT(!flag);
    OK(lugger_cancel(job, request));
    OK(lugger_wait(job, &request, &status));
    EXPECT(status.cancelled);
    meet();
    /* A send may have finished already. Then it must be received, and else it must be gone. */
    OK(lugger_isend(job, data, bytes, next, 4, &request));
    OK(lugger_cancel(job, request));
    OK(lugger_wait(job, &request, &status));
    OK(lugger_send(job, &status.cancelled, sizeof(flag), next, 5));
    OK(lugger_recv(job, &status.cancelled, sizeof(flag), previous, 5, nullptr));
    OK(lugger_iprobe(job, previous, 4, &flag, nullptr));
    EXPECT(flag == !status.cancelled);
    if (flag)
        OK(lugger_recv(job, data, bytes, previous, 4, nullptr));
    free(data);
}

/* Pauses make the others go to sleep. */
static void *talk(void *arg)
{
    int32_t tag = 10 + *(int32_t *)arg;
    unsigned seed = (unsigned)(tag + me);
    uint8_t *out = malloc(MIB), *in = malloc(MIB);

    for (uint64_t turn = 0; turn < 150; turn++) {
        uint64_t bytes = turn % 25 ? turn : MIB - turn;
        lugger_request_t *request;

        if (rand_r(&seed) % 8 == 0)
            usleep((unsigned)rand_r(&seed) % 2000);
        OK(lugger_isend(job, filled(out, bytes, tag + turn), bytes, next, tag, &request));
        if (turn % 3 == 0)
            OK(lugger_probe(job, previous, tag, nullptr));
        OK(lugger_recv(job, in, bytes, previous, tag, nullptr));
        EXPECT(holds(in, bytes, tag + turn));
        for (int32_t done = 0; !done && turn % 2;)
            OK(lugger_test(job, &request, &done, nullptr));
        OK(lugger_wait(job, &request, nullptr));
    }
    free(out);
    free(in);
    return nullptr;
}

static void *sit(void *unused)
{
    OK(lugger_recv(job, nullptr, 0, LUGGER_ANY_SOURCE, 9, nullptr));
    return unused;
}

static void threads(void)
{
    pthread_t talkers[THREADS], sitter;
    int32_t numbers[THREADS];

    pthread_create(&sitter, nullptr, sit, nullptr);
    for (int32_t i = 0; i < THREADS; i++) {
        numbers[i] = i;
        pthread_create(&talkers[i], nullptr, talk, &numbers[i]);
    }
    for (int32_t i = 0; i < THREADS; i++)
        pthread_join(talkers[i], nullptr);
    OK(lugger_send(job, nullptr, 0, next, 9));
    pthread_join(sitter, nullptr);
}

/* Only the two ends have pages of their own. An offset that wraps puts one end on the other. */
static void huge(void)
{
    const uint64_t end = 16 * MIB, bytes = 4096 * MIB + end;
    uint8_t *data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    int middle = memfd_create("middle", 0);
    lugger_status_t status;

    EXPECT(data != MAP_FAILED && ftruncate(middle, (off_t)end) == 0);
    for (uint64_t at = end; at < bytes - end; at += end)
        EXPECT(mmap(data + at, end, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE,
                    middle, 0) != MAP_FAILED);
    if (me == 0) {
        filled(data + bytes - end, end, 2);
        OK(lugger_send(job, filled(data, end, 1), bytes, 1, 6));
    } else if (me == 1) {
        OK(lugger_recv(job, data, bytes, 0, 6, &status));
        EXPECT(status.bytes == bytes && holds(data, end, 1) && holds(data + bytes - end, end, 2));
    }
    munmap(data, bytes);
    close(middle);
}

/* As a container's filter does. The engine inherits it. */
static void deny_copying(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };

    OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
             &(struct sock_fprog){sizeof(rules) / sizeof(*rules), rules}));
}

static void run_rank(char **names)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"lengths", lengths}, {"absent", absent}, {"early-return", early_return},
                 {"order", order},     {"cancel", cancel}, {"threads", threads},
                 {"huge", huge}};

    next = (me + 1) % size;
    previous = (me + size - 1) % size;
    OK(lugger_init_with(me, size, allgather, nullptr, &job));
    for (; *names; names++) {
        size_t i = 0;

        while (strcmp(*names, cases[i].name) != 0)
            EXPECT(++i < sizeof(cases) / sizeof(*cases));
        cases[i].run();
        meet();
    }
    if (me == 0)
        printf("provider %s\n", lugger_provider(job));
    OK(lugger_finalize(job));
}

int main(int argc, char **argv)
{
    pthread_barrierattr_t shared;
    int status = 0;

    EXPECT(argc > 2);
    size = (int32_t)strtol(argv[1], nullptr, 10);
    argv += 2;
    if (strcmp(*argv, "deny-copying") == 0) {
        deny_copying();
        argv++;
    }
    board =
        mmap(nullptr, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&board->barrier, &shared, (unsigned)size);
    for (me = 0; me < size; me++) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            run_rank(argv);
            return 0;
        }
    }
    while (status == 0 && wait(&status) > 0)
        ;
    return status != 0;
}
