#include "tools/lugger/advise/analysis.h"

#include <inttypes.h>
#include <math.h>

#define LEAST_TRIMMED_CALLS 8

/* What is known of a finding only while the ranks are added up. */
struct tally {
    uint32_t rank;
    double blocked_ns; /* On that rank. */
    double votes;
};

/* Transfers vary little, and waiting a lot: one late partner can outweigh a thousand calls. So the
 * sample is scaled up to give the transfer time, and the rest counts as waiting. */
struct lg_split lg_site_split(const struct lg_profile_site *site)
{
    const struct lg_profile_meetings *sample = &site->meetings;
    struct lg_split split = {.blocked_ns = (double)site->blocked_ns};
    double transfer_ns = (double)sample->transfer_ns, rest_ns = transfer_ns;
    const double calls = (double)sample->calls;

    if (site->kind == LG_CALL_MATCHED)
        split.transfer_ns = split.blocked_ns;
    if (site->kind == LG_CALL_PROBE && !sample->calls)
        split.late_ns = split.blocked_ns;
    if (!sample->calls || site->kind == LG_CALL_POLL)
        return split;
    if (sample->calls >= LEAST_TRIMMED_CALLS) /* The longest may have opened the connection. */
        rest_ns = (transfer_ns - (double)sample->longest_transfer_ns) * calls / (calls - 1);
    transfer_ns +=
        rest_ns * (fmax((double)site->calls / calls,
                        sample->bytes ? (double)site->bytes / (double)sample->bytes : 0) -
                   1);
    split.transfer_ns = sample->late_ns ? fmin(transfer_ns, split.blocked_ns) : split.blocked_ns;
    split.late_ns = split.blocked_ns - split.transfer_ns;
    if (sample->late_ns)
        split.queued_ns = split.late_ns * (double)sample->queued_ns / (double)sample->late_ns;
    return split;
}

static void add_split(struct lg_split *sum, struct lg_split part, double weight)
{
    sum->blocked_ns += weight * part.blocked_ns;
    sum->transfer_ns += weight * part.transfer_ns;
    sum->late_ns += weight * part.late_ns;
    sum->queued_ns += weight * part.queued_ns;
}

static const struct lg_source *source_of(struct lg_analysis *analysis,
                                         const struct lg_rank_profile *rank,
                                         struct lg_profile_place place)
{
    return lg_symbols_find(&analysis->symbols, lg_profile_object(rank, place), place.offset);
}

/* A compiler may turn one line into several calls. */
static struct lg_finding *finding_of(struct lg_analysis *analysis,
                                     const struct lg_rank_profile *rank,
                                     const struct lg_profile_site *site)
{
    const struct lg_source *source = source_of(analysis, rank, site->place);
    const char *file = source->file ? source->file : source->object;
    char *key =
        lg_printed("%s %" PRIu64 " %s", site->function,
                   source->file ? (uint64_t)source->line : source->offset, file ? file : "");
    struct lg_finding *finding;

    HASH_FIND_STR(analysis->table, key, finding);
    if (finding) {
        free(key);
        return finding;
    }
    finding = lg_new(struct lg_finding, 1);
    *finding = (struct lg_finding){.key = key,
                                   .kind = site->kind,
                                   .source = source,
                                   .position = analysis->count++,
                                   .latest_rank = LG_PROFILE_NONE};
    snprintf(finding->function, sizeof(finding->function), "MPI_%s", site->function);
    HASH_ADD_KEYPTR(hh, analysis->table, key, strlen(key), finding);
    return finding;
}

static void add_slack(struct lg_analysis *analysis, const struct lg_rank_profile *rank,
                      struct lg_slack *least, const struct lg_profile_slack *slack)
{
    if (slack->samples &&
        (!least->samples || lg_slack_is_nearer(slack->use, slack->ns, least->use, least->ns))) {
        least->ns = slack->ns;
        least->use = slack->use;
        least->source =
            slack->use <= LG_USE_MPI ? source_of(analysis, rank, slack->place) : nullptr;
        least->caller = least->source ? least->source->inlined_at : nullptr;
        if (!least->caller && lg_profile_object(rank, slack->caller))
            least->caller = source_of(analysis, rank, slack->caller)->label;
    }
    least->samples += slack->samples;
}

static void add_site(struct lg_analysis *analysis, uint32_t index, uint32_t site_index,
                     struct tally *tallies)
{
    const struct lg_rank_profile *rank = &analysis->profile->ranks[index];
    const struct lg_profile_site *site = &rank->sites[site_index];
    const struct lg_split split = lg_site_split(site);
    struct lg_finding *finding = analysis->ranks[index].findings[site_index];
    struct tally *tally = &tallies[finding->position];

