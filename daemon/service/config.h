/* luggerd.conf */
#pragma once

#include "core/settings.h"

/* Changes `config` only on success. An error starts with FILE:LINE. */
int lg_config_read(const char *path, struct lg_settings *config, struct lg_error *err);
