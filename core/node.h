/* A node's shared segment, and each process's view of it.
 *
 * A "node" is one engine and the ranks that it serves. The segment is one sparse memfd: this
 * header, the state of each rank, the job's placement and then the heap. */
#pragma once

#include "core/counters.h"
#include "core/match.h"
#include "core/memory.h"
#include "core/ring.h"

#define LG_ADDRESS_BYTES 64
#define LG_HOST_BYTES 32
#define LG_LOCAL_MOST 4096       /* Ranks for one engine. */
#define LG_RANKS_MOST (1U << 24) /* In a job. */

struct lg_place {
    uint32_t node;
    uint32_t local; /* The rank's number within its node, in the order of the job's ranks. */
};

/* Where a node's engine is. */
struct lg_site {
    uint8_t address[LG_ADDRESS_BYTES]; /* On the fabric. */
    char host[LG_HOST_BYTES];          /* For messages. It may lack its terminator. */
};

/* For a message: LG_NODE_FORMAT takes LG_NODE_NAME(node, index). */
#define LG_NODE_FORMAT "node %u (%.*s)"
#define LG_NODE_NAME(node, index) (index), LG_HOST_BYTES, (node)->sites[index].host

/* The parts of lg_rank_state.waiters. */
#define LG_POLLER UINT64_C(1)
#define LG_SLEEPER (UINT64_C(1) << 20)
#define LG_VISIT (UINT64_C(1) << 40) /* Counts waits and polls. */

struct lg_rank_state {
    /* Rarely written, so that each sender can afford to read it. */
    alignas(2 * LG_LINE) _Atomic uint32_t asleep; /* Threads wait, but none of them polls. */
    _Atomic uint32_t bell;                        /* The futex that they sleep on. */
    _Atomic uint32_t urgent;     /* The inbox holds something that must not wait for the rank. */
    _Atomic uint32_t blocked;    /* The engine leaves the outbox alone until the wire catches up. */
    _Atomic uint32_t dozing;     /* A hint: pollers that have idled since anything happened. */
    _Atomic uint32_t finalizing; /* For `lugger status`. */
    uint32_t id;                 /* Its rank in the job. */
    _Atomic lg_ref windows;      /* See core/window/part.h. */
    _Atomic uint32_t misses_chores; /* See core/window/chore.h, */
    struct lg_stack chores;         /* for this too. */

    /* The rank's threads write these. */
    alignas(2 * LG_LINE) _Atomic uint64_t waiters;
    _Atomic uint64_t next_id;        /* Of a message in pieces. */
    struct lg_stack requests, lines; /* Unused ones, kept where no other rank competes. */

    alignas(2 * LG_LINE) _Atomic uint32_t token; /* See core/token.h. It guards what follows. */
    _Atomic lg_ref deferred;  /* Matched data that only the rank can store quickly. */
    lg_ref spare;             /* A block for the next short unexpected message, or 0. */
    struct lg_table streams;  /* Unfinished sends, by id. */
    struct lg_table arrivals; /* Unfinished messages, by sender and id. */
    struct lg_matcher matcher;
    lg_ref first_in_line, last_in_line; /* Sends that wait for a pass. See core/send.c. */
    uint32_t passes;
    _Atomic uint64_t messages_received;

    struct lg_ring inbox;  /* The holder of the token consumes it. */
    struct lg_ring outbox; /* The engine consumes it. */
};

enum lg_engine_state {
    LG_ENGINE_AWAKE,
    LG_ENGINE_NAPPING, /* Due back within some 50 us. */
    LG_ENGINE_ASLEEP
};

enum lg_phase {
    LG_PHASE_STARTING,
    LG_PHASE_RUNNING, /* The engine has heard from its neighbours. */
    LG_PHASE_STOPPED  /* The job has ended or failed, and the engine touches no rank any more. */
};

struct lg_node_shape {
    uint32_t magic, version;
    uint32_t index, nodes; /* This node, of how many. */
    uint32_t local_count, job_size;
    uint64_t bytes;
};

struct lg_segment {
    struct lg_heap heap;
    struct lg_node_shape shape;

    alignas(2 * LG_LINE) _Atomic uint32_t failed;
    _Atomic uint32_t phase;
    _Atomic bool engine_has_core;
    _Atomic uint64_t budget_bytes;

    alignas(2 * LG_LINE) _Atomic uint32_t engine_state;
    _Atomic uint64_t wanted_ns;   /* When a rank first rang for an engine that has yielded, or 0. */
    _Atomic uint32_t handed_over; /* A rank has left work to the engine and goes on to compute. */

    alignas(2 * LG_LINE) _Atomic uint64_t held_bytes; /* In blocks. */

