/* Access to a rank's memory, by the rank itself or by its engine. */
#pragma once

#include "core/layout.h"

#include <sys/types.h>

enum lg_way {
    LG_WAY_SELF,    /* It is this process's memory. */
    LG_WAY_SYSCALL, /* process_vm_readv and process_vm_writev */
    LG_WAY_PROCFS   /* The rank's /proc/self/mem */
};

struct lg_memory {
    struct lg_heap *heap;  /* Our mapping of the segment. */
    uint64_t heap_address; /* The rank's. Buffers in there need no system call. */
    enum lg_way way;
    pid_t pid;
    int fd;
};

/* Our pointer to a range of the rank's memory, or nullptr if only a system call reaches it. */
void *lg_memory_map(const struct lg_memory *memory, uint64_t address, uint64_t bytes);

/* Copy packed bytes from `offset` on. A bad buffer gives -EFAULT, and a dead rank -ESRCH. */
int lg_memory_read(const struct lg_memory *memory, const struct lg_buffer *buffer, uint64_t offset,
                   void *out, size_t bytes);
int lg_memory_write(const struct lg_memory *memory, const struct lg_buffer *buffer, uint64_t offset,
                    const void *in, size_t bytes);

/* Whether writing the buffer would cost a system call's work for every few bytes. */
bool lg_memory_is_slow(const struct lg_memory *memory, const struct lg_buffer *buffer);
