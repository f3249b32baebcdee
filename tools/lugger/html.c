#include "tools/lugger/html.h"

#include "core/base.h"
#include "tools/lugger/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static const char style_sheet[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2128;background:#fff;max-width:74rem;"
    "margin:2rem auto;padding:0 1rem}\n"
    "h1{font-size:1.6rem}\n"
    "h2{font-size:1.2rem;margin-top:2rem}\n"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums;display:block;"
    "overflow-x:auto}\n"
    "th,td{padding:.2rem .7rem;text-align:right;vertical-align:top;"
    "border-bottom:1px solid #d8dee4}\n"
    "code{overflow-wrap:anywhere}\n"
    "svg{max-width:100%;height:auto}\n"
    ".text{text-align:left}\n"
    ".good{background:#dcf3e4}\n"
    ".bad{background:#fde2dc}\n"
    ".note{color:#57606a}\n"
    ".plots{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(30rem,100%),1fr));"
    "gap:1rem}\n";

void lg_html_begin(FILE *out, const char *title, const char *style)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
          out);
    lg_html_element(out, "title", "%s", title);
    fprintf(out, "<style>\n%s%s</style>\n</head>\n<body>\n", style_sheet, style ? style : "");
    lg_html_element(out, "h1", "%s", title);
}

void lg_html_end(FILE *out)
{
    fputs("</body>\n</html>\n", out);
}

void lg_html_text(FILE *out, const char *text)
{
    char *repaired = lg_utf8_repair(text);

    for (const char *at = repaired; at && *at; at++) {
        if (strchr("&<>\"'", *at))
            fprintf(out, "&#%d;", *at);
        else if ((unsigned char)*at < ' ' && *at != '\n' && *at != '\t')
            fputc('?', out); /* XML has no way to write these. */
        else
            fputc(*at, out);
    }
    free(repaired);
}

void lg_html_element(FILE *out, const char *tag, const char *format, ...)
{
    va_list args;
    char *text;

    fprintf(out, "<%s>", tag);
    va_start(args, format);
    if (vasprintf(&text, format, args) >= 0) {
        lg_html_text(out, text);
        free(text);
    }
    va_end(args);
    fprintf(out, "</%.*s>\n", (int)strcspn(tag, " "), tag);
}

void lg_svg_begin(FILE *out, int width, int height, const char *label)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
            "viewBox=\"0 0 %d %d\" font-family=\"system-ui,sans-serif\" font-size=\"12\" "
            "fill=\"#1c2128\" role=\"img\" aria-label=\"",
            width, height, width, height);
    lg_html_text(out, label);
    fputs("\">\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", out);
}

const char *lg_svg_colour(size_t index)
{
    /* Okabe and Ito's palette, with grey for yellow, which is faint on white. */
    static const char *const colours[] = {"#0072b2", "#d55e00", "#009e73", "#767676",
                                          "#cc79a7", "#e69f00", "#56b4e9", "#000000"};

    return colours[index % LG_COUNT(colours)];
}