    alignas(2 * LG_LINE) struct lg_counters counters;
    _Atomic uint32_t failing; /* Whoever sets it writes `failure`. */
    struct lg_error failure;

    _Atomic uint64_t rank_cpus[16];    /* Bits: where any rank could run when it attached. */
    _Atomic lg_ref forming_teams[256]; /* See core/collective/roster.c. */

    struct lg_rank_state ranks[];
};

/* Private to a process, and constant once it is open. */
struct lg_node {
    struct lg_heap *heap;
    struct lg_segment *segment;
    struct lg_node_shape shape;
    const struct lg_place *places; /* By rank of the job. */
    const uint32_t *leaders;       /* By node: its lowest rank. */
    _Atomic uint8_t *pressed;      /* By node: whether it is over its budget. */
    struct lg_site *sites;         /* By node. */
    int doorbell;                  /* The engine's eventfd; -1 in the engine itself. */
};

/* A process's handle on a rank of its node: its own, or in the engine, any. */
struct lg_rank {
    struct lg_node *node;
    struct lg_rank_state *state;
    uint32_t id;
    struct lg_memory memory;
};

/* Making and opening (node.c). */

/* Returns the sealed memfd of a new segment for node `index`, with at most `bytes` of room. */
int lg_node_create(const struct lg_place *places, uint32_t job_size, uint32_t index, uint64_t bytes,
                   uint64_t budget_bytes, struct lg_error *err);
int lg_node_open(struct lg_node *node, int fd, struct lg_error *err);
void lg_node_close(struct lg_node *node);

/* A handle that reaches the rank's memory as this process's own. */
struct lg_rank lg_node_rank(struct lg_node *node, uint32_t local);

/* Each rank calls the first as it attaches. Once the job has started, the second tells all of them
 * alike how many share a CPU, rounded up. */
void lg_node_note_cpus(struct lg_node *node);
uint32_t lg_node_ranks_per_cpu(const struct lg_node *node);

static inline bool lg_node_is_crowded(const struct lg_node *node)
{
    return lg_node_ranks_per_cpu(node) > 1;
}

static inline bool lg_node_has(const struct lg_node *node, uint32_t rank)
{
    return node->places[rank].node == node->shape.index;
}

/* For a rank of this node. */
static inline struct lg_rank_state *lg_node_state(const struct lg_node *node, uint32_t rank)
{
    return &node->segment->ranks[node->places[rank].local];
}

/* One cache line, to be pushed on `lines` after use, or 0 if the heap is used up. */
static inline lg_ref lg_rank_new_line(struct lg_rank *rank)
{
    return lg_stack_pop(rank->node->heap, &rank->state->lines)
               ?: lg_heap_alloc(rank->node->heap, LG_LINE);
}

static inline bool lg_node_is_engine(const struct lg_node *node)
{
    return node->doorbell < 0;
}

/* Waking and failing (wake.c). Any process may call these, after it has published the change. */

/* Has the rank's waiting threads evaluate their conditions. Cheap unless they sleep. */
void lg_node_wake(struct lg_rank_state *state);
static inline void lg_rank_wake(struct lg_rank *rank)
{
    lg_node_wake(rank->state);
}

/* Wakes the rank for a new record in its inbox, and notes if that must not wait for it. */
void lg_node_alert(struct lg_node *node, struct lg_rank_state *state, bool urgent);

/* Wakes the engine if the rank is away from something urgent. A sender does so only if the engine
 * has a core of its own. Otherwise it is left to whoever comes to wait for the rank. */
void lg_node_call_stand_in(struct lg_node *node, struct lg_rank_state *state);

/* Wakes the engine. With `now` false, one that is due back soon may nap on. */
void lg_node_ring(struct lg_node *node, bool now);

static inline bool lg_rank_is_waiting(const struct lg_rank_state *state)
{
    return lg_load(&state->waiters) % LG_VISIT;
}

static inline uint64_t lg_pollers_of(uint64_t waiters)
{
    return waiters % LG_SLEEPER;
}

/* A hint that every rank waits, and has seen all that has happened. */
bool lg_node_dozes(const struct lg_node *node);

/* Whether a message holds LG_NODE_FORMAT. */
bool lg_names_a_node(const char *text);

/* Fails the job. The first cause stands, and gains this node's name if it has none. Returns
 * -ECONNABORTED. */
int lg_node_fail(struct lg_node *node, const struct lg_error *cause);

static inline bool lg_node_failed(const struct lg_node *node)
{
    /* N2, pairs with N1: `failure` is complete. */
    return atomic_load_explicit(&node->segment->failed, memory_order_acquire);
}
