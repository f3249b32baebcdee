/* The layer's part of --require, --stats and --summary.
 *
 * The two steps are collective over MPI_COMM_WORLD, and call PMPI_ names: run them where such
 * calls pass through to the native library. */
#pragma once

#include "client/notice/tally.h"
#include "client/session.h"
#include "core/base.h"

/* After lg_session_start(). If that failed, `job` is nullptr and `cause` says why: rank 0 then
 * prints the one line, and under --require the process exits. */
void lg_mpi_report_start(const struct lg_settings *settings, struct lugger *job,
                         const struct lg_error *cause);

/* Just before lg_session_end(), and only if the session started. */
void lg_mpi_report_end(struct lugger *job);

extern struct lg_tally *lg_mpi_tally; /* nullptr unless a report was asked for. */

/* Once for each call that starts an operation, such as a send, a receive or a put. Waits, tests and
 * probes are not counted. `bytes` is 0 for a receive and for a native call. Any thread. */
static inline void lg_mpi_count(enum lg_kind kind, enum lg_route route, uint64_t bytes)
{
    if (lg_likely(!lg_mpi_tally))
        return;
    atomic_fetch_add_explicit(&lg_mpi_tally->calls[kind][route], 1, memory_order_relaxed);
    if (bytes)
        atomic_fetch_add_explicit(&lg_mpi_tally->bytes[kind], bytes, memory_order_relaxed);
}
