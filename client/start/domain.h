/* One engine cannot feed a fast fabric from a large node, so each NUMA domain gets its own. */
#pragma once

#include "core/settings.h"

/* 1 + the NUMA domain that this process is bound within, if the job may use RDMA. Else 0. */
uint32_t lg_engine_domain(const struct lg_settings *settings);
