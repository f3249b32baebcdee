/* The preload's entry points (trampolines.S). Each MPI function that some layer wraps has three
 * stubs, and each stub is one jump through a slot. A slot starts out at lg_stub_resolve(). */
#pragma once

#include <stdatomic.h>

enum lg_stub_kind {
    LG_STUB_MPI,    /* Exported as MPI_x. */
    LG_STUB_PMPI,   /* Exported as PMPI_x. */
    LG_STUB_DIRECT, /* What dlsym() gives in place of the MPI library's own function. */
    LG_STUB_KINDS
};

/* trampolines.S lays these out. */
struct lg_stub {
    void *_Atomic target;
    void *code;
    const char *symbol; /* "PMPI_x" for LG_STUB_DIRECT. */
};

struct lg_function {
    struct lg_stub stubs[LG_STUB_KINDS];
};

extern struct lg_function lg_functions[], lg_functions_end[];
extern const char lg_stub_code[], lg_stub_code_end[];

/* Fills the slot at a stub's first call, from `caller`, and returns its target. Any thread. */
void *lg_stub_resolve(struct lg_stub *stub, const void *caller);

struct lg_lookup {
    void *result;
    void *(*forward)(void *, const char *); /* Unless nullptr, this answers instead. */
};

/* Decides a dlsym() call. The stub jumps to `forward`, so that it sees the program's own return
 * address, on which RTLD_NEXT and RTLD_DEFAULT depend. */
struct lg_lookup lg_stub_lookup(void *handle, const char *symbol, const void *caller);
