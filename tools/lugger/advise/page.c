#include "tools/lugger/advise/report.h"
#include "tools/lugger/html.h"

static const char style[] = "li{margin:.6rem 0}\n"
                            "li p,.lines p{margin:.1rem 0;overflow-wrap:anywhere}\n"
                            "li p:first-child{font-weight:600}\n"
                            "td{white-space:nowrap}\n"
                            "td div{white-space:normal;overflow-wrap:anywhere;font-size:.85em}\n"
                            ".key{display:inline-block;width:.8em;height:.8em;margin:0 .3em 0 0}\n"
                            ".keys span{margin-right:1.2em}\n";

/* Frees `lines`. */
static void put_lines(FILE *out, const char *begin, char *lines, const char *end)
{
    fputs(begin, out);
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            lg_html_element(out, "p", "%s", line);
    fputs(end, out);
    free(lines);
}

static void put_findings(const struct lg_analysis *analysis, size_t top, FILE *out)
{
    size_t count = 0;

    while (count < lg_min(analysis->count, top) &&
           lg_finding_matters(analysis, analysis->ranking[count]))
        count++;
    if (!count)
        return;
    fputs("<h2>Advice</h2>\n<ol id=\"advice\">\n", out);
    for (size_t i = 0; i < count; i++)
        put_lines(out, "<li>", lg_say_finding(analysis, analysis->ranking[i]), "</li>\n");
    fputs("</ol>\n", out);
}

static void put_row(const struct lg_finding *finding, FILE *out)
{
    struct lg_phrase cells[LG_TABLE_NUMBERS];

    lg_say_row(finding, cells);
    fprintf(out, "<tr%s><td>%zu</td><td class=\"text\" title=\"",
            finding->verdict <= LG_VERDICT_RUN ? " class=\"good\"" : "", finding->position + 1);
    lg_html_text(out, finding->source->file ? finding->source->file : finding->source->label);
    fputs("\">", out);
    lg_html_text(out, finding->source->label);
    if (finding->source->function)
        lg_html_element(out, "div class=\"note\"", "%s", finding->source->function);
    fputs("</td>", out);
    lg_html_element(out, "td class=\"text\"", "%s", finding->function);
    for (size_t i = 0; i < LG_TABLE_NUMBERS; i++)
        lg_html_element(out, "td", "%s", cells[i].text);
    fputs("</tr>\n", out);
}

static void put_table(const struct lg_analysis *analysis, size_t top, FILE *out)
{
    fputs("<h2>Call sites</h2>\n<table id=\"sites\">\n<tr><th>#</th><th class=\"text\">Place</th>"
          "<th class=\"text\">Call</th>",
          out);
    for (size_t i = 0; i < LG_TABLE_NUMBERS; i++)
        lg_html_element(out, "th", "%s", lg_table_headings[i]);
    fputs("</tr>\n", out);
    for (size_t i = 0; i < lg_min(analysis->count, top); i++)
        put_row(analysis->ranking[i], out);
    fputs("</table>\n", out);
    if (analysis->count > top)
        lg_html_element(out, "p class=\"note\"", "There are %zu more call sites; see --top.",
                        analysis->count - top);
    lg_html_element(out, "p class=\"note\"", "%s", lg_table_legend);
}

void lg_advice_write_page(const struct lg_analysis *analysis, size_t top, FILE *out)
{
    char *command = lg_say_command(analysis), *title = lg_printed("lugger advise: %s", command);

    lg_html_begin(out, title, style);
    put_lines(out, "<div class=\"lines\" id=\"summary\">", lg_say_summary(analysis), "</div>\n");
    put_findings(analysis, top, out);
    put_lines(out, "<div class=\"lines note\">", lg_say_notes(analysis), "</div>\n");
    put_table(analysis, top, out);
    lg_advice_draw_run(analysis, out);
    lg_advice_draw_calls(analysis, out);
    lg_html_end(out);
    free(title);
    free(command);
}
