#include "client/preload/layer.h"

#include "client/mpi/entry.h"
#include "client/notice/notice.h"
#include "client/preload/objects.h"
#include "client/preload/weak.h"
#include "core/base.h"
#include "core/launcher.h"
#include "core/paths.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VERSION_FUNCTION "PMPI_Get_library_version"
#define VERSION_BYTES 8192 /* MPI_MAX_LIBRARY_VERSION_STRING is no greater in any MPI. */

/* The name alone does not give the ABI: libmpi_abi.so has the same one, and other constants. So
 * each row also has a symbol that the ABI's mpi.h refers to. */
static const struct family {
    const char *name; /* How the version string starts. */
    const char *symbol;
    const char *abi;
} families[] = {
    {"Open MPI v4.", "ompi_mpi_comm_world", "openmpi"},
    {"Open MPI v5.", "ompi_mpi_comm_world", "openmpi"},
    {"MPICH Version:", "MPIR_Dup_fn", "mpich"},
    {"MVAPICH", "MPIR_Dup_fn", "mpich"},
    {"Intel(R) MPI Library", "MPIR_Dup_fn", "mpich"},
};

/* Recursive, because the library may call itself through the stubs while the layer attaches. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static bool chosen;
static struct link_map *library;
static const struct lg_mpi_entry *wrappers;

struct link_map *lg_layer_library(const void *caller)
{
    struct link_map *known;

    pthread_mutex_lock(&lock);
    known = library;
    pthread_mutex_unlock(&lock);
    return known ? known : lg_object_at(lg_objects_find_any(caller, VERSION_FUNCTION));
}

static void *find_native(const char *symbol, void *object)
{
    return lg_object_find(object, symbol);
}

static const char *identify(struct lg_notice *notice)
{
    int (*get_version)(char *, int *) =
        (int (*)(char *, int *))find_native(VERSION_FUNCTION, library);
    static char version[VERSION_BYTES + 1];
    int length;

    if (!get_version || get_version(version, &length) != 0)
        return nullptr;
    lg_notice_set_library(notice, version);
    for (const struct family *family = families; family < families + LG_COUNT(families); family++)
        if (strncmp(version, family->name, strlen(family->name)) == 0 &&
            lg_object_at(find_native(family->symbol, library)) == library)
            return family->abi;
    return nullptr;
}

static int load(const char *kind, struct lg_notice *notice, struct lg_error *err)
{
    char name[NAME_MAX], path[PATH_MAX];
    typeof(lg_mpi_attach) *attach;
    const char *abi;
    void *layer;

    if (!library)
        return lg_fail(err, ENOTSUP, "the program's MPI library lacks %s", VERSION_FUNCTION);
    abi = identify(notice);
    if (!abi)
        return lg_fail(err, ENOTSUP, "lugger does not know the ABI of %s (%s)", library->l_name,
                       notice->library);
    snprintf(name, sizeof(name), "lugger-%s-%s.so", kind, abi);
    if (lg_path_find(name, path, err) < 0)
        return lg_fail(err, ENOENT,
                       "%s needs %s, which is not installed; build lugger with that MPI's headers",
                       notice->library, name);
    /* The layer is linked against no MPI, so the library's symbols must be global. This handle also
     * keeps the library loaded for good. */
    layer = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL)
                ? dlopen(path, RTLD_NOW | RTLD_LOCAL)
                : nullptr;
    attach = layer ? (typeof(attach))lg_dlsym()(layer, "lg_mpi_attach") : nullptr;
    if (!attach)
        return lg_fail(err, ENOEXEC, "cannot load the layer for %s: %s", notice->library,
                       dlerror());
    wrappers = attach(find_native, library);
    return 0;
}

static void choose(const void *caller)
{
    struct lg_notice notice = {.rank = lg_launcher_rank()};
    const char *kind = getenv(LG_RUN_LAYER);
    struct lg_error err;

    library = lg_layer_library(caller);
    lg_weak_references_correct();
    if (load(kind ? kind : "mpi", &notice, &err) < 0)
        lg_notice_native(&notice, &err, getenv(LG_RUN_REQUIRE) != nullptr);
}

void *lg_layer_wrap(const char *name, void *native, const void *caller)
{
    void *target = native;

    pthread_mutex_lock(&lock);
    if (!chosen) {
        chosen = true;
        choose(caller);
    }
    if (wrappers && lg_object_at(native) == library)
        for (const struct lg_mpi_entry *entry = wrappers; entry->name; entry++)
            if (strcmp(entry->name, name) == 0)
                target = entry->wrapper;
    pthread_mutex_unlock(&lock);
    return target;
}
