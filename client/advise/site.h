/* Call sites, and all that a rank keeps for each. A site lives until the process ends. */
#pragma once

#include "client/advise/hash.h"
#include "client/advise/profile.h"
#include "client/advise/watchpoint.h"

/* The longest of the last dozen or so values that were taken while no watchpoint was set. */
struct lg_usual {
    uint64_t longest_ns[2];
    uint64_t count;
    uint64_t early_count, early_ns, early_excess_ns; /* Watched values from before the first. */
};

static inline uint64_t lg_usual_ns(const struct lg_usual *usual)
{
    return lg_max(usual->longest_ns[0], usual->longest_ns[1]);
}

/* The computation between two MPI calls. */
struct lg_gap {
    struct lg_site *after; /* The site of the call before it, or nullptr. */
    uint64_t ns, end_ns;
};

/* The sample that gave the least slack. */
struct lg_least_slack {
    uint64_t ns;
    uint32_t samples;
    enum lg_use use;
    struct lg_site *gap; /* Most of the slack lies in the gap after a call of this site, */
    double gap_share;    /* and is this many times that gap's length. */
    struct lg_snapshot *where;
};

struct lg_site {
    struct lg_site_key {
        uint64_t address; /* Where the call returns to. */
        const char *function;
    } key;
    enum lg_call_kind kind;
    uint32_t index;       /* In the profile. */
    bool is_binding;      /* The address lies in the MPI library, so the site is further up. */
    uint32_t caller_word; /* For a binding: where on the stack its caller was last found. */
    uint64_t calls, bytes, blocked_ns, following_ns, covered_ns;
    uint64_t first_ns, latest_bytes;
    struct lg_site *start; /* For a wait: what started its largest operation, */
    uint64_t start_bytes;  /* and that operation's size. */
    uint32_t buffers[LG_DIRECTIONS];

    struct lg_site_watching { /* slack.c */
        struct lg_usual gap, call;
        uint32_t watches[LG_DIRECTIONS];
        uint64_t next_call; /* No watch before `calls` has got here. */
        bool was_read, has_holes;
        struct lg_least_slack least[LG_SIDES][LG_DIRECTIONS];
    } watching;

    struct lg_site_meetings { /* meeting.c */
        struct lg_meeting *at;
        uint32_t count, room;
        uint32_t level; /* One meeting in 2^level is kept. */
        struct lg_profile_meetings sums;
    } meetings;

    UT_hash_handle hh;
};

/* `frame` is the stack pointer of the wrapper's caller. `function` must be a literal that one
 * wrapper always passes. Returns nullptr for lack of memory. */
struct lg_site *lg_site_find(uint64_t address, const uint64_t *frame, const char *function,
                             enum lg_call_kind kind);

/* Walks the sites in the order of their indices. Start with nullptr; it ends with nullptr. */
struct lg_site *lg_site_next(const struct lg_site *previous);
uint32_t lg_site_count(void);

static inline uint32_t lg_site_index(const struct lg_site *site)
{
    return site ? site->index : LG_PROFILE_NONE;
}
