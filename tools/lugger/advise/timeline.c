/* The page's two timelines, each with a row for every rank. */
#include "tools/lugger/advise/report.h"
#include "tools/lugger/html.h"

#include <math.h>

#define WIDTH 1150
#define LEFT 70
#define RIGHT 30
#define AXIS_HEIGHT 26
#define MOST_ROWS 64
#define SHOWN_CALLS 60 /* Of the rank that makes most. */
#define COLOURED_SITES 6
#define COMPUTING "#eef1f4"
#define OTHER_SITES "#767676"

struct chart {
    FILE *out;
    uint32_t rows, ranks; /* The rows are spread evenly over so many ranks. */
    double row_height;
    double from_ns, to_ns;
};

static uint32_t rank_of_row(const struct chart *chart, uint32_t row)
{
    return (uint32_t)((uint64_t)row * chart->ranks / chart->rows);
}

static double x_of(const struct chart *chart, double ns)
{
    const double share = (ns - chart->from_ns) / (chart->to_ns - chart->from_ns);

    return LEFT + (WIDTH - LEFT - RIGHT) * fmin(fmax(share, 0), 1);
}

static double top_of(const struct chart *chart, uint32_t row)
{
    return row * (chart->row_height + 3);
}

static void draw_axis(const struct chart *chart)
{
    const double span_ns = chart->to_ns - chart->from_ns, y = top_of(chart, chart->rows);
    double step_ns = pow(10, floor(log10(span_ns / 2)));

    step_ns *= span_ns / step_ns > 10 ? 2 : span_ns / step_ns < 4 ? 0.5 : 1;
    for (int i = 0; i * step_ns <= span_ns; i++) {
        const double x = x_of(chart, chart->from_ns + i * step_ns);

        fprintf(chart->out,
                "<path d=\"M%.1f %.1fv5\" stroke=\"#57606a\"/>"
                "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"middle\">%s</text>\n",
                x, y, x, y + 18, i ? lg_say_time(i * step_ns).text : "0");
    }
}

static struct chart begin_chart(FILE *out, uint32_t ranks, double from_ns, double to_ns,
                                const char *label)
{
    const uint32_t rows = (uint32_t)lg_min(ranks, MOST_ROWS);
    const struct chart chart = {
        out, rows, ranks, rows <= 8 ? 36 : 14, from_ns, fmax(to_ns, from_ns + LG_NS_PER_US)};

    lg_svg_begin(out, WIDTH, (int)top_of(&chart, rows) + AXIS_HEIGHT, label);
    draw_axis(&chart);
    return chart;
}

/* "</g>" closes it. */
static void begin_row(const struct chart *chart, uint32_t row, const struct lg_profile_rank *header)
{
    const double left = x_of(chart, (double)header->start_ns);

    fprintf(chart->out,
            "<g class=\"rank\"><text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">rank %u</text>"
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"" COMPUTING "\"/>\n",
            LEFT - 8, top_of(chart, row) + chart->row_height / 2 + 4, rank_of_row(chart, row), left,
            top_of(chart, row), x_of(chart, (double)(header->start_ns + header->span_ns)) - left,
            chart->row_height);
}

static void put_key(FILE *out, const char *colour, const char *first, const char *second)
{
    fprintf(out, "<span><i class=\"key\" style=\"background:%s\"></i>", colour);
    lg_html_text(out, first);
    fputc(' ', out);
    lg_html_text(out, second);
    fputs("</span>\n", out);
}

/* The area of this class and those before it, which are drawn over it. */
static void draw_class(const struct chart *chart, uint32_t row,
                       const struct lg_profile_rank *header, enum lg_call_class class)
{
    const double bottom = top_of(chart, row) + chart->row_height;

    fprintf(chart->out, "<path fill=\"%s\" d=\"M%.1f %.1f", lg_svg_colour(class),
            x_of(chart, (double)header->start_ns), bottom);
    for (uint64_t i = 0; i < LG_PROFILE_BUCKETS && i * header->bucket_ns < header->span_ns; i++) {
        const uint64_t end_ns = lg_min((i + 1) * header->bucket_ns, header->span_ns);
        double share = 0;

        for (enum lg_call_class below = 0; below <= class; below++)
            share += header->buckets[i][below];
        share *= (double)header->bucket_ns / (double)(end_ns - i * header->bucket_ns);
        fprintf(chart->out, "V%.1fH%.1f", bottom - chart->row_height * fmin(share, 1),
                x_of(chart, (double)(header->start_ns + end_ns)));
    }
    fprintf(chart->out, "V%.1fz\"/>\n", bottom);
}

