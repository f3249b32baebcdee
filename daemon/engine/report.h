/* The engine's answer to `lugger status`: a JSON document, passed as a memfd so that sending it
 * never waits. */
#pragma once

#include "daemon/engine/door.h"

int lg_report_send(int socket, const struct lg_door_options *options, struct lg_error *err);
