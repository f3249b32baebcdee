/* traffic MODE [NUMBER]: a job for the tests of faults, of the service and of `lugger status`.
 *
 *   mixed SECONDS  checked messages of every size between all ranks, until SECONDS pass or rank 0
 *                  gets SIGUSR1
 *   idle           one round of those, a wait outside lugger for SIGUSR1, and another round
 *   last RANK      one round; then RANK waits for SIGUSR1 while the others finalize
 *   stuck          rank 0 receives from rank 1, which sends to rank 0 under another tag; the rest
 *                  receive from anybody
 *   flood MIB      rank 1 sends that much to rank 0, which receives only after it has all been sent
 *   reverse COUNT  rank 1 sends so many short messages, and rank 0 receives the last first
 *
 * Without a launcher, TRAFFIC_RANK, TRAFFIC_SIZE and a folder TRAFFIC_MEETING make the job: no
 * launcher then ends the survivors of a fault before they can say what they saw. A rank stops
 * itself before allgather number TRAFFIC_STOP_AT, and with TRAFFIC_VERSION it poses as another
 * release. A file `abort` in the folder ends the exchanges, as a launcher would. The exit status is
 * 3 for an error from lugger and 4 for a wrong byte. */
#include <lugger.h>

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MOST_WORDS (UINT64_C(1) << 19)
#define BURST 8
#define MEETING_TIMEOUT_S 20

static lugger_t *job;
static int32_t rank, size;
static volatile sig_atomic_t signalled;

static long number(const char *text)
{
    return text ? strtol(text, nullptr, 10) : 0;
}

static void check(int32_t rc)
{
    if (rc == 0)
        return;
    fprintf(stderr, "rank %d: error %d: %s\n", rank, rc, lugger_last_error());
    _exit(3);
}

static void say(const char *word)
{
    printf("rank %d %s\n", rank, word);
    fflush(stdout);
}

static void on_signal(int signal)
{
    signalled = signal;
}

static void await_signal(void)
{
    say("waits");
    while (!signalled)
        usleep(20000);
}

/* Each rank writes a file, and reads the others' once they are whole. */
static int32_t swap_files(const void *mine, void *all, uint64_t bytes, void *folder)
{
    static long turn;
    char path[PATH_MAX], ending[PATH_MAX];
    int fd;

    if (turn == 0 && getenv("TRAFFIC_VERSION"))
        ((uint32_t *)mine)[1] = (uint32_t)number(getenv("TRAFFIC_VERSION"));
    if (++turn == number(getenv("TRAFFIC_STOP_AT")))
        raise(SIGSTOP);
    snprintf(path, sizeof(path), "%s/%ld.%d", (char *)folder, turn, rank);
    fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (fd < 0 || write(fd, mine, bytes) != (ssize_t)bytes || close(fd) < 0)
        return -1;
    snprintf(ending, sizeof(ending), "%s/abort", (char *)folder);
    for (int32_t other = 0, naps = 0; other < size;) {
        snprintf(path, sizeof(path), "%s/%ld.%d", (char *)folder, turn, other);
        fd = open(path, O_RDONLY);
        if (fd >= 0 && read(fd, (char *)all + other * bytes, bytes) == (ssize_t)bytes)
            other++;
        else if (usleep(2000), ++naps > MEETING_TIMEOUT_S * 500 || access(ending, F_OK) == 0)
            return -1;
        if (fd >= 0)
            close(fd);
    }
    return 0;
}

/* Keeps a descriptor aside, so that it is lugger that runs out of them. */
static int32_t meet(const void *mine, void *all, uint64_t bytes, void *folder)
{
    int32_t rc;

    close(STDIN_FILENO);
    rc = swap_files(mine, all, bytes, folder);
    return dup(STDERR_FILENO) < 0 ? -1 : rc;
}

