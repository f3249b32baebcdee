#include "tools/lugger/output.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_stdout(const char *path)
{
    return strcmp(path, "-") == 0;
}

static int cannot_write(const char *path, struct lg_error *err)
{
    return lg_fail(err, EIO, "cannot write %s: %m", is_stdout(path) ? "standard output" : path);
}

int lg_output_check(const char *path, struct lg_error *err)
{
    char folder[PATH_MAX];
    struct stat file;

    if (is_stdout(path))
        return 0;
    if (stat(path, &file) == 0) {
        errno = EISDIR;
        return S_ISDIR(file.st_mode) || access(path, W_OK) ? cannot_write(path, err) : 0;
    }
    if (errno != ENOENT || !*path || path[strlen(path) - 1] == '/')
        return cannot_write(path, err);
    snprintf(folder, sizeof(folder), "%s", path);
    return access(dirname(folder), W_OK | X_OK) ? cannot_write(path, err) : 0;
}

int lg_output_open(const char *path, FILE **out, struct lg_error *err)
{
    FILE *file = is_stdout(path) ? stdout : fopen(path, "we");

    if (!file)
        return cannot_write(path, err);
    *out = file;
    return 0;
}

int lg_output_close(const char *path, FILE *out, struct lg_error *err)
{
    bool failed = ferror(out);

    failed |= (out == stdout ? fflush(out) : fclose(out)) != 0;
    return failed ? cannot_write(path, err) : 0;
}
