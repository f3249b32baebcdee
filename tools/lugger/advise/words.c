#include "tools/lugger/advise/words.h"

#include <inttypes.h>
#include <math.h>

#define MATTERS_SHARE 0.01
#define CLEARLY_LONGER 1.5
#define MINOR_SHARE 0.1 /* Of a saving, or of the time that a call is blocked. */

/* Text in the making. */
struct writing {
    FILE *out;
    char *text;
    size_t bytes;
};

static FILE *begin(struct writing *writing)
{
    return writing->out = lg_must(open_memstream(&writing->text, &writing->bytes));
}

static char *finish(struct writing *writing)
{
    fclose(writing->out);
    return lg_must(writing->text);
}

/* Two or three digits. `units` go up in thousands, and the last one takes any size. */
static struct lg_phrase say_scaled(double value, const char *const *units)
{
    struct lg_phrase phrase;

    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    snprintf(phrase.text, sizeof(phrase.text), "%.*f%s", value < 9.95 && value != floor(value),
             value, *units);
    return phrase;
}

struct lg_phrase lg_say_time(double ns)
{
    return say_scaled(ns < 50 ? 0 : ns / LG_NS_PER_US,
                      (const char *[]){" us", " ms", " s", nullptr});
}

static struct lg_phrase say_bytes(double bytes)
{
    return say_scaled(bytes, (const char *[]){" B", " kB", " MB", " GB", " TB", nullptr});
}

static struct lg_phrase say_count(double count)
{
    struct lg_phrase phrase;

    if (count >= 100000)
        return say_scaled(count, (const char *[]){"", "k", "M", "G", nullptr});
    snprintf(phrase.text, sizeof(phrase.text), "%.0f", count);
    return phrase;
}

/* "2.4 s (18%)" */
static struct lg_phrase say_part(const struct lg_analysis *analysis, double ns)
{
    const double percent = 100 * ns / analysis->wall_ns;
    struct lg_phrase phrase;

    snprintf(phrase.text, sizeof(phrase.text), "%s (%.*f%%)", lg_say_time(ns).text, percent < 0.95,
             percent);
    return phrase;
}

char *lg_say_command(const struct lg_analysis *analysis)
{
    struct writing writing;
    FILE *out = begin(&writing);

    for (char *const *word = analysis->command; *word; word++)
        fprintf(out, "%s%s", word == analysis->command ? "" : " ", *word);
    return finish(&writing);
}

static double computing_ns(const struct lg_analysis *analysis, uint32_t rank)
{
    return fmax(0, (double)analysis->profile->ranks[rank].header.wall_ns -
                       analysis->ranks[rank].sum.blocked_ns);
}

static void say_balance(FILE *out, const struct lg_analysis *analysis)
{
    const uint32_t ranks = analysis->profile->job.ranks;
    const double waiting_ns = analysis->mean.late_ns - analysis->mean.queued_ns;
    uint32_t busiest = 0;
    double mean_ns = 0;

    if (waiting_ns < 5 * MATTERS_SHARE * analysis->wall_ns)
        return;
    for (uint32_t i = 0; i < ranks; i++) {
        mean_ns += computing_ns(analysis, i) / ranks;
        busiest = computing_ns(analysis, i) > computing_ns(analysis, busiest) ? i : busiest;
    }
    fprintf(out, "Imbalance costs %s: ", say_part(analysis, waiting_ns).text);
    if (computing_ns(analysis, busiest) - mean_ns > waiting_ns / 2)
        fprintf(out, "rank %u computes for %s, and the average rank for %s.\n", busiest,
                lg_say_time(computing_ns(analysis, busiest)).text, lg_say_time(mean_ns).text);
    else
        fputs("the ranks compute about equally long, but wait for each other in turn.\n", out);
}

static void say_short_calls(FILE *out, const struct lg_analysis *analysis)
{
    double ns = 0;

    for (size_t i = 0; i < analysis->count; i++) {
        const struct lg_finding *finding = analysis->ranking[i];

        if (finding->verdict == LG_VERDICT_SHORT || finding->verdict == LG_VERDICT_POLLING ||
            (finding->verdict == LG_VERDICT_NO_BUFFER &&
             lg_call_class(finding->kind) == LG_CLASS_OTHER))
            ns += finding->sum.blocked_ns / analysis->profile->job.ranks;
    }
    if (ns > MINOR_SHARE * analysis->wall_ns)
        fprintf(out,
                "Short, polling and one-sided calls take %s. lugger run changes their cost too, "
                "which only a trial tells.\n",
                say_part(analysis, ns).text);
}

