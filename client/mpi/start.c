/* Starts lugger at the end of MPI_Init(), on all ranks or on none, and ends it in MPI_Finalize().
 */
#include "client/mpi/gpu.h"
#include "client/mpi/p2p.h"
#include "client/mpi/reduction.h"
#include "client/mpi/roll_call.h"
#include "client/mpi/symmetry.h"
#include "client/start/launch.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#define GATHER_YIELDS 1000
#define GATHER_NAP_US 200

/* A blocking collective would spin on the core that the starting engine needs. */
static int32_t allgather(const void *mine, void *all, uint64_t bytes, void *)
{
    MPI_Request request;
    int done = 0;
    int rc = lg_pmpi.Iallgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE,
                                MPI_COMM_WORLD, &request);

    for (uint64_t tries = 0; rc == MPI_SUCCESS; tries++) {
        rc = lg_pmpi.Test(&request, &done, MPI_STATUS_IGNORE);
        if (done)
            break;
        if (tries < GATHER_YIELDS)
            sched_yield();
        else
            usleep(GATHER_NAP_US);
    }
    return rc == MPI_SUCCESS ? 0 : -EIO;
}

static bool status_is_as_built(struct lg_error *why)
{
    const MPI_Count bytes = 0x123456789;
    MPI_Count counted = 0;
    MPI_Status status = {};
    int cancelled = 0;

    lg_mpi_status_set(&status, 0, 0, (uint64_t)bytes, true);
    PMPI_Get_elements_x(&status, MPI_BYTE, &counted);
    PMPI_Test_cancelled(&status, &cancelled);
    if (counted == bytes && cancelled)
        return true;
    lg_error_set(why, ENOTSUP, "the library's MPI_Status is not that of lugger's mpi.h");
    return false;
}

static void learn_library(void)
{
    int level, found = 0, *tag_most;

    PMPI_Query_thread(&level);
    PMPI_Comm_rank(MPI_COMM_WORLD, &lg_mpi.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &lg_mpi.size);
    PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_most, &found);
    lg_mpi.threaded = level == MPI_THREAD_MULTIPLE;
    lg_mpi.tag_most = found ? *tag_most : INT32_MAX;
    lg_mpi.is_open_mpi_5 = !LG_MPI_LARGE && lg_mpi_find("PMPI_Session_init");
}

/* The first attribute of MPI_COMM_SELF is deleted last, after the program's own callbacks. */
static int end(MPI_Comm, int, void *, void *)
{
    struct lugger *job = lg_mpi.job;

    lg_mpi_comms_end();
    lg_mpi.job = nullptr;
    lg_mpi_report_end(job);
    lg_mpi_even_out_traffic(lg_provider_is_tcp(lg_mpi.settings.provider));
    const int rc = lg_mpi_result(lg_session_end(job));

    lg_mpi.heap = nullptr;
    lg_mpi_native_end();
    lg_mpi_messages_end();
    lg_mpi_requests_end();
    lg_mpi_types_end();
    lg_pmpi.Comm_free(&lg_mpi.quiet);
    if (rc != MPI_SUCCESS)
        lg_mpi_raise_on(MPI_COMM_WORLD, rc);
    return MPI_SUCCESS;
}

static void carry(struct lugger *job)
{
    int keyval;

    lg_pmpi.Comm_dup(MPI_COMM_SELF, &lg_mpi.quiet);
    PMPI_Comm_set_errhandler(lg_mpi.quiet, MPI_ERRORS_RETURN);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end, &keyval, nullptr);
    PMPI_Comm_set_attr(MPI_COMM_SELF, keyval, nullptr);
    PMPI_Comm_free_keyval(&keyval);
    lg_mpi.job = job;
    lg_mpi.heap = lg_session_heap(job);
    lg_mpi_types_start();
    lg_mpi_reduction_start();
    lg_mpi_requests_start();
    lg_mpi_native_start();
    lg_mpi_native_used();
    lg_mpi_comms_start();
}

/* Until carry(), the layer knows no communicator, and so every wrapper passes its call on. */
static void start(bool has_gpu, struct lg_error *veto)
{
    struct lg_settings *settings = &lg_mpi.settings;
    struct lugger *job = nullptr;
    const bool refuses = lg_settings_from_environment(settings, veto) < 0 ||
                         !status_is_as_built(veto) ||
                         (!settings->host_buffers && (has_gpu || lg_gpu_pointers_are_legal(veto)));

    learn_library();
    lg_mpi_roll_call("run", settings->start_timeout_ns);
    const struct lg_start how = {.rank = lg_mpi.rank,
                                 .size = lg_mpi.size,
                                 .allgather = allgather,
                                 .veto = refuses ? veto : nullptr,
                                 .is_serial = !lg_mpi.threaded};

    if (lg_session_start(&how, settings, &job) < 0) {
        lg_mpi_report_start(settings, nullptr, lg_last_error());
        lg_mpi_even_out_traffic(false);
        return;
    }
    carry(job); /* First, so that the report's wait keeps the library moving. */
    lg_mpi_report_start(settings, job, nullptr);
}

/* `provided` is nullptr for MPI_Init(). One of the two may call the other. */
static int init(int *argc, char ***argv, int required, int *provided)
{
    struct lg_error veto;
    const bool has_gpu = lg_gpu_runtime_is_loaded(&veto);

    if (!lg_mpi_depth && !lg_mpi.size)
        lg_launch_ahead();
    const int rc = LG_MPI_NESTED(provided ? lg_pmpi.Init_thread(argc, argv, required, provided)
                                          : lg_pmpi.Init(argc, argv));

    if (rc == MPI_SUCCESS && !lg_mpi_depth && !lg_mpi.size)
        start(has_gpu, &veto);
    if (!lg_mpi_depth)
        lg_launch_forget();
    return rc;
}

int lg_MPI_Init(int *argc, char ***argv)
{
    return init(argc, argv, MPI_THREAD_SINGLE, nullptr);
}

int lg_MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    int ignored;

    return init(argc, argv, required, provided ? provided : &ignored);
}
