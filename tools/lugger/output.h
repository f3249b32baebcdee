/* Files that reports are written to. The path "-" is standard output. */
#pragma once

#include "core/error.h"

#include <stdio.h>

/* Fails if `path` could not be written, and changes nothing. For use before long work. */
int lg_output_check(const char *path, struct lg_error *err);

int lg_output_open(const char *path, FILE **out, struct lg_error *err);

/* Reports any lost write. */
int lg_output_close(const char *path, FILE *out, struct lg_error *err);
