/* `lugger status`. The tables, the JSON and the metrics all come from one survey.
 *
 * Any user can pose as an engine, so nothing in a report is taken on trust. */
#pragma once

#include "core/base.h"
#include "core/error.h"
#include "tools/lugger/json.h"

#include <stdio.h>

/* survey.c: asks every engine in this network namespace. Gives the document that --json prints.
 * CPU use counts from `previous`, an earlier survey, or from each engine's start if it is nullptr.
 */
int lg_survey(const char *service_socket, const json_t *previous, json_t **survey,
              struct lg_error *err);

void lg_status_print(const json_t *survey, FILE *out);         /* tables.c */
void lg_status_print_pending(const json_t *survey, FILE *out); /* tables.c */
void lg_status_print_metrics(const json_t *survey, FILE *out); /* metrics.c */
