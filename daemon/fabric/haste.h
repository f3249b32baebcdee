/* Spares an engine the parts of libfabric's start that it has no use for. */
#pragma once

/* Loads the fabric's module, before the process has other threads. lg_fabric_open() reports a
 * failure. */
void lg_fabric_load_in_haste(void);
