#include "tools/lugger/bench/report.h"

#include <inttypes.h>
#include <string.h>

uint64_t lg_result_bytes(const json_t *result)
{
    return (uint64_t)json_integer_value(json_object_get(result, "bytes"));
}

bool lg_result_cell(const json_t *result, const char *contender, struct lg_cell *cell)
{
    json_t *value = json_object_get(json_object_get(result, "values"), contender);

    cell->rounds = json_array_size(json_object_get(value, "rounds"));
    return value && json_unpack(value, "{sF sF sF}", "median", &cell->median, "min", &cell->least,
                                "max", &cell->most) == 0;
}

bool lg_result_ratio(const json_t *result, const char *subject, const char *baseline,
                     struct lg_ratio *ratio)
{
    const bool is_speed = strcmp(lg_text_in(result, "better"), "higher") == 0;
    struct lg_cell ours, theirs;

    if (strcmp(lg_text_in(result, "unit"), "%") == 0 || !lg_result_cell(result, subject, &ours) ||
        !lg_result_cell(result, baseline, &theirs) || ours.median <= 0 || theirs.median <= 0)
        return false;
    ratio->time = is_speed ? theirs.median / ours.median : ours.median / theirs.median;
    ratio->clear = ours.least > theirs.most || ours.most < theirs.least;
    return true;
}

bool lg_report_ratio(const json_t *report, const json_t *result, struct lg_ratio *ratio)
{
    return lg_result_ratio(result, lg_text_in(report, "subject"), lg_text_in(report, "baseline"),
                           ratio);
}

void lg_report_add_ratios(json_t *report)
{
    const char *baseline = lg_text_in(report, "baseline"), *id;
    json_t *result, *unused;
    size_t i;

    json_array_foreach(json_object_get(report, "results"), i, result) {
        json_t *ratios = json_object();
        struct lg_ratio ratio;

        json_object_foreach(json_object_get(result, "values"), id, unused)
            if (strcmp(id, baseline) != 0 && lg_result_ratio(result, id, baseline, &ratio))
                json_object_set_new(ratios, id, json_real(ratio.time));
        json_object_set_new(result, "time_ratio", ratios);
    }
}

static const char *name_of(const json_t *report, const char *role)
{
    const json_t *contender;
    size_t i;

    json_array_foreach(json_object_get(report, "contenders"), i, contender)
        if (strcmp(lg_text_in(contender, "id"), lg_text_in(report, role)) == 0)
            return lg_text_in(contender, "name");
    return nullptr;
}

char *lg_report_ratio_meaning(const json_t *report)
{
    const char *subject = name_of(report, "subject"), *baseline = name_of(report, "baseline");
    char *text;

    return subject && baseline && asprintf(&text, "%s against %s", subject, baseline) >= 0
               ? text
               : nullptr;
}

static bool is_measurable(double figure)
{
    return figure >= 0 && figure <= 1e15;
}

static const char *fault_in(const json_t *report)
{
    const json_t *results = json_object_get(report, "results"), *value;
    const size_t contenders = json_array_size(json_object_get(report, "contenders"));
    json_t *result;
    const char *id;
    size_t i;

    if (contenders == 0 || contenders > LG_REPORT_MOST_CONTENDERS)
        return "it does not list from one to eight contenders";
    if (json_array_size(results) == 0)
        return "it has no results";
    json_array_foreach(results, i, result) {
        struct lg_cell cell;
        json_int_t bytes;
        json_t *values;

        if (json_unpack(result, "{ss sI so}", "test", &id, "bytes", &bytes, "values", &values) ||
            bytes < 0)
            return "a result lacks its test, its bytes or its values";
        json_object_foreach(values, id, value)
            if (!lg_result_cell(result, id, &cell) || !is_measurable(cell.least) ||
                !is_measurable(cell.median) || !is_measurable(cell.most))
                return "a value lacks a median, min or max that could have been measured";
    }
    return nullptr;
}

int lg_report_read(const char *path, json_t **report, struct lg_error *err)
{
    const char *fault;
    json_t *json;

    if (lg_json_read(path, "bench", LG_REPORT_VERSION, &json, err) < 0)
        return lg_error_result(err);
    fault = fault_in(json);
    if (fault) {
        json_decref(json);
        return lg_fail(err, EPROTO, "%s is damaged: %s", path, fault);
    }
    *report = json;
    return 0;
}

const char *lg_format_figure(double value, char text[LG_FIGURE_BYTES])
{
    const int decimals = value == 0 || value >= 99.95 ? 0
                         : value >= 9.995             ? 1
                         : value >= 0.9995            ? 2
                                                      : 3;

    if (value > 0 && value < 0.1)
        snprintf(text, LG_FIGURE_BYTES, "%#.3g", value);
    else
        snprintf(text, LG_FIGURE_BYTES, "%.*f", decimals, value);
    return text;
}

const char *lg_format_bytes(uint64_t bytes, char text[LG_FIGURE_BYTES])
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    size_t unit = 0;

    for (; bytes > 0 && bytes % LG_KIB == 0 && unit + 1 < LG_COUNT(units); unit++)
        bytes /= LG_KIB;
    snprintf(text, LG_FIGURE_BYTES, "%" PRIu64 " %s", bytes, units[unit]);
    return text;
}

const char *lg_format_ratio(const struct lg_ratio *ratio, char text[LG_FIGURE_BYTES])
{
    const bool faster = ratio->time < 1;
    char factor[LG_FIGURE_BYTES];

    snprintf(text, LG_FIGURE_BYTES, "%s%sx %s", ratio->clear ? "" : "~",
             lg_format_figure(faster ? 1 / ratio->time : ratio->time, factor),
             faster ? "faster" : "slower");
    return text;
}

const char *lg_format_result_size(const json_t *result, char text[LG_FIGURE_BYTES])
{
    return json_is_false(json_object_get(result, "sized"))
               ? ""
               : lg_format_bytes(lg_result_bytes(result), text);
}
