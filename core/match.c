#include "core/match.h"

enum {
    ANY_SOURCE = 1,
    ANY_TAG = 2
};

/* Lists are circular, and named by their oldest member. `at` is the offset of a member's link. */
#define RECEIVE_LINK offsetof(struct lugger_request, link)
#define MESSAGE_LINK(pattern) \
    (offsetof(struct lg_block, links) + (pattern) * sizeof(struct lg_link))
#define ARRIVAL_LINK MESSAGE_LINK(LG_PATTERNS)
static_assert(LG_BLOCK_LINKS == LG_PATTERNS + 1, "a link for each pattern, and one for arrival");

static struct lg_link *link_of(struct lg_heap *heap, lg_ref member, size_t at)
{
    return (struct lg_link *)((char *)lg_at(heap, member) + at);
}

/* If `member` is `oldest`, it starts the list. */
static void append(struct lg_heap *heap, lg_ref oldest, lg_ref member, size_t at)
{
    lg_ref newest = oldest == member ? member : link_of(heap, oldest, at)->prev;

    *link_of(heap, member, at) = (struct lg_link){oldest, newest};
    link_of(heap, newest, at)->next = member;
    link_of(heap, oldest, at)->prev = member;
}

/* Returns what is then the oldest member, or 0. */
static lg_ref detach(struct lg_heap *heap, lg_ref oldest, lg_ref member, size_t at)
{
    struct lg_link link = *link_of(heap, member, at);

    if (link.next == member)
        return 0;
    link_of(heap, link.prev, at)->next = link.next;
    link_of(heap, link.next, at)->prev = link.prev;
    return oldest == member ? link.next : oldest;
}

static int file(struct lg_heap *heap, struct lg_table *table, const struct lg_key *key,
                lg_ref member, size_t at)
{
    struct lg_slot *slot = lg_table_add(heap, table, key, member);

    if (!slot)
        return -ENOMEM;
    append(heap, slot->value, member, at);
    return 0;
}

static void unfile(struct lg_heap *heap, struct lg_table *table, struct lg_slot *slot,
                   lg_ref member, size_t at)
{
    lg_ref oldest = detach(heap, slot->value, member, at);

    if (oldest)
        slot->value = oldest;
    else
        lg_table_remove(heap, table, slot);
}

static unsigned pattern_of(const struct lg_key *key)
{
    return (key->source == LUGGER_ANY_SOURCE ? ANY_SOURCE : 0) |
           (key->tag == LUGGER_ANY_TAG ? ANY_TAG : 0);
}

static struct lg_key blur(const struct lg_key *key, unsigned pattern)
{
    return (struct lg_key){key->context, pattern & ANY_SOURCE ? LUGGER_ANY_SOURCE : key->source,
                           pattern & ANY_TAG ? LUGGER_ANY_TAG : key->tag};
}

int lg_match_post(struct lg_heap *heap, struct lg_matcher *matcher, struct lugger_request *receive)
{
    if (file(heap, &matcher->posted, &receive->key, lg_ref_of(heap, receive), RECEIVE_LINK))
        return -ENOMEM;
    receive->posted = true;
    receive->order = matcher->next_order++;
    matcher->posted_count[pattern_of(&receive->key)]++;
    return 0;
}

static void unpost(struct lg_heap *heap, struct lg_matcher *matcher, struct lg_slot *slot,
                   struct lugger_request *receive)
{
    unfile(heap, &matcher->posted, slot, lg_ref_of(heap, receive), RECEIVE_LINK);
    receive->posted = false;
    matcher->posted_count[pattern_of(&receive->key)]--;
}

void lg_match_unpost(struct lg_heap *heap, struct lg_matcher *matcher,
                     struct lugger_request *receive)
{
    unpost(heap, matcher, lg_table_find(heap, &matcher->posted, &receive->key), receive);
}

