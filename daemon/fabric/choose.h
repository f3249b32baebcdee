/* Chooses libfabric's provider and interface, and sets its variables. */
#pragma once

#include "daemon/fabric/fabric.h"

#include <rdma/fabric.h>

/* Gives one entry, for fi_freeinfo(). It must be the process's first use of libfabric. */
int lg_ofi_choose(const struct lg_fabric_request *request, struct fi_info **info,
                  struct lg_error *err);

/* Whether an entry belongs to the core provider `name`, with or without a utility layer. */
bool lg_ofi_is(const struct fi_info *info, const char *name);
