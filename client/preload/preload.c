/* The library that `lugger run` preloads. It loads no MPI, so a shell that inherits it is unharmed.
 *
 * A call goes where it would have gone without the preload, except that a layer's wrapper stands in
 * for the MPI library's own function. A profiler therefore stays in front of the layer, whether it
 * is preloaded or linked. */
#include "client/preload/layer.h"
#include "client/preload/objects.h"
#include "client/preload/stub.h"
#include "client/preload/weak.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define EXIT_LOOKUP_FAILED 127 /* As the dynamic linker's. */

static const char *function_name(const char *symbol)
{
    return strchr(symbol, '_') + 1;
}

static bool is_direct(const struct lg_stub *stub)
{
    return (stub - lg_functions->stubs) % LG_STUB_KINDS == LG_STUB_DIRECT;
}

static void *find_native(const struct lg_stub *stub, const void *caller)
{
    const struct link_map *library;

    if (!is_direct(stub))
        return lg_objects_find_any(caller, stub->symbol);
    library = lg_layer_library(caller);
    return library ? lg_object_find(library, stub->symbol) : nullptr;
}

void *lg_stub_resolve(struct lg_stub *stub, const void *caller)
{
    const int saved_errno = errno;
    void *target = find_native(stub, caller);

    if (!target) {
        fprintf(stderr, "lugger: the program calls %s, which its MPI library does not have\n",
                stub->symbol);
        _exit(EXIT_LOOKUP_FAILED);
    }
    target = lg_layer_wrap(function_name(stub->symbol), target, caller);
    /* V1, pairs with V2 in trampolines.S: the layer has attached before a thread jumps into it. */
    atomic_store_explicit(&stub->target, target, memory_order_release);
    dlerror();
    errno = saved_errno;
    return target;
}

static struct lg_function *find_function(const char *symbol)
{
    const char *rest = symbol + (symbol[0] == 'P');

    /* Sanitizers call dlsym() to find the string functions, which cannot be used until then. */
    if (rest[0] != 'M' || rest[1] != 'P' || rest[2] != 'I' || rest[3] != '_')
        return nullptr;
    for (struct lg_function *function = lg_functions; function < lg_functions_end; function++)
        if (strcmp(function->stubs[LG_STUB_MPI].symbol, rest) == 0)
            return function;
    return nullptr;
}

/* What dlsym(RTLD_NEXT) finds for a profiler that comes between the preload and the library. */
static void *find_next(const char *symbol, const void *caller)
{
    const struct link_map *object = lg_object_at(caller), *library = lg_layer_library(caller);

    if (!library || object == library || !lg_object_is_behind(object))
        return nullptr;
    return lg_object_find(library, symbol);
}

struct lg_lookup lg_stub_lookup(void *handle, const char *symbol, const void *caller)
{
    const struct lg_lookup unchanged = {.forward = lg_dlsym()};
    const struct lg_function *function = find_function(symbol);
    const char *found;

    if (!function)
        return unchanged;
    found = handle == RTLD_NEXT ? find_next(symbol, caller) : lg_dlsym()(handle, symbol);
    if (!found)
        return unchanged;
    if (found >= lg_stub_code && found < lg_stub_code_end) {
        if (lg_objects_find_for(caller, symbol))
            return unchanged;
        /* Only the preload has it. This search fails too, and leaves dlerror() its message. */
        return (struct lg_lookup){.result = lg_dlsym()(RTLD_NEXT, symbol)};
    }
    if (lg_object_at(found) != lg_layer_library(caller))
        return unchanged;
    dlerror();
    return (struct lg_lookup){.result = function->stubs[LG_STUB_DIRECT].code};
}

__attribute__((constructor)) static void start(void)
{
    lg_weak_references_correct();
    dlerror();
}

/* AddressSanitizer refuses to start behind a preload, in case that replaces malloc(). */
const char *__asan_default_options(void); /* NOLINT: the sanitizer chose the name. */
const char *__asan_default_options(void)  /* NOLINT */
{
    return "verify_asan_link_order=0";
}
