/* Finds lugger's own programs and modules, so that an installation can be moved.
 *
 * They all lie in one folder: the top of the build tree, or LIBDIR/lugger once installed. */
#pragma once

#include "core/error.h"

#include <limits.h>

int lg_path_find(const char *name, char path[PATH_MAX], struct lg_error *err);
