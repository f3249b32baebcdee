#include "tools/lugger/json.h"
#include "tools/lugger/advise/report.h"

#define FORMAT_VERSION 1

static json_t *seconds(double ns)
{
    return json_real(ns / LG_NS_PER_S);
}

static json_t *text_or_null(const char *text)
{
    return text ? lg_json_text(text) : json_null();
}

/* Frees `lines`. */
static json_t *sentences(char *lines)
{
    json_t *array = json_array();

    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            json_array_append_new(array, lg_json_text(line));
    free(lines);
    return array;
}

static json_t *source_json(const struct lg_source *source)
{
    if (!source)
        return json_null();
    return json_pack("{so so so so so sI}", "label", lg_json_text(source->label), "file",
                     text_or_null(source->file), "line",
                     source->file ? json_integer(source->line) : json_null(), "function",
                     text_or_null(source->function), "object", text_or_null(source->object),
                     "offset", (json_int_t)source->offset);
}

static json_t *slack_json(const struct lg_slack *slack)
{
    static const char *const uses[LG_USES] = {"code", "mpi", "system_call", "new_thread",
                                              "end_of_watch"};

    if (!slack->samples)
        return json_null();
    return json_pack("{so sI ss so so}", "slack_s", seconds((double)slack->ns), "samples",
                     (json_int_t)slack->samples, "bounded_by", uses[slack->use], "source",
                     source_json(slack->source), "called_from", text_or_null(slack->caller));
}

static json_t *buffer_json(const struct lg_finding *finding, enum lg_direction direction)
{
    if (!finding->has_buffer[direction])
        return json_null();
    return json_pack("{so so}", "before", slack_json(&finding->slack[LG_BEFORE][direction]),
                     "after", slack_json(&finding->slack[LG_AFTER][direction]));
}

static json_t *split_json(const struct lg_split *split, double ranks)
{
    const bool is_known = split->transfer_ns + split->late_ns > 0;

    return json_pack("{so so so so}", "blocked_s", seconds(split->blocked_ns / ranks), "transfer_s",
                     is_known ? seconds(split->transfer_ns / ranks) : json_null(), "late_partner_s",
                     is_known ? seconds(split->late_ns / ranks) : json_null(), "imbalance_s",
                     is_known ? seconds((split->late_ns - split->queued_ns) / ranks) : json_null());
}

static json_t *finding_json(const struct lg_analysis *analysis, const struct lg_finding *finding)
{
    static const char *const verdicts[LG_VERDICTS] = {
        "overlap", "lugger_run", "imbalance",    "held_up", "used_at_once", "too_short",
        "no_gain", "never_used", "not_measured", "polling", "no_buffer"};
    json_t *site = json_pack("{ss so si sI sI}", "call", finding->function, "source",
                             source_json(finding->source), "ranks", (int)finding->ranks, "calls",
                             (json_int_t)finding->calls, "bytes", (json_int_t)finding->bytes);

    json_object_update_new(site, split_json(&finding->sum, finding->ranks));
    json_object_update_new(
        site,
        json_pack(
            "{so si so so so so so so ss so}", "most_blocked_s", seconds(finding->most_blocked_ns),
            "most_blocked_rank", (int)finding->most_blocked_rank, "late_rank",
            finding->latest_rank == LG_PROFILE_NONE ? json_null()
                                                    : json_integer(finding->latest_rank),
            "started_at", source_json(finding->start ? finding->start->source : nullptr),
            "send_buffer", buffer_json(finding, LG_OUTGOING), "receive_buffer",
            buffer_json(finding, LG_INCOMING), "run_saving_s", seconds(finding->run_saving_ns),
            "saving_s", seconds(finding->saving_ns), "verdict", verdicts[finding->verdict],
            "advice", sentences(lg_say_finding(analysis, finding))));
    return site;
}

static json_t *rank_json(const struct lg_analysis *analysis, uint32_t index)
{
    const struct lg_profile_rank *header = &analysis->profile->ranks[index].header;
    json_t *rank =
        json_pack("{si so so so}", "rank", (int)index, "host", lg_json_text(header->host), "wall_s",
                  seconds((double)header->wall_ns), "slack_problem",
                  text_or_null(header->watch_problem[0] ? header->watch_problem : nullptr));

    json_object_update_new(rank, split_json(&analysis->ranks[index].sum, 1));
    return rank;
}

int lg_advice_write_json(const struct lg_analysis *analysis, const char *path, struct lg_error *err)
{
    json_t *document = lg_json_document("advise", FORMAT_VERSION);
    json_t *command = json_array(), *sites = json_array(), *ranks = json_array();
    int rc;

    for (char *const *word = analysis->command; *word; word++)
        json_array_append_new(command, lg_json_text(*word));
    for (size_t i = 0; i < analysis->count; i++)
        json_array_append_new(sites, finding_json(analysis, analysis->ranking[i]));
    for (uint32_t i = 0; i < analysis->profile->job.ranks; i++)
        json_array_append_new(ranks, rank_json(analysis, i));
    json_object_update_new(document, json_pack("{so so so}", "command", command, "library",
                                               lg_json_text(analysis->profile->job.library),
                                               "wall_s", seconds(analysis->wall_ns)));
    json_object_update_new(document, split_json(&analysis->mean, 1));
    json_object_update_new(
        document, json_pack("{so so so so so so}", "run_saving_s", seconds(analysis->run_saving_ns),
                            "saving_s", seconds(analysis->saving_ns), "summary",
                            sentences(lg_say_summary(analysis)), "notes",
                            sentences(lg_say_notes(analysis)), "sites", sites, "ranks", ranks));
    rc = lg_json_write(document, path, err);
    json_decref(document);
    return rc;
}
