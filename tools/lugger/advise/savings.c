/* The model behind the savings, which docs/advise.md explains. A transfer hides behind computation
 * of the same length; waiting for a partner that still computes does not hide. */
#include "tools/lugger/advise/analysis.h"

#include <math.h>

#define SPLIT_COST_NS 10e3 /* For a start, a wait and a hand-over to the engine. */
#define COPY_BYTES_PER_NS 5.0
#define REMOTE_ACCESS_NS 50e3 /* A round trip to an engine that sleeps beside a computing rank. */

#define MOST_LOAD_RATIO 4

/* A saving is worth a finding from these shares of the run and of the time blocked. */
#define LEAST_SHARE_OF_RUN 0.0025
#define LEAST_SHARE_OF_CALL 0.05

/* What one rank would gain at one of its sites. */
struct gain {
    double run_ns;
    double hidden_ns[LG_SIDES]; /* More, by moving the start and the wait. */
    double pool_ns;             /* All computation that those two could hide behind, */
    uint32_t gap;               /* which the sites with the same gap share. */
};

/* A finding's gains over all ranks. */
struct sums {
    double run_ns, all_ns;
    bool is_dropped; /* Moving it gains too little. */
};

static double hideable_ns(const struct lg_profile_site *site, struct lg_split split)
{
    return fmax(0, split.transfer_ns + split.queued_ns - (double)site->calls * SPLIT_COST_NS);
}

static double gain_from_run(const struct lg_profile_site *site, struct lg_split split)
{
    const struct lg_profile_meetings *sample = &site->meetings;
    const double following_ns = (double)site->following_ns, calls = (double)site->calls;
    const double copy_ns = (double)site->bytes / COPY_BYTES_PER_NS;

    switch (site->kind) {
    case LG_CALL_SEND: /* It returns once the data is copied, and need not wait for the receiver. */
        return fmax(0, fmin(split.transfer_ns, following_ns) + fmin(split.late_ns, following_ns) -
                           copy_ns - calls * SPLIT_COST_NS);
    case LG_CALL_RECEIVE: /* The data has come before the call, and is only copied. */
        if (!sample->transfer_ns)
            return 0;
        return fmax(0, split.transfer_ns * (double)sample->early_ns / (double)sample->transfer_ns -
                           copy_ns - calls * SPLIT_COST_NS);
    case LG_CALL_WAIT: /* The transfer goes on between the start and the wait. */
        return fmin(hideable_ns(site, split), (double)site->covered_ns);
    case LG_CALL_PASSIVE: /* The target need not call MPI. */
        return fmax(0, split.blocked_ns - calls * REMOTE_ACCESS_NS);
    default:
        return 0;
    }
}

static bool is_unread(const struct lg_finding *finding)
{
    return finding->has_buffer[LG_INCOMING] && !finding->was_read &&
           finding->slack[LG_AFTER][LG_INCOMING].samples;
}

static bool has_slack(const struct lg_finding *finding, enum lg_side side)
{
    const struct lg_slack *slack = lg_finding_slack(finding, side);

    return slack && slack->ns >= LG_AT_ONCE_NS && finding->kind != LG_CALL_POLL &&
           !is_unread(finding);
}

/* The rank's own slack, since ranks differ in load, but not far above the least of all ranks. */
static struct lg_profile_slack own_slack(const struct lg_profile_site *site,
                                         const struct lg_finding *finding, enum lg_side side)
{
    struct lg_profile_slack least = {.ns = UINT64_MAX};

    for (enum lg_direction direction = 0; direction < LG_DIRECTIONS; direction++) {
        struct lg_profile_slack slack = site->slack[side][direction];

        if (!slack.samples)
            slack = (struct lg_profile_slack){.ns = finding->slack[side][direction].ns,
                                              .gap = LG_PROFILE_NONE};
        slack.ns = lg_min(slack.ns, MOST_LOAD_RATIO * finding->slack[side][direction].ns);
        if (site->buffers[direction] && slack.ns < least.ns)
            least = slack;
    }
    return least.ns != UINT64_MAX && has_slack(finding, side) &&
                   !(side == LG_AFTER && finding->heir)
               ? least
               : (struct lg_profile_slack){.gap = LG_PROFILE_NONE};
}

/* In an exchange, a blocking send also covers the time in which the partner's data arrives. If that
 * is needed before the computation, the receive would block for as long as the send does now. */
