/* As it starts, libfabric's verbs provider reads all of the kernel's symbols twice, to learn
 * whether GPU memory can be registered. That takes a tenth of a second, with or without an adapter,
 * and the engine registers no such memory. So luggerd has an fopen() that denies that one file. */
#undef _FILE_OFFSET_BITS /* It would rename the function. */

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
FILE *fopen(const char *restrict path, const char *restrict mode)
{
    const __typeof__(&fopen) next = dlsym(RTLD_NEXT, "fopen");

    if (strcmp(path, "/proc/kallsyms") != 0)
        return next(path, mode);
    errno = ENOENT;
    return NULL;
}
