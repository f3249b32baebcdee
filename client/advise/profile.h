/* What the profiler hands to `lugger advise` when the job ends. Both come from one installation.
 *
 * The file is an lg_profile_job, and for each rank an lg_profile_rank and then its sites, its
 * events, and its names behind their length as a uint32_t. Times count from the start of the job,
 * on rank 0's clock. */
#pragma once

#include "core/base.h"
#include "core/error.h"

#define LG_PROFILE_PATH "_LUGGER_ADVISE_PROFILE" /* The file that rank 0 writes. */
#define LG_PROFILE_MAGIC UINT64_C(0x316573697664616c)
#define LG_PROFILE_BUCKETS 256
#define LG_PROFILE_TRACED_RANKS 64 /* Later ranks have buckets, but no events. */
#define LG_PROFILE_NONE UINT32_MAX

enum lg_call_kind {
    LG_CALL_SEND,       /* Blocking, and `lugger run` may let it return early. */
    LG_CALL_FIXED_SEND, /* MPI_Ssend and MPI_Bsend. */
    LG_CALL_RECEIVE,
    LG_CALL_MATCHED,  /* MPI_Mrecv, whose partner has always arrived. */
    LG_CALL_EXCHANGE, /* MPI_Sendrecv */
    LG_CALL_PROBE,
    LG_CALL_START, /* Nonblocking. */
    LG_CALL_WAIT,
    LG_CALL_POLL, /* A test, or a nonblocking probe. */
    LG_CALL_COLLECTIVE,
    LG_CALL_BARRIER,
    LG_CALL_ONE_SIDED, /* A put, get or atomic operation. */
    LG_CALL_PASSIVE,   /* A lock, unlock or flush. */
    LG_CALL_OTHER,
    LG_CALL_KINDS
};

/* The timeline's coarser classes. */
enum lg_call_class {
    LG_CLASS_MESSAGES,
    LG_CLASS_COLLECTIVES,
    LG_CLASS_OTHER,
    LG_CLASSES
};

static inline enum lg_call_class lg_call_class(enum lg_call_kind kind)
{
    if (kind <= LG_CALL_POLL)
        return LG_CLASS_MESSAGES;
    return kind <= LG_CALL_BARRIER ? LG_CLASS_COLLECTIVES : LG_CLASS_OTHER;
}

enum lg_direction {
    LG_OUTGOING, /* MPI only reads the buffer, so only a write conflicts with it. */
    LG_INCOMING,
    LG_DIRECTIONS
};

enum lg_side {
    LG_BEFORE,
    LG_AFTER,
    LG_SIDES
};

/* What bounds a slack. */
enum lg_use {
    LG_USE_CODE,    /* An instruction of the program, or a system call that it made. */
    LG_USE_MPI,     /* Another MPI call on the same memory. */
    LG_USE_IO,      /* Perhaps a system call: the kernel could not be watched, and moved data. */
    LG_USE_THREAD,  /* Perhaps a thread that was too new to be watched. */
    LG_USE_NOT_YET, /* The end of the watch. The slack is a lower bound. */
    LG_USES
};

/* Whether one sample of slack replaces another. A use that was seen beats a watch that ran out. */
static inline bool lg_slack_is_nearer(enum lg_use use, uint64_t ns, enum lg_use other_use,
                                      uint64_t other_ns)
{
    if ((use == LG_USE_NOT_YET) != (other_use == LG_USE_NOT_YET))
        return other_use == LG_USE_NOT_YET;
    return use == LG_USE_NOT_YET ? ns > other_ns : ns < other_ns;
}

/* One step of Boyer and Moore's majority vote, weighted. `lead` starts as 0. */
static inline void lg_vote(uint32_t *leader, double *lead, uint32_t rank, double weight)
{
    *lead += rank == *leader ? weight : -weight;
    if (*lead < 0) {
        *leader = rank;
        *lead = -*lead;
    }
}

struct lg_profile_place {
    uint64_t offset; /* The address in the object's file, within the instruction. */
    uint32_t object; /* Where its path starts in the rank's names, or LG_PROFILE_NONE. */
};

/* Computing time between a call and the nearest use of its buffer: the least of the samples. */
struct lg_profile_slack {
    uint64_t ns;
    uint64_t pool_ns; /* Over the whole run, for all calls that would hide behind it. */
    uint32_t gap;     /* The site that most of that computation follows, or LG_PROFILE_NONE. */
    uint32_t samples;
    uint32_t use; /* enum lg_use */
    struct lg_profile_place place;
    struct lg_profile_place caller; /* Of the function that holds `place`, if it has an object. */
};

/* Sums over the sampled calls whose partners were found. */
struct lg_profile_meetings {
    uint64_t calls, bytes;
    uint64_t transfer_ns;
    uint64_t longest_transfer_ns;
    uint64_t late_ns;   /* Before the last partner arrived. */
    uint64_t queued_ns; /* The part of late_ns that the partner spent in other MPI calls. */
    uint64_t early_ns;  /* The part of transfer_ns that could have passed before the call. */
    uint64_t lead_ns;   /* How much sooner all partners could have started. */
    uint64_t local_ns;  /* The part of transfer_ns with a partner on the same node. */
    uint32_t latest;    /* The rank that is waited for most, or LG_PROFILE_NONE. */
};

struct lg_profile_site {
    char function[32]; /* Without "MPI_". */
    uint32_t kind;     /* enum lg_call_kind */
    uint32_t start;    /* For a wait: the site that started its largest operation. */
    struct lg_profile_place place;
    uint64_t calls, bytes, blocked_ns;
    uint64_t following_ns; /* Computing time between its calls and the next MPI call. */
    uint64_t covered_ns;   /* For a wait: blocked time that the time since the start would cover. */
    uint32_t buffers[LG_DIRECTIONS]; /* The most in one call. */
    uint32_t was_read;               /* A watch saw received data being used. */
    struct lg_profile_slack slack[LG_SIDES][LG_DIRECTIONS];
    struct lg_profile_meetings meetings;
};

struct lg_profile_event {
    uint64_t begin_ns, end_ns, bytes;
    uint32_t site;
    uint32_t calls; /* Polls in a row make one event. */
};

struct lg_profile_rank {
    char host[64];
    char watch_problem[LG_ERROR_BYTES]; /* Why slack could not be measured, or "". */
    uint32_t sites, events;
    uint32_t window_event; /* Events from here on belong to a later stretch than those before. */
    uint32_t sees_kernel;  /* Watchpoints also caught system calls. */
    uint64_t start_ns;
    uint64_t wall_ns; /* Without the time that MPI_Pcontrol() left out. */
    uint64_t span_ns; /* With it. */
    uint64_t bucket_ns;
    float buckets[LG_PROFILE_BUCKETS][LG_CLASSES]; /* The share of each bucket's time. */
};

struct lg_profile_job {
    uint64_t magic;
    uint32_t ranks;
    char library[128];
};
