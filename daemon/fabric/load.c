/* Loads the module that holds the real fabric. */
#include "core/paths.h"
#include "daemon/fabric/ofi.h"

#include <dlfcn.h>
#include <stdlib.h>

static int load(typeof(&lg_ofi_open) *open_ofi, struct lg_error *err)
{
    char path[PATH_MAX];
    void *module;
    int rc = lg_path_find("lugger-fabric.so", path, err);

    if (rc < 0)
        return rc;
    /* Or libinfinipath takes over six signals as it loads, and writes files on a crash. */
    setenv("IPATH_NO_BACKTRACE", "1", 0);
    setenv("HFI_NO_BACKTRACE", "1", 0);
    if (!(module = dlopen(path, RTLD_NOW)) || !(*open_ofi = dlsym(module, "lg_ofi_open")))
        return lg_fail(err, ENODEV, "cannot load libfabric: %s; install release 1.17 or later",
                       dlerror());
    return 0;
}

void lg_fabric_load(void)
{
    typeof(&lg_ofi_open) open_ofi;
    struct lg_error ignored;

    load(&open_ofi, &ignored);
}

int lg_fabric_open(const struct lg_fabric_request *request, struct lg_fabric **fabric,
                   struct lg_error *err)
{
    typeof(&lg_ofi_open) open_ofi;
    const int rc = load(&open_ofi, err);

    return rc < 0 ? rc : open_ofi(request, fabric, err);
}
