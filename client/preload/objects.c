#include "client/preload/objects.h"

#include "client/preload/stub.h"
#include "core/base.h"

#include <dlfcn.h>

#if defined(__x86_64__)
#define FIRST_GLIBC "GLIBC_2.2.5"
#else
#define FIRST_GLIBC "GLIBC_2.17"
#endif

lg_dlsym_fn *lg_dlsym(void)
{
    static lg_dlsym_fn *_Atomic real;

    if (!lg_load(&real))
        lg_store(&real, (lg_dlsym_fn *)dlvsym(RTLD_NEXT, "dlsym", FIRST_GLIBC));
    return lg_load(&real);
}

struct link_map *lg_object_at(const void *address)
{
    struct link_map *object = nullptr;
    Dl_info info;

    return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : nullptr;
}

static struct link_map *preload(void)
{
    return lg_object_at(lg_stub_code);
}

bool lg_object_is_behind(const struct link_map *object)
{
    for (const struct link_map *at = preload()->l_next; at; at = at->l_next)
        if (at == object)
            return true;
    return false;
}

void *lg_object_find(const struct link_map *object, const char *symbol)
{
    void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
    void *found;

    if (!handle)
        return nullptr;
    found = lg_dlsym()(handle, symbol);
    dlclose(handle);
    return found;
}

void *lg_objects_find_for(const void *caller, const char *symbol)
{
    void *found = lg_dlsym()(RTLD_NEXT, symbol);
    const struct link_map *object;

    if (found)
        return found;
    object = lg_object_at(caller);
    return lg_object_is_behind(object) ? lg_object_find(object, symbol) : nullptr;
}

void *lg_objects_find_any(const void *caller, const char *symbol)
{
    void *found = lg_objects_find_for(caller, symbol);

    for (const struct link_map *at = preload()->l_next; at && !found; at = at->l_next)
        found = lg_object_find(at, symbol);
    return found;
}
