/* What /proc says about a process. */
#pragma once

#include "core/base.h"

#include <sys/types.h>

struct lg_process {
    char state; /* The kernel's letter: R, S, T, Z... */
    pid_t parent;
    uint64_t cpu_ns;
    uint64_t start_ticks; /* Since boot. */
    uint64_t resident_bytes;
};

/* Sets errno if it returns false: to ESRCH if there is no such process, or it has ended. */
bool lg_process_read(pid_t pid, struct lg_process *process);
