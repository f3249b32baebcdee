#include "client/mpi/report.h"

#include "client/collective.h"
#include "client/notice/notice.h"
#include "core/node.h"

#include <mpi.h>
#include <stdio.h>

struct lg_tally *lg_mpi_tally;

static struct lg_tally tally;
static struct lg_notice notice;
static int reporter; /* The lowest rank that was asked for a report. */

static void describe_job(void)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING + 1];
    int length;

    PMPI_Comm_rank(MPI_COMM_WORLD, &notice.rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &notice.ranks);
    PMPI_Get_library_version(version, &length);
    lg_notice_set_library(&notice, version);
}

void lg_mpi_report_start(const struct lg_settings *settings, struct lugger *job,
                         const struct lg_error *cause)
{
    describe_job();
    if (!job) {
        lg_notice_native(&notice, cause, settings->require);
        return;
    }
    notice.type = LG_NOTICE_STARTED;
    snprintf(notice.provider, sizeof(notice.provider), "%s", settings->provider);
    lg_notice_send(&notice);
    reporter = settings->stats[0] || settings->summary ? notice.rank : notice.ranks;
    if (lg_allreduce(lg_session_own_world(job), &reporter, &reporter, 1, LUGGER_INT32, LUGGER_MIN))
        reporter = notice.ranks; /* The job has failed, which the program's first call learns. */
    if (reporter < notice.ranks)
        lg_mpi_tally = &tally;
}

static void read_totals(struct lugger *job, struct lg_totals *totals)
{
    const struct lg_node *node = lg_session_rank(job)->node;

    if (node->places[notice.rank].local == 0) {
        totals->engines = 1;
#define READ_COUNTER(name, help) totals->name = lg_load(&node->segment->counters.name);
        LG_COUNTER_LIST(READ_COUNTER)
    }
    for (int kind = 0; kind < LG_KIND_COUNT; kind++) {
        for (int route = 0; route < LG_ROUTE_COUNT; route++)
            totals->calls[kind][route] = lg_load(&tally.calls[kind][route]);
        totals->bytes[kind] = lg_load(&tally.bytes[kind]);
    }
}

/* After the program's MPI_T_finalize(), a native reduction crashes MVAPICH. */
void lg_mpi_report_end(struct lugger *job)
{
    struct lg_comm *all = lg_session_own_world(job);
    struct lg_totals mine = {};

    /* An engine's counters are final only when all ranks are here. */
    if (!lg_mpi_tally || lg_barrier(all))
        return;
    read_totals(job, &mine);
    if (lg_allreduce(all, &mine, &notice.totals, sizeof(mine) / sizeof(uint64_t), LUGGER_UINT64,
                     LUGGER_SUM) ||
        notice.rank != reporter)
        return;
    notice.type = LG_NOTICE_TOTALS;
    lg_notice_send(&notice);
}
