/* The engine as a process. */
#pragma once

#include "core/settings.h"

/* Serves one job, and returns the exit status. The node's lowest rank holds the other end of
 * `control_fd`. `policy` overrides the job's settings. It is nullptr if the job has started this
 * process, which then forks so as not to be a rank's child. */
int lg_engine_main(int control_fd, const struct lg_settings *policy);
