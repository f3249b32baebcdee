/* Loads the module that holds the real fabric. */
#include "core/paths.h"
#include "daemon/fabric/ofi.h"

#include <dlfcn.h>
#include <stdlib.h>

int lg_fabric_open(const struct lg_fabric_request *request, struct lg_fabric **fabric,
                   struct lg_error *err)
{
    __typeof__(&lg_ofi_open) open_ofi;
    char path[PATH_MAX];
    void *module;
    int rc = lg_path_find("lugger-fabric.so", path, err);

    if (rc < 0)
        return rc;
    /* Or libinfinipath takes over six signals as it loads, and writes files on a crash. */
    setenv("IPATH_NO_BACKTRACE", "1", 0);
    setenv("HFI_NO_BACKTRACE", "1", 0);
    if (!(module = dlopen(path, RTLD_NOW)) || !(open_ofi = dlsym(module, "lg_ofi_open")))
        return lg_fail(err, ENODEV, "cannot load libfabric: %s; install release 1.17 or later",
                       dlerror());
    return open_ofi(request, fabric, err);
}
