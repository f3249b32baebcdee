/* Decides what to watch and when. */
#include "client/advise/slack.h"

#include "client/advise/clock.h"
#include "client/advise/place.h"
#include "client/advise/watch.h"

#include <stdio.h>

/* Shares of the run, as divisors. A site that matters gets its first watches from the larger. */
#define ROUTINE_SHARE 100
#define URGENT_SHARE 30
#define MATTERS_SHARE 200
#define ALLOWANCE_NS (3 * LG_NS_PER_MS)

#define HIT_COST_NS (10 * LG_NS_PER_US) /* In a virtual machine. Far less on bare hardware. */
#define SUSPEND_COST_NS (15 * LG_NS_PER_US)
#define CALL_COST_NS 200
#define COUNTED_CALL_COST_NS (10 * LG_NS_PER_US) /* With two reads of /proc/self/io. */
#define MOST_WATCHED_CALLS 10000
#define LEAST_LIMIT_NS (250 * LG_NS_PER_MS)
#define URGENT_BUFFERS 4 /* Of each direction in one call. */
#define USUAL_BLOCK 8
#define SUSPEND_BYTES (64 * LG_KIB)
#define SUSPEND_NS (200 * LG_NS_PER_US)

bool lg_slack_is_watching;

static struct lg_profile_rank *profile;
static bool can_watch;
static bool sends_first; /* So that two ranks cover both buffers of a call that is made once. */
static uint64_t start_ns;

/* What watches have cost. */
static struct {
    uint64_t watches;
    uint64_t direct_ns;
    uint64_t excess_ns; /* By which watched gaps and calls were longer than usual. */
    uint64_t cpu_ns;    /* Used during watches. Any excess beyond it had another cause. */
} bill;
static uint64_t routine_from_ns, urgent_from_ns;

static struct current {
    struct lg_site *site;
    uint64_t opened_ns, opened_cpu_ns, limit_ns, calls;
    uint64_t unknown_ns; /* Spent in gaps whose usual length is not known. */
    bool is_suspended;
} current;

/* The site that most deserves the next watch, which others leave free while it is due. */
static struct {
    const struct lg_site *site;
    uint64_t until_ns;
} favourite;

/* The buffers that the call in progress has completed, and for each direction the one in turn. */
static struct offer {
    uint32_t buffers[LG_DIRECTIONS];
    struct lg_watch_target targets[LG_DIRECTIONS];
} offer;

void lg_slack_start(struct lg_profile_rank *rank, int index)
{
    struct lg_error err;
    bool sees_kernel = false;

    profile = rank;
    sends_first = index % 2;
    can_watch = lg_watchpoints_start(&sees_kernel, &err) == 0;
    if (!can_watch)
        snprintf(rank->watch_problem, sizeof(rank->watch_problem), "%s", err.text);
    rank->sees_kernel = sees_kernel;
    start_ns = lg_now_ns();
}

static void close_watch(uint64_t now_ns)
{
    const uint64_t cpu_ns = lg_clock_ns(CLOCK_THREAD_CPUTIME_ID);

    bill.watches++;
    bill.cpu_ns += lg_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - current.opened_cpu_ns;
    bill.direct_ns += lg_watch_close() * HIT_COST_NS +
                      current.calls * (profile->sees_kernel ? CALL_COST_NS : COUNTED_CALL_COST_NS);
    bill.direct_ns += lg_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    lg_slack_is_watching = false;
    /* What a watch costs shows only against steps that run without one. */
    urgent_from_ns = now_ns + current.unknown_ns;
    routine_from_ns = now_ns + (now_ns - current.opened_ns);
}

void lg_slack_stop(void)
{
    if (lg_slack_is_watching)
        close_watch(lg_now_ns());
}

static void revise_early_bill(struct lg_usual *usual)
{
    bill.excess_ns -= usual->early_excess_ns;
    usual->early_excess_ns =
        usual->early_ns - lg_min(usual->early_ns, usual->early_count * lg_usual_ns(usual));
    bill.excess_ns += usual->early_excess_ns;
}

/* Learns the usual length of a gap or call, or charges the watch for what goes beyond it. */
static inline void compare_with_usual(struct lg_usual *usual, uint64_t ns)
{
    uint64_t *longest_ns = &usual->longest_ns[usual->count / USUAL_BLOCK % 2];

    if (!lg_slack_is_watching || current.is_suspended) {
        *longest_ns = usual->count++ % USUAL_BLOCK ? lg_max(*longest_ns, ns) : ns;
        if (usual->early_count && usual->count <= USUAL_BLOCK)
            revise_early_bill(usual);
    } else if (usual->count) {
        bill.excess_ns += ns - lg_min(ns, lg_usual_ns(usual));
    } else {
        usual->early_ns += ns;
        usual->early_count++;
        current.unknown_ns += ns;
    }
}

