/* Reports as one HTML page. */
#include "tools/lugger/bench/report.h"
#include "tools/lugger/html.h"

#include <stdlib.h>
#include <string.h>

#define TEXT_CELL "td class=\"text\""
#define TEXT_HEAD "th class=\"text\""
#define NOTABLE 1.1 /* A smaller difference gets no colour. */

static const char style[] = "td small{display:block;color:#57606a}\n"
                            ".results td{white-space:nowrap}\n"
                            ".results th.text{padding-top:1rem}\n";

static void write_setup(const json_t *report, FILE *out)
{
    const json_t *value;
    const char *key;

    fputs("<table>\n", out);
    json_object_foreach(json_object_get(report, "setup"), key, value) {
        fputs("<tr>", out);
        lg_html_element(out, TEXT_HEAD, "%s", key);
        lg_html_element(out, TEXT_CELL, "%s",
                        json_is_string(value) ? json_string_value(value) : "");
        fputs("</tr>\n", out);
    }
    fputs("</table>\n", out);
}

static void write_contenders(const json_t *report, FILE *out)
{
    const json_t *contender, *command;
    size_t i, j;

    fputs("<h2>Transports and commands</h2>\n<table>\n", out);
    json_array_foreach(json_object_get(report, "contenders"), i, contender) {
        fputs("<tr>", out);
        lg_html_element(out, TEXT_HEAD, "%s", lg_text_in(contender, "name"));
        fputs("<" TEXT_CELL ">", out);
        lg_html_text(out, lg_text_in(contender, "transport"));
        json_array_foreach(json_object_get(contender, "commands"), j, command) {
            fputs("<br>", out);
            lg_html_element(out, "code class=\"note\"", "$ %s",
                            json_is_string(command) ? json_string_value(command) : "");
        }
        fputs("</td></tr>\n", out);
    }
    fputs("</table>\n", out);
}

static void write_cell(const json_t *result, const char *contender, FILE *out)
{
    char median[LG_FIGURE_BYTES], least[LG_FIGURE_BYTES], most[LG_FIGURE_BYTES];
    struct lg_cell cell;

    if (!lg_result_cell(result, contender, &cell))
        fputs("<td class=\"note\">&ndash;</td>", out);
    else if (cell.least == cell.most)
        fprintf(out, "<td>%s</td>", lg_format_figure(cell.median, median));
    else
        fprintf(out, "<td>%s<small>%s&ndash;%s</small></td>", lg_format_figure(cell.median, median),
                lg_format_figure(cell.least, least), lg_format_figure(cell.most, most));
}

static void write_row(const json_t *report, const json_t *result, FILE *out)
{
    char text[LG_FIGURE_BYTES];
    const json_t *contender;
    struct lg_ratio ratio;
    size_t i;

    fputs("<tr>", out);
    lg_html_element(out, TEXT_CELL, "%s", lg_text_in(result, "label"));
    lg_html_element(out, "td", "%s", lg_format_result_size(result, text));
    lg_html_element(out, TEXT_CELL, "%s", lg_text_in(result, "unit"));
    json_array_foreach(json_object_get(report, "contenders"), i, contender)
        write_cell(result, lg_text_in(contender, "id"), out);
    if (!lg_report_ratio(report, result, &ratio))
        fputs("<td></td>", out);
    else if (ratio.clear && (ratio.time > NOTABLE || ratio.time < 1 / NOTABLE))
        lg_html_element(out, ratio.time < 1 ? "td class=\"good\"" : "td class=\"bad\"", "%s",
                        lg_format_ratio(&ratio, text));
    else
        lg_html_element(out, "td", "%s", lg_format_ratio(&ratio, text));
    fputs("</tr>\n", out);
}

static void write_heading(const json_t *report, const char *section, FILE *out)
{
    const json_t *contender;
    size_t i;

    fputs("<tr>", out);
    lg_html_element(out, TEXT_HEAD " colspan=\"3\"", "%s", section);
    json_array_foreach(json_object_get(report, "contenders"), i, contender)
        lg_html_element(out, "th style=\"vertical-align:bottom\"", "%s",
                        lg_text_in(contender, "name"));
    fputs("<th style=\"vertical-align:bottom\">ratio</th></tr>\n", out);
}

static void write_results(const json_t *report, bool headlines, FILE *out)
{
    const char *section = nullptr;
    const json_t *result;
    size_t i;

    fputs("<table class=\"results\">\n", out);
    json_array_foreach(json_object_get(report, "results"), i, result) {
        if (headlines && json_is_false(json_object_get(result, "headline")))
            continue;
        if (!section || strcmp(section, lg_text_in(result, "section")) != 0)
            write_heading(report, section = lg_text_in(result, "section"), out);
        write_row(report, result, out);
    }
    fputs("</table>\n", out);
}

static void write_report(const json_t *report, FILE *out)
{
    char *meaning = lg_report_ratio_meaning(report);
    const json_t *note;
    size_t i;

    write_setup(report, out);
    json_array_foreach(json_object_get(report, "notes"), i, note)
        lg_html_element(out, "p", "%s", json_is_string(note) ? json_string_value(note) : "");
    fputs("<h2>By size</h2>\n<p class=\"note\">Lines join the medians. Bands run from the lowest "
          "round to the highest.</p>\n<div class=\"plots\">\n",
          out);
    lg_report_plots(report, out);
    fputs("</div>\n<h2>Figures</h2>\n", out);
    if (meaning)
        lg_html_element(out, "p class=\"note\"",
                        "The ratio is %s. A ~ marks one whose rounds overlap, so that the "
                        "difference may be noise.",
                        meaning);
    free(meaning);
    write_results(report, true, out);
    fputs("<details>\n<summary>Every size</summary>\n", out);
    write_results(report, false, out);
    fputs("</details>\n", out);
    write_contenders(report, out);
}

void lg_reports_page(const json_t *reports, FILE *out)
{
    const json_t *report;
    size_t i;

    lg_html_begin(out, lg_text_in(json_array_get(reports, 0), "title"), style);
    json_array_foreach(reports, i, report) {
        if (i > 0)
            lg_html_element(out, "h1", "%s", lg_text_in(report, "title"));
        write_report(report, out);
    }
    lg_html_end(out);
}
