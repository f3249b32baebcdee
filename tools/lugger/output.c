#include "tools/lugger/output.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0;
}

static int cannot_write(const char *path, struct lg_error *err)
{
    return lg_fail(err, EIO, "cannot write %s: %m", is_stdout(path) ? "standard output" : path);
}

int lg_output_check(const char *path, struct lg_error *err)
{
    char folder[PATH_MAX];
    struct stat file;

    if (is_stdout(path))
        return 0;
    if (stat(path, &file) == 0) {
        errno = EISDIR;
        return S_ISDIR(file.st_mode) || access(path, W_OK) ? cannot_write(path, err) : 0;
    }
    if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/')
        return cannot_write(path, err);
    snprintf(folder, sizeof(folder), "%s", path);
    return access(dirname(folder), W_OK | X_OK) ? cannot_write(path, err) : 0;
}

int lg_output_open(const char *path, FILE **out, struct lg_error *err)
{
    FILE *file = is_stdout(path) ? stdout : fopen(path, "we");

    if (!file)
        return cannot_write(path, err);
    *out = file;
    return 0;
}

int lg_output_close(const char *path, FILE *out, struct lg_error *err)
{
    bool failed = ferror(out);

    failed |= (out == stdout ? fflush(out) : fclose(out)) != 0;
    return failed ? cannot_write(path, err) : 0;
}

/* The length of the character that starts at `text`, or 0 if Jansson knows none. */
static size_t character_bytes(const char *text)
{
    if ((unsigned char)*text < 0x80)
        return 1;
    for (size_t bytes = 2; bytes <= strnlen(text, 4); bytes++) {
        json_t *character = json_stringn(text, bytes);

        if (character) {
            json_decref(character);
            return bytes;
        }
    }
    return 0;
}

char *lg_utf8_repair(const char *text)
{
    char *copy = strdup(text);

    for (char *at = copy; at && *at;) {
        size_t bytes = character_bytes(at);

        if (bytes)
            at += bytes;
        else
            *at++ = '?';
    }
    return copy;
}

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

    if (first != 0xef || getc(in) != 0xbb || getc(in) != 0xbf)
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
                     path, syntax.line, syntax.text, kind);
    fclose(in);
    if (rc < 0)
        json_decref(json);
    else
        *document = json;
    return rc;
}
