/* The JSON documents that the commands write and read. */
#pragma once

#include "core/error.h"

#include <jansson.h>

/* A string from text of any origin. json_string() refuses what is not UTF-8. */
json_t *lg_json_text(const char *text);

/* These take any JSON, and give 0 and "" for what is missing or of another type. */
static inline json_int_t lg_number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline const char *lg_text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

/* {"format": "lugger-KIND", "format_version": version, "lugger_version": ...} */
json_t *lg_json_document(const char *kind, int version);

/* The path "-" is standard output. */
int lg_json_write(const json_t *document, const char *path, struct lg_error *err);

/* Reads a file that began as lg_json_document(kind, version). */
int lg_json_read(const char *path, const char *kind, int version, json_t **document,
                 struct lg_error *err);
