/* A team's tables, and how its members find each other without a message. */
#include "core/collective/team.h"
#include "core/request.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define LIST_LOCKED UINT32_MAX

static size_t tables_bytes(const struct lg_team_shape *shape)
{
    return sizeof(uint32_t) * (2 * (size_t)shape->spread.nodes + 1 + shape->locals +
                               (shape->shuffled ? shape->spread.size : 0));
}

static uint64_t state_bytes(const struct lg_team_shape *shape)
{
    return sizeof(struct lg_team_state) + tables_bytes(shape);
}

static void view(struct lg_team *team, struct lg_node *node, struct lg_team_state *state,
                 const struct lg_team_shape *shape, const uint32_t *tables)
{
    *team = (struct lg_team){
        .node = node, .heap = node->heap, .state = state, .shape = *shape, .first = tables};
    team->gates = team->first + shape->spread.nodes + 1;
    team->locals = team->gates + shape->spread.nodes;
    team->order = shape->shuffled ? team->locals + shape->locals : nullptr;
}

/* An entry is a member's node in the job, above its rank in the communicator. */

static int compare_entries(const void *a, const void *b)
{
    const uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;

    return (left > right) - (left < right);
}

static uint32_t job_rank(const uint32_t *members, uint64_t entry)
{
    return members ? members[(uint32_t)entry] : (uint32_t)entry;
}

static bool starts_node(const uint64_t *entries, uint32_t position)
{
    return !position || entries[position] >> 32 != entries[position - 1] >> 32;
}

static struct lg_team_shape sort_members(const struct lg_node *node, const uint32_t *members,
                                         uint32_t size, uint64_t *entries)
{
    struct lg_team_shape shape = {.spread.size = size};

    for (uint32_t rank = 0; rank < size; rank++) {
        entries[rank] = (uint64_t)node->places[job_rank(members, rank)].node << 32 | rank;
        shape.shuffled |= rank && entries[rank] < entries[rank - 1];
    }
    if (shape.shuffled)
        qsort(entries, size, sizeof(*entries), compare_entries);
    for (uint32_t position = 0, width = 0; position < size; position++) {
        shape.spread.nodes += starts_node(entries, position);
        width = starts_node(entries, position) ? 1 : width + 1;
        shape.spread.widest = (uint32_t)lg_max(shape.spread.widest, width);
        if (entries[position] >> 32 == node->shape.index) {
            shape.node = shape.spread.nodes - 1;
            shape.locals = width;
        }
    }
    return shape;
}

static void fill_tables(struct lg_team_state *state, const uint32_t *members,
                        const uint64_t *entries)
{
    const struct lg_team_shape *shape = &state->shape;
    uint32_t *first = state->tables, *gates = first + shape->spread.nodes + 1;
    uint32_t *locals = gates + shape->spread.nodes, *order = locals + shape->locals;

    for (uint32_t position = 0, node = 0; position < shape->spread.size; position++) {
        if (starts_node(entries, position)) {
            first[node] = position;
            gates[node++] = job_rank(members, entries[position]);
        }
        if (node - 1 == shape->node)
            *locals++ = job_rank(members, entries[position]);
        if (shape->shuffled)
            order[position] = (uint32_t)entries[position];
    }
    first[shape->spread.nodes] = shape->spread.size;
}

static lg_ref make_state(struct lg_node *node, uint64_t id, const uint32_t *members, uint32_t size)
{
    uint64_t *entries = malloc(size * sizeof(*entries));

    if (!entries)
        return 0;
    const struct lg_team_shape shape = sort_members(node, members, size, entries);
    const lg_ref ref = lg_heap_alloc(node->heap, state_bytes(&shape));

    if (ref) {
        struct lg_team_state *state = lg_at(node->heap, ref);

        memset(state, 0, sizeof(*state));
        state->shape = shape;
        state->shape.id = id;
        fill_tables(state, members, entries);
    }
    free(entries);
    return ref;
}

