#include "client/advise/site.h"

#include "client/advise/place.h"

#include <unwind.h>

#define MOST_FRAMES 32
#define MOST_CALLER_WORDS 512

struct climb {
    const uint64_t *frame;
    struct lg_site *binding, *found;
    bool has_left_wrapper;
    unsigned frames;
};

static struct lg_site *table;
static uint32_t count;

static inline struct lg_site *look_up(uint64_t address, const char *function)
{
    const struct lg_site_key key = {address, function};
    struct lg_site *site;

    HASH_FIND_BYHASHVALUE(hh, table, &key, sizeof(key), lg_hash_word(address), site);
    return site;
}

static struct lg_site *add(uint64_t address, const char *function, enum lg_call_kind kind,
                           bool is_binding)
{
    struct lg_site *site = calloc(1, sizeof(*site));

    if (!site)
        return nullptr;
    site->key = (struct lg_site_key){address, function};
    site->kind = kind;
    site->is_binding = is_binding;
    site->first_ns = lg_now_ns();
    HASH_ADD_BYHASHVALUE(hh, table, key, sizeof(site->key), lg_hash_word(address), site);
    if (!site->hh.tbl) {
        free(site);
        return nullptr;
    }
    if (!is_binding)
        site->index = count++;
    return site;
}

static inline struct lg_site *find_or_add(uint64_t address, const char *function,
                                          enum lg_call_kind kind)
{
    struct lg_site *site = look_up(address, function);

    return lg_likely(site) ? site : add(address, function, kind, lg_place_is_mpi(address - 1));
}

__attribute__((no_sanitize("address", "thread"))) static uint64_t stack_word(const uint64_t *frame,
                                                                             uint32_t word)
{
    return frame[word];
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *arg)
{
    struct climb *climb = arg;
    struct lg_site *binding = climb->binding;
    const uint64_t address = _Unwind_GetIP(context);

    if (!address || ++climb->frames > MOST_FRAMES)
        return _URC_END_OF_STACK;
    if (!climb->has_left_wrapper) {
        climb->has_left_wrapper = address == binding->key.address;
        return _URC_NO_REASON;
    }
    climb->found = find_or_add(address, binding->key.function, binding->kind);
    if (climb->found && climb->found->is_binding) {
        climb->found = nullptr;
        return _URC_NO_REASON;
    }
    for (uint64_t word =
             lg_min((_Unwind_GetCFA(context) - (uintptr_t)climb->frame) / 8, MOST_CALLER_WORDS);
         word-- > 0;)
        if (stack_word(climb->frame, (uint32_t)word) == address) {
            binding->caller_word = (uint32_t)word;
            break;
        }
    return _URC_END_OF_STACK;
}

/* Unwinding takes microseconds. But a binding's frame has the same size each time, so the return
 * address of its caller is found where it was before. */
static struct lg_site *find_caller(struct lg_site *binding, const uint64_t *frame)
{
    struct lg_site *site = look_up(stack_word(frame, binding->caller_word), binding->key.function);
    struct climb climb = {.frame = frame, .binding = binding};

    if (lg_likely(site && !site->is_binding))
        return site;
    _Unwind_Backtrace(visit_frame, &climb);
    if (climb.found)
        return climb.found;
    /* Nothing is known of the caller. From now on the binding itself counts as the site. */
    site = add(binding->key.address, binding->key.function, binding->kind, false);
    if (site) {
        HASH_DELETE(hh, table, binding);
        free(binding);
    }
    return site;
}

struct lg_site *lg_site_find(uint64_t address, const uint64_t *frame, const char *function,
                             enum lg_call_kind kind)
{
    struct lg_site *site = find_or_add(address, function, kind);

    return site && site->is_binding ? find_caller(site, frame) : site;
}

struct lg_site *lg_site_next(const struct lg_site *previous)
{
    struct lg_site *site = previous ? previous->hh.next : table;

    while (site && site->is_binding)
        site = site->hh.next;
    return site;
}

uint32_t lg_site_count(void)
{
    return count;
}
