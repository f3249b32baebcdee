/* The engine's part in collectives. */
#pragma once

#include "daemon/engine/engine.h"

extern const struct lg_handler lg_collective_handler;
