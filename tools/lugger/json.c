#include "tools/lugger/json.h"

#include "tools/lugger/output.h"
#include "tools/lugger/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

json_t *lg_json_text(const char *text)
{
    char *repaired = lg_utf8_repair(text);
    json_t *string = json_string(repaired);

    free(repaired);
    return string;
}

json_t *lg_json_document(const char *kind, int version)
{
    return json_pack("{ss+ si ss}", "format", "lugger-", kind, "format_version", version,
                     "lugger_version", LG_VERSION);
}

int lg_json_write(const json_t *document, const char *path, struct lg_error *err)
{
    FILE *out;
    int rc;

    if (!document)
        return lg_fail(err, ENOMEM, "out of memory for the JSON report");
    rc = lg_output_open(path, &out, err);
    if (rc < 0)
        return rc;
    json_dumpf(document, out, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
    fputc('\n', out);
    return lg_output_close(path, out, err);
}

static int check_format(const json_t *document, const char *path, const char *kind, int version,
                        struct lg_error *err)
{
    const char *format = json_string_value(json_object_get(document, "format"));
    double found = json_number_value(json_object_get(document, "format_version"));
    char wanted[64];

    snprintf(wanted, sizeof(wanted), "lugger-%s", kind);
    if (!format || strcmp(format, wanted) != 0)
        return lg_fail(err, EPROTO, "%s was not saved by 'lugger %s --json'", path, kind);
    if (found != version)
        return lg_fail(err, EPROTO,
                       "%s has format version %g, and this lugger reads version %d; use the "
                       "release that saved it",
                       path, found, version);
    return 0;
}

/* Some editors put a byte order mark in front. No JSON text starts with its first byte. */
static void skip_byte_order_mark(FILE *in)
{
    int first = getc(in);

    if ((first != 0xef || getc(in) != 0xbb || getc(in) != 0xbf) && !ferror(in))
        ungetc(first, in);
}

int lg_json_read(const char *path, const char *kind, int version, json_t **document,
                 struct lg_error *err)
{
    FILE *in = fopen(path, "re");
    json_error_t syntax;
    json_t *json;
    int rc;

    if (!in)
        return lg_fail(err, EIO, "cannot read %s: %m", path);
    skip_byte_order_mark(in);
    json = json_loadf(in, JSON_REJECT_DUPLICATES, &syntax);
    if (json)
        rc = check_format(json, path, kind, version, err);
    else if (ferror(in))
        rc = lg_fail(err, EIO, "cannot read %s: %m", path);
    else
        rc = lg_fail(err, EPROTO, "%s:%d: %s; expected the UTF-8 output of 'lugger %s --json'",
                     path, syntax.line, lg_text_disarm(syntax.text), kind);
    fclose(in);
    if (rc < 0)
        json_decref(json);
    else
        *document = json;
    return rc;
}
