#include "tools/lugger/run/report.h"

#include "core/base.h"
#include "tools/lugger/json.h"

#include <inttypes.h>

#define STATS_VERSION 1

#define KIND_KEY(name, key) key,
#define REASON_ROW(name, key, words) [LG_ROUTE_##name] = {key, words},

static const char *const kinds[] = {LG_KINDS(KIND_KEY)};
static const struct {
    const char *key, *words;
} reasons[LG_ROUTE_COUNT] = {LG_REASONS(REASON_ROW)};

static uint64_t native_calls(const uint64_t calls[LG_ROUTE_COUNT])
{
    uint64_t sum = 0;

    for (int route = LG_ROUTE_CARRIED + 1; route < LG_ROUTE_COUNT; route++)
        sum += calls[route];
    return sum;
}

static json_t *kind_as_json(const struct lg_totals *totals, int kind)
{
    const uint64_t *calls = totals->calls[kind];
    json_t *because = json_object();

    for (int route = LG_ROUTE_CARRIED + 1; route < LG_ROUTE_COUNT; route++)
        if (calls[route])
            json_object_set_new(because, reasons[route].key,
                                json_integer((json_int_t)calls[route]));
    return json_pack("{sI sI sI so}", "carried", (json_int_t)calls[LG_ROUTE_CARRIED],
                     "carried_bytes", (json_int_t)totals->bytes[kind], "native",
                     (json_int_t)native_calls(calls), "native_because", because);
}

static void add_totals(json_t *document, const struct lg_totals *totals)
{
    json_t *calls = json_object(), *counters = json_object();

    for (int kind = 0; kind < LG_KIND_COUNT; kind++)
        json_object_set_new(calls, kinds[kind], kind_as_json(totals, kind));
    json_object_set_new(document, "engines", json_integer((json_int_t)totals->engines));
    json_object_set_new(document, "calls", calls);
#define ADD_COUNTER(name, help) \
    json_object_set_new(counters, #name, json_integer((json_int_t)totals->name));
    LG_COUNTER_LIST(ADD_COUNTER)
    json_object_set_new(document, "counters", counters);
}

static json_t *text_or_null(const char *text)
{
    return text[0] ? lg_json_text(text) : json_null();
}

int lg_report_write_stats(const struct lg_notice *notice, const char *path, struct lg_error *err)
{
    const bool counted = notice->type == LG_NOTICE_TOTALS;
    json_t *document = lg_json_document("stats", STATS_VERSION);
    int result;

    json_object_set_new(document, "carried",
                        json_boolean(counted || notice->type == LG_NOTICE_STARTED));
    json_object_set_new(document, "reason", text_or_null(notice->reason));
    json_object_set_new(document, "library", text_or_null(notice->library));
    json_object_set_new(document, "provider", text_or_null(notice->provider));
    json_object_set_new(document, "ranks",
                        notice->ranks ? json_integer(notice->ranks) : json_null());
    if (counted)
        add_totals(document, &notice->totals);
    result = lg_json_write(document, path, err);
    json_decref(document);
    return result;
}

static void print_kind(const struct lg_totals *totals, int kind, FILE *out)
{
    const uint64_t *calls = totals->calls[kind];

    if (!calls[LG_ROUTE_CARRIED] && !native_calls(calls))
        return;
    fprintf(out, "lugger:   %-11s %12" PRIu64 " carried, %.3f MB\n", kinds[kind],
            calls[LG_ROUTE_CARRIED], (double)totals->bytes[kind] / 1e6);
    for (int route = LG_ROUTE_CARRIED + 1; route < LG_ROUTE_COUNT; route++)
        if (calls[route])
            fprintf(out, "lugger:   %-11s %12" PRIu64 " native: %s\n", "", calls[route],
                    reasons[route].words);
}

void lg_report_print_summary(const struct lg_notice *notice, FILE *out)
{
    const struct lg_totals *totals = &notice->totals;

    if (notice->type != LG_NOTICE_TOTALS) {
        fprintf(out, "lugger: %s: %s\n",
                notice->type == LG_NOTICE_STARTED ? "no summary" : "carried nothing",
                notice->reason);
        return;
    }
    const bool has_fabric = totals->engines > 1;

    fprintf(out, "lugger: calls of %d rank%s on %s, with %" PRIu64 " engine%s%s%s\n", notice->ranks,
            notice->ranks == 1 ? "" : "s", notice->library, totals->engines,
            totals->engines == 1 ? "" : "s", has_fabric ? " over " : "",
            has_fabric ? notice->provider : "");
    for (int kind = 0; kind < LG_KIND_COUNT; kind++)
        print_kind(totals, kind, out);
}
