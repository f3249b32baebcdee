/* The one export of lugger-fabric.so. */
#pragma once

#include "daemon/fabric/fabric.h"

__attribute__((visibility("default"))) int lg_ofi_open(const struct lg_fabric_request *request,
                                                       struct lg_fabric **fabric,
                                                       struct lg_error *err);