struct lugger_request *lg_match_take_receive(struct lg_heap *heap, struct lg_matcher *matcher,
                                             const struct lg_key *key)
{
    struct lugger_request *best = nullptr;
    struct lg_slot *best_slot = nullptr;

    for (unsigned pattern = 0; pattern < LG_PATTERNS; pattern++) {
        struct lg_key blurred = blur(key, pattern);
        struct lugger_request *receive;
        struct lg_slot *slot;

        if (!matcher->posted_count[pattern] ||
            !(slot = lg_table_find(heap, &matcher->posted, &blurred)))
            continue;
        receive = lg_at(heap, slot->value);
        if (!best || receive->order < best->order) {
            best = receive;
            best_slot = slot;
        }
    }
    if (best)
        unpost(heap, matcher, best_slot, best);
    return best;
}

static struct lg_key key_of(struct lg_heap *heap, lg_ref message, unsigned pattern)
{
    return blur(&((struct lg_envelope *)lg_block_record(lg_at(heap, message)))->key, pattern);
}

static int file_message(struct lg_heap *heap, struct lg_matcher *matcher, lg_ref message,
                        unsigned pattern)
{
    struct lg_key key = key_of(heap, message, pattern);

    return file(heap, &matcher->unexpected, &key, message, MESSAGE_LINK(pattern));
}

int lg_match_add_message(struct lg_heap *heap, struct lg_matcher *matcher, struct lg_block *message)
{
    lg_ref ref = lg_ref_of(heap, message);

    if (!matcher->oldest) {
        matcher->oldest = ref;
        matcher->indexed = 0;
    }
    append(heap, matcher->oldest, ref, ARRIVAL_LINK);
    for (unsigned pattern = 0; pattern < LG_PATTERNS; pattern++)
        if (matcher->indexed >> pattern & 1 && file_message(heap, matcher, ref, pattern))
            return -ENOMEM;
    lg_store(&matcher->unexpected_count, lg_load(&matcher->unexpected_count) + 1);
    lg_store(&matcher->unexpected_ever, lg_load(&matcher->unexpected_ever) + 1);
    return 0;
}

void lg_match_remove_message(struct lg_heap *heap, struct lg_matcher *matcher,
                             struct lg_block *message)
{
    lg_ref ref = lg_ref_of(heap, message);

    for (unsigned pattern = 0; matcher->indexed >> pattern; pattern++) {
        struct lg_key key = key_of(heap, ref, pattern);

        if (matcher->indexed >> pattern & 1)
            unfile(heap, &matcher->unexpected, lg_table_find(heap, &matcher->unexpected, &key), ref,
                   MESSAGE_LINK(pattern));
    }
    matcher->oldest = detach(heap, matcher->oldest, ref, ARRIVAL_LINK);
    lg_store(&matcher->unexpected_count, lg_load(&matcher->unexpected_count) - 1);
}

static int index_messages(struct lg_heap *heap, struct lg_matcher *matcher, unsigned pattern)
{
    lg_ref ref = matcher->oldest;

    do {
        if (file_message(heap, matcher, ref, pattern))
            return -ENOMEM;
        ref = link_of(heap, ref, ARRIVAL_LINK)->next;
    } while (ref != matcher->oldest);
    matcher->indexed |= 1U << pattern;
    return 0;
}

int lg_match_find_message(struct lg_heap *heap, struct lg_matcher *matcher,
                          const struct lg_key *pattern, struct lg_block **message)
{
    unsigned kind = pattern_of(pattern);
    struct lg_slot *slot;
    struct lg_key first;

    *message = nullptr;
    if (!matcher->oldest)
        return 0;
    /* Messages that are received in order need no index. */
    first = key_of(heap, matcher->oldest, kind);
    if (first.context == pattern->context && first.source == pattern->source &&
        first.tag == pattern->tag) {
        *message = lg_at(heap, matcher->oldest);
        return 0;
    }
    if (!(matcher->indexed >> kind & 1) && index_messages(heap, matcher, kind))
        return -ENOMEM;
    if ((slot = lg_table_find(heap, &matcher->unexpected, pattern)))
        *message = lg_at(heap, slot->value);
    return 0;
}
