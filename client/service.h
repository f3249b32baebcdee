/* Asks the node service for an engine, or for the policy of one that the job starts. */
#pragma once

#include "core/settings.h"

/* Puts the administrator's settings into `settings`. *control_fd then leads to an engine that the
 * service started, or is -1 if the job has to start one. Only a refusal is an error: a job does
 * not depend on the service. */
int lg_service_get_engine(struct lg_settings *settings, int *control_fd, struct lg_error *err);
