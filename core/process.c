#include "core/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* As proc(5) numbers them. */
enum {
    STATE = 3,
    PARENT = 4,
    USER_TICKS = 14,
    SYSTEM_TICKS = 15,
    START_TICKS = 22,
    RESIDENT_PAGES = 24
};

bool lg_process_read(pid_t pid, struct lg_process *process)
{
    uint64_t fields[RESIDENT_PAGES + 1];
    char text[1024], *next;
    FILE *file;

    snprintf(text, sizeof(text), "/proc/%d/stat", pid);
    file = fopen(text, "re");
    if (!file) {
        errno = errno == ENOENT ? ESRCH : errno;
        return false;
    }
    text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
    fclose(file);
    next = strrchr(text, ')'); /* The name before it may hold anything. */
    if (!next || strlen(next) < 4 || next[2] == 'Z') {
        errno = ESRCH;
        return false;
    }
    process->state = next[2];
    next += 3;
    for (size_t i = STATE + 1; i < LG_COUNT(fields); i++)
        fields[i] = strtoull(next, &next, 10);
    process->parent = (pid_t)fields[PARENT];
    process->cpu_ns = (fields[USER_TICKS] + fields[SYSTEM_TICKS]) *
                      (LG_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
    process->start_ticks = fields[START_TICKS];
    process->resident_bytes = fields[RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE);
    return true;
}
