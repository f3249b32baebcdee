/* The node service: the only privileged code. It reads no ring and no network. */
#pragma once

#include "core/settings.h"

/* The node's own, wherever lugger is installed: a prefix is often shared between nodes. */
#define LG_CONFIG_PATH "/etc/lugger/luggerd.conf"

struct lg_service_options {
    const char *config_path; /* nullptr: the installed file, which may be missing. */
    const char *socket_path; /* Unless systemd passes a socket. */
};

int lg_service_read_config(const struct lg_service_options *options, struct lg_settings *config,
                           struct lg_error *err);

/* Serves until SIGTERM or SIGINT. */
int lg_service_run(const struct lg_service_options *options, struct lg_error *err);
