/* A table from MPI handles to the layer's objects. It is read on every call, without a lock. */
#pragma once

#include "core/base.h"

#include <pthread.h>

struct lg_handle_slots {
    struct lg_handle_slots *smaller; /* Kept, since a reader may still be in it. */
    uint64_t mask;
    struct lg_handle_slot {
        _Atomic uint64_t key; /* 0: empty, and then `object` is nullptr. */
        void *_Atomic object;
    } at[];
};

struct lg_handles {
    struct lg_handle_slots *_Atomic slots;
    _Atomic uint64_t version; /* Odd during a change. */
    uint64_t count;
    pthread_mutex_t lock;
};

#define LG_HANDLES_INITIALIZER {.lock = PTHREAD_MUTEX_INITIALIZER}

/* Returns what the key now stands for: `object`, an earlier one, or nullptr for lack of memory. */
void *lg_handles_add(struct lg_handles *table, uint64_t key, void *object);
void lg_handles_remove(struct lg_handles *table, uint64_t key);

/* Empties the table, passing each object to `drop` unless that is nullptr. No thread may read it.
 */
void lg_handles_clear(struct lg_handles *table, void (*drop)(void *object));

void *lg_handles_find_locked(struct lg_handles *table, uint64_t key);

static inline uint64_t lg_handle_home(const struct lg_handle_slots *slots, uint64_t key)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> 32 & slots->mask;
}

/* The key's slot, or the empty one where it would go. */
static inline struct lg_handle_slot *lg_handle_slot(struct lg_handle_slots *slots, uint64_t key)
{
    for (uint64_t i = lg_handle_home(slots, key);; i = (i + 1) & slots->mask) {
        /* K2, pairs with K1: a reader that sees part of a change then sees the new version. */
        const uint64_t found = atomic_load_explicit(&slots->at[i].key, memory_order_acquire);

        if (lg_likely(found == key) || !found)
            return &slots->at[i];
    }
}

static inline void *lg_handles_find(struct lg_handles *table, uint64_t key)
{
    /* All three are K2, and pair with K1. */
    const uint64_t version = atomic_load_explicit(&table->version, memory_order_acquire);
    struct lg_handle_slots *slots = atomic_load_explicit(&table->slots, memory_order_acquire);

    if (lg_unlikely(!slots))
        return nullptr;
    void *object = atomic_load_explicit(&lg_handle_slot(slots, key)->object, memory_order_acquire);

    if (lg_unlikely(lg_load(&table->version) != (version & ~UINT64_C(1))))
        return lg_handles_find_locked(table, key);
    return object;
}

/* A cheaper search, for a table that never loses a key. The view is nullptr until it has one. */
static inline struct lg_handle_slots *lg_handles_view(struct lg_handles *table)
{
    return atomic_load_explicit(&table->slots, memory_order_acquire); /* K2, pairs with K1 */
}

static inline void *lg_handles_find_in(const struct lg_handle_slots *view, uint64_t key)
{
    for (uint64_t i = lg_handle_home(view, key);; i = (i + 1) & view->mask) {
        const uint64_t found = lg_load(&view->at[i].key);

        /* A thread that holds a handle has seen it added. */
        if (lg_likely(found == key))
            return lg_load(&view->at[i].object);
        if (!found)
            return nullptr;
    }
}
