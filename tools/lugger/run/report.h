/* Turns the last notice from the program into the output of --stats and --summary. */
#pragma once

#include "client/notice/notice.h"

#include <stdio.h>

int lg_report_write_stats(const struct lg_notice *notice, const char *path, struct lg_error *err);

void lg_report_print_summary(const struct lg_notice *notice, FILE *out);
