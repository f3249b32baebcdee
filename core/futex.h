/* Sleeping on a word of the segment. */
#pragma once

#include "core/base.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LG_FUTEX_ANY FUTEX_BITSET_MATCH_ANY

/* Returns at once unless `word` holds `seen`, and may return early. */
static inline void lg_futex_wait(_Atomic uint32_t *word, uint32_t seen, uint32_t bits,
                                 uint64_t deadline_ns)
{
    struct timespec until = lg_timespec(deadline_ns);

    syscall(SYS_futex, word, FUTEX_WAIT_BITSET, seen, &until, nullptr, bits);
}

/* Wakes up to `count` of those who wait with one of `bits`. */
static inline void lg_futex_wake(_Atomic uint32_t *word, int count, uint32_t bits)
{
    syscall(SYS_futex, word, FUTEX_WAKE_BITSET, count, nullptr, nullptr, bits);
}
