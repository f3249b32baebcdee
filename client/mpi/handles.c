/* Open addressing under a sequence lock. A reader that meets a change takes the writers' lock. */
#include "client/mpi/handles.h"

#include <stdlib.h>

enum {
    FIRST_SLOTS = 64,
    SLOTS_PER_KEY = 4
};

/* Every store to a table that readers can see is K1, and pairs with K2. */

static void step_version(struct lg_handles *table)
{
    atomic_store_explicit(&table->version, lg_load(&table->version) + 1, memory_order_release);
}

static void fill(struct lg_handle_slot *slot, uint64_t key, void *object)
{
    atomic_store_explicit(&slot->key, key, memory_order_release);
    atomic_store_explicit(&slot->object, object, memory_order_release);
}

static bool make_room(struct lg_handles *table)
{
    struct lg_handle_slots *old = lg_load(&table->slots), *grown;
    const uint64_t had = old ? old->mask + 1 : 0, count = lg_max(2 * had, FIRST_SLOTS);

    if (table->count * SLOTS_PER_KEY < had)
        return true;
    grown = calloc(1, sizeof(*grown) + count * sizeof(grown->at[0]));
    if (!grown)
        return false;
    grown->smaller = old;
    grown->mask = count - 1;
    for (uint64_t i = 0; i < had; i++) {
        const uint64_t key = lg_load(&old->at[i].key);

        if (key)
            fill(lg_handle_slot(grown, key), key, lg_load(&old->at[i].object));
    }
    atomic_store_explicit(&table->slots, grown, memory_order_release);
    return true;
}

void *lg_handles_add(struct lg_handles *table, uint64_t key, void *object)
{
    void *result = nullptr;

    pthread_mutex_lock(&table->lock);
    if (make_room(table)) {
        struct lg_handle_slot *slot = lg_handle_slot(lg_load(&table->slots), key);

        if (!lg_load(&slot->key)) {
            step_version(table);
            fill(slot, key, object);
            step_version(table);
            table->count++;
        }
        result = lg_load(&slot->object);
    }
    pthread_mutex_unlock(&table->lock);
    return result;
}

/* Moves back each later key whose search would otherwise stop at the gap. */
static void close_gap(struct lg_handle_slots *slots, uint64_t gap)
{
    const uint64_t mask = slots->mask;
    uint64_t key;

    for (uint64_t i = (gap + 1) & mask; (key = lg_load(&slots->at[i].key)); i = (i + 1) & mask) {
        if (((i - lg_handle_home(slots, key)) & mask) >= ((i - gap) & mask)) {
            fill(&slots->at[gap], key, lg_load(&slots->at[i].object));
            gap = i;
        }
    }
    fill(&slots->at[gap], 0, nullptr);
}

void lg_handles_remove(struct lg_handles *table, uint64_t key)
{
    pthread_mutex_lock(&table->lock);
    struct lg_handle_slots *slots = lg_load(&table->slots);
    const struct lg_handle_slot *slot = slots ? lg_handle_slot(slots, key) : nullptr;

    if (slot && lg_load(&slot->key)) {
        step_version(table);
        close_gap(slots, (uint64_t)(slot - slots->at));
        step_version(table);
        table->count--;
    }
    pthread_mutex_unlock(&table->lock);
}

void *lg_handles_find_locked(struct lg_handles *table, uint64_t key)
{
    pthread_mutex_lock(&table->lock);
    void *object = lg_load(&lg_handle_slot(lg_load(&table->slots), key)->object);

    pthread_mutex_unlock(&table->lock);
    return object;
}

void lg_handles_clear(struct lg_handles *table, void (*drop)(void *object))
{
    struct lg_handle_slots *slots = lg_load(&table->slots);

    lg_store(&table->slots, nullptr);
    table->count = 0;
    for (uint64_t i = 0; drop && slots && i <= slots->mask; i++)
        if (lg_load(&slots->at[i].key))
            drop(lg_load(&slots->at[i].object));
    while (slots) {
        struct lg_handle_slots *smaller = slots->smaller;

        free(slots);
        slots = smaller;
    }
}
