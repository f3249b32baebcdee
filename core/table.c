/* Open addressing with linear probing, at most half full. */
#include "core/table.h"

#include <string.h>

#define FIRST_ROOM 64
#define KEPT_ROOM 4096 /* A larger table shrinks as it empties. */

static uint32_t hash_of(const struct lg_key *key)
{
    uint64_t pair = (uint64_t)(uint32_t)key->source << 32 | (uint32_t)key->tag;
    uint64_t mixed = (key->context * UINT64_C(0x9e3779b97f4a7c15)) ^ pair;

    mixed = (mixed ^ mixed >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    return (uint32_t)(mixed >> 32);
}

/* The key's slot, or else the unused one where it belongs. */
static struct lg_slot *probe(struct lg_slot *slots, uint32_t room, const struct lg_key *key,
                             uint32_t hash)
{
    for (uint32_t at = hash;; at++) {
        struct lg_slot *slot = &slots[at & (room - 1)];

        if (!slot->value || (slot->key.context == key->context && slot->key.source == key->source &&
                             slot->key.tag == key->tag))
            return slot;
    }
}

struct lg_slot *lg_table_find(struct lg_heap *heap, const struct lg_table *table,
                              const struct lg_key *key)
{
    struct lg_slot *slot;

    if (!table->count)
        return nullptr;
    slot = probe(lg_at(heap, table->slots), table->room, key, hash_of(key));
    return slot->value ? slot : nullptr;
}

struct lg_slot *lg_table_next(struct lg_heap *heap, const struct lg_table *table,
                              struct lg_slot *previous)
{
    struct lg_slot *slots = lg_at(heap, table->slots);

    for (struct lg_slot *slot = previous ? previous + 1 : slots; slot < slots + table->room; slot++)
        if (slot->value)
            return slot;
    return nullptr;
}

__attribute__((noinline)) static bool resize(struct lg_heap *heap, struct lg_table *table,
                                             uint32_t room)
{
    lg_ref ref = room ? lg_heap_alloc(heap, room * sizeof(struct lg_slot)) : 0;
    struct lg_slot *slots = lg_at(heap, ref);

    if (!ref)
        return false;
    memset(slots, 0, room * sizeof(*slots));
    for (struct lg_slot *old = nullptr; (old = lg_table_next(heap, table, old));)
        *probe(slots, room, &old->key, old->hash) = *old;
    if (table->room)
        lg_heap_free(heap, table->slots, table->room * sizeof(*slots));
    table->slots = ref;
    table->room = room;
    return true;
}

struct lg_slot *lg_table_add(struct lg_heap *heap, struct lg_table *table, const struct lg_key *key,
                             lg_ref value)
{
    uint32_t hash = hash_of(key);
    struct lg_slot *slot;

    if (lg_unlikely(table->count >= table->room / 2) &&
        !resize(heap, table, table->room ? 2 * table->room : FIRST_ROOM))
        return nullptr;
    slot = probe(lg_at(heap, table->slots), table->room, key, hash);
    if (!slot->value) {
        *slot = (struct lg_slot){*key, hash, value};
        table->count++;
    }
    return slot;
}

void lg_table_remove(struct lg_heap *heap, struct lg_table *table, struct lg_slot *slot)
{
    struct lg_slot *slots = lg_at(heap, table->slots);
    uint32_t mask = table->room - 1, hole = (uint32_t)(slot - slots);

    /* Later entries of the run move up, unless that would put one before its home. */
    for (uint32_t at = (hole + 1) & mask; slots[at].value; at = (at + 1) & mask) {
        if (((at - slots[at].hash) & mask) >= ((at - hole) & mask)) {
            slots[hole] = slots[at];
            hole = at;
        }
    }
    slots[hole].value = 0;
    table->count--;
    if (lg_unlikely(table->room > KEPT_ROOM) && table->count < table->room / 32)
        resize(heap, table, table->room / 8);
}