static uint64_t scramble(uint64_t x)
{
    x = (x + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return (x ^ x >> 29) * UINT64_C(0xbf58476d1ce4e5b9) >> 8;
}

static void fill(uint64_t *data, uint64_t words, uint64_t seed)
{
    for (uint64_t i = 0; i < words; i++)
        data[i] = seed + i;
}

static void verify(const uint64_t *data, const lugger_status_t *status, uint64_t words,
                   uint64_t seed)
{
    bool right = status->bytes == words * 8;

    for (uint64_t i = 0; i < words; i++)
        right &= data[i] == seed + i;
    if (!right) {
        fprintf(stderr, "rank %d: WRONG DATA from rank %d\n", rank, status->source);
        _exit(4);
    }
}

/* The first message of a burst has up to 4 MiB, and each of the others half the limit of the last.
 */
static uint64_t words_of(uint64_t seed, int i)
{
    return scramble(seed) % ((MOST_WORDS >> i >> seed % 13) + 1);
}

/* Every rank sends a burst to one rank and takes a burst from another. */
static void exchange(uint64_t round)
{
    static uint64_t out[2 * MOST_WORDS], in[2 * MOST_WORDS];
    const int32_t step = size > 1 ? 1 + (int32_t)(round % (uint64_t)(size - 1)) : 0;
    const int32_t to = (rank + step) % size, from = (rank + size - step) % size;
    lugger_request_t *requests[2 * BURST];
    lugger_status_t statuses[2 * BURST];

    for (int i = 0; i < BURST; i++) {
        const uint64_t seed = scramble((round * BURST + i) * size + rank),
                       words = words_of(seed, i);
        const uint64_t at = 2 * MOST_WORDS - (2 * MOST_WORDS >> i);

        fill(out + at, words, seed);
        check(lugger_isend(job, out + at, words * 8, to, 1, &requests[BURST + i]));
        check(lugger_irecv(job, in + at, (MOST_WORDS >> i) * 8, from,
                           round % 3 ? 1 : LUGGER_ANY_TAG, &requests[i]));
    }
    if (round % 16 == 5)
        usleep(1000); /* The engine has to act for an absent rank. */
    check(lugger_waitall(job, 2 * BURST, requests, statuses));
    for (int i = 0; i < BURST; i++) {
        const uint64_t seed = scramble((round * BURST + i) * size + from);

        verify(in + 2 * MOST_WORDS - (2 * MOST_WORDS >> i), &statuses[i], words_of(seed, i), seed);
    }
}

/* Rank 0 decides for all. */
static bool agree(bool go_on)
{
    for (int32_t other = 1; rank == 0 && other < size; other++)
        check(lugger_send(job, &go_on, sizeof(go_on), other, 2));
    if (rank > 0)
        check(lugger_recv(job, &go_on, sizeof(go_on), 0, 2, nullptr));
    return go_on;
}

static void run_mixed(long seconds)
{
    const time_t end = time(nullptr) + seconds;
    const long pause_us = number(getenv("TRAFFIC_PAUSE_US"));
    uint64_t round = 0;

    exchange(round++);
    say("runs");
    while (agree(!signalled && time(nullptr) < end)) {
        exchange(round++);
        if (pause_us)
            usleep(pause_us);
    }
    exchange(round);
}

static void run_stuck(void)
{
    static char large[32 << 20];
    lugger_request_t *request;

    say("runs");
    if (rank == 1) {
        check(lugger_isend(job, large, sizeof(large), 0, 8, &request));
        check(lugger_wait(job, &request, nullptr));
    }
    check(lugger_recv(job, large, 64, rank == 0 ? 1 : LUGGER_ANY_SOURCE, 7, nullptr));
}

static void run_flood(long mebibytes)
{
    const uint64_t words = 4096, count = (uint64_t)mebibytes * 32;
    uint64_t *data = malloc(count * words * 8 + 1);
    lugger_request_t **requests = calloc(count + 1, sizeof(*requests));
    lugger_status_t status;

    if (!data || !requests)
        abort();
    if (rank == 1) {
        fill(data, count * words, 0);
        for (uint64_t i = 0; i < count; i++)
            check(lugger_isend(job, data + i * words, words * 8, 0, 1, &requests[i]));
        check(lugger_send(job, nullptr, 0, 0, 2));
        check(lugger_waitall(job, count, requests, nullptr));
    } else if (rank == 0) {
        check(lugger_recv(job, nullptr, 0, 1, 2, nullptr));
        await_signal();
        for (uint64_t i = 0; i < count; i++) {
            check(lugger_recv(job, data, words * 8, 1, 1, &status));
            verify(data, &status, words, i * words);
        }
    }
    free(requests);
    free(data);
}

static void run_reverse(int32_t count)
{
    lugger_status_t status;
    uint64_t word;

    for (int32_t tag = 0; rank == 1 && tag < count; tag++) {
        word = scramble((uint64_t)tag);
        check(lugger_send(job, &word, sizeof(word), 0, tag));
    }
    for (int32_t tag = count - 1; rank == 0 && tag >= 0; tag--) {
        check(lugger_recv(job, &word, sizeof(word), 1, tag, &status));
        verify(&word, &status, 1, scramble((uint64_t)tag));
    }
}

/* No message may have come twice. */
static void verify_nothing_is_left(void)
{
    lugger_status_t status = {};
    int32_t found;

    check(lugger_iprobe(job, LUGGER_ANY_SOURCE, LUGGER_ANY_TAG, &found, &status));
    if (found)
        verify(nullptr, &(lugger_status_t){.source = status.source, .bytes = 1}, 0, 0);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "mixed";
    const long argument = argc > 2 ? number(argv[2]) : 0;
    char *folder = getenv("TRAFFIC_MEETING");

    signal(SIGUSR1, on_signal);
    rank = (int32_t)number(getenv("TRAFFIC_RANK"));
    size = (int32_t)number(getenv("TRAFFIC_SIZE"));
    check(folder ? lugger_init_with(rank, size, meet, folder, &job) : lugger_init(&job));
    rank = lugger_rank(job);
    size = lugger_size(job);
    printf("rank %d uses %s\n", rank, lugger_provider(job));
    if (strcmp(mode, "mixed") == 0) {
        run_mixed(argument);
    } else if (strcmp(mode, "stuck") == 0) {
        run_stuck();
    } else if (strcmp(mode, "flood") == 0) {
        run_flood(argument);
    } else if (strcmp(mode, "reverse") == 0) {
        run_reverse((int32_t)argument);
    } else {
        exchange(0);
        if (strcmp(mode, "idle") == 0 || rank == argument)
            await_signal();
        if (strcmp(mode, "idle") == 0)
            exchange(1);
    }
    verify_nothing_is_left();
    say("finalizes");
    check(lugger_finalize(job));
    say("done");
    return 0;
}
