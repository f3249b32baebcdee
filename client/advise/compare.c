/* Compares the meetings when the job ends. Each key has a rank that all its parties send to, so no
 * rank holds more than its share. */
#include "client/advise/meeting.h"
#include "client/advise/slack.h"

#include <limits.h>

/* One party's part, on the job's clock. The rank that owns the key fills in the answer. */
struct party {
    uint64_t key, node;
    int64_t started_ns, end_ns;
    int64_t held_ns, slack_ns;
    uint32_t parties, rank;
    uint32_t index; /* Among the meetings of its rank. */
    struct answer {
        bool is_complete; /* Every party kept this meeting. */
        bool is_local;
        uint32_t rank;    /* The last partner to start before the call ended, or none. */
        int64_t after_ns; /* How long after this party it started, */
        int64_t held_ns;  /* and how long it had been in MPI by then. */
        int64_t lead_ns;
    } answer;
};

/* What to pass to MPI_Alltoallv() for one side. */
struct spread {
    int *counts, *offsets;
    struct party *parties;
    size_t total;
};

static int by_key_and_start(const void *left, const void *right)
{
    const struct party *a = *(struct party *const *)left, *b = *(struct party *const *)right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->started_ns > b->started_ns) - (a->started_ns < b->started_ns);
}

/* One that started after the call had ended cannot have held it up: an eager send, say. */
static const struct party *last_awaited(struct party *const *sorted, size_t count,
                                        const struct party *party)
{
    size_t low = 0, high = count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;

        if (sorted[middle]->started_ns <= party->end_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (low && sorted[low - 1] == party)
        low--;
    return low ? sorted[low - 1] : nullptr;
}

static void answer_meeting(struct party *const *sorted, size_t count)
{
    int64_t soonest_ns = INT64_MIN;
    bool is_local = true;

    if (count != sorted[0]->parties)
        return;
    for (size_t i = 0; i < count; i++) {
        if (sorted[i]->started_ns - sorted[i]->slack_ns > soonest_ns)
            soonest_ns = sorted[i]->started_ns - sorted[i]->slack_ns;
        is_local &= sorted[i]->node == sorted[0]->node;
    }
    for (size_t i = 0; i < count; i++) {
        const struct party *last = last_awaited(sorted, count, sorted[i]);

        sorted[i]->answer =
            (struct answer){.is_complete = true,
                            .is_local = is_local,
                            .rank = last ? last->rank : LG_PROFILE_NONE,
                            .after_ns = last ? last->started_ns - sorted[i]->started_ns : 0,
                            .held_ns = last ? last->held_ns : 0,
                            .lead_ns = sorted[count - 1]->started_ns - soonest_ns};
    }
}

static void answer_all(struct spread *owned)
{
    struct party **sorted = calloc(owned->total + 1, sizeof(*sorted));

    if (!sorted)
        return;
    for (size_t i = 0; i < owned->total; i++)
        sorted[i] = &owned->parties[i];
    qsort(sorted, owned->total, sizeof(*sorted), by_key_and_start);
    for (size_t first = 0, i = 1; i <= owned->total; i++)
        if (i == owned->total || sorted[i]->key != sorted[first]->key) {
            answer_meeting(sorted + first, i - first);
            first = i;
        }
    free(sorted);
}

/* Collective: whether `ok` holds on every rank. */
static bool all_agree(bool ok, MPI_Comm comm)
{
    int all = ok;

    PMPI_Allreduce(MPI_IN_PLACE, &all, 1, MPI_INT, MPI_LAND, comm);
    return ok && all;
}

static bool lay_out(struct spread *spread, int ranks)
{
    for (int i = 0; i < ranks; i++) {
        spread->offsets[i] = (int)spread->total;
        spread->total += (size_t)spread->counts[i];
    }
    spread->parties = calloc(spread->total + 1, sizeof(*spread->parties));
    return spread->parties && spread->total <= INT_MAX;
}

static void count_own(struct spread *own, int ranks)
{
    for (const struct lg_site *site = nullptr; (site = lg_site_next(site));)
        for (uint32_t i = 0; i < site->meetings.count; i++)
            own->counts[site->meetings.at[i].key % (uint64_t)ranks]++;
}

static void list_own(struct spread *own, MPI_Comm comm, const struct lg_clock *clock, uint64_t node)
{
    uint32_t index = 0;
    int rank, ranks;

    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &ranks);
    memset(own->counts, 0, (size_t)ranks * sizeof(int));
    for (const struct lg_site *site = nullptr; (site = lg_site_next(site));)
        for (uint32_t i = 0; i < site->meetings.count; i++) {
            const struct lg_meeting *meeting = &site->meetings.at[i];
            const size_t owner = meeting->key % (uint64_t)ranks;

            own->parties[own->offsets[owner] + own->counts[owner]++] =
                (struct party){.key = meeting->key,
                               .node = node,
                               .started_ns = lg_clock_job_ns(clock, meeting->started_ns),
                               .end_ns = lg_clock_job_ns(clock, meeting->end_ns),
                               .held_ns = (int64_t)meeting->held_ns,
                               .slack_ns = (int64_t)lg_slack_before_ns(site),
                               .parties = meeting->parties,
                               .rank = (uint32_t)rank,
                               .index = index++};
        }
}

