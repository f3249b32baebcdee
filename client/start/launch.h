/* Gets an engine for the node: from the service if there is one, or else by starting it. */
#pragma once

#include "core/settings.h"

/* *control_fd then leads to the engine. `settings` takes on the administrator's. */
int lg_launch_engine(struct lg_settings *settings, int *control_fd, struct lg_error *err);

/* Starts the engine that this rank will probably ask for, so that it loads libfabric while the
 * native MPI starts. It is only a guess: lg_launch_forget() ends one that nobody took. */
void lg_launch_ahead(void);
void lg_launch_forget(void);
