/* Plots of a report's figures against message size, in SVG. */
#include "tools/lugger/bench/report.h"
#include "tools/lugger/html.h"

#include <math.h>
#include <string.h>

enum {
    WIDTH = 520,
    HEIGHT = 330,
    LEFT = 58,
    RIGHT = WIDTH - 24,
    TOP = 58,
    BOTTOM = HEIGHT - 44,
    CAPTION_HEIGHT = 24,
    MOST_POINTS = 64,
    MOST_TICKS = 7
};

static const struct plot {
    const char *test, *title;
    bool linear;  /* From 0 to 100. The others are logarithmic. */
    double scale; /* From the result's unit to the axis's. */
} plots[] = {
    {"latency", "Latency in \u00b5s (lower is better)", false, 1},
    {"rate", "Messages a second (higher is better)", false, 1e6},
    {"bandwidth", "Bandwidth in MB/s (higher is better)", false, 1},
    {"exchange-overlap", "Overlap of an exchange with work, in % (higher is better)", true, 1},
};

struct series {
    size_t count;
    double octave[MOST_POINTS]; /* The binary logarithm of the size. */
    struct lg_cell cells[MOST_POINTS];
};

struct panel {
    const struct plot *plot;
    const json_t *contenders;
    struct series series[LG_REPORT_MOST_CONTENDERS];
    double left, right, low, high; /* The ends of the axes. */
};

static void add_point(struct panel *panel, struct series *series, uint64_t bytes,
                      const struct lg_cell *cell)
{
    const double octave = log2((double)bytes);

    if (bytes == 0 || series->count == MOST_POINTS ||
        (!panel->plot->linear && fmin(cell->least, fmin(cell->median, cell->most)) < 1e-9))
        return;
    series->octave[series->count] = octave;
    series->cells[series->count++] = *cell;
    panel->left = fmin(panel->left, floor(octave));
    panel->right = fmax(panel->right, ceil(octave));
    panel->low = fmin(panel->low, fmin(cell->least, cell->median));
    panel->high = fmax(panel->high, fmax(cell->most, cell->median));
}

/* The grid's levels are 1, 2, 5, 10, 20 and so on. Gives the logarithm of one by its number. */
static double level_place(int number)
{
    const double decade = floor(number / 3.0);

    return decade + log10((double[]){1, 2, 5}[number - 3 * (int)decade]);
}

/* The nearest level at or beyond `place`, downwards for a `direction` of -1 and upwards for 1. */
static double round_level(double place, int direction)
{
    int number = (int)(3 * place) - 2 * direction;

    while (direction * (level_place(number) - place) < 0)
        number += direction;
    return level_place(number);
}

/* Returns false if the report has nothing for this plot. */
static bool gather(const json_t *report, const struct plot *plot, struct panel *panel)
{
    const json_t *result, *contender;
    struct lg_cell cell;
    size_t i, j;

    *panel = (struct panel){plot,
                            json_object_get(report, "contenders"),
                            .left = INFINITY,
                            .right = -INFINITY,
                            .low = INFINITY,
                            .high = 0};
    json_array_foreach(json_object_get(report, "results"), i, result)
        if (strcmp(lg_text_in(result, "test"), plot->test) == 0)
            json_array_foreach(panel->contenders, j, contender)
                if (lg_result_cell(result, lg_text_in(contender, "id"), &cell))
                    add_point(panel, &panel->series[j], lg_result_bytes(result), &cell);
    if (panel->left > panel->right)
        return false;
    panel->right = fmax(panel->right, panel->left + 1);
    panel->low = plot->linear ? 0 : round_level(log10(panel->low), -1);
    panel->high = plot->linear ? 100 : round_level(fmax(log10(panel->high), panel->low + 0.5), 1);
    return true;
}

static double x_of(const struct panel *panel, double octave)
{
    return LEFT + (RIGHT - LEFT) * (octave - panel->left) / (panel->right - panel->left);
}

static double y_of(const struct panel *panel, double value)
{
    const double place = panel->plot->linear ? fmin(value, 100) : log10(value);

    return BOTTOM - (BOTTOM - TOP) * (place - panel->low) / (panel->high - panel->low);
}

static void draw_level(const struct panel *panel, double value, bool labelled, FILE *out)
{
    const double y = y_of(panel, value), shown = value * panel->plot->scale;
    const int prefix = (shown > 9e3) + (shown > 9e5);

    fprintf(out, "<path d=\"M%d %.1fH%d\" stroke=\"%s\"/>\n", LEFT, y, RIGHT,
            labelled ? "#d0d7de" : "#eef1f4");
    if (labelled)
        fprintf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%g%s</text>\n", LEFT - 8, y + 4,
                shown / (double[]){1, 1e3, 1e6}[prefix], (const char *[]){"", "k", "M"}[prefix]);
}