char *lg_say_summary(const struct lg_analysis *analysis)
{
    const struct lg_profile_job *job = &analysis->profile->job;
    const struct lg_split *mean = &analysis->mean;
    const double other_ns = mean->blocked_ns - mean->transfer_ns - mean->late_ns;
    struct writing writing;
    FILE *out = begin(&writing);

    fprintf(out, "%u rank%s ran for %s on %s.\n", job->ranks, job->ranks == 1 ? "" : "s",
            lg_say_time(analysis->wall_ns).text, job->library);
    fprintf(out, "The average rank spent %s in MPI: %s on transfer, %s waiting for late partners",
            say_part(analysis, mean->blocked_ns).text, lg_say_time(mean->transfer_ns).text,
            lg_say_time(mean->late_ns).text);
    if (other_ns > MATTERS_SHARE * mean->blocked_ns)
        fprintf(out, ", %s on polls and other calls", lg_say_time(other_ns).text);
    fputs(".\n", out);
    say_balance(out, analysis);
    if (analysis->run_saving_ns >= MATTERS_SHARE / 2 * analysis->wall_ns)
        fprintf(out, "lugger run alone would save about %s by overlap.\n",
                say_part(analysis, analysis->run_saving_ns).text);
    else
        fputs("lugger run alone would save next to nothing by overlap.\n", out);
    if (analysis->saving_ns > analysis->run_saving_ns)
        fprintf(out, "With the changes below, it would save about %s.\n",
                say_part(analysis, analysis->saving_ns).text);
    else if (analysis->profile->ranks->header.watch_problem[0])
        fputs("Whether moving a call would gain anything could not be measured.\n", out);
    else
        fputs("There is nothing to gain by moving a call.\n", out);
    say_short_calls(out, analysis);
    return finish(&writing);
}

/* A use in another function than the call's may be one of many, so its caller tells which. */
static bool is_elsewhere(const struct lg_finding *finding, const struct lg_slack *slack)
{
    const char *function = slack->source->function, *own = finding->source->function;

    return function && (!own || strcmp(function, own) != 0);
}

static void say_place(FILE *out, const struct lg_finding *finding, const struct lg_slack *slack)
{
    fputs(slack->source->label, out);
    if (!is_elsewhere(finding, slack))
        return;
    fprintf(out, " in %s", slack->source->function);
    if (slack->caller)
        fprintf(out, " (called from %s)", slack->caller);
}

static void say_cost(FILE *out, const struct lg_analysis *analysis,
                     const struct lg_finding *finding)
{
    const struct lg_split *sum = &finding->sum;
    const double ranks = finding->ranks;

    fprintf(out, "%s %s", finding->source->label, finding->function);
    if (finding->source->function)
        fprintf(out, " in %s", finding->source->function);
    fprintf(out, " %s %s", finding->kind == LG_CALL_POLL ? "takes" : "blocks for",
            say_part(analysis, sum->blocked_ns / ranks).text);
    if (finding->ranks == 1 && analysis->profile->job.ranks > 1)
        fprintf(out, " on rank %u", finding->most_blocked_rank);
    else if (finding->ranks < analysis->profile->job.ranks)
        fprintf(out, " on %u ranks", finding->ranks);
    if (sum->transfer_ns + sum->late_ns > 0)
        fprintf(out, ": %s transfer, %s late partner", lg_say_time(sum->transfer_ns / ranks).text,
                lg_say_time(sum->late_ns / ranks).text);
    fputs(".\n", out);
}

static const char *buffer_name(const struct lg_finding *finding, enum lg_direction direction)
{
    if (!finding->has_buffer[!direction])
        return "The buffer";
    return direction == LG_INCOMING ? "The receive buffer" : "The send buffer";
}

static void say_buffer(FILE *out, const struct lg_finding *finding, enum lg_side side,
                       enum lg_direction direction)
{
    static const char *const verbs[LG_SIDES][LG_DIRECTIONS] = {{"last written", "last used"},
                                                               {"next written", "first used"}};
    const struct lg_slack *slack = &finding->slack[side][direction];