void lg_slack_gap_ends(const struct lg_gap *gap)
{
    const uint64_t ns = lg_slack_is_watching ? lg_watch_gap(gap) : gap->ns;

    if (gap->after)
        compare_with_usual(&gap->after->watching.gap, ns);
}

/* Watchpoints would slow the library's copies, and so falsify the transfer time. What a call does
 * to the watched buffer is known from its arguments, unless its datatype has holes. */
bool lg_slack_call_begins(const struct lg_site *site)
{
    const struct lg_usual *usual = &site->watching.call;

    if (!lg_slack_is_watching || current.is_suspended || site->watching.has_holes ||
        (site->calls && site->latest_bytes < SUSPEND_BYTES && lg_usual_ns(usual) < SUSPEND_NS))
        return false;
    lg_watchpoints_suspend(true);
    current.is_suspended = true;
    bill.direct_ns += SUSPEND_COST_NS;
    return true;
}

void lg_slack_operation_starts(struct lg_site *site, const struct lg_operation *operation)
{
    if (lg_slack_is_watching)
        lg_watch_operation(site, operation, true);
}

void lg_slack_operation_completes(struct lg_site *site, const struct lg_operation *operation)
{
    if (lg_slack_is_watching)
        lg_watch_operation(site, operation, false);
    for (enum lg_direction direction = 0; direction < LG_DIRECTIONS; direction++) {
        if (!operation->areas[direction].high)
            continue;

        site->watching.has_holes |= operation->areas[direction].inner[0] != 0;

        const uint32_t index = offer.buffers[direction]++;

        site->buffers[direction] = (uint32_t)lg_max(site->buffers[direction], index + 1);
        if (!index || index == site->watching.watches[direction] % site->buffers[direction])
            offer.targets[direction] = (struct lg_watch_target){site, operation->site, direction,
                                                                operation->areas[direction]};
    }
}

static double merit(const struct lg_site *site)
{
    const double watches =
        1 + site->watching.watches[LG_OUTGOING] + site->watching.watches[LG_INCOMING];

    return (double)site->blocked_ns / (watches * watches);
}

static uint64_t period_ns(const struct lg_site *site, uint64_t now_ns)
{
    return (now_ns - lg_min(site->first_ns, now_ns)) / site->calls;
}

static const struct lg_watch_target *target_in_turn(const struct lg_site *site)
{
    const uint32_t *watches = site->watching.watches;

    if (offer.buffers[LG_INCOMING] &&
        (!offer.buffers[LG_OUTGOING] || watches[LG_INCOMING] + sends_first <= watches[LG_OUTGOING]))
        return &offer.targets[LG_INCOMING];
    return offer.buffers[LG_OUTGOING] ? &offer.targets[LG_OUTGOING] : nullptr;
}

/* No advice can be given for a site before each of its buffers has been watched. */
static bool is_urgent(const struct lg_watch_target *target, uint64_t now_ns)
{
    const struct lg_site *site = target->site;
    const uint32_t watches = site->watching.watches[target->direction];
    const uint64_t buffers = lg_min(site->buffers[target->direction], URGENT_BUFFERS);

    return site->blocked_ns > lg_max((now_ns - start_ns) / MATTERS_SHARE, LG_NS_PER_MS) &&
           (watches < buffers ||
            (watches < 2 * buffers && !site->watching.least[LG_BEFORE][target->direction].samples));
}

static bool is_affordable(const struct lg_watch_target *target, uint64_t now_ns)
{
    const uint64_t age_ns = now_ns - start_ns;
    const uint64_t spent_ns = bill.direct_ns + lg_min(bill.excess_ns, bill.cpu_ns);
    const uint64_t cost_ns = spent_ns + spent_ns / lg_max(bill.watches, 1); /* With one more. */

    if (is_urgent(target, now_ns))
        return now_ns >= urgent_from_ns && cost_ns < age_ns / URGENT_SHARE + 4 * ALLOWANCE_NS;
    return now_ns >= routine_from_ns && cost_ns < age_ns / ROUTINE_SHARE + ALLOWANCE_NS &&
           target->site->calls >= target->site->watching.next_call;
}

