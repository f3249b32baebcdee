/* own-core: what an engine with a core of its own adds to the bare fabric. It needs two CPUs.
 *
 * Two cores cannot hold two ranks and two engines, so only one side is lugger's. The first CPU runs
 * rank 0, and in the same thread a bare endpoint that poses as the other node and mirrors each
 * frame. The second CPU runs the real luggerd. For the baseline, the second CPU runs a bare echo
 * instead. Both round trips cross the fabric twice between the same two cores, so their difference
 * is one sending side plus one receiving side. */
#include "client/job.h"
#include "daemon/fabric/fabric.h"
#include "daemon/wire/frame.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ROUNDS 31
#define TRIPS 2000
#define BUFFERS 8

struct endpoint {
    struct lg_fabric *fabric;
    uint64_t buffers[BUFFERS][512];
};

static struct lg_settings settings;
static struct endpoint mirror, bare;
static struct lg_error err;

static int check(int rc)
{
    if (rc < 0) {
        fprintf(stderr, "own-core: %s\n", err.text[0] ? err.text : lugger_last_error());
        exit(1);
    }
    return rc;
}

static void expect(struct endpoint *end, void *buffer)
{
    const size_t bytes = sizeof(*end->buffers);

    check(end->fabric->receive(end->fabric, &(struct lg_transfer){buffer, bytes, buffer, bytes},
                               &err));
}

static void open_endpoint(struct endpoint *end)
{
    check(lg_fabric_open(&(struct lg_fabric_request){&settings, "lo", .peers = 2}, &end->fabric,
                         &err));
    for (int i = 0; i < BUFFERS; i++)
        expect(end, end->buffers[i]);
}

static struct lg_completion receive(struct endpoint *end)
{
    struct lg_completion done;

    while (!check(end->fabric->poll(end->fabric, &done, 1, &err)) || !done.received)
        ;
    return done;
}

/* Every message here is short enough to leave at once. */
static void transmit(struct endpoint *end, void *data, size_t bytes)
{
    const struct lg_transfer transfer = {data, bytes, data, sizeof(*end->buffers)};
    int rc;

    while ((rc = end->fabric->send(end->fabric, 0, &transfer, &err)) == -EAGAIN)
        check(end->fabric->poll(end->fabric, nullptr, 0, &err));
    check(rc);
}

/* Returns the engine's frames to it, until one has held a record. */
static void reflect(void)
{
    for (bool had_record = false; !had_record;) {
        const struct lg_completion done = receive(&mirror);
        struct lg_frame *frame = done.region;
        struct lg_record *record = (struct lg_record *)(frame + 1);

        had_record = frame->bytes;
        frame->from = record->from = 1;
        record->to = 0;
        transmit(&mirror, frame, done.bytes);
        expect(&mirror, frame);
    }
}

/* Rank 1 says what rank 0 does, except that its engine is the mirror. */
static int32_t pose_as_rank_1(const void *mine, void *all, uint64_t bytes, void *arg)
{
    int *exchanges = arg;
    char *other = (char *)all + bytes;

    memmove(all, mine, bytes);
    memmove(other, mine, bytes);
    if (++*exchanges == 2 && !*(const uint32_t *)mine) {
        uint8_t *address = ((struct lg_endpoint *)(other + bytes) - 1)->site.address;

        check(mirror.fabric->add_peer(mirror.fabric, 0, address, &err));
        memcpy(address, mirror.fabric->address, LG_ADDRESS_BYTES);
    } else if (*exchanges == 3 && bytes == sizeof(uint32_t) && !*(const uint32_t *)mine) {
        reflect(); /* The engine's greeting. */
    }
    return 0;
}

static void trip_through_engine(lugger_t *job)
{
    uint64_t word = 0;

    check(lugger_send(job, &word, sizeof(word), 1, 0));
    reflect();
    check(lugger_recv(job, &word, sizeof(word), LUGGER_ANY_SOURCE, 0, nullptr));
}

static void trip_over_bare_fabric(lugger_t *)
{
    static uint64_t word[512];

    transmit(&bare, word, sizeof(*word));
    expect(&bare, receive(&bare).region);
}

static void bind_to(int cpu)
{
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    check(sched_setaffinity(0, sizeof(cpus), &cpus) ? lg_fail(&err, errno, "no CPU %d", cpu) : 0);
}

static pid_t start_echo(int cpu)
{
    uint8_t address[LG_ADDRESS_BYTES];
    int ends[2];
    pid_t pid;

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 || (pid = fork()) < 0)
        exit(1);
    open_endpoint(&bare);
    close(ends[!!pid]);
    if (write(ends[!pid], bare.fabric->address, sizeof(address)) < 0 ||
        read(ends[!pid], address, sizeof(address)) != sizeof(address))
        exit(1);
    check(bare.fabric->add_peer(bare.fabric, 0, address, &err));
    if (pid > 0)
        return pid;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bind_to(cpu);
    for (;;) {
        const struct lg_completion done = receive(&bare);

        transmit(&bare, done.region, done.bytes);
        expect(&bare, done.region);
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof(*values), ascending);
    return values[count / 2];
}

/* `partner` has the second CPU meanwhile. */
static double time_trips(void (*trip)(lugger_t *job), lugger_t *job, pid_t partner)
{
    static double us[TRIPS];

    kill(partner, SIGCONT);
    for (int i = -TRIPS; i < TRIPS; i++) {
        const uint64_t start_ns = lg_now_ns();

        trip(job);
        us[i < 0 ? 0 : i] = (double)(lg_now_ns() - start_ns) / LG_NS_PER_US;
    }
    kill(partner, SIGSTOP);
    return median(us, TRIPS);
}

int main(void)
{
    double fabric_us[ROUNDS], engine_us[ROUNDS], added_us[ROUNDS];
    struct ucred engine;
    socklen_t bytes = sizeof(engine);
    int exchanges = 0;
    lugger_t *job;
    pid_t echo;

    check(lg_settings_from_environment(&settings, &err));
    lg_settings_set(&settings, "ranks-per-engine", "1", &err);
    lg_settings_set(&settings, "engine-cpus", "1", &err);
    bind_to(0);
    echo = start_echo(1);
    open_endpoint(&mirror);
    check(lg_session_start(&(struct lg_start){0, 2, pose_as_rank_1, .arg = &exchanges}, &settings,
                           &job));
    check(getsockopt(job->socket, SOL_SOCKET, SO_PEERCRED, &engine, &bytes));
    for (int round = 0; round < ROUNDS; round++) {
        fabric_us[round] = time_trips(trip_over_bare_fabric, job, echo);
        engine_us[round] = time_trips(trip_through_engine, job, engine.pid);
        added_us[round] = engine_us[round] - fabric_us[round];
    }
    printf("provider %s, 8 bytes, medians of %d rounds\n", lugger_provider(job), ROUNDS);
    printf("round trip, bare fabric      %6.2f us\n", median(fabric_us, ROUNDS));
    printf("round trip, one end lugger   %6.2f us\n", median(engine_us, ROUNDS));
    printf("added by each side           %6.2f us\n", median(added_us, ROUNDS) / 2);
    kill(engine.pid, SIGKILL); /* The mirror cannot end a job. */
    return 0;
}
