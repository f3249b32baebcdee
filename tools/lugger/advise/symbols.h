/* From an object and an offset to a file, a line and a function. */
#pragma once

#include <stdint.h>

struct lg_source {
    char *label;        /* "halo.c:88", or without debug information "app+0x1a2b". */
    const char *object; /* This and the next three are nullptr where they are not known. */
    char *file, *function;
    char *inlined_at; /* The label of the line that called that function, if it was inlined. */
    int line;
    uint64_t offset;
};

struct lg_symbols {
    struct lg_object *objects; /* Starts out nullptr. */
};

/* `object` may be nullptr. The result lasts until lg_symbols_free(), and is the same for the same
 * arguments. Running out of memory ends the process. */
const struct lg_source *lg_symbols_find(struct lg_symbols *symbols, const char *object,
                                        uint64_t offset);
void lg_symbols_free(struct lg_symbols *symbols);
