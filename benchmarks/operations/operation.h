/* One timed step of each MPI operation. All ranks take each step together. */
#pragma once

#include "benchmarks/job.h"

enum size_kind {
    BYTES,          /* Of one message or buffer. */
    BYTES_PER_RANK, /* Each rank has a block of that size in the buffers. */
    ITEMS           /* Messages, threads or objects. */
};

struct operation {
    const char *name;
    void (*step)(void);
    enum size_kind kind;
    void (*open)(void), (*close)(void); /* Untimed, and optional. */
};

/* Each ends with a nameless row. */
extern const struct operation message_operations[], collective_operations[], window_operations[];

/* What the steps work on. */
extern long size;
extern char *out, *in;    /* Filled with small whole doubles, so that any order of sums is exact. */
extern long buffer_bytes; /* Of each of the two. */
extern MPI_Datatype type; /* `count` of these make one block. */
extern int count;
extern int partner; /* On another host, if there is one. */

static inline bool leads(void)
{
    return rank < partner;
}

static inline int doubles(void)
{
    return size / sizeof(double);
}
