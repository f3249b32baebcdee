#include "client/advise/clock.h"

#include "client/advise/hash.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#define ROUND_TRIPS 16

struct reading {
    uint64_t identity; /* Equal for processes that read one clock. */
    uint64_t own_ns;
    int64_t offset_ns;
};

static uint64_t mix_text(uint64_t hash, const char *text)
{
    while (*text)
        hash = lg_mix(hash, (unsigned char)*text++);
    return hash;
}

static uint64_t mix_file(uint64_t hash, const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[256] = "";

    if (fd < 0)
        return hash;
    if (read(fd, text, sizeof(text) - 1) > 0)
        hash = mix_text(hash, text);
    close(fd);
    return hash;
}

static uint64_t kernel_identity(void)
{
    const uint64_t identity = mix_file(0, "/proc/sys/kernel/random/boot_id");

    return identity ? identity : lg_mix(lg_now_ns(), (uint64_t)getpid());
}

uint64_t lg_clock_node(void)
{
    char host[HOST_NAME_MAX + 1] = "";

    gethostname(host, HOST_NAME_MAX);
    return mix_text(kernel_identity(), host);
}

static void serve(int child, struct reading own, MPI_Comm comm)
{
    for (int again = 1; again;) {
        PMPI_Recv(&again, 1, MPI_INT, child, 0, comm, MPI_STATUS_IGNORE);
        own.own_ns = lg_now_ns();
        if (again)
            PMPI_Send(&own, sizeof(own), MPI_BYTE, child, 0, comm);
    }
}

/* Cristian's method: the quickest round trip says most. */
static int64_t ask(int parent, uint64_t identity, MPI_Comm comm)
{
    uint64_t quickest_ns = UINT64_MAX;
    int64_t offset_ns = 0;
    int again = 1;

    for (int i = 0; i < ROUND_TRIPS; i++) {
        const uint64_t asked_ns = lg_now_ns();
        struct reading reading;

        PMPI_Sendrecv(&again, 1, MPI_INT, parent, 0, &reading, sizeof(reading), MPI_BYTE, parent, 0,
                      comm, MPI_STATUS_IGNORE);

        const uint64_t trip_ns = lg_now_ns() - asked_ns;

        if (reading.identity == identity) {
            offset_ns = reading.offset_ns;
            break;
        }
        if (trip_ns < quickest_ns) {
            quickest_ns = trip_ns;
            offset_ns = reading.offset_ns + (int64_t)(reading.own_ns - asked_ns - trip_ns / 2);
        }
    }
    again = 0;
    PMPI_Send(&again, 1, MPI_INT, parent, 0, comm);
    return offset_ns;
}

/* Down a binomial tree, in which neighbours in rank, and so on a node, come last. */
static struct lg_clock_point synchronize(MPI_Comm comm)
{
    struct reading own = {.identity = mix_file(kernel_identity(), "/proc/self/timens_offsets")};
    int rank, ranks;

    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &ranks);
    for (int64_t step = INT64_C(1) << 30; step > 0; step /= 2) {
        if (rank % (2 * step) == step)
            own.offset_ns = ask((int)(rank - step), own.identity, comm);
        else if (rank % (2 * step) == 0 && rank + step < ranks)
            serve((int)(rank + step), own, comm);
    }
    return (struct lg_clock_point){lg_now_ns(), own.offset_ns};
}

void lg_clock_start(struct lg_clock *clock, MPI_Comm comm)
{
    clock->first = synchronize(comm);
    clock->origin_ns = lg_now_ns();
    PMPI_Bcast(&clock->origin_ns, 1, MPI_UINT64_T, 0, comm);
}

void lg_clock_end(struct lg_clock *clock, MPI_Comm comm)
{
    clock->last = synchronize(comm);
}

int64_t lg_clock_job_ns(const struct lg_clock *clock, uint64_t own_ns)
{
    const double drift = (double)(clock->last.offset_ns - clock->first.offset_ns) /
                         (double)(clock->last.own_ns - clock->first.own_ns + 1);

    return (int64_t)(own_ns - clock->origin_ns) + clock->first.offset_ns +
           (int64_t)(drift * (double)(int64_t)(own_ns - clock->first.own_ns));
}
