/* The steps that one node takes for one slice.
 *
 * A schedule depends only on its plan, so a reduction's order never depends on timing. Every
 * element of a result is either computed on one node, or from the same operands in the same order
 * on all. docs/collectives.md names the algorithms. */
#pragma once

#include "core/collective/slice.h"

struct lg_plan {
    struct lg_slice_shape shape;
    struct lg_spread spread;
    uint32_t node, root_node;
    uint64_t index;        /* Of the slice within its call. */
    const uint32_t *first; /* As in struct lg_team. */
    const uint64_t *edges; /* If the parts vary: where each node's begin. */
};

enum lg_action {
    LG_STEP_SEND,
    LG_STEP_STORE,   /* Receive, and so do the next two: */
    LG_STEP_PREPEND, /* data = theirs op data */
    LG_STEP_APPEND,  /* data = data op theirs */
    LG_STEP_PUBLISH  /* The data is the node's result. Later steps only read it. */
};

/* A send and its receive have the same round and length, and no other step between the two nodes
 * in that direction has that round. */
struct lg_step {
    uint16_t action, round;
    uint32_t peer;
    uint64_t offset, bytes; /* A range that passes the end of the data goes on at its start. */
};

#define LG_STEPS_MOST 132 /* Four for each bit of a node number, and a few. */

struct lg_schedule {
    uint32_t count;
    struct lg_step steps[LG_STEPS_MOST];
};

/* For two or more nodes. Returns false if the plan's sizes contradict each other. */
bool lg_schedule_build(struct lg_schedule *schedule, const struct lg_plan *plan);
