#include "benchmarks/job.h"

#include <glob.h>
#include <sys/stat.h>

int rank, ranks;
double job_start_s;

void job_start(bool threaded)
{
    int wanted = threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, level;
    double start = now_s();

    MPI_Init_thread(nullptr, nullptr, wanted, &level);
    if (level < wanted)
        job_fail("this MPI lacks MPI_THREAD_MULTIPLE");
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    MPI_Barrier(WORLD);
    job_start_s = now_s() - start;
}

void job_fail(const char *why)
{
    fprintf(stderr, "rank %d: %s\n", rank, why);
    exit(3);
}

void *allocate(size_t count, size_t bytes)
{
    void *memory = calloc(count ? count : 1, bytes);

    if (!memory)
        job_fail("out of memory");
    return memory;
}

static ino_t network_of(int pid)
{
    char path[64];
    struct stat file;

    snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

/* The rest of the line in /proc/PID/status that starts with `key`, or "". */
static const char *status_text(int pid, const char *key)
{
    static char line[256];
    const char *found = nullptr;

    snprintf(line, sizeof(line), "/proc/%d/status", pid);
    FILE *file = fopen(line, "r");

    if (!file)
        return "";
    while (!found && fgets(line, sizeof(line), file))
        if (strncmp(line, key, strlen(key)) == 0)
            found = line + strlen(key);
    fclose(file);
    return found ? found : "";
}

double status_bytes(int pid, const char *key)
{
    return 1024 * strtod(status_text(pid, key), nullptr);
}

/* The testbed's hosts share their process ids, but each has its own network. */
int find_engine(void)
{
    glob_t folders = {};
    int found = 0;

    glob("/proc/[0-9]*", 0, nullptr, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        int pid = strtol(folders.gl_pathv[i] + strlen("/proc/"), nullptr, 10);

        if (network_of(pid) == network_of(getpid()) &&
            strcmp(status_text(pid, "Name:"), "\tluggerd\n") == 0)
            found = pid;
    }
    globfree(&folders);
    return found;
}

static int compare(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

double median(double *values, int count)
{
    qsort(values, count, sizeof(*values), compare);
    return values[(count - 1) / 2];
}
