#include "core/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static char home[PATH_MAX];

/* Runs at load time, because a relative name loses its meaning when the program changes folder. */
__attribute__((constructor)) static void find_home(void)
{
    struct link_map *object = nullptr;
    Dl_info info;

    if (dladdr1(home, &info, (void **)&object, RTLD_DL_LINKMAP) &&
        realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", home))
        dirname(home);
}

int lg_path_find(const char *name, char path[PATH_MAX], struct lg_error *err)
{
    /* liblugger is installed one level above the rest. */
    static const char *const folders[] = {"", "lugger/"};
    struct stat file;

    for (size_t i = 0; i < sizeof(folders) / sizeof(*folders); i++)
        if (snprintf(path, PATH_MAX, "%s/%s%s", home, folders[i], name) < PATH_MAX &&
            stat(path, &file) == 0 && S_ISREG(file.st_mode))
            return 0;
    return lg_fail(err, ENOENT, "%s is missing from %s; install lugger again", name, home);
}
