#include "daemon/collective/handler.h"
#include "daemon/engine/job.h"
#include "daemon/window/handler.h"

const struct lg_handler *const lg_handlers[LG_RECORD_TYPES] = {
    [LG_RECORD_JOB] = &lg_job_handler,
    [LG_RECORD_WINDOW] = &lg_window_handler,
    [LG_RECORD_COLLECTIVE] = &lg_collective_handler,
};
