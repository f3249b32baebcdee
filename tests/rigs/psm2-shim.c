/* Preloaded by the psm2 rig. libfabric and libpsm2 refuse to start unless
 * /dev/hfi1_0 exists, though their shared-memory path never opens it. */
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>

static const char device[] = "/dev/hfi1_0";

int stat(const char *path, struct stat *result)
{
    return fstatat(AT_FDCWD, strcmp(path, device) ? path : "/dev/null", result, 0);
}

int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *result)
{
    typeof(glob) *next = dlsym(RTLD_NEXT, "glob");

    /* GLOB_NOCHECK returns a pattern that matches nothing as the one result. */
    if (!strncmp(pattern, "/dev/hfi", 8) && !fnmatch(pattern, device, 0))
        return next(device, flags | GLOB_NOCHECK, on_error, result);
    return next(pattern, flags, on_error, result);
}