    fputs(buffer_name(finding, direction), out);
    if (slack->use == LG_USE_NOT_YET) {
        fprintf(out, " is not %s for at least %s.\n", direction == LG_INCOMING ? "used" : "written",
                lg_say_time((double)slack->ns).text);
        return;
    }
    fprintf(out, " %s %s ", slack->source ? "is" : "may be", verbs[side][direction]);
    if (slack->source) {
        fputs(slack->use == LG_USE_MPI ? "by the MPI call at " : "at ", out);
        say_place(out, finding, slack);
    } else {
        fputs(slack->use == LG_USE_IO ? "by a system call" : "by a new thread", out);
    }
    if (slack->ns < LG_AT_ONCE_NS)
        fputs(side == LG_AFTER ? ", at once.\n" : ", just before.\n", out);
    else
        fprintf(out, ", %s %s.\n", lg_say_time((double)slack->ns).text,
                side == LG_AFTER ? "later" : "earlier");
}

/* With `only_nearest`, just the buffer that allows least. */
static void say_buffers(FILE *out, const struct lg_finding *finding, enum lg_side side,
                        bool only_nearest)
{
    const struct lg_slack *nearest = lg_finding_slack(finding, side);

    for (int direction = LG_INCOMING; nearest && direction >= LG_OUTGOING; direction--)
        if (finding->has_buffer[direction] &&
            (!only_nearest || nearest == &finding->slack[side][direction]))
            say_buffer(out, finding, side, direction);
}

static void say_nonblocking_form(FILE *out, const struct lg_finding *finding)
{
    const char *name = finding->function + strlen("MPI_");

    if (finding->kind == LG_CALL_EXCHANGE)
        fprintf(out, "MPI_Irecv and MPI_Isend%s", strstr(name, "replace") ? " on two buffers" : "");
    else
        fprintf(out, "MPI_I%c%s", name[0] - 'A' + 'a', name + 1);
}

static void say_limit(FILE *out, const struct lg_finding *finding, enum lg_side side)
{
    const struct lg_slack *slack = lg_finding_slack(finding, side);
    const struct lg_slack *both = finding->slack[side];
    const double other_ns = (double)both[slack == both].ns;

    fputs(side == LG_BEFORE ? "after " : "before ", out);
    /* The two were timed in different steps, so close times do not tell their order. */
    if (finding->has_buffer[LG_OUTGOING] && finding->has_buffer[LG_INCOMING] &&
        other_ns < CLEARLY_LONGER * (double)slack->ns)
        fputs(side == LG_BEFORE ? "both uses" : "either use", out);
    else if (!slack->source)
        fputs("that", out);
    else
        fputs(slack->caller && is_elsewhere(finding, slack) ? slack->caller : slack->source->label,
              out);
}

static void say_move(FILE *out, const struct lg_analysis *analysis,
                     const struct lg_finding *finding)
{
    const double hidden_ns = finding->hidden_ns[LG_BEFORE] + finding->hidden_ns[LG_AFTER];
    const bool sooner = finding->hidden_ns[LG_BEFORE] > MINOR_SHARE * hidden_ns;
    const bool later = finding->hidden_ns[LG_AFTER] > MINOR_SHARE * hidden_ns;

    if (sooner)
        say_buffers(out, finding, LG_BEFORE, false);
    if (later)
        say_buffers(out, finding, LG_AFTER, false);
    if (finding->kind != LG_CALL_WAIT) {
        fputs("Start it ", out);
        if (sooner)
            say_limit(out, finding, LG_BEFORE);
        fputs(sooner ? " with " : "here with ", out);
        say_nonblocking_form(out, finding);
        fputs(later ? " and wait " : " and wait here", out);
    } else if (sooner) {
        fprintf(out, "Move the %s at %s up to ",
                finding->start ? finding->start->function : "start",
                (finding->start ? finding->start : finding)->source->label);
        say_limit(out, finding, LG_BEFORE);
        fputs(later ? " and the wait down to " : "", out);
    } else {
        fputs("Move the wait down to ", out);
    }
    if (later)
        say_limit(out, finding, LG_AFTER);
    fprintf(out, " to save about %s", say_part(analysis, finding->saving_ns).text);
    if (finding->run_saving_ns > MINOR_SHARE * finding->saving_ns)
        fprintf(out, "; lugger run alone saves %s of that",
                lg_say_time(finding->run_saving_ns).text);
    fputs(".\n", out);
}

