#include "client/advise/meeting.h"

#define TAG_CLASSES 16 /* Messages are in order only within a tag. */
#define KEPT_MEETINGS 1024
#define KEPT_CALLS 8 /* At least, however many operations one call completes. */
#define MOST_LEVEL 63

static uint32_t (*numbers)[LG_DIRECTIONS][TAG_CLASSES]; /* By peer. */
static int own_rank, world_size;

void lg_meetings_start(int rank, int ranks)
{
    own_rank = rank;
    numbers = calloc((size_t)ranks, sizeof(*numbers));
    world_size = numbers ? ranks : 0;
}

void lg_meeting_number(struct lg_operation *operation)
{
    struct lg_group *group = operation->group;
    const bool sends = operation->role == LG_ROLE_SEND;

    operation->key = 0;
    if (!group || operation->role == LG_ROLE_NONE)
        return;
    if (operation->role == LG_ROLE_COLLECTIVE) {
        if (group->rank == MPI_UNDEFINED)
            return;
        operation->number = group->collectives++;
        operation->key = group->id | 1;
        return;
    }
    if (operation->peer < 0 || operation->peer >= group->size)
        return;

    const int peer = group->members[operation->peer];
    const unsigned class = (unsigned)operation->tag % TAG_CLASSES;

    if (peer < 0 || peer >= world_size)
        return;
    operation->number = numbers[peer][sends ? LG_OUTGOING : LG_INCOMING][class]++;
    operation->key = ((uint64_t)(sends ? own_rank : peer) << 34 |
                      (uint64_t)(sends ? peer : own_rank) << 5 | class << 1) +
                     2;
}

/* Drops half of the meetings. Those that stay are the ones that partners keep longest too. */
static void thin(struct lg_site_meetings *kept)
{
    uint32_t count = 0;

    kept->level++;
    for (uint32_t i = 0; i < kept->count; i++)
        if (kept->at[i].level >= kept->level)
            kept->at[count++] = kept->at[i];
    kept->count = count;
}

static bool make_room(struct lg_site_meetings *kept, size_t operations)
{
    const uint32_t room = kept->room ? 2 * kept->room : 4;
    struct lg_meeting *grown = nullptr;

    if (kept->room < lg_max(KEPT_MEETINGS, KEPT_CALLS * operations))
        grown = reallocarray(kept->at, room, sizeof(*grown));
    if (grown) {
        kept->at = grown;
        kept->room = room;
    }
    while (kept->count == kept->room && kept->level < MOST_LEVEL)
        thin(kept);
    return kept->count < kept->room;
}

void lg_meeting_keep(struct lg_site *site, const struct lg_operation *operation, size_t operations,
                     uint64_t begin_ns, uint64_t end_ns)
{
    struct lg_site_meetings *kept = &site->meetings;
    /* By the number alone, so that the messages of one step are kept together. Hashed, because
     * every n-th message would always be the same one of a loop. */
    const uint32_t level =
        __builtin_ctzll(lg_mix(operation->number, 0) | UINT64_C(1) << MOST_LEVEL);

    if (!operation->key || !operation->started_ns || level < kept->level)
        return;
    if ((kept->count == kept->room && !make_room(kept, operations)) || level < kept->level)
        return;
    kept->at[kept->count++] = (struct lg_meeting){
        .key = lg_mix(operation->key, operation->number),
        .started_ns = operation->started_ns,
        .held_ns = operation->held_ns,
        .begin_ns = begin_ns,
        .end_ns = end_ns,
        .bytes = lg_operation_bytes(operation),
        .parties = operation->role == LG_ROLE_COLLECTIVE ? (uint32_t)operation->group->size : 2,
        .level = level};
}
