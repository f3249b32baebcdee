/* The engine's shortened loading of libfabric. */
#include "daemon/fabric/adapter.h"
#include "daemon/fabric/haste.h"
#include "tests/unit/support.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <syslog.h>
#include <unistd.h>

static unsigned naps;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
int usleep(useconds_t duration_us)
{
    const struct timespec duration = lg_timespec(duration_us * LG_NS_PER_US);

    naps++;
    return nanosleep(&duration, nullptr);
}

static void loading_times_no_clock_and_leaves_no_trace(void **)
{
    const int caught = memfd_create("stderr", 0), kept = dup(STDERR_FILENO), mask = setlogmask(0);
    struct timeval now;
    char said[8] = "";

    if (lg_has_rdma_adapter())
        skip();
    if (caught < 0 || kept < 0)
        abort();
    dup2(caught, STDERR_FILENO);
    lg_fabric_load_in_haste();
    fputs("after", stderr);
    dup2(kept, STDERR_FILENO);

    assert_non_null(dlopen("libfabric.so.1", RTLD_NOW | RTLD_NOLOAD));
    assert_in_range(naps, 0, 20); /* Timing the clock takes hundreds. */
    assert_int_equal(pread(caught, said, sizeof(said) - 1, 0), strlen("after"));
    assert_string_equal(said, "after");
    assert_int_equal(setlogmask(0), mask);
    gettimeofday(&now, nullptr);
    assert_in_range(now.tv_sec, time(nullptr) - 60, time(nullptr) + 60);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loading_times_no_clock_and_leaves_no_trace)};

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
