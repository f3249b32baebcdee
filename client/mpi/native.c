/* Keeps the native library moving while a rank waits on lugger.
 *
 * The counts here only choose how often. They may be wrong, since the layer does not see every
 * request start, and the library is then tended at the slow pace. */
#include "client/mpi/request.h"

/* A blocking call may return while the library still holds what it sent. */
#define AFTERMATH_NS (20 * LG_NS_PER_MS)

static struct {
    MPI_Request never; /* Testing an incomplete request drives every library; probing does not. */
    pthread_mutex_t testing;
    _Atomic int64_t requests, windows;
    _Atomic bool was_used;
    _Atomic uint64_t used_ns;
} native = {.testing = PTHREAD_MUTEX_INITIALIZER};

void lg_mpi_native_used(void)
{
    lg_store(&native.was_used, true);
}

void lg_mpi_count_native(enum lg_kind kind, enum lg_route reason)
{
    lg_mpi_native_used();
    if (!lg_mpi.job || lg_mpi_depth)
        return;
    lg_mpi_count(kind, reason, 0);
    /* The library may spin, while other ranks wait for our messages or for our windows. */
    if (lg_load(&lg_mpi.windows))
        lg_session_leave(lg_mpi.job);
    else
        lg_session_give_way(lg_mpi.job);
}

void lg_mpi_count_native_on(MPI_Comm comm, enum lg_kind kind)
{
    int is_inter = 0;

    if (!lg_mpi_carries(kind)) {
        lg_mpi_count_native(kind, LG_ROUTE_ASKED);
        return;
    }
    if (lg_mpi.job && lg_mpi_tally && comm != MPI_COMM_NULL)
        PMPI_Comm_test_inter(comm, &is_inter);
    lg_mpi_count_native(kind, is_inter ? LG_ROUTE_INTERCOMM : LG_ROUTE_UNKNOWN_COMM);
}

int lg_mpi_native_request(int rc)
{
    if (rc == MPI_SUCCESS)
        lg_store(&native.requests, lg_load(&native.requests) + 1);
    return rc;
}

void lg_mpi_native_completed(int requests)
{
    const int64_t left = lg_load(&native.requests) - requests;

    if (requests <= 0)
        return;
    lg_store(&native.requests, left > 0 ? left : 0);
    lg_mpi_native_used();
}

void lg_mpi_native_windows(int change)
{
    atomic_fetch_add_explicit(&native.windows, change, memory_order_relaxed);
}

static bool has_pending(void)
{
    return lg_load(&native.requests) || lg_load(&native.windows);
}

static void drive(void)
{
    int done;

    if (pthread_mutex_trylock(&native.testing) != 0)
        return;
    lg_pmpi.Test(&native.never, &done, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&native.testing);
}

static bool tend(void *)
{
    const uint64_t now_ns = lg_now_ns();

    drive();
    if (lg_load(&native.was_used)) {
        lg_store(&native.was_used, false);
        lg_store(&native.used_ns, now_ns);
    }
    return has_pending() || now_ns < lg_load(&native.used_ns) + AFTERMATH_NS;
}

void lg_mpi_missed(void)
{
    if (lg_unlikely(has_pending()))
        drive();
    lg_poll_missed(lg_mpi.job);
}

void lg_mpi_native_start(void)
{
    if (!lg_mpi_placeholder_new(&native.never))
        lg_mpi_abort("the MPI library cannot make a generalized request");
    lg_session_set_tender(lg_mpi.job, tend, nullptr);
}

void lg_mpi_native_end(void)
{
    lg_mpi_placeholder_free(&native.never);
}
