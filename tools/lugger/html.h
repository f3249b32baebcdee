/* Self-contained HTML pages: one style sheet, no scripts, nothing fetched.
 *
 * The style sheet knows these classes: "text" for a left-aligned cell, "good" and "bad" for a
 * marked one, "note" for quiet text, and "plots" for a grid of figures. */
#pragma once

#include <stddef.h>
#include <stdio.h>

/* Everything up to and including the heading. `style` is more CSS, or nullptr. */
void lg_html_begin(FILE *out, const char *title, const char *style);
void lg_html_end(FILE *out);

/* Writes text of any origin, for use in an element or a quoted attribute of HTML or SVG. */
void lg_html_text(FILE *out, const char *text);

/* An element that holds the formatted text, escaped. `tag` may go on with attributes. */
void lg_html_element(FILE *out, const char *tag, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Opens an SVG picture, inline or as a file of its own, which "</svg>" closes. It scales down to
 * fit the page. `label` is what a screen reader says. */
void lg_svg_begin(FILE *out, int width, int height, const char *label);

/* Colours that readers with any common colour blindness tell apart. They repeat after eight. */
const char *lg_svg_colour(size_t index);