static void draw_axes(const struct panel *panel, FILE *out)
{
    const int stride = (int)ceil((panel->right - panel->left + 1) / MOST_TICKS);
    const bool few_decades = panel->high - panel->low <= 3;
    char size[LG_FIGURE_BYTES];

    for (int percent = 0; panel->plot->linear && percent <= 100; percent += 25)
        draw_level(panel, percent, true, out);
    for (int number = (int)(3 * panel->low) - 2;
         !panel->plot->linear && level_place(number) <= panel->high; number++)
        if (level_place(number) >= panel->low)
            draw_level(panel, pow(10, level_place(number)), few_decades || number % 3 == 0, out);
    for (int octave = (int)panel->left; octave <= panel->right; octave += stride)
        fprintf(out,
                "<path d=\"M%.1f %dv5\" stroke=\"#57606a\"/>"
                "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%s</text>\n",
                x_of(panel, octave), BOTTOM, x_of(panel, octave), BOTTOM + 18,
                lg_format_bytes(UINT64_C(1) << octave, size));
    fprintf(out,
            "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\" fill=\"#57606a\">message size</text>\n",
            (LEFT + RIGHT) / 2, BOTTOM + 36);
}

/* Shapes tell the contenders apart without colour too. */
static void draw_marker(size_t index, double x, double y, const char *tip, FILE *out)
{
    static const char *const shapes[] = {"m-3-3h6v6h-6z", "m0-4.5l4.5 8h-9z",
                                         "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
                                         "m0-4.5l4.5 4.5-4.5 4.5-4.5-4.5z"};

    fprintf(out, "<path d=\"M%.1f %.1f%s\" fill=\"%s\"><title>%s</title></path>\n", x, y,
            shapes[index % LG_COUNT(shapes)], lg_svg_colour(index), tip);
}

static void draw_series(const struct panel *panel, size_t index, FILE *out)
{
    const struct series *s = &panel->series[index];
    char figure[LG_FIGURE_BYTES];

    fprintf(out, "<polygon fill=\"%s\" fill-opacity=\".16\" points=\"", lg_svg_colour(index));
    for (size_t i = 0; i < s->count; i++)
        fprintf(out, "%.1f,%.1f ", x_of(panel, s->octave[i]), y_of(panel, s->cells[i].most));
    for (size_t i = s->count; i-- > 0;)
        fprintf(out, "%.1f,%.1f ", x_of(panel, s->octave[i]), y_of(panel, s->cells[i].least));
    fprintf(out, "\"/>\n<polyline fill=\"none\" stroke=\"%s\" stroke-width=\"1.8\" points=\"",
            lg_svg_colour(index));
    for (size_t i = 0; i < s->count; i++)
        fprintf(out, "%.1f,%.1f ", x_of(panel, s->octave[i]), y_of(panel, s->cells[i].median));
    fputs("\"/>\n", out);
    for (size_t i = 0; i < s->count; i++)
        draw_marker(index, x_of(panel, s->octave[i]), y_of(panel, s->cells[i].median),
                    lg_format_figure(s->cells[i].median, figure), out);
}

static void draw_text(int x, int y, const char *attributes, const char *text, FILE *out)
{
    fprintf(out, "<text x=\"%d\" y=\"%d\"%s>", x, y, attributes);
    lg_html_text(out, text);
    fputs("</text>\n", out);
}

static void draw_panel(const struct panel *panel, FILE *out)
{
    const json_t *contender;
    int x = LEFT;
    size_t i;

    draw_text(LEFT, 20, " font-size=\"13\" font-weight=\"600\"", panel->plot->title, out);
    draw_axes(panel, out);
    json_array_foreach(panel->contenders, i, contender) {
        const char *name = lg_text_in(contender, "name");

        if (panel->series[i].count == 0)
            continue;
        draw_series(panel, i, out);
        draw_marker(i, x + 4, 37, "", out);
        draw_text(x + 13, 41, "", name, out);
        x += 32 + 7 * (int)strnlen(name, 40);
    }
}

void lg_report_plots(const json_t *report, FILE *out)
{
    struct panel panel;

    for (size_t i = 0; i < LG_COUNT(plots); i++) {
        if (!gather(report, &plots[i], &panel))
            continue;
        lg_svg_begin(out, WIDTH, HEIGHT, plots[i].title);
        draw_panel(&panel, out);
        fputs("</svg>\n", out);
    }
}

/* Two panels in a row. Returns their number, and only counts them if `out` is nullptr. */
static int draw_panels(const json_t *reports, FILE *out)
{
    const json_t *report;
    struct panel panel;
    int count = 0;
    size_t i;

    json_array_foreach(reports, i, report) {
        for (size_t j = 0; j < LG_COUNT(plots); j++) {
            if (!gather(report, &plots[j], &panel))
                continue;
            if (out) {
                fprintf(out, "<g transform=\"translate(%d %d)\">\n", count % 2 * WIDTH,
                        count / 2 * HEIGHT);
                draw_panel(&panel, out);
                fputs("</g>\n", out);
            }
            count++;
        }
    }
    return count;
}

void lg_reports_picture(const json_t *reports, FILE *out)
{
    const json_t *first = json_array_get(reports, 0);
    const int height = (draw_panels(reports, nullptr) + 1) / 2 * HEIGHT + CAPTION_HEIGHT;

    lg_svg_begin(out, 2 * WIDTH, height, lg_text_in(first, "title"));
    draw_panels(reports, out);
    draw_text(LEFT, height - 8, " fill=\"#57606a\"", lg_text_in(first, "caption"), out);
    fputs("</svg>\n", out);
}
