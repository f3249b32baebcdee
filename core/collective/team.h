/* A communicator's members on one node, who take part in its collectives as one.
 *
 * The slices of all its calls form one numbered sequence, and pass through a ring of slots. That
 * bounds how far members run ahead, and leaves its oldest call able to run whatever other teams
 * hold.
 *
 * Members are listed node by node, and within a node by rank. A member's "position" is its index in
 * that list, and its "seat" the index among its own node's. Node numbers count within the team. */
#pragma once

#include "core/collective/call.h"
#include "core/node.h"

#define LG_TEAM_SLOTS 32

struct lg_team_shape {
    uint64_t id; /* The same on all nodes. */
    struct lg_spread spread;
    uint32_t node, locals;
    uint32_t shuffled; /* Whether positions differ from ranks. */
};

/* The first member to need it makes this. The engine frees it once all have closed the team. */
struct lg_team_state {
    struct lg_team_shape shape;
    lg_ref next;     /* In its list of the segment's `forming_teams`, whose lock guards both. */
    uint32_t joined; /* It leaves that list when all members have. */

    /* Who wants to hear of a free slot. */
    alignas(LG_LINE) _Atomic uint32_t starved; /* Ranks that wait for one. */
    _Atomic uint32_t served;                   /* The engine has tasks of this team. */

    /* The high half counts the slices that have passed through. The low half is the present one. */
    alignas(LG_LINE) _Atomic uint64_t slots[LG_TEAM_SLOTS];

    uint32_t tables[]; /* Those of struct lg_team, in that order. Constant. */
};

/* A process's view of a team. */
struct lg_team {
    struct lg_node *node;
    struct lg_heap *heap;
    struct lg_team_state *state;
    struct lg_team_shape shape;
    const uint32_t *first;  /* By node, and one more: its first position. */
    const uint32_t *gates;  /* By node: a member there, as a rank of the job. */
    const uint32_t *locals; /* By seat: the rank of the job. */
    const uint32_t *order; /* By position: the rank in the communicator. nullptr unless shuffled. */

    /* Has the engine run the schedule of a slice. Returns 0 or a negative errno value. */
    int (*call_engine)(struct lg_team *team, lg_ref slice);
};

static inline uint32_t lg_team_rank_at(const struct lg_team *team, uint64_t position)
{
    return team->order ? team->order[position] : (uint32_t)position;
}

static inline uint32_t lg_team_rank_at_seat(const struct lg_team *team, uint32_t seat)
{
    return lg_team_rank_at(team, team->first[team->shape.node] + seat);
}

/* The ring. Only a member that has yet to join slice `number` may ask about it. */

static inline bool lg_team_admits(const struct lg_team *team, uint64_t number)
{
    /* C9 and C10, pair with C8 */
    return atomic_load(&team->state->slots[number % LG_TEAM_SLOTS]) >> 32 ==
           (uint32_t)(number / LG_TEAM_SLOTS);
}

/* Once it is admitted: the slice, or 0 if nobody has opened it. */
static inline lg_ref lg_team_slice(const struct lg_team *team, uint64_t number)
{
    /* C7, pairs with C6 */
    return (lg_ref)atomic_load_explicit(&team->state->slots[number % LG_TEAM_SLOTS],
                                        memory_order_acquire);
}

/* Returns what the slot holds now: `slice`, unless another member was quicker. */
lg_ref lg_team_offer_slice(struct lg_team *team, uint64_t number, lg_ref slice);
void lg_team_free_slot(struct lg_team *team, uint64_t number);

/* Wakes the members, and the engine if it works for one, after a change that they may wait for. */
void lg_team_signal(struct lg_team *team);

/* Call these before looking at what one is going to wait for. */
void lg_team_count_starved(struct lg_team *team, int change);
void lg_team_set_served(struct lg_team *team, bool served);

/* Making and opening (roster.c). */

/* For a member. `members` is as in struct lg_comm. It waits for no other member's call. */
int lg_team_join(struct lg_team *team, struct lg_node *node, uint64_t context,
                 const uint32_t *members, uint32_t size, struct lg_error *err);

/* For the engine, which works from a checked copy of the tables. Undo it with lg_team_detach(). */
int lg_team_attach(struct lg_team *team, struct lg_node *node, lg_ref ref, struct lg_error *err);
void lg_team_detach(struct lg_team *team, bool free_state);

/* Where a member is, given as a rank of the job. The seat is `locals` for a stranger. */
uint32_t lg_team_node_of(const struct lg_team *team, uint32_t rank);
uint32_t lg_team_seat_of(const struct lg_team *team, uint32_t rank);