static uint64_t clamp(int64_t value, uint64_t most)
{
    return value < 0 ? 0 : lg_min((uint64_t)value, most);
}

/* Adds a call that completed `count` operations. It lasted as long as the worst of them. */
static void add_call(struct lg_profile_meetings *sums, double *votes,
                     const struct lg_meeting *meetings, const struct party *answered, size_t count)
{
    const uint64_t blocked_ns = meetings->end_ns - meetings->begin_ns;
    uint64_t late_ns = 0, computing_ns = 0, early_ns = UINT64_MAX, lead_ns = UINT64_MAX, bytes = 0;
    uint32_t latest = LG_PROFILE_NONE;
    bool is_local = true;

    for (size_t i = 0; i < count; i++) {
        const struct answer *answer = &answered[i].answer;
        const int64_t after_ns =
            answer->after_ns - (int64_t)(meetings[i].begin_ns - meetings[i].started_ns);

        if (!answer->is_complete)
            continue;
        if (clamp(after_ns - answer->held_ns, blocked_ns) > computing_ns) {
            computing_ns = clamp(after_ns - answer->held_ns, blocked_ns);
            latest = answer->rank;
        }
        late_ns = lg_max(late_ns, clamp(after_ns, blocked_ns));
        early_ns = clamp(-answer->after_ns - (int64_t)meetings[i].held_ns, early_ns);
        lead_ns = clamp(answer->lead_ns, lead_ns);
        is_local &= answer->is_local;
        bytes += meetings[i].bytes;
    }
    if (lead_ns == UINT64_MAX)
        return;
    sums->calls++;
    sums->bytes += bytes;
    sums->late_ns += late_ns;
    sums->queued_ns += late_ns - computing_ns;
    sums->transfer_ns += blocked_ns - late_ns;
    sums->longest_transfer_ns = lg_max(sums->longest_transfer_ns, blocked_ns - late_ns);
    sums->early_ns += lg_min(early_ns, blocked_ns - late_ns);
    sums->lead_ns += lead_ns;
    sums->local_ns += is_local ? blocked_ns - late_ns : 0;
    lg_vote(&sums->latest, votes, latest, (double)computing_ns);
}

static int by_index(const void *left, const void *right)
{
    const struct party *a = left, *b = right;

    return (a->index > b->index) - (a->index < b->index);
}

static void add_up(struct spread *own)
{
    const struct party *answered = own->parties;

    qsort(own->parties, own->total, sizeof(*own->parties), by_index);
    for (struct lg_site *site = nullptr; (site = lg_site_next(site));) {
        const struct lg_meeting *at = site->meetings.at;
        double votes = 0;

        site->meetings.sums.latest = LG_PROFILE_NONE;
        for (uint32_t first = 0, i = 1; i <= site->meetings.count; i++)
            if (i == site->meetings.count || at[i].begin_ns != at[first].begin_ns) {
                add_call(&site->meetings.sums, &votes, at + first, answered + first, i - first);
                first = i;
            }
        answered += site->meetings.count;
    }
}

static void exchange(struct spread *from, struct spread *to, MPI_Comm comm)
{
    MPI_Datatype type;

    PMPI_Type_contiguous(sizeof(struct party), MPI_BYTE, &type);
    PMPI_Type_commit(&type);
    PMPI_Alltoallv(from->parties, from->counts, from->offsets, type, to->parties, to->counts,
                   to->offsets, type, comm);
    PMPI_Type_free(&type);
}

static void compare(struct spread *own, struct spread *owned, MPI_Comm comm,
                    const struct lg_clock *clock, uint64_t node)
{
    int ranks;

    PMPI_Comm_size(comm, &ranks);
    count_own(own, ranks);
    PMPI_Alltoall(own->counts, 1, MPI_INT, owned->counts, 1, MPI_INT, comm);
    if (!all_agree(lay_out(own, ranks) && lay_out(owned, ranks), comm))
        return;
    list_own(own, comm, clock, node);
    exchange(own, owned, comm);
    answer_all(owned);
    exchange(owned, own, comm);
    add_up(own);
}

void lg_meetings_compare(MPI_Comm comm, const struct lg_clock *clock, uint64_t node)
{
    struct spread sides[2] = {};
    bool ok = true;
    int ranks;

    PMPI_Comm_size(comm, &ranks);
    for (struct spread *side = sides; side < sides + LG_COUNT(sides); side++) {
        side->counts = calloc((size_t)ranks, sizeof(int));
        side->offsets = calloc((size_t)ranks, sizeof(int));
        ok = ok && side->counts && side->offsets;
    }
    if (all_agree(ok, comm))
        compare(&sides[0], &sides[1], comm, clock, node);
    for (struct spread *side = sides; side < sides + LG_COUNT(sides); side++) {
        free(side->counts);
        free(side->offsets);
        free(side->parties);
    }
}
