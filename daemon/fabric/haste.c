/* Debian's libfabric takes 0.3 s to start, for two reasons that no setting removes. So luggerd
 * defines two functions of the C library, which otherwise pass their calls on.
 *
 * The verbs provider reads all of the kernel's symbols twice, to learn whether GPU memory can be
 * registered. The engine registers none, so fopen() denies that file.
 *
 * libinfinipath and libpsm2 each time the CPU's clock for 0.1 s as they load, but take its rate
 * from /proc/cpuinfo if time runs backwards. On a host with no RDMA adapter, it does. */
#undef _FILE_OFFSET_BITS /* It would rename fopen(). */

#include "daemon/fabric/haste.h"
#include "daemon/fabric/adapter.h"
#include "daemon/fabric/fabric.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <syslog.h>
#include <unistd.h>

static time_t countdown; /* While it is not 0, it is the time of day. */

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
FILE *fopen(const char *restrict path, const char *restrict mode)
{
    const typeof(&fopen) next = dlsym(RTLD_NEXT, "fopen");

    if (strcmp(path, "/proc/kallsyms") != 0)
        return next(path, mode);
    errno = ENOENT;
    return nullptr;
}

int gettimeofday(struct timeval *restrict time, void *restrict)
{
    struct timespec now = {.tv_sec = countdown};

    if (countdown)
        countdown--;
    else
        clock_gettime(CLOCK_REALTIME, &now);
    TIMESPEC_TO_TIMEVAL(time, &now);
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

/* The two libraries complain of the clock, on stderr and to syslog. */
static void load_backwards(int null_fd, int stderr_fd)
{
    const int log_mask = setlogmask(LOG_MASK(LOG_EMERG));

    dup2(null_fd, STDERR_FILENO);
    countdown = 100; /* They look 36 times. */
    lg_fabric_load();
    countdown = 0;
    dup2(stderr_fd, STDERR_FILENO);
    setlogmask(log_mask);
}

void lg_fabric_load_in_haste(void)
{
    const int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const int stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);

    if (null_fd >= 0 && stderr_fd >= 0 && !lg_has_rdma_adapter())
        load_backwards(null_fd, stderr_fd);
    else
        lg_fabric_load();
    close(null_fd);
    close(stderr_fd);
}
