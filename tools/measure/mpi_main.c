/* lugger-bench-ABI: a plain MPI program, which `lugger bench` runs both natively and under
 * `lugger run`. It neither knows nor asks which of the two it is. */
#include "tools/measure/plan.h"

#include <dirent.h>
#include <linux/tcp.h>
#include <mpi.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define WORLD MPI_COMM_WORLD
#define PROBE_BYTES (256 * 1024)

/* MPI's default handler ends the job on an error, so results are not looked at. */
static MPI_Request requests[LG_MOST_PENDING];
/* Volatile, because GCC takes the constant in MPICH for an empty array. */
static MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;
static int pending, ranks;
static MPI_Win window;
static void *window_base;

static void send_now(const void *data, uint64_t bytes, int32_t to, int32_t tag)
{
    MPI_Send(data, (int)bytes, MPI_BYTE, to, tag, WORLD);
}

static void recv_now(void *data, uint64_t bytes, int32_t from, int32_t tag)
{
    MPI_Recv(data, (int)bytes, MPI_BYTE, from, tag, WORLD, MPI_STATUS_IGNORE);
}

static void start_send(const void *data, uint64_t bytes, int32_t to, int32_t tag)
{
    MPI_Isend(data, (int)bytes, MPI_BYTE, to, tag, WORLD, &requests[pending++]);
}

static void start_recv(void *data, uint64_t bytes, int32_t from, int32_t tag)
{
    MPI_Irecv(data, (int)bytes, MPI_BYTE, from, tag, WORLD, &requests[pending++]);
}

static void wait_for_all(void)
{
    MPI_Waitall(pending, requests, no_statuses);
    pending = 0;
}

static void rejoin(void)
{
    const struct timespec pause = {0, LG_NS_PER_MS};
    MPI_Request request;
    int done;

    MPI_Ibarrier(WORLD, &request);
    for (MPI_Test(&request, &done, MPI_STATUS_IGNORE); !done;
         MPI_Test(&request, &done, MPI_STATUS_IGNORE))
        nanosleep(&pause, nullptr);
}

static void collective(enum lg_collective_kind kind, bool blocks, const void *out, void *in,
                       uint64_t bytes)
{
    const int count = (int)bytes;

#define CALL(blocking, nonblocking, ...) \
    (blocks ? blocking(__VA_ARGS__) : nonblocking(__VA_ARGS__, &requests[pending++]))
    if (kind == LG_TEST_BARRIER)
        CALL(MPI_Barrier, MPI_Ibarrier, WORLD);
    else if (kind == LG_TEST_BROADCAST)
        CALL(MPI_Bcast, MPI_Ibcast, in, count, MPI_BYTE, ranks - 1, WORLD);
    else if (kind == LG_TEST_ALLREDUCE)
        CALL(MPI_Allreduce, MPI_Iallreduce, out, in, count / 8, MPI_DOUBLE, MPI_SUM, WORLD);
    else if (kind == LG_TEST_ALLGATHER)
        CALL(MPI_Allgather, MPI_Iallgather, out, count, MPI_BYTE, in, count, MPI_BYTE, WORLD);
    else
        CALL(MPI_Alltoall, MPI_Ialltoall, out, count, MPI_BYTE, in, count, MPI_BYTE, WORLD);
#undef CALL
}

/* Not MPI_Win_allocate(): on one host, Open MPI would serve that from shared memory whatever the
 * transport. It refuses both when its settings leave no one-sided component for the transport. */
