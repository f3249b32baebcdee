/* What the kernel lets an engine do. */
#include "tools/lugger/doctor/doctor.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <unistd.h>

static const uint64_t known_word = 0x6c7567676572;

/* A child reads its parent, because Yama treats an engine alike: it is no rank's ancestor. */
static int try_system_call(const void *, struct lg_error *out)
{
    uint64_t word = 0;
    const struct iovec ours = {&word, sizeof(word)}, theirs = {(void *)&known_word, sizeof(word)};

    if (process_vm_readv(getppid(), &ours, 1, &theirs, 1, 0) < 0 || word != known_word)
        return lg_fail(out, EPERM, "process_vm_readv: %m");
    return 0;
}

static int try_descriptor(const void *arg, struct lg_error *out)
{
    uint64_t word = 0;

    if (pread(*(const int *)arg, &word, sizeof(word), (off_t)(uintptr_t)&known_word) < 0 ||
        word != known_word)
        return lg_fail(out, EPERM, "reading /proc/self/mem: %m");
    return 0;
}

void lg_check_copying(struct lg_doctor *doctor)
{
    struct lg_error direct, fallback;
    int fd;

    if (lg_attempt_finish(lg_attempt_start(try_system_call, nullptr), &direct) == 0) {
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr,
                       "an engine may use process_vm_readv on its ranks");
        return;
    }
    fd = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    if (lg_attempt_finish(lg_attempt_start(try_descriptor, &fd), &fallback) == 0)
        lg_doctor_find(doctor, LG_LEVEL_NOTE,
                       "sysctl kernel.yama.ptrace_scope=0; in a container, allow process_vm_readv "
                       "and process_vm_writev",
                       "engines copy through /proc/self/mem, at about half the speed (%s)",
                       direct.text);
    else
        lg_doctor_find(doctor, LG_LEVEL_PROBLEM,
                       "mount /proc, or allow process_vm_readv and process_vm_writev",
                       "an engine cannot reach the memory of its ranks (%s; %s)", direct.text,
                       fallback.text);
    if (fd >= 0)
        close(fd);
}

/* A kernel that lets a process choose its slice also reports it. An older one gives 0. */
static bool has_chosen_slices(void)
{
    struct {
        uint64_t before[3], runtime_ns, after[2];
    } attributes = {};

    return syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0) == 0 &&
           attributes.runtime_ns > 0;
}

void lg_check_scheduler(struct lg_doctor *doctor)
{
    const int pidfd = (int)syscall(SYS_pidfd_open, getpid(), 0);
    struct utsname system;

    if (pidfd < 0)
        lg_doctor_find(doctor, LG_LEVEL_PROBLEM,
                       "use Linux 5.3 or later; in a container, allow pidfd_open",
                       "ranks and engines cannot watch each other (pidfd_open: %m)");
    else
        close(pidfd);
    uname(&system);
    if (has_chosen_slices())
        lg_doctor_find(doctor, LG_LEVEL_OK, nullptr,
                       "Linux %s grants a 100 us slice, so an engine beside a rank wakes promptly",
                       system.release);
    else
        lg_doctor_find(doctor, LG_LEVEL_NOTE, "use Linux 6.12 or later, or reserve a CPU",
                       "Linux %s grants no short slice, so an engine beside a computing rank may "
                       "wake milliseconds late",
                       system.release);
}
