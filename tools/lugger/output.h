/* Files that reports are written to, and JSON documents. The path "-" is standard output. */
#pragma once

#include "core/error.h"

#include <jansson.h>
#include <stdio.h>

/* Fails if `path` could not be written, and changes nothing. For use before long work. */
int lg_output_check(const char *path, struct lg_error *err);

int lg_output_open(const char *path, FILE **out, struct lg_error *err);
int lg_output_close(const char *path, FILE *out,
                    struct lg_error *err); /* Reports any lost write. */

/* A copy of `text`, to be freed, with '?' for each byte that is not part of a UTF-8 character. */
char *lg_utf8_repair(const char *text);

/* A string from text of any origin. json_string() refuses what is not UTF-8. */
json_t *lg_json_text(const char *text);

/* {"format": "lugger-KIND", "format_version": version, "lugger_version": ...} */
json_t *lg_json_document(const char *kind, int version);

int lg_json_write(const json_t *document, const char *path, struct lg_error *err);

/* Reads a file that began as lg_json_document(kind, version). */
int lg_json_read(const char *path, const char *kind, int version, json_t **document,
                 struct lg_error *err);
