/* A report of `lugger bench` is its JSON document, which docs/benchmarks.md describes. Tables,
 * pages and plots are views of that, so a saved report shows just as a new one does. */
#pragma once

#include "core/base.h"
#include "tools/lugger/json.h"

#define LG_REPORT_VERSION 1
#define LG_REPORT_MOST_CONTENDERS 8
#define LG_FIGURE_BYTES 32

struct lg_cell {
    double median, least, most; /* Over the rounds. */
    size_t rounds;
};

struct lg_ratio {
    double time; /* The subject's time over the baseline's. */
    bool clear;  /* False if the spreads of their rounds overlap. */
};

int lg_report_read(const char *path, json_t **report, struct lg_error *err);

/* These take any JSON, and give 0 or false where a part is missing. */
uint64_t lg_result_bytes(const json_t *result);
bool lg_result_cell(const json_t *result, const char *contender, struct lg_cell *cell);
bool lg_result_ratio(const json_t *result, const char *subject, const char *baseline,
                     struct lg_ratio *ratio);
bool lg_report_ratio(const json_t *report, const json_t *result, struct lg_ratio *ratio);

/* Adds each result's "time_ratio": that of every other contender to the report's baseline. */
void lg_report_add_ratios(json_t *report);

/* "MPI over lugger against native MPI", to be freed; nullptr if the report has no ratio. */
char *lg_report_ratio_meaning(const json_t *report);

/* Each returns `text`. */
const char *lg_format_figure(double value, char text[LG_FIGURE_BYTES]);  /* 3 digits or more. */
const char *lg_format_bytes(uint64_t bytes, char text[LG_FIGURE_BYTES]); /* "64 KiB" */
const char *lg_format_ratio(const struct lg_ratio *ratio, char text[LG_FIGURE_BYTES]);
const char *lg_format_result_size(const json_t *result, char text[LG_FIGURE_BYTES]); /* Or "". */

/* For each contender that both have, a report with one column from each (compare.c). */
int lg_reports_compare(const char *const paths[2], json_t **reports, struct lg_error *err);

/* The views. Each takes an array of reports. */
void lg_reports_table(const json_t *reports, bool full, FILE *out); /* table.c */
void lg_reports_csv(const json_t *reports, FILE *out);
void lg_reports_page(const json_t *reports, FILE *out);    /* page.c */
void lg_reports_picture(const json_t *reports, FILE *out); /* plot.c: one SVG with all plots. */

void lg_report_plots(const json_t *report, FILE *out); /* plot.c: an SVG for each plot. */
