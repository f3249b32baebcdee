/* `lugger status`. The tables, the JSON and the metrics all come from one survey. */
#pragma once

#include "core/base.h"
#include "core/error.h"

#include <jansson.h>
#include <stdio.h>

/* survey.c: asks every engine in this network namespace. Gives the document that --json prints.
 * CPU use counts from `previous`, an earlier survey, or from each engine's start if it is NULL. */
int lg_survey(const char *service_socket, const json_t *previous, json_t **survey,
              struct lg_error *err);

/* Any user can pose as an engine, so nothing in a report is taken on trust. These give 0 and "" for
 * what is missing or of another type. */
static inline json_int_t lg_number_in(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline const char *lg_text_in(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

void lg_status_print(const json_t *survey, FILE *out);         /* tables.c */
void lg_status_print_pending(const json_t *survey, FILE *out); /* tables.c */
void lg_status_print_metrics(const json_t *survey, FILE *out); /* metrics.c */
