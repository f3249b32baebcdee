/* Makes the report of a contest: its results, and what a reader needs in order to judge them. */
#include "tools/lugger/bench/contest.h"
#include "tools/lugger/bench/report.h"

#include <string.h>

#define DISTURBED 1.5 /* Times as long as the work should take. */

const char *const lg_entrant_names[] = {"fabric", "lugger", "MPI over lugger", "native MPI"};

static bool took_part(const struct lg_contest *contest, enum lg_entrant entrant)
{
    return contest->entrants >> entrant & 1;
}

static const char *fact(const struct lg_contest *contest, enum lg_entrant entrant, const char *key)
{
    return lg_text_in(contest->outcomes[entrant].facts, key);
}

static const char *mpi_library(const struct lg_contest *contest)
{
    const char *library = fact(contest, LG_ENTRANT_NATIVE, "library");

    return *library ? library : fact(contest, LG_ENTRANT_MPI_OVER_LUGGER, "library");
}

static json_t *describe_job(const struct lg_contest *contest)
{
    const struct lg_plan *plan = &contest->suite.plan;
    const json_t *survey = contest->survey;

    if (plan->one_host)
        return json_sprintf("%u ranks on %s, %s", plan->ranks, lg_text_in(survey, "leader-host"),
                            contest->settings->ranks_per_engine > 1 ? "sharing engines"
                                                                    : "acting as separate nodes");
    return json_sprintf("%u ranks on %s hosts; the pair is rank 0 on %s and rank %u on %s",
                        plan->ranks, lg_text_in(survey, "hosts"), lg_text_in(survey, "leader-host"),
                        plan->partner, lg_text_in(survey, "partner-host"));
}

static json_t *describe_setup(const struct lg_contest *contest)
{
    const char *library = mpi_library(contest);
    const json_t *survey = contest->survey;
    const time_t now = time(nullptr);
    struct tm parts;
    char date[32];

    strftime(date, sizeof(date), "%Y-%m-%d %H:%M UTC", gmtime_r(&now, &parts));
    return json_pack(
        "{ss so so so so}", "date", date, "machine",
        json_sprintf("%s; %s", lg_text_in(survey, "processor"), lg_text_in(survey, "system")),
        "versions",
        json_sprintf("lugger " LG_VERSION "; libfabric %s%s%s", lg_text_in(survey, "libfabric"),
                     *library ? "; " : "", library),
        "job", describe_job(contest), "method",
        json_sprintf("median of %u interleaved round%s%s", contest->rounds,
                     contest->rounds == 1 ? "" : "s",
                     contest->sweep.method.validate ? ", slowed by checking every byte" : ""));
}

static json_t *describe_transport(const struct lg_contest *contest, enum lg_entrant entrant)
{
    const char *provider = lg_text_in(contest->survey, "provider");
    const char *engines = fact(contest, LG_ENTRANT_LUGGER, "provider");
    const char *interface = lg_text_in(contest->survey, "interface");
    const char *tcp = fact(contest, LG_ENTRANT_NATIVE, "tcp");

    if (entrant == LG_ENTRANT_FABRIC)
        return json_sprintf("straight over libfabric's provider %s on %s", provider, interface);
    if (entrant != LG_ENTRANT_NATIVE)
        return json_sprintf("%s, over provider %s",
                            entrant == LG_ENTRANT_LUGGER ? "the C API and the daemon"
                                                         : "the MPI program under 'lugger run'",
                            *engines ? engines : provider);
    return json_sprintf("the MPI program by itself, over %s",
                        strcmp(tcp, "yes") == 0 ? "TCP, as seen on its sockets"
                        : *tcp                  ? "a transport of its own that is not TCP"
                                                : "an unknown transport");
}

static json_t *describe_contenders(const struct lg_contest *contest)
{
    json_t *contenders = json_array();

    for (int entrant = 0; entrant < LG_ENTRANTS; entrant++)
        if (took_part(contest, entrant))
            json_array_append_new(contenders,
                                  json_pack("{ss ss so sO}", "id", lg_entrant_ids[entrant], "name",
                                            lg_entrant_names[entrant], "transport",
                                            describe_transport(contest, entrant), "commands",
                                            contest->outcomes[entrant].commands));
    return contenders;
}