static void say_run(FILE *out, const struct lg_analysis *analysis, const struct lg_finding *finding)
{
    static const char *const reasons[LG_CALL_KINDS] = {
        [LG_CALL_SEND] = "it returns once the data is copied",
        [LG_CALL_RECEIVE] = "the data arrives while the rank still computes",
        [LG_CALL_WAIT] = "the transfer goes on between the start and this wait",
        [LG_CALL_PASSIVE] = "the target answers while it computes"};

    fprintf(out, "Change nothing: under lugger run %s, which saves about %s.\n",
            reasons[finding->kind], say_part(analysis, finding->run_saving_ns).text);
}

static void say_imbalance(FILE *out, const struct lg_finding *finding)
{
    static const char *const patterns[LG_CALL_KINDS] = {
        [LG_CALL_SEND] = " (late receiver)",       [LG_CALL_FIXED_SEND] = " (late receiver)",
        [LG_CALL_RECEIVE] = " (late sender)",      [LG_CALL_PROBE] = " (late sender)",
        [LG_CALL_COLLECTIVE] = " (wait at N x N)", [LG_CALL_BARRIER] = " (wait at barrier)"};

    fprintf(out, "%s is imbalance%s: it waits for ",
            finding->verdict == LG_VERDICT_IMBALANCE ? "The cause" : "The late part",
            patterns[finding->kind] ? patterns[finding->kind] : "");
    if (finding->latest_rank == LG_PROFILE_NONE)
        fputs("a partner that", out);
    else
        fprintf(out, "a partner, such as rank %u, that", finding->latest_rank);
    fputs(" is still computing. Overlap does not cure that; even out the work.\n", out);
}

static void say_verdict(FILE *out, const struct lg_analysis *analysis,
                        const struct lg_finding *finding)
{
    const struct lg_phrase calls = say_count((double)finding->calls / finding->ranks);
    const struct lg_phrase each = lg_say_time(finding->sum.blocked_ns / (double)finding->calls);

    switch (finding->verdict) {
    case LG_VERDICT_OVERLAP:
        return say_move(out, analysis, finding);
    case LG_VERDICT_RUN:
        return say_run(out, analysis, finding);
    case LG_VERDICT_IMBALANCE:
        return say_imbalance(out, finding);
    case LG_VERDICT_HELD_UP:
        fputs("Its partner is late because another MPI call holds it up; look at that call.\n",
              out);
        return;
    case LG_VERDICT_AT_ONCE:
        say_buffers(out, finding, LG_AFTER, true);
        fputs("Nothing to gain by moving the call.\n", out);
        return;
    case LG_VERDICT_SHORT:
        fprintf(out,
                "Its %s calls of %s each are too short to hide; only fewer calls would help.\n",
                calls.text, each.text);
        return;
    case LG_VERDICT_NO_GAIN:
        say_buffers(out, finding, LG_AFTER, true);
        if (finding->heir)
            fprintf(
                out,
                "Nothing to gain: the time would only move to %s %s, whose data has no slack.\n",
                finding->heir->source->label, finding->heir->function);
        else
            fputs("Nothing to gain: moving the call would hardly shorten the run.\n", out);
        return;
    case LG_VERDICT_UNREAD:
        fputs("No advice: the watched bytes of the received data were never used.\n", out);
        return;
    case LG_VERDICT_UNMEASURED:
        fputs("No advice: its slack was not measured.\n", out);
        return;
    case LG_VERDICT_POLLING:
        fprintf(out,
                "It polls %s times, for %s each. There is no wait to move; under lugger run "
                "transfers go on without polls, so fewer would do.\n",
                calls.text, each.text);
        return;
    default:
        fprintf(out, "Its %s calls of %s each have no buffer whose slack could be used.\n",
                calls.text, each.text);
    }
}

char *lg_say_finding(const struct lg_analysis *analysis, const struct lg_finding *finding)
{
    const double waiting_ns = finding->sum.late_ns - finding->sum.queued_ns;
    struct writing writing;
    FILE *out = begin(&writing);

    say_cost(out, analysis, finding);
    say_verdict(out, analysis, finding);
    if (finding->verdict == LG_VERDICT_OVERLAP && waiting_ns > finding->sum.blocked_ns / 3)
        say_imbalance(out, finding);
    return finish(&writing);
}

