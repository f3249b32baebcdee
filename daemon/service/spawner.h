/* How the service starts an engine for a caller.
 *
 * The child executes luggerd again while it is still privileged, and only then becomes the caller.
 * So the engine holds nothing of the service's memory, comes from the release that is installed
 * now, and is at no moment open to its user's debugger. */
#pragma once

#include "core/settings.h"

#include <sys/socket.h>

#define LG_CONTROL_FD 3
#define LG_SPAWN_FLAG "--engine-for-caller"

/* Whether this process can become the caller, and shares the namespaces that matter with it. */
bool lg_spawn_is_possible(const struct ucred *caller);

/* Returns the engine's id. The engine answers the caller on `connection`. */
pid_t lg_spawn(int connection, const char *policy, struct lg_error *err);

/* The child's side, after LG_SPAWN_FLAG: becomes the caller and answers it. */
bool lg_spawn_enter(const char *policy_text, struct lg_settings *policy);
