/* What the service does about a request. */
#pragma once

#include "daemon/service/ledger.h"

#include <sys/socket.h>

/* Reads the request that has arrived on `connection`, and answers it. Never blocks. */
void lg_request_serve(int connection, const struct ucred *caller, const struct lg_settings *config,
                      struct lg_ledger *ledger);