/* Without lugger, nothing of the benchmark's own can slow a rank that only computes. */
static bool was_disturbed(const struct lg_suite *suite)
{
    static const enum lg_entrant witnesses[] = {LG_ENTRANT_FABRIC, LG_ENTRANT_NATIVE};

    for (size_t i = 0; i < suite->plan.count; i++) {
        const struct lg_item *item = &suite->plan.items[i];

        for (size_t w = 0; item->test->step == lg_step_compute && w < LG_COUNT(witnesses); w++)
            for (int round = 0; round < LG_MOST_ROUNDS; round++)
                if (suite->ns[i][witnesses[w]][round][LG_PART_ALONE] >
                    DISTURBED * (double)item->work_ns)
                    return true;
    }
    return false;
}

static json_t *describe_caveats(const struct lg_contest *contest)
{
    const struct lg_plan *plan = &contest->suite.plan;
    const char *tcp = fact(contest, LG_ENTRANT_NATIVE, "tcp");
    json_t *notes = json_array();
    bool has_work = false;

    for (size_t i = 0; i < plan->count; i++)
        has_work |= plan->items[i].test->overlap;
    if (has_work)
        json_array_append_new(notes, json_string("The work is the same for all, and lasts as long "
                                                 "as the last column's transfer alone."));
    if (has_work && plan->one_host)
        json_array_append_new(notes, json_string("Within one machine the CPUs do the transfer, so "
                                                 "overlap needs a spare core for each engine."));
    if (was_disturbed(&contest->suite))
        json_array_append_new(notes, json_string("Other processes took CPU time from the ranks; "
                                                 "measure again on idle CPUs."));
    if (*tcp && (plan->tcp != (strcmp(tcp, "yes") == 0) || (!plan->tcp && plan->one_host)))
        json_array_append_new(notes, json_string("Native MPI did not cross lugger's transport; "
                                                 "choose its transport in the launcher's flags."));
    for (int entrant = 0; entrant < LG_ENTRANTS; entrant++) {
        const struct lg_error *failure = &contest->outcomes[entrant].failure;

        if (*fact(contest, entrant, "refusal"))
            json_array_append_new(notes,
                                  json_sprintf("%s made no window. %s", lg_entrant_names[entrant],
                                               fact(contest, entrant, "refusal")));
        if (*fact(contest, entrant, "stuck"))
            json_array_append_new(
                notes, json_sprintf("%s hung while shutting down, after its last figure.",
                                    lg_entrant_names[entrant]));
        if (failure->code)
            json_array_append_new(notes, json_pack("s+", "FAILED in ", failure->text));
    }
    return notes;
}

json_t *lg_contest_report(const struct lg_contest *contest)
{
    json_t *report = lg_json_document("bench", LG_REPORT_VERSION), *setup = describe_setup(contest);
    int baseline = LG_ENTRANTS - 1, subject = LG_ENTRANT_MPI_OVER_LUGGER;

    /* lugger's most complete form, against the native MPI or else the bare fabric. */
    if (!took_part(contest, baseline))
        baseline = LG_ENTRANT_FABRIC;
    if (!took_part(contest, subject) || contest->outcomes[subject].failure.code)
        subject = LG_ENTRANT_LUGGER;
    json_object_update_new(
        report,
        json_pack("{ss so so so ss ss so so}", "title", "lugger bench", "caption",
                  json_sprintf("%s; provider %s; %s.", lg_text_in(setup, "versions"),
                               lg_text_in(contest->survey, "provider"), lg_text_in(setup, "job")),
                  "setup", setup, "contenders", describe_contenders(contest), "subject",
                  lg_entrant_ids[subject], "baseline", lg_entrant_ids[baseline], "notes",
                  describe_caveats(contest), "results", lg_suite_results(&contest->suite)));
    lg_report_add_ratios(report);
    return report;
}