static bool gets_its_turn(const struct lg_site *site, uint64_t now_ns)
{
    if (favourite.site == site || now_ns > favourite.until_ns ||
        merit(site) > merit(favourite.site)) {
        favourite.site = site;
        favourite.until_ns = now_ns + (site->calls > 1 ? 2 * period_ns(site, now_ns) : 0);
    }
    return 4 * merit(site) >= merit(favourite.site);
}

static bool must_give_way(const struct lg_watch_target *target, uint64_t now_ns)
{
    const struct lg_site *site = target->site;

    if (site == current.site || !is_urgent(target, now_ns))
        return false;
    if (lg_watch_state() == LG_WATCH_AWAITS_NEXT_CALL)
        return !site->watching.watches[target->direction] && merit(site) > merit(current.site);
    return merit(site) > 64 * merit(current.site);
}

static void open_watch(const struct lg_watch_target *target, uint64_t blocked_ns, uint64_t now_ns)
{
    const uint64_t cpu_ns = lg_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    struct lg_site *site = target->site;
    struct lg_error err;

    current = (struct current){
        .site = site,
        .opened_ns = now_ns,
        .opened_cpu_ns = lg_clock_ns(CLOCK_PROCESS_CPUTIME_ID),
        .limit_ns = lg_max(LEAST_LIMIT_NS, lg_max(8 * blocked_ns, (now_ns - start_ns) / 25))};
    lg_slack_is_watching = lg_watch_open(target, current.limit_ns, profile->sees_kernel, &err) == 0;
    site->watching.watches[target->direction]++;
    site->watching.next_call = site->calls + site->calls / 16 + 1;
    favourite.until_ns = 0;
    bill.direct_ns += lg_clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    if (!lg_slack_is_watching)
        snprintf(profile->watch_problem, sizeof(profile->watch_problem), "%s", err.text);
}

static bool is_over(uint64_t now_ns)
{
    const uint64_t age_ns = now_ns - current.opened_ns;

    if (lg_watch_state() == LG_WATCH_AWAITS_NEXT_CALL &&
        age_ns > lg_max(8 * period_ns(current.site, now_ns), LG_NS_PER_MS) &&
        current.site->calls > 1)
        return true;
    return lg_watch_state() == LG_WATCH_IS_OVER || current.calls > MOST_WATCHED_CALLS ||
           age_ns > 4 * current.limit_ns;
}

bool lg_slack_call_ends(struct lg_site *site, uint64_t blocked_ns, uint64_t now_ns)
{
    const struct lg_watch_target *target = can_watch ? target_in_turn(site) : nullptr;
    const bool was_watching = lg_slack_is_watching;

    offer.buffers[LG_OUTGOING] = offer.buffers[LG_INCOMING] = 0;
    compare_with_usual(&site->watching.call, blocked_ns);
    if (was_watching) {
        lg_watch_call(site);
        current.calls++;
        if (is_over(now_ns) || (target && must_give_way(target, now_ns)))
            close_watch(now_ns);
        else if (current.is_suspended)
            lg_watchpoints_suspend(false);
        current.is_suspended = false;
    }
    if (target && site->calls >= site->watching.next_call && gets_its_turn(site, now_ns) &&
        !lg_slack_is_watching && is_affordable(target, now_ns))
        open_watch(target, blocked_ns, now_ns);
    else if (!was_watching)
        return false;
    return true;
}

uint64_t lg_slack_before_ns(const struct lg_site *site)
{
    uint64_t ns = UINT64_MAX;

    for (enum lg_direction direction = 0; direction < LG_DIRECTIONS; direction++)
        if (site->buffers[direction])
            ns = lg_min(ns, site->watching.least[LG_BEFORE][direction].ns);
    return ns == UINT64_MAX ? 0 : ns;
}

void lg_slack_describe(const struct lg_site *site, struct lg_profile_site *out)
{
    out->was_read = site->watching.was_read;
    for (enum lg_side side = 0; side < LG_SIDES; side++)
        for (enum lg_direction direction = 0; direction < LG_DIRECTIONS; direction++) {
            const struct lg_least_slack *least = &site->watching.least[side][direction];
            uint64_t caller = 0;
            const uint64_t access = least->where ? lg_place_of_access(least->where, &caller) : 0;

            out->slack[side][direction] = (struct lg_profile_slack){
                .ns = least->ns,
                .pool_ns = least->gap
                               ? (uint64_t)(least->gap_share * (double)least->gap->following_ns)
                               : 0,
                .gap = lg_site_index(least->gap),
                .samples = least->samples,
                .use = least->use,
                .place = lg_place_describe(access),
                .caller = lg_place_describe(caller)};
        }
}