static const char *window_open(uint64_t bytes)
{
    static char refusal[MPI_MAX_ERROR_STRING + 32] = "MPI_Win_create: ";
    int rc, worst, length;

    MPI_Alloc_mem((MPI_Aint)bytes, MPI_INFO_NULL, &window_base);
    memset(window_base, 0, bytes);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    rc = MPI_Win_create(window_base, (MPI_Aint)bytes, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Error_class(rc, &rc);
    MPI_Allreduce(&rc, &worst, 1, MPI_INT, MPI_MAX, WORLD);
    if (worst == MPI_SUCCESS)
        return nullptr;
    MPI_Free_mem(window_base);
    MPI_Error_string(worst, strchr(refusal, ' ') + 1, &length);
    return refusal;
}

static void window_close(void)
{
    MPI_Win_free(&window);
    MPI_Free_mem(window_base);
}

static void lock(int32_t target)
{
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
}

static void unlock(int32_t target)
{
    MPI_Win_unlock(target, window);
}

static void put(const void *data, uint64_t bytes, int32_t target)
{
    MPI_Put(data, (int)bytes, MPI_BYTE, target, 0, (int)bytes, MPI_BYTE, window);
    MPI_Win_flush(target, window);
}

static void get(void *data, uint64_t bytes, int32_t target)
{
    MPI_Get(data, (int)bytes, MPI_BYTE, target, 0, (int)bytes, MPI_BYTE, window);
    MPI_Win_flush(target, window);
}

static void fetch_add(const int64_t *addend, int64_t *before, int32_t target)
{
    MPI_Fetch_and_op(addend, before, MPI_INT64_T, target, 0, MPI_SUM, window);
}

/* Asks the library for TCP. What the user gave the launcher is in these variables already. */
static void prefer_tcp(const struct lg_plan *plan)
{
    static const struct {
        const char *name, *one_host, *many_hosts;
    } wishes[] = {
        {"OMPI_MCA_pml", "ob1", "ob1"},       {"OMPI_MCA_btl", "self,tcp", "self,vader,tcp"},
        {"OMPI_MCA_osc", "^ucx", "^ucx"},     {"UCX_TLS", "self,tcp", "self,sm,tcp"},
        {"MPIR_CVAR_NOLOCAL", "1", nullptr},  {"I_MPI_FABRICS", "ofi", nullptr},
        {"I_MPI_OFI_PROVIDER", "tcp", "tcp"},
    };
    static const char *const interfaces[] = {"OMPI_MCA_btl_tcp_if_include", "UCX_NET_DEVICES"};

    for (size_t i = 0; i < LG_COUNT(wishes); i++) {
        const char *value = plan->one_host ? wishes[i].one_host : wishes[i].many_hosts;

        if (value)
            setenv(wishes[i].name, value, 0);
    }
    for (size_t i = 0; plan->interface[0] && i < LG_COUNT(interfaces); i++)
        setenv(interfaces[i], plan->interface, 0);
}

static uint64_t tcp_bytes_received(void)
{
    DIR *descriptors = opendir("/proc/self/fd");
    uint64_t sum = 0;

    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        struct tcp_info info = {};
        socklen_t length = sizeof(info);

        if (entry->d_name[0] != '.' && getsockopt((int)strtol(entry->d_name, nullptr, 10),
                                                  IPPROTO_TCP, TCP_INFO, &info, &length) == 0)
            sum += info.tcpi_bytes_received;
    }
    if (descriptors)
        closedir(descriptors);
    return sum;
}

/* No library says which transport it uses, so one message is watched on its way. */
static void describe(int rank, int partner)
{
    static char message[PROBE_BYTES], version[MPI_MAX_LIBRARY_VERSION_STRING];
    const uint64_t before = tcp_bytes_received();
    int length;

    MPI_Barrier(WORLD);
    if (rank == partner)
        send_now(message, sizeof(message), 0, 0);
    if (rank != 0 || partner >= ranks)
        return;
    recv_now(message, sizeof(message), partner, 0);
    lg_answer("fact tcp %s", tcp_bytes_received() >= before + sizeof(message) ? "yes" : "no");
    MPI_Get_library_version(version, &length);
    lg_answer("fact library %.*s", (int)strcspn(version, ",\n"), version);
}

static bool needs_threads(const struct lg_plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->items[i].test->kind == LG_KIND_THREADS)
            return true;
    return false;
}

/* Over UCX's TCP, MPICH 4.0 hangs if one rank starts to end while another still polls. */
static void finalize(void)
{
    const struct timespec pause = {0, 50 * LG_NS_PER_MS};

    MPI_Barrier(WORLD);
    nanosleep(&pause, nullptr);
    MPI_Finalize();
}

int main(int argc, char **argv)
{
    static struct lg_plan plan;
    struct lg_contender mpi = {.collectives = (1U << LG_TEST_COLLECTIVES) - 1,
                               .send = send_now,
                               .recv = recv_now,
                               .isend = start_send,
                               .irecv = start_recv,
                               .wait = wait_for_all,
                               .rejoin = rejoin,
                               .collective = collective,
                               .window_open = window_open,
                               .window_close = window_close,
                               .lock = lock,
                               .unlock = unlock,
                               .put = put,
                               .get = get,
                               .fetch_add = fetch_add};
    struct lg_buffers buffers;
    struct lg_error err;
    int level;

    if (lg_plan_parse(argv + (argc > 0), &plan, &err) < 0 ||
        lg_buffers_map(lg_plan_span(&plan), &buffers, &err) < 0)
        lg_measure_fail("%s", err.text);
    if (plan.tcp)
        prefer_tcp(&plan);
    MPI_Init_thread(&argc, &argv, needs_threads(&plan) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &level);
    MPI_Comm_rank(WORLD, &mpi.rank);
    MPI_Comm_size(WORLD, &ranks);
    mpi.size = ranks;
    mpi.threads = level == MPI_THREAD_MULTIPLE;
    describe(mpi.rank, (int)plan.partner);
    lg_plan_run(&plan, &mpi, &buffers);
    finalize();
    lg_buffers_unmap(&buffers);
    return EXIT_SUCCESS;
}
