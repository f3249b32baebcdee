/* What `lugger run` and the processes below it tell each other.
 *
 * The command sets the variables. Where it stays as the program's parent, the program sends it one
 * datagram for each event. Both sides come from one installation. */
#pragma once

#include "client/notice/tally.h"
#include "core/counters.h"
#include "core/error.h"

#include <stdint.h>

/* "mpi" or "advise": the preload loads lugger-LAYER-ABI.so. */
#define LG_RUN_LAYER "_LUGGER_RUN_LAYER"
/* If set, an MPI without a layer ends the process. */
#define LG_RUN_REQUIRE "_LUGGER_RUN_REQUIRE"
/* The parent's abstract socket, without the leading 0. */
#define LG_RUN_SOCKET "_LUGGER_RUN_SOCKET"

enum lg_notice_type {
    LG_NOTICE_NONE,
    LG_NOTICE_STARTED, /* From each rank: lugger carries the job. */
    LG_NOTICE_NATIVE,  /* From each rank: it does not, for `reason`. */
    LG_NOTICE_TOTALS   /* From the rank that reports, in MPI_Finalize(). */
};

/* Sums over the job. Every field is a uint64_t. */
struct lg_totals {
    uint64_t calls[LG_KIND_COUNT][LG_ROUTE_COUNT];
    uint64_t bytes[LG_KIND_COUNT];
    uint64_t engines;
#define LG_TOTAL_FIELD(name, help) uint64_t name;
    LG_COUNTER_LIST(LG_TOTAL_FIELD)
#undef LG_TOTAL_FIELD
};

struct lg_notice {
    uint32_t type;
    int32_t rank;
    int32_t ranks; /* 0 if not known. */
    char library[128];
    char provider[64];
    char reason[LG_ERROR_BYTES];
    struct lg_totals totals;
};

/* Does nothing if no parent listens. */
void lg_notice_send(const struct lg_notice *notice);

/* Sets notice->library to the name and version in what MPI_Get_library_version() gave. */
void lg_notice_set_library(struct lg_notice *notice, const char *version);

/* Tells the parent and the user that the job runs natively, or exits if lugger is `required`. */
void lg_notice_native(struct lg_notice *notice, const struct lg_error *cause, bool required);
