/* Reports as text and as CSV. */
#include "tools/lugger/bench/report.h"
#include "tools/lugger/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LABEL_WIDTH 25
#define LEAST_WIDTH 8

/* A saved report may hold anything, and a terminal would obey control characters. */
static void print_plain(const char *text, int width, FILE *out)
{
    char *plain = strdup(text);

    fprintf(out, "%*s", width, plain ? lg_text_disarm(plain) : "");
    free(plain);
}

static void print_fact(const char *name, const char *text, FILE *out)
{
    fputs("# ", out);
    print_plain(name, -16, out);
    fputc(' ', out);
    print_plain(text, 0, out);
    fputc('\n', out);
}

static int width_of(const json_t *contender)
{
    return (int)lg_max(strnlen(lg_text_in(contender, "name"), 40), LEAST_WIDTH) + 1;
}

static void print_header(const json_t *report, const char *meaning, FILE *out)
{
    const json_t *contenders = json_object_get(report, "contenders"), *value;
    const char *key;
    size_t i;

    fputs("# ", out);
    print_plain(lg_text_in(report, "title"), 0, out);
    fputc('\n', out);
    json_object_foreach(json_object_get(report, "setup"), key, value)
        print_fact(key, json_is_string(value) ? json_string_value(value) : "", out);
    json_array_foreach(contenders, i, value)
        print_fact(lg_text_in(value, "name"), lg_text_in(value, "transport"), out);
    if (meaning)
        print_fact("ratio", meaning, out);
    fprintf(out, "#\n%-*s %8s %-7s", LABEL_WIDTH, "# Test", "Size", "Unit");
    json_array_foreach(contenders, i, value)
        print_plain(lg_text_in(value, "name"), width_of(value), out);
    fprintf(out, "%*s\n", meaning ? 15 : 0, meaning ? "ratio" : "");
}

/* Returns true if it has a ratio that is within the noise. */
static bool print_row(const json_t *report, const json_t *result, FILE *out)
{
    char text[LG_FIGURE_BYTES];
    const json_t *contender;
    struct lg_ratio ratio = {.clear = true};
    struct lg_cell cell;
    size_t i;

    print_plain(lg_text_in(result, "label"), -LABEL_WIDTH, out);
    fprintf(out, " %8s ", lg_format_result_size(result, text));
    print_plain(lg_text_in(result, "unit"), -7, out);
    json_array_foreach(json_object_get(report, "contenders"), i, contender)
        fprintf(out, " %*s", width_of(contender) - 1,
                lg_result_cell(result, lg_text_in(contender, "id"), &cell)
                    ? lg_format_figure(cell.median, text)
                    : "-");
    if (lg_report_ratio(report, result, &ratio))
        fprintf(out, " %14s", lg_format_ratio(&ratio, text));
    fputc('\n', out);
    return !ratio.clear;
}

static void print_table(const json_t *report, bool full, FILE *out)
{
    char *meaning = lg_report_ratio_meaning(report);
    const char *section = nullptr;
    const json_t *value;
    bool unclear = false;
    size_t i;

    print_header(report, meaning, out);
    free(meaning);
    json_array_foreach(json_object_get(report, "results"), i, value) {
        if (!full && json_is_false(json_object_get(value, "headline")))
            continue;
        if (section && strcmp(section, lg_text_in(value, "section")) != 0)
            fputs("#\n", out);
        section = lg_text_in(value, "section");
        unclear |= print_row(report, value, out);
    }
    if (unclear)
        fputs("#\n# ~ The rounds of the two overlap, so the difference may be noise.\n", out);
    json_array_foreach(json_object_get(report, "notes"), i, value) {
        fputs(i == 0 && !unclear ? "#\n# " : "# ", out);
        print_plain(json_is_string(value) ? json_string_value(value) : "", 0, out);
        fputc('\n', out);
    }
}

void lg_reports_table(const json_t *reports, bool full, FILE *out)
{
    const json_t *report;
    size_t i;

    json_array_foreach(reports, i, report) {
        fputs(i ? "\n" : "", out);
        print_table(report, full, out);
    }
}

/* Quoted as in RFC 4180. An apostrophe keeps a spreadsheet from taking text for a formula. */
static void print_field(const char *text, FILE *out)
{
    const bool quoted = strpbrk(text, ",\"\r\n");

    fputs(quoted ? "\"" : "", out);
    fputs(*text && strchr("=+-@\t\r", *text) ? "'" : "", out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(quoted ? "\"," : ",", out);
}

static void print_records(const json_t *report, json_t *result, FILE *out)
{
    const char *id, *baseline = lg_text_in(report, "baseline");
    const json_t *unused;

    json_object_foreach(json_object_get(result, "values"), id, unused) {
        struct lg_ratio ratio;
        struct lg_cell cell;

        if (!lg_result_cell(result, id, &cell))
            continue;
        print_field(lg_text_in(result, "test"), out);
        fprintf(out, "%" PRIu64 ",", lg_result_bytes(result));
        print_field(lg_text_in(result, "unit"), out);
        print_field(id, out);
        fprintf(out, "%.6g,%.6g,%.6g,%zu,", cell.median, cell.least, cell.most, cell.rounds);
        if (lg_result_ratio(result, id, baseline, &ratio))
            fprintf(out, "%.6g", ratio.time);
        fputc('\n', out);
    }
}

void lg_reports_csv(const json_t *reports, FILE *out)
{
    json_t *report, *result;
    size_t i, j;

    fputs("test,bytes,unit,contender,median,min,max,rounds,time_ratio\n", out);
    json_array_foreach(reports, i, report)
        json_array_foreach(json_object_get(report, "results"), j, result)
            print_records(report, result, out);
}
