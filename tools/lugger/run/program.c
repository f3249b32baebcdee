#include "tools/lugger/run/program.h"

#include "client/notice/notice.h"
#include "core/base.h"
#include "core/paths.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "lugger-preload.so"
#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127

static bool is_launcher(const char *program)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun", "srun"};
    static const char *const variants[] = {"", ".openmpi", ".mpich", ".hydra"};
    const char *slash = strrchr(program, '/'), *name = slash ? slash + 1 : program;

    for (size_t i = 0; i < LG_COUNT(launchers); i++)
        for (size_t k = 0; k < LG_COUNT(variants); k++)
            if (strncmp(name, launchers[i], strlen(launchers[i])) == 0 &&
                strcmp(name + strlen(launchers[i]), variants[k]) == 0)
                return true;
    return false;
}

int lg_program_check(char *const argv[], const char *command, struct lg_error *err)
{
    if (!argv[0])
        return lg_fail(err, EINVAL, "name a program, as in 'mpirun -np 4 lugger %s ./app'",
                       command);
    if (is_launcher(argv[0]))
        return lg_fail(err, EINVAL, "the launcher comes first, as in '%s -n 4 lugger %s ./app'",
                       argv[0], command);
    return 0;
}

static int set_variable(const char *name, const char *value, struct lg_error *err)
{
    return setenv(name, value, 1) == 0 ? 0 : lg_fail(err, ENOMEM, "cannot set %s: %m", name);
}

/* At the end, so that a profiler or sanitizer that the user preloads stays in front. */
static int append(const char *name, const char *item, struct lg_error *err)
{
    const char *list = getenv(name);
    char *longer;
    int result;

    if (!list || !*list)
        return set_variable(name, item, err);
    if (asprintf(&longer, "%s:%s", list, item) < 0)
        return lg_fail(err, ENOMEM, "cannot set %s: %m", name);
    result = set_variable(name, longer, err);
    free(longer);
    return result;
}

int lg_program_preload(const char *layer, struct lg_error *err)
{
    char path[PATH_MAX];

    if (lg_path_find(PRELOAD, path, err) < 0 || set_variable(LG_RUN_LAYER, layer, err) < 0)
        return lg_error_result(err);
    if (!strpbrk(path, " :"))
        return append("LD_PRELOAD", path, err);
    /* Spaces separate the entries of LD_PRELOAD, but not those of LD_LIBRARY_PATH. */
    if (strpbrk(path, ":;"))
        return lg_fail(
            err, ENOTSUP,
            "cannot preload %s; install lugger in a folder without ':' or ';' in its path", path);
    if (append("LD_LIBRARY_PATH", dirname(path), err) < 0)
        return lg_error_result(err);
    return append("LD_PRELOAD", PRELOAD, err);
}

void lg_program_exec(char *const argv[])
{
    int cause;

    execvp(argv[0], argv);
    cause = errno;
    fprintf(stderr, "lugger: cannot run %s: %s", argv[0], strerror(cause));
    if (cause == ENOENT && !strchr(argv[0], '/') && access(argv[0], X_OK) == 0)
        fprintf(stderr, "; for the one in this folder, write ./%s", argv[0]);
    fputc('\n', stderr);
    _exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}
