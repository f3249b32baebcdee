/* The engine's part in one-sided operations.
 *
 * An order that cannot be carried out yet is parked, with all that its origin sends to the same
 * part after it. Nothing else waits for it. */
#pragma once

#include "daemon/engine/engine.h"

extern const struct lg_handler lg_window_handler;
