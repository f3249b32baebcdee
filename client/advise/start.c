/* The profiler's entry, and the start and end of a job. */
#include "client/advise/call.h"
#include "client/advise/collect.h"
#include "client/advise/meeting.h"
#include "client/advise/slack.h"
#include "client/mpi/entry.h"
#include "client/mpi/flatten.h"
#include "client/mpi/roll_call.h"
#include "client/mpi/symmetry.h"
#include "core/settings.h"

#include <stdio.h>

struct lg_native_mpi lg_native;

static lg_mpi_find_fn *finder;
static void *native_library;
static bool has_begun;
static MPI_Comm everyone; /* The profiler's own. */
static struct lg_clock job_clock;
static struct lg_profile_rank profile;

static void *find_native(const char *symbol)
{
    return finder(symbol, native_library);
}

#define ENTRY(name) {#name, (void *)lg_advise_##name},
#define FIND(name) lg_native.name = (typeof(lg_native.name))find_native("PMPI_" #name);

const struct lg_mpi_entry *lg_mpi_attach(lg_mpi_find_fn *find, void *library)
{
    static const struct lg_mpi_entry entries[] = {LG_ADVISE_OWN_FUNCTIONS(ENTRY){}};

    finder = find;
    native_library = library;
    LG_ADVISE_OWN_FUNCTIONS(FIND)
    return entries;
}

/* MPI_Finalize() deletes the first attribute of MPI_COMM_SELF last, after the program's own. */
static int end(MPI_Comm, int, void *, void *)
{
    lg_calls_end(&profile);
    lg_watchpoints_end();
    lg_clock_end(&job_clock, everyone);
    lg_meetings_compare(everyone, &job_clock, lg_clock_node());
    lg_collect(&profile, &job_clock, everyone);
    PMPI_Comm_free(&everyone);
    lg_mpi_even_out_traffic(false);
    lg_groups_end();
    return MPI_SUCCESS;
}

static void start(void)
{
    struct lg_settings settings;
    struct lg_error err;
    int rank, ranks, level, key;

    if (lg_settings_from_environment(&settings, &err) < 0)
        lg_settings_defaults(&settings);
    lg_mpi_roll_call("advise", settings.start_timeout_ns);
#ifndef OPEN_MPI
    /* The program's last MPI_T_finalize() would free settings that end()'s collectives read. */
    PMPI_T_init_thread(MPI_THREAD_SINGLE, &level);
#endif
    PMPI_Comm_dup(MPI_COMM_WORLD, &everyone);
    PMPI_Comm_rank(everyone, &rank);
    PMPI_Comm_size(everyone, &ranks);
    PMPI_Query_thread(&level);
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end, &key, nullptr);
    PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr);
    PMPI_Comm_free_keyval(&key);
    lg_mpi_flatten_start(find_native);
    lg_groups_start();
    lg_meetings_start(rank, ranks);
    lg_watchpoints_skip_threads(true);
    lg_slack_start(&profile, rank);
    PMPI_Barrier(everyone);
    lg_clock_start(&job_clock, everyone);
    lg_calls_start(level == MPI_THREAD_MULTIPLE);
}

/* One of the two may call the other inside the library. */
static bool begin_init(void)
{
    if (has_begun)
        return false;
    has_begun = true;
    lg_watchpoints_skip_threads(false);
    return true;
}

int lg_advise_Init(int *argc, char ***argv)
{
    const bool is_outermost = begin_init();
    const int rc = lg_native.Init(argc, argv);

    if (is_outermost && rc == MPI_SUCCESS)
        start();
    return rc;
}

int lg_advise_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    const bool is_outermost = begin_init();
    const int rc = lg_native.Init_thread(argc, argv, required, provided);

    if (is_outermost && rc == MPI_SUCCESS)
        start();
    return rc;
}

int lg_advise_Pcontrol(const int level, ...)
{
    if (level == 0 || level == 1)
        lg_calls_pause(level == 0);
    return lg_native.Pcontrol(level);
}
