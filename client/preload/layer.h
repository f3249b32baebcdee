/* Identifies the process's MPI library, and loads the layer that was built for its ABI. */
#pragma once

#include <link.h>

/* The MPI library, as against a profiler in front of it, or nullptr. Loads nothing. Code at
 * `caller` decides between several. */
struct link_map *lg_layer_library(const void *caller);

/* The first call chooses the layer. Returns its wrapper for a function such as "Send" if `native`
 * is the chosen library's own, and else `native`. Any thread. */
void *lg_layer_wrap(const char *name, void *native, const void *caller);
