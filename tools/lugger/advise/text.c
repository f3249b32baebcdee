#include "tools/lugger/text.h"
#include "tools/lugger/advise/report.h"

#define MOST_FINDINGS 10
#define NUMBER_WIDTH 8

/* Frees `lines`. Names in them come from the program and its files. */
static void put_lines(FILE *out, char *lines, const char *first, const char *indent)
{
    for (char *rest = lines; rest && *rest; first = indent)
        fprintf(out, "%s%s\n", first, lg_text_disarm(strsep(&rest, "\n")));
    free(lines);
}

static void put_findings(const struct lg_analysis *analysis, size_t top, FILE *out)
{
    for (size_t i = 0; i < lg_min(analysis->count, top); i++) {
        char number[32];

        if (!lg_finding_matters(analysis, analysis->ranking[i]) ||
            (i >= MOST_FINDINGS && analysis->ranking[i]->verdict != LG_VERDICT_OVERLAP))
            break;
        snprintf(number, sizeof(number), "\n%2zu. ", i + 1);
        put_lines(out, lg_say_finding(analysis, analysis->ranking[i]), number, "    ");
    }
}

static void put_table(const struct lg_analysis *analysis, size_t top, FILE *out)
{
    fprintf(out, "\n%3s", "#");
    for (size_t i = 0; i < LG_TABLE_NUMBERS; i++)
        fprintf(out, " %*s", NUMBER_WIDTH, lg_table_headings[i]);
    fputs("  Call site\n", out);
    for (size_t row = 0; row < lg_min(analysis->count, top); row++) {
        const struct lg_finding *finding = analysis->ranking[row];
        const char *function = finding->source->function;
        struct lg_phrase cells[LG_TABLE_NUMBERS];

        lg_say_row(finding, cells);
        fprintf(out, "%3zu", row + 1);
        for (size_t i = 0; i < LG_TABLE_NUMBERS; i++)
            fprintf(out, " %*s", NUMBER_WIDTH, cells[i].text);
        put_lines(out,
                  lg_printed("%s %s%s%s", finding->source->label, finding->function,
                             function ? " in " : "", function ? function : ""),
                  "  ", "");
    }
    if (analysis->count > top)
        fprintf(out, "... and %zu more call sites; see --top.\n", analysis->count - top);
    fprintf(out, "\n%s", lg_table_legend);
}

void lg_advice_write_text(const struct lg_analysis *analysis, size_t top, FILE *out)
{
    put_lines(out, lg_say_command(analysis), "\nlugger advise: ", "");
    put_lines(out, lg_say_summary(analysis), "\n", "");
    put_findings(analysis, top, out);
    if (analysis->count)
        put_table(analysis, top, out);
    put_lines(out, lg_say_notes(analysis), "", "");
}
