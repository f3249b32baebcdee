/* The forms of the report. `top` is the most call sites that a list or a table shows. */
#pragma once

#include "tools/lugger/advise/words.h"

void lg_advice_write_text(const struct lg_analysis *analysis, size_t top, FILE *out);
void lg_advice_write_page(const struct lg_analysis *analysis, size_t top, FILE *out);
void lg_advice_write_trace(const struct lg_analysis *analysis, size_t top, FILE *out);
int lg_advice_write_json(const struct lg_analysis *analysis, const char *path,
                         struct lg_error *err);

/* Pictures for the page (timeline.c). */
void lg_advice_draw_run(const struct lg_analysis *analysis, FILE *out);
void lg_advice_draw_calls(const struct lg_analysis *analysis, FILE *out);

extern const char *const lg_class_names[LG_CLASSES];
