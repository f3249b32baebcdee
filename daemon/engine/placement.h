/* Chooses the CPUs that the engine runs on. */
#pragma once

#include "core/node.h"
#include "core/settings.h"

struct lg_fabric;

/* Moves to the reserved CPUs, if there are any. */
int lg_placement_begin(const struct lg_settings *settings, struct lg_error *err);

/* Once all ranks have attached; `memory.pid` names each. `fabric` may be nullptr. Returns true if
 * the engine has a core to itself. */
bool lg_placement_apply(const struct lg_settings *settings, const struct lg_rank *ranks,
                        uint32_t count, const struct lg_fabric *fabric);