/* Joins the team in its list of forming ones. If it is not there, `offer` goes in, unless 0. */
static lg_ref meet(struct lg_node *node, uint64_t id, lg_ref offer)
{
    _Atomic lg_ref *list =
        &node->segment->forming_teams[id % LG_COUNT(node->segment->forming_teams)];
    lg_ref head, *link = &head;

    /* C11, pairs with C12. Only ranks take this lock, and hold it for a few steps. */
    while ((head = atomic_exchange_explicit(list, LIST_LOCKED, memory_order_acquire)) ==
           LIST_LOCKED) {
        if (lg_node_failed(node))
            return 0;
        sched_yield();
    }
    while (*link && ((struct lg_team_state *)lg_at(node->heap, *link))->shape.id != id)
        link = &((struct lg_team_state *)lg_at(node->heap, *link))->next;
    const lg_ref ref = *link ? *link : offer;

    if (ref) {
        struct lg_team_state *state = lg_at(node->heap, ref);

        *link = ++state->joined == state->shape.locals ? state->next : ref;
    }
    atomic_store_explicit(list, head, memory_order_release); /* C12, pairs with C11 */
    return ref;
}

int lg_team_join(struct lg_team *team, struct lg_node *node, uint64_t context,
                 const uint32_t *members, uint32_t size, struct lg_error *err)
{
    /* The groups that one split makes may share a context, but not their first member. */
    const uint64_t id = context / LG_CHANNELS + job_rank(members, 0) * UINT64_C(0x9e3779b97f4a7c15);
    lg_ref ref = meet(node, id, 0);

    if (!ref) {
        const lg_ref offer = make_state(node, id, members, size);

        ref = offer ? meet(node, id, offer) : 0;
        if (ref != offer)
            lg_heap_free(node->heap, offer, state_bytes(lg_at(node->heap, offer)));
    }
    if (!ref)
        return lg_fail(err, ENOMEM,
                       "no memory for a communicator's collectives; raise --heap-size");
    struct lg_team_state *state = lg_at(node->heap, ref);

    view(team, node, state, &state->shape, state->tables);
    return 0;
}

static bool shape_is_valid(const struct lg_team_shape *shape, const struct lg_node *node)
{
    const struct lg_spread *spread = &shape->spread;

    return spread->size <= node->shape.job_size && spread->nodes <= spread->size &&
           shape->node < spread->nodes && shape->locals && shape->locals <= spread->widest &&
           spread->widest <= spread->size;
}

static bool tables_are_valid(const struct lg_team *team)
{
    const struct lg_team_shape *shape = &team->shape;
    const uint32_t job_size = team->node->shape.job_size;
    bool valid = !team->first[0] && team->first[shape->spread.nodes] == shape->spread.size &&
                 team->first[shape->node + 1] - team->first[shape->node] == shape->locals;

    for (uint32_t node = 0; node < shape->spread.nodes; node++)
        valid &= team->first[node] < team->first[node + 1] && team->gates[node] < job_size;
    for (uint32_t seat = 0; seat < shape->locals; seat++)
        valid &= team->locals[seat] < job_size && lg_node_has(team->node, team->locals[seat]);
    for (uint32_t position = 0; team->order && position < shape->spread.size; position++)
        valid &= team->order[position] < shape->spread.size;
    return valid;
}

int lg_team_attach(struct lg_team *team, struct lg_node *node, lg_ref ref, struct lg_error *err)
{
    if (!lg_heap_holds(node->heap, ref, sizeof(struct lg_team_state)))
        return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
    struct lg_team_state *state = lg_at(node->heap, ref);
    const struct lg_team_shape shape = state->shape;

    if (!shape_is_valid(&shape, node) || !lg_heap_holds(node->heap, ref, state_bytes(&shape)))
        return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
    uint32_t *tables = malloc(tables_bytes(&shape));

    if (!tables)
        return lg_fail(err, ENOMEM, "the engine has no memory for a communicator's table");
    view(team, node, state, &shape, memcpy(tables, state->tables, tables_bytes(&shape)));
    if (tables_are_valid(team))
        return 0;
    lg_team_detach(team, false);
    return lg_fail(err, EPROTO, LG_COLLECTIVE_DAMAGED);
}

void lg_team_detach(struct lg_team *team, bool free_state)
{
    if (free_state)
        lg_heap_free(team->heap, lg_ref_of(team->heap, team->state), state_bytes(&team->shape));
    free((void *)team->first);
    *team = (struct lg_team){};
}

uint32_t lg_team_node_of(const struct lg_team *team, uint32_t rank)
{
    const struct lg_place *places = team->node->places;
    uint32_t low = 0, high = team->shape.spread.nodes - 1;

    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;

        if (places[team->gates[middle]].node < places[rank].node)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t lg_team_seat_of(const struct lg_team *team, uint32_t rank)
{
    uint32_t seat = 0;

    while (seat < team->shape.locals && team->locals[seat] != rank)
        seat++;
    return seat;
}
