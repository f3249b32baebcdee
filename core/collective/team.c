#include "core/collective/team.h"

static uint64_t empty_slot(uint64_t number)
{
    return number / LG_TEAM_SLOTS << 32;
}

lg_ref lg_team_offer_slice(struct lg_team *team, uint64_t number, lg_ref slice)
{
    uint64_t found = empty_slot(number);

    /* C6, pairs with C7, and with itself where it fails: the slice's header comes first. */
    if (atomic_compare_exchange_strong_explicit(&team->state->slots[number % LG_TEAM_SLOTS], &found,
                                                found | slice, memory_order_acq_rel,
                                                memory_order_acquire))
        return slice;
    return (lg_ref)found;
}

void lg_team_free_slot(struct lg_team *team, uint64_t number)
{
    struct lg_team_state *state = team->state;

    /* C8, pairs with C9 and C10: we see who waits, or they see the slot. */
    atomic_store(&state->slots[number % LG_TEAM_SLOTS], empty_slot(number + LG_TEAM_SLOTS));
    if (atomic_load(&state->starved)) /* C8 */
        lg_team_signal(team);
    else if (atomic_load(&state->served)) /* C8 */
        lg_node_ring(team->node, true);
}

void lg_team_signal(struct lg_team *team)
{
    struct lg_node *node = team->node;

    for (uint32_t seat = 0; seat < team->shape.locals; seat++)
        lg_node_wake(&node->segment->ranks[node->places[team->locals[seat]].local]);
    /* C8, after the fence in lg_node_wake(), pairs with C10 */
    if (atomic_load(&team->state->served))
        lg_node_ring(node, true);
}

void lg_team_count_starved(struct lg_team *team, int change)
{
    atomic_fetch_add(&team->state->starved, (uint32_t)change); /* C9, pairs with C8 */
}

void lg_team_set_served(struct lg_team *team, bool served)
{
    atomic_store(&team->state->served, served); /* C10, pairs with C8 */
}
