/* Allocation for the report, which has nothing to fall back on. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

static inline void *lg_must(void *allocated)
{
    if (allocated)
        return allocated;
    fputs("lugger advise: out of memory for the report\n", stderr);
    exit(EXIT_FAILURE);
}

#define lg_new(type, count) ((type *)lg_must(calloc((count) ? (count) : 1, sizeof(type))))

#define lg_printed(...)                                                             \
    ({                                                                              \
        char *printed_;                                                             \
        (char *)lg_must(asprintf(&printed_, __VA_ARGS__) < 0 ? nullptr : printed_); \
    })

#define uthash_fatal(message) lg_must(nullptr)
#include <uthash.h>
