#include "client/advise/collect.h"

#include "client/advise/place.h"
#include "client/advise/slack.h"
#include "client/advise/timeline.h"
#include "client/notice/notice.h"

#include <stdio.h>
#include <unistd.h>

#define CHUNK_BYTES (64 * LG_KIB)

/* The bytes of one rank: written on rank 0, and sent there by the others. */
struct sink {
    MPI_Comm comm;
    int rank;
    FILE *file; /* nullptr on rank 0 if it could not be opened. */
    size_t bytes;
    char chunk[CHUNK_BYTES];
};

/* A chunk that is not full ends a rank. Rank 0 holds one chunk at a time, whatever the job's size.
 */
static void flush(struct sink *sink)
{
    if (sink->rank)
        PMPI_Ssend(sink->chunk, (int)sink->bytes, MPI_BYTE, 0, 0, sink->comm);
    else if (sink->file)
        fwrite(sink->chunk, 1, sink->bytes, sink->file);
    sink->bytes = 0;
}

static void put(struct sink *sink, const void *data, size_t bytes)
{
    for (size_t done = 0, part; done < bytes; done += part) {
        part = lg_min(bytes - done, CHUNK_BYTES - sink->bytes);
        memcpy(sink->chunk + sink->bytes, (const char *)data + done, part);
        sink->bytes += part;
        if (sink->bytes == CHUNK_BYTES)
            flush(sink);
    }
}

static struct lg_profile_site describe(const struct lg_site *site)
{
    struct lg_profile_site out = {
        .kind = site->kind,
        .start = lg_site_index(site->start),
        .place = lg_place_describe(site->key.address - 1),
        .calls = site->calls,
        .bytes = site->bytes,
        .blocked_ns = site->blocked_ns,
        .following_ns = site->following_ns,
        .covered_ns = site->covered_ns,
        .buffers = {site->buffers[LG_OUTGOING], site->buffers[LG_INCOMING]},
        .meetings = site->meetings.sums};

    snprintf(out.function, sizeof(out.function), "%s", site->key.function);
    lg_slack_describe(site, &out);
    return out;
}

static uint64_t job_ns(const struct lg_clock *clock, uint64_t own_ns)
{
    const int64_t ns = lg_clock_job_ns(clock, own_ns);

    return ns < 0 ? 0 : (uint64_t)ns;
}

static void put_rank(struct sink *sink, struct lg_profile_rank *rank, const struct lg_clock *clock)
{
    struct lg_profile_event *events = lg_timeline_finish(rank);
    uint32_t name_bytes;

    if (sink->rank >= LG_PROFILE_TRACED_RANKS)
        rank->events = rank->window_event = 0;
    rank->sites = lg_site_count();
    rank->start_ns = job_ns(clock, rank->start_ns);
    gethostname(rank->host, sizeof(rank->host) - 1);
    put(sink, rank, sizeof(*rank));
    for (const struct lg_site *site = nullptr; (site = lg_site_next(site));) {
        const struct lg_profile_site out = describe(site);

        put(sink, &out, sizeof(out));
    }
    for (struct lg_profile_event *event = events; event < events + rank->events; event++) {
        event->begin_ns = job_ns(clock, event->begin_ns);
        event->end_ns = job_ns(clock, event->end_ns);
        put(sink, event, sizeof(*event));
    }

    const char *names = lg_place_names(&name_bytes);

    put(sink, &name_bytes, sizeof(name_bytes));
    put(sink, names, name_bytes);
    flush(sink);
}

static void put_job(struct sink *sink, int ranks)
{
    static char version[MPI_MAX_LIBRARY_VERSION_STRING + 1];
    struct lg_profile_job job = {.magic = LG_PROFILE_MAGIC, .ranks = (uint32_t)ranks};
    static struct lg_notice notice;
    int length;

    PMPI_Get_library_version(version, &length);
    lg_notice_set_library(&notice, version);
    snprintf(job.library, sizeof(job.library), "%s", notice.library);
    put(sink, &job, sizeof(job));
}

static void take_rank(struct sink *sink, int from)
{
    for (int bytes = CHUNK_BYTES; bytes == CHUNK_BYTES;) {
        MPI_Status status;

        PMPI_Recv(sink->chunk, CHUNK_BYTES, MPI_BYTE, from, 0, sink->comm, &status);
        PMPI_Get_count(&status, MPI_BYTE, &bytes);
        sink->bytes = (size_t)bytes;
        flush(sink);
    }
}

void lg_collect(struct lg_profile_rank *rank, const struct lg_clock *clock, MPI_Comm comm)
{
    static struct sink sink;
    const char *path = getenv(LG_PROFILE_PATH);
    int ranks;

    sink.comm = comm;
    PMPI_Comm_rank(comm, &sink.rank);
    PMPI_Comm_size(comm, &ranks);
    if (sink.rank) {
        put_rank(&sink, rank, clock);
        return;
    }
    sink.file = path ? fopen(path, "we") : nullptr;
    if (path && !sink.file)
        fprintf(stderr, "lugger advise: rank 0 cannot hand over the profile: %s: %m\n", path);
    put_job(&sink, ranks);
    put_rank(&sink, rank, clock);
    for (int from = 1; from < ranks; from++)
        take_rank(&sink, from);
    if (sink.file)
        fclose(sink.file);
}