bool lg_finding_matters(const struct lg_analysis *analysis, const struct lg_finding *finding)
{
    return finding->verdict <= LG_VERDICT_RUN ||
           finding->sum.blocked_ns / analysis->profile->job.ranks >=
               MATTERS_SHARE * analysis->wall_ns;
}

static void say_watch_limits(FILE *out, const struct lg_analysis *analysis)
{
    const struct lg_profile *profile = analysis->profile;
    bool sees_kernel = true;

    for (uint32_t i = 0; i < profile->job.ranks; i++) {
        if (profile->ranks[i].header.watch_problem[0]) {
            fprintf(out, "Rank %u could not measure slack: %s.\n", i,
                    profile->ranks[i].header.watch_problem);
            return;
        }
        sees_kernel &= profile->ranks[i].header.sees_kernel != 0;
    }
    if (!sees_kernel && analysis->saving_ns > analysis->run_saving_ns)
        fputs("Of system calls on a buffer, only those like read() and write() were noticed.\n",
              out);
}

char *lg_say_notes(const struct lg_analysis *analysis)
{
    double local_ns = 0;
    bool lacks_lines = false;
    struct writing writing;
    FILE *out = begin(&writing);

    for (size_t i = 0; i < analysis->count; i++) {
        const struct lg_finding *finding = analysis->ranking[i];

        lacks_lines |= !finding->source->file && lg_finding_matters(analysis, finding);
        if (finding->verdict <= LG_VERDICT_RUN && finding->sum.transfer_ns > 0)
            local_ns += finding->saving_ns * finding->local_ns / finding->sum.transfer_ns;
    }
    if (analysis->saving_ns > analysis->run_saving_ns)
        fputs("Slack is sampled on a few bytes of each buffer: read the code before you move a "
              "call.\n",
              out);
    if (local_ns > analysis->saving_ns / 2)
        fputs("These transfers are copies within a node. The savings need lugger run, and a core "
              "left free for it.\n",
              out);
    else if (analysis->count && analysis->ranking[0]->verdict <= LG_VERDICT_RUN)
        fputs(
            "The savings need lugger run. Where the processor limits a transfer, as with TCP on a "
            "fast link, they also need a core left free for it.\n",
            out);
    say_watch_limits(out, analysis);
    if (lacks_lines)
        fputs("For source lines, compile with -g or install the debug symbols.\n", out);
    return finish(&writing);
}

const char *const lg_table_headings[LG_TABLE_NUMBERS] = {
    "Calls", "Bytes", "Blocked", "Most", "Late", "Transfer", "Before", "After", "Saving"};

const char lg_table_legend[] =
    "Calls to Transfer are means over the ranks that make the call; Most is the worst rank's.\n"
    "Before and After are the slack of one call.\n";

static struct lg_phrase say_slack(const struct lg_slack *slack)
{
    struct lg_phrase phrase = {"-"};

    if (slack && slack->ns < LG_AT_ONCE_NS)
        return (struct lg_phrase){"none"};
    if (slack)
        snprintf(phrase.text, sizeof(phrase.text), "%s%s", slack->use == LG_USE_NOT_YET ? ">" : "",
                 lg_say_time((double)slack->ns).text);
    return phrase;
}

void lg_say_row(const struct lg_finding *finding, struct lg_phrase cells[LG_TABLE_NUMBERS])
{
    const struct lg_split *sum = &finding->sum;
    const struct lg_phrase unknown = {"-"};
    const bool is_split = sum->transfer_ns + sum->late_ns > 0;
    const double ranks = finding->ranks;

    *cells++ = say_count((double)finding->calls / ranks);
    *cells++ = finding->bytes ? say_bytes((double)finding->bytes / ranks) : unknown;
    *cells++ = lg_say_time(sum->blocked_ns / ranks);
    *cells++ = lg_say_time(finding->most_blocked_ns);
    *cells++ = is_split ? lg_say_time(sum->late_ns / ranks) : unknown;
    *cells++ = is_split ? lg_say_time(sum->transfer_ns / ranks) : unknown;
    *cells++ = say_slack(lg_finding_slack(finding, LG_BEFORE));
    *cells++ = say_slack(lg_finding_slack(finding, LG_AFTER));
    *cells = finding->verdict <= LG_VERDICT_RUN ? lg_say_time(finding->saving_ns) : unknown;
}
