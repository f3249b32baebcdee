/* Joins the ranks' call sites by source line, and estimates what each could save. Times are
 * nanoseconds. */
#pragma once

#include "tools/lugger/advise/load.h"
#include "tools/lugger/advise/memory.h"
#include "tools/lugger/advise/symbols.h"

/* Less slack than this is none: a watchpoint in a virtual machine takes a good part of it. */
#define LG_AT_ONCE_NS (40 * LG_NS_PER_US)

/* The main thing to say of a call site. */
enum lg_verdict {
    LG_VERDICT_OVERLAP,    /* Moving its start or its wait pays. */
    LG_VERDICT_RUN,        /* `lugger run` gains what there is to gain. */
    LG_VERDICT_IMBALANCE,  /* It mostly waits for a partner that is still computing. */
    LG_VERDICT_HELD_UP,    /* It mostly waits for a partner that is in another MPI call. */
    LG_VERDICT_AT_ONCE,    /* Its buffers are in use right before and after it. */
    LG_VERDICT_SHORT,      /* Its calls are too short to be worth hiding. */
    LG_VERDICT_NO_GAIN,    /* It has slack, but too little, or on ranks that others wait for. */
    LG_VERDICT_UNREAD,     /* No watch saw the received data being used. */
    LG_VERDICT_UNMEASURED, /* Some buffer was never watched. */
    LG_VERDICT_POLLING,
    LG_VERDICT_NO_BUFFER,
    LG_VERDICTS
};

struct lg_slack {
    uint64_t ns; /* The least on any rank. */
    uint64_t samples;
    enum lg_use use;
    const struct lg_source *source;
    const char *caller; /* The label of the line that called the source's function, or nullptr. */
};

/* A part of the time that calls were blocked. */
struct lg_split {
    double blocked_ns;
    double transfer_ns;
    double late_ns;   /* With transfer_ns, all of blocked_ns that could be told apart. */
    double queued_ns; /* The part of late_ns that the partner spent in other MPI calls. */
};

/* One MPI function on one line, over all ranks. */
struct lg_finding {
    char *key;
    char function[sizeof("MPI_") + sizeof(((struct lg_profile_site *)0)->function)];
    enum lg_call_kind kind;
    const struct lg_source *source;
    const struct lg_finding
        *start;      /* For a wait: what started its largest operation, or nullptr. */
    size_t position; /* In the ranking, from 0. */

    uint32_t ranks; /* That make the call. */
    uint64_t calls, bytes;
    struct lg_split sum; /* Over those ranks. */
    double local_ns;     /* The part of sum.transfer_ns within a node. */
    double most_blocked_ns;
    uint32_t most_blocked_rank;
    uint32_t latest_rank; /* Causes most of the imbalance, or LG_PROFILE_NONE. */

    bool has_buffer[LG_DIRECTIONS], was_read;
    struct lg_slack slack[LG_SIDES][LG_DIRECTIONS];
    double hidden_ns[LG_SIDES]; /* Over the ranks: what each side's slack would hide. */

    const struct lg_finding
        *heir; /* For a send: the receive that would block instead, or nullptr. */

    /* Of the job's run time: with `lugger run` alone, and with the advice as well. */
    double run_saving_ns, saving_ns;
    enum lg_verdict verdict;

    UT_hash_handle hh;
};

struct lg_rank_analysis {
    struct lg_finding **findings; /* For each of its sites. */
    struct lg_split sum;
};

struct lg_analysis {
    const struct lg_profile *profile;
    char *const *command; /* Up to a nullptr. */
    struct lg_symbols symbols;
    struct lg_finding *table;
    struct lg_finding **ranking; /* By saving, and then by time blocked. */
    size_t count;
    struct lg_rank_analysis *ranks;

    double wall_ns;       /* Of the slowest rank. */
    struct lg_split mean; /* Over all ranks. */
    double run_saving_ns, saving_ns;
};

void lg_analyse(const struct lg_profile *profile, char *const *command,
                struct lg_analysis *analysis);
void lg_analysis_free(struct lg_analysis *analysis);

/* The least slack among a finding's buffers, or nullptr unless all were watched on that side. */
const struct lg_slack *lg_finding_slack(const struct lg_finding *finding, enum lg_side side);

/* For savings.c: one rank's site. */
struct lg_split lg_site_split(const struct lg_profile_site *site);

/* Sets the savings and the verdicts (savings.c). */
void lg_estimate_savings(struct lg_analysis *analysis);