static void find_heirs(struct lg_analysis *analysis, uint32_t index)
{
    const struct lg_rank_profile *rank = &analysis->profile->ranks[index];
    struct lg_finding **findings = analysis->ranks[index].findings;

    for (uint32_t i = 0; i < rank->header.sites; i++) {
        const struct lg_profile_site *send = &rank->sites[i];
        const struct lg_profile_slack *after = &send->slack[LG_AFTER][LG_OUTGOING];

        if (findings[i]->has_buffer[LG_INCOMING] || !after->samples ||
            after->gap == LG_PROFILE_NONE)
            continue;

        const struct lg_profile_site *next = &rank->sites[after->gap];

        if (next->buffers[LG_INCOMING] && next->bytes >= send->bytes / MOST_LOAD_RATIO &&
            !has_slack(findings[after->gap], LG_AFTER))
            findings[i]->heir = findings[after->gap];
    }
}

static void add_gain_from_moving(struct gain *gain, const struct lg_profile_site *site,
                                 const struct lg_finding *finding, struct lg_split split)
{
    const struct lg_profile_slack before = own_slack(site, finding, LG_BEFORE);
    const struct lg_profile_slack after = own_slack(site, finding, LG_AFTER);
    const struct lg_profile_meetings *sample = &site->meetings;
    const double calls = (double)site->calls, room_ns = hideable_ns(site, split);
    /* An earlier start helps only as far as the partners can start earlier too. */
    const double lead_ns = fmin(
        (double)before.ns, sample->calls ? (double)sample->lead_ns / (double)sample->calls : 0);
    /* For a blocking call, `lugger run` has already used the same computation. */
    const double used_ns = site->kind == LG_CALL_WAIT ? 0 : gain->run_ns;
    const double left_ns = fmax(0, room_ns - gain->run_ns);
    const double after_ns =
        fmax(0, calls * (double)after.ns - (site->kind == LG_CALL_SEND ? used_ns : 0));
    const double before_ns = fmax(0, calls * lead_ns - (site->kind == LG_CALL_SEND ? 0 : used_ns));
    const enum lg_side main = after_ns >= before_ns ? LG_AFTER : LG_BEFORE;

    gain->hidden_ns[main] = fmin(left_ns, fmax(after_ns, before_ns));
    gain->hidden_ns[!main] = fmin(left_ns - gain->hidden_ns[main], fmin(after_ns, before_ns));
    gain->gap = main == LG_AFTER ? after.gap : before.gap;
    gain->pool_ns = (double)after.pool_ns +
                    (before.ns ? (double)before.pool_ns * lead_ns / (double)before.ns : 0);
}

/* Transfers that hide behind the same computation share the network, so their times add up. */
static void share_gaps(struct gain *gains, uint32_t count)
{
    struct {
        double wanted_ns, pool_ns;
    } *gaps = lg_must(calloc(count + 1, sizeof(*gaps)));

    for (const struct gain *gain = gains; gain < gains + count; gain++)
        if (gain->gap != LG_PROFILE_NONE) {
            gaps[gain->gap].wanted_ns += gain->hidden_ns[LG_BEFORE] + gain->hidden_ns[LG_AFTER];
            gaps[gain->gap].pool_ns = fmax(gaps[gain->gap].pool_ns, gain->pool_ns);
        }
    for (struct gain *gain = gains; gain < gains + count; gain++)
        for (enum lg_side side = 0; gain->gap != LG_PROFILE_NONE && side < LG_SIDES; side++)
            if (gaps[gain->gap].wanted_ns > gaps[gain->gap].pool_ns)
                gain->hidden_ns[side] *= gaps[gain->gap].pool_ns / gaps[gain->gap].wanted_ns;
    free(gaps);
}

/* The job gains no more than the rank that gains most. Nor can it gain more than any one rank's
 * own gain and the time for which that rank waits for others. */
struct bound {
    double most_ns, least_ns, total_ns;
};

static void add_to_bound(struct bound *bound, double gain_ns, double idle_ns)
{
    bound->most_ns = fmax(bound->most_ns, gain_ns);
    bound->least_ns = fmin(bound->least_ns, gain_ns + idle_ns);
    bound->total_ns += gain_ns;
}

static void add_rank(struct lg_analysis *analysis, uint32_t index, struct sums *sums,
                     struct bound *run, struct bound *all)
{
    const struct lg_rank_profile *rank = &analysis->profile->ranks[index];
    struct lg_finding **findings = analysis->ranks[index].findings;
    struct gain *gains = lg_new(struct gain, rank->header.sites);
    double run_ns = 0, all_ns = 0, idle_ns = analysis->wall_ns - (double)rank->header.wall_ns;