    if (!finding->ranks || tally->rank != index) {
        finding->ranks++;
        tally->rank = index;
        tally->blocked_ns = 0;
    }
    tally->blocked_ns += split.blocked_ns;
    if (tally->blocked_ns > finding->most_blocked_ns) {
        finding->most_blocked_ns = tally->blocked_ns;
        finding->most_blocked_rank = index;
    }
    lg_vote(&finding->latest_rank, &tally->votes, site->meetings.latest,
            split.late_ns - split.queued_ns);
    finding->calls += site->calls;
    finding->bytes += site->bytes;
    finding->was_read |= site->was_read;
    add_split(&finding->sum, split, 1);
    add_split(&analysis->ranks[index].sum, split, 1);
    if (site->meetings.transfer_ns)
        finding->local_ns += split.transfer_ns * (double)site->meetings.local_ns /
                             (double)site->meetings.transfer_ns;
    if (site->start != LG_PROFILE_NONE && !finding->start)
        finding->start = analysis->ranks[index].findings[site->start];
    for (enum lg_direction direction = 0; direction < LG_DIRECTIONS; direction++) {
        finding->has_buffer[direction] |= site->buffers[direction] > 0;
        for (enum lg_side side = 0; side < LG_SIDES; side++)
            add_slack(analysis, rank, &finding->slack[side][direction],
                      &site->slack[side][direction]);
    }
}

static void join_ranks(struct lg_analysis *analysis)
{
    const struct lg_profile *profile = analysis->profile;
    struct tally *tallies;

    for (uint32_t i = 0; i < profile->job.ranks; i++) {
        const struct lg_rank_profile *rank = &profile->ranks[i];

        analysis->ranks[i].findings = lg_new(struct lg_finding *, rank->header.sites);
        for (uint32_t site = 0; site < rank->header.sites; site++)
            analysis->ranks[i].findings[site] = finding_of(analysis, rank, &rank->sites[site]);
    }
    tallies = lg_new(struct tally, analysis->count);
    for (uint32_t i = 0; i < profile->job.ranks; i++) {
        for (uint32_t site = 0; site < profile->ranks[i].header.sites; site++)
            if (profile->ranks[i].sites[site].calls)
                add_site(analysis, i, site, tallies);
        add_split(&analysis->mean, analysis->ranks[i].sum, 1.0 / profile->job.ranks);
        analysis->wall_ns = fmax(analysis->wall_ns, (double)profile->ranks[i].header.wall_ns);
    }
    free(tallies);
}

static double gain_ns(const struct lg_finding *finding)
{
    return finding->verdict <= LG_VERDICT_RUN ? finding->saving_ns : 0;
}

static int by_importance(const void *left, const void *right)
{
    const struct lg_finding *a = *(struct lg_finding *const *)left;
    const struct lg_finding *b = *(struct lg_finding *const *)right;

    if (gain_ns(a) != gain_ns(b))
        return gain_ns(a) > gain_ns(b) ? -1 : 1;
    if (a->sum.blocked_ns != b->sum.blocked_ns)
        return a->sum.blocked_ns > b->sum.blocked_ns ? -1 : 1;
    return strcmp(a->key, b->key);
}

static void rank_findings(struct lg_analysis *analysis)
{
    analysis->ranking = lg_new(struct lg_finding *, analysis->count);
    analysis->count = 0;
    for (struct lg_finding *finding = analysis->table; finding; finding = finding->hh.next)
        if (finding->calls) /* Else MPI_Pcontrol() left all of them out. */
            analysis->ranking[analysis->count++] = finding;
    qsort(analysis->ranking, analysis->count, sizeof(*analysis->ranking), by_importance);
    for (size_t i = 0; i < analysis->count; i++)
        analysis->ranking[i]->position = i;
}

void lg_analyse(const struct lg_profile *profile, char *const *command,
                struct lg_analysis *analysis)
{
    *analysis = (struct lg_analysis){.profile = profile,
                                     .command = command,
                                     .ranks = lg_new(struct lg_rank_analysis, profile->job.ranks),
                                     .wall_ns = 1};
    join_ranks(analysis);
    lg_estimate_savings(analysis);
    rank_findings(analysis);
}

void lg_analysis_free(struct lg_analysis *analysis)
{
    struct lg_finding *finding = analysis->table;

    HASH_CLEAR(hh, analysis->table);
    for (struct lg_finding *next; finding; finding = next) {
        next = finding->hh.next;
        free(finding->key);
        free(finding);
    }
    for (uint32_t i = 0; i < analysis->profile->job.ranks; i++)
        free(analysis->ranks[i].findings);
    free(analysis->ranks);
    free(analysis->ranking);
    lg_symbols_free(&analysis->symbols);
}

const struct lg_slack *lg_finding_slack(const struct lg_finding *finding, enum lg_side side)
{
    const struct lg_slack *least = nullptr;

    for (enum lg_direction direction = 0; direction < LG_DIRECTIONS; direction++) {
        const struct lg_slack *slack = &finding->slack[side][direction];

        if (finding->has_buffer[direction] && !slack->samples)
            return nullptr;
        if (finding->has_buffer[direction] && (!least || slack->ns < least->ns))
            least = slack;
    }
    return least;
}
