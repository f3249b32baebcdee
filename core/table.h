/* A hash table from keys to refs, in the heap. It starts out zeroed, and one user has it at a time.
 */
#pragma once

#include "core/heap.h"

/* What a message is matched by. The source counts within the communicator. */
struct lg_key {
    uint64_t context;
    int32_t source, tag;
};

struct lg_slot {
    struct lg_key key;
    uint32_t hash;
    lg_ref value; /* 0: the slot is unused. */
};

struct lg_table {
    lg_ref slots;
    uint32_t room, count;
};

/* A slot is valid until the table next changes. */
struct lg_slot *lg_table_find(struct lg_heap *heap, const struct lg_table *table,
                              const struct lg_key *key);

/* Gives the key's slot, which holds `value` if it is new, or nullptr when the heap is used up. */
struct lg_slot *lg_table_add(struct lg_heap *heap, struct lg_table *table, const struct lg_key *key,
                             lg_ref value);

void lg_table_remove(struct lg_heap *heap, struct lg_table *table, struct lg_slot *slot);

/* Visits the used slots. Start with nullptr; it ends with nullptr. */
struct lg_slot *lg_table_next(struct lg_heap *heap, const struct lg_table *table,
                              struct lg_slot *previous);
