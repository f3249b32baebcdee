/* The shared objects of this process, as the dynamic linker would see them without the preload. */
#pragma once

#include <link.h>

typedef void *lg_dlsym_fn(void *handle, const char *symbol);

/* The C library's dlsym(). Safe before any constructor has run. */
lg_dlsym_fn *lg_dlsym(void);

struct link_map *lg_object_at(const void *address); /* Or nullptr. */

/* Whether `object` was loaded after the preload, and so comes after it in a search. */
bool lg_object_is_behind(const struct link_map *object);

/* The definition of `symbol` in `object` or what it needs, or nullptr. */
void *lg_object_find(const struct link_map *object, const char *symbol);

/* The definition that code at `caller` would have reached without the preload, or nullptr. */
void *lg_objects_find_for(const void *caller, const char *symbol);

/* The same, or else the definition in any object, even one that was loaded with RTLD_LOCAL. */
void *lg_objects_find_any(const void *caller, const char *symbol);