void lg_advice_draw_run(const struct lg_analysis *analysis, FILE *out)
{
    const struct lg_profile *profile = analysis->profile;
    uint64_t end_ns = 0;

    for (uint32_t i = 0; i < profile->job.ranks; i++)
        end_ns =
            lg_max(end_ns, profile->ranks[i].header.start_ns + profile->ranks[i].header.span_ns);
    fputs("<h2>The whole run</h2>\n<p class=\"note\">The height of a colour is its share of the "
          "rank's time.</p>\n<div id=\"run\">",
          out);

    const struct chart chart =
        begin_chart(out, profile->job.ranks, 0, (double)end_ns, "Each rank's time in MPI");

    for (uint32_t row = 0; row < chart.rows; row++) {
        const struct lg_profile_rank *header = &profile->ranks[rank_of_row(&chart, row)].header;

        begin_row(&chart, row, header);
        for (int class = LG_CLASSES - 1; class >= 0; class--)
            draw_class(&chart, row, header, class);
        fputs("</g>\n", out);
    }
    fputs("</svg></div>\n<p class=\"keys\">", out);
    put_key(out, COMPUTING, "computing", "");
    for (enum lg_call_class class = 0; class < LG_CLASSES; class++)
        put_key(out, lg_svg_colour(class), lg_class_names[class], "");
    fputs("</p>\n", out);
}

static const char *colour_of(const struct lg_finding *finding)
{
    static const size_t vivid[COLOURED_SITES] = {0, 1, 2, 4, 5, 6};

    return finding->position < COLOURED_SITES ? lg_svg_colour(vivid[finding->position])
                                              : OTHER_SITES;
}

/* A stretch for which every rank has its calls. It starts where the top site is first busy late in
 * the record, which skips the program's set-up. */
static void choose_stretch(const struct lg_analysis *analysis, uint32_t ranks, uint64_t *from_ns,
                           uint64_t *to_ns)
{
    const struct lg_rank_profile *all = analysis->profile->ranks, *busiest = all;
    uint32_t first;

    for (const struct lg_rank_profile *rank = all; rank < all + ranks; rank++)
        if (rank->header.window_event > busiest->header.window_event ||
            (rank->header.window_event == busiest->header.window_event &&
             rank->header.events > busiest->header.events))
            busiest = rank;
    first = busiest->header.window_event;
    if (first == busiest->header.events)
        first = 0;
    if (!first && busiest->header.events > 2 * SHOWN_CALLS)
        first = busiest->header.events / 2;
    *from_ns = first ? busiest->events[first].begin_ns : 0;
    *to_ns =
        busiest->header.events
            ? busiest->events[lg_min(first + 2 * SHOWN_CALLS, busiest->header.events) - 1].end_ns
            : 0;
}

static void draw_call(const struct chart *chart, uint32_t row, const struct lg_profile_event *event,
                      const struct lg_finding *finding)
{
    const double left = x_of(chart, (double)event->begin_ns);

    fprintf(
        chart->out,
        "<rect class=\"call\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\">",
        left, top_of(chart, row), fmax(x_of(chart, (double)event->end_ns) - left, 0.5),
        chart->row_height, colour_of(finding));
    lg_html_element(chart->out, "title", "%s %s: %s", finding->source->label, finding->function,
                    lg_say_time((double)(event->end_ns - event->begin_ns)).text);
    fputs("</rect>\n", chart->out);
}

void lg_advice_draw_calls(const struct lg_analysis *analysis, FILE *out)
{
    const uint32_t ranks = (uint32_t)lg_min(analysis->profile->job.ranks, LG_PROFILE_TRACED_RANKS);
    uint64_t from_ns, to_ns;

    choose_stretch(analysis, ranks, &from_ns, &to_ns);
    if (to_ns <= from_ns)
        return;
    fprintf(out,
            "<h2>Single calls</h2>\n<p class=\"note\">From %s into the run. Point at a call for "
            "its place and length.</p>\n<div id=\"calls\">",
            lg_say_time((double)from_ns).text);

    const struct chart chart =
        begin_chart(out, ranks, (double)from_ns, (double)to_ns, "Each rank's MPI calls");

    for (uint32_t row = 0; row < ranks; row++) {
        const struct lg_rank_profile *rank = &analysis->profile->ranks[row];

        begin_row(&chart, row, &rank->header);
        for (uint32_t i = 0; i < rank->header.events; i++)
            if (rank->events[i].end_ns >= from_ns && rank->events[i].begin_ns <= to_ns)
                draw_call(&chart, row, &rank->events[i],
                          analysis->ranks[row].findings[rank->events[i].site]);
        fputs("</g>\n", out);
    }
    fputs("</svg></div>\n<p class=\"keys\">", out);
    for (size_t i = 0; i < lg_min(analysis->count, COLOURED_SITES); i++)
        put_key(out, colour_of(analysis->ranking[i]), analysis->ranking[i]->source->label,
                analysis->ranking[i]->function);
    if (analysis->count > COLOURED_SITES)
        put_key(out, OTHER_SITES, "other call sites", "");
    fputs("</p>\n", out);
}
