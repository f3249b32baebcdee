/* The sentences and table cells that the text, the page and the JSON share. */
#pragma once

#include "tools/lugger/advise/analysis.h"

/* A short text that is passed by value, so that several fit into one printf(). */
struct lg_phrase {
    char text[24];
};

struct lg_phrase lg_say_time(double ns);

/* These return lines, each with its newline, for free(). */
char *lg_say_command(const struct lg_analysis *analysis); /* One, without the newline. */
char *lg_say_summary(const struct lg_analysis *analysis);
char *lg_say_finding(const struct lg_analysis *analysis, const struct lg_finding *finding);
char *lg_say_notes(const struct lg_analysis *analysis);

/* Whether a finding gets sentences as well as a row. */
bool lg_finding_matters(const struct lg_analysis *analysis, const struct lg_finding *finding);

#define LG_TABLE_NUMBERS 9
extern const char *const lg_table_headings[LG_TABLE_NUMBERS];
extern const char lg_table_legend[];
void lg_say_row(const struct lg_finding *finding, struct lg_phrase cells[LG_TABLE_NUMBERS]);