    for (uint32_t i = 0; i < rank->header.sites; i++) {
        const struct lg_split split = lg_site_split(&rank->sites[i]);

        gains[i] =
            (struct gain){.run_ns = gain_from_run(&rank->sites[i], split), .gap = LG_PROFILE_NONE};
        if (!sums[findings[i]->position].is_dropped)
            add_gain_from_moving(&gains[i], &rank->sites[i], findings[i], split);
        idle_ns +=
            rank->sites[i].kind == LG_CALL_PASSIVE ? 0 : split.blocked_ns - split.transfer_ns;
    }
    share_gaps(gains, rank->header.sites);
    for (uint32_t i = 0; i < rank->header.sites; i++) {
        const double ns =
            gains[i].run_ns + gains[i].hidden_ns[LG_BEFORE] + gains[i].hidden_ns[LG_AFTER];

        for (enum lg_side side = 0; side < LG_SIDES; side++)
            findings[i]->hidden_ns[side] += gains[i].hidden_ns[side];
        sums[findings[i]->position].run_ns += gains[i].run_ns;
        sums[findings[i]->position].all_ns += ns;
        run_ns += gains[i].run_ns;
        all_ns += ns;
    }
    add_to_bound(run, run_ns, idle_ns);
    add_to_bound(all, all_ns, idle_ns);
    free(gains);
}

static void estimate(struct lg_analysis *analysis, struct sums *sums)
{
    struct bound run = {.least_ns = INFINITY}, moved = run;

    for (struct lg_finding *finding = analysis->table; finding; finding = finding->hh.next) {
        sums[finding->position].run_ns = sums[finding->position].all_ns = 0;
        finding->hidden_ns[LG_BEFORE] = finding->hidden_ns[LG_AFTER] = 0;
    }
    for (uint32_t i = 0; i < analysis->profile->job.ranks; i++)
        add_rank(analysis, i, sums, &run, &moved);
    analysis->run_saving_ns = fmin(run.most_ns, run.least_ns);
    analysis->saving_ns = fmin(moved.most_ns, moved.least_ns);
    for (struct lg_finding *finding = analysis->table; finding; finding = finding->hh.next) {
        const struct sums *own = &sums[finding->position];

        finding->run_saving_ns = analysis->run_saving_ns * own->run_ns / fmax(run.total_ns, 1);
        finding->saving_ns =
            finding->run_saving_ns + (analysis->saving_ns - analysis->run_saving_ns) *
                                         (own->all_ns - own->run_ns) /
                                         fmax(moved.total_ns - run.total_ns, 1);
    }
}

static bool is_worthwhile(const struct lg_analysis *analysis, const struct lg_finding *finding,
                          double saving_ns)
{
    return saving_ns >= LEAST_SHARE_OF_RUN * analysis->wall_ns &&
           saving_ns * analysis->profile->job.ranks >=
               LEAST_SHARE_OF_CALL * finding->sum.blocked_ns;
}

static enum lg_verdict judge(const struct lg_analysis *analysis, const struct lg_finding *finding)
{
    const struct lg_split *sum = &finding->sum;

    if (finding->saving_ns > finding->run_saving_ns)
        return LG_VERDICT_OVERLAP;
    if (is_worthwhile(analysis, finding, finding->run_saving_ns))
        return LG_VERDICT_RUN;
    if (finding->kind == LG_CALL_POLL)
        return LG_VERDICT_POLLING;
    if (finding->kind == LG_CALL_PASSIVE || finding->kind == LG_CALL_ONE_SIDED)
        return LG_VERDICT_NO_BUFFER;
    if (sum->blocked_ns < 2 * SPLIT_COST_NS * (double)finding->calls)
        return LG_VERDICT_SHORT;
    if (sum->late_ns > sum->transfer_ns)
        return sum->queued_ns > sum->late_ns / 2 ? LG_VERDICT_HELD_UP : LG_VERDICT_IMBALANCE;
    if (!finding->has_buffer[LG_OUTGOING] && !finding->has_buffer[LG_INCOMING])
        return LG_VERDICT_NO_BUFFER;
    if (!lg_finding_slack(finding, LG_AFTER))
        return LG_VERDICT_UNMEASURED;
    if (lg_finding_slack(finding, LG_AFTER)->ns < LG_AT_ONCE_NS)
        return LG_VERDICT_AT_ONCE;
    return is_unread(finding) ? LG_VERDICT_UNREAD : LG_VERDICT_NO_GAIN;
}

void lg_estimate_savings(struct lg_analysis *analysis)
{
    struct sums *sums = lg_new(struct sums, analysis->count);

    for (uint32_t i = 0; i < analysis->profile->job.ranks; i++)
        find_heirs(analysis, i);
    /* The totals hold only what the report advises, so a second pass leaves the rest out. */
    estimate(analysis, sums);
    for (const struct lg_finding *finding = analysis->table; finding; finding = finding->hh.next)
        sums[finding->position].is_dropped =
            !is_worthwhile(analysis, finding, finding->saving_ns - finding->run_saving_ns);
    estimate(analysis, sums);
    for (struct lg_finding *finding = analysis->table; finding; finding = finding->hh.next)
        finding->verdict = judge(analysis, finding);
    free(sums);
}
