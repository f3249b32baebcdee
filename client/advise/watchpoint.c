#include "client/advise/watchpoint.h"

#include <asm/perf_regs.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_THREADS 256
#define MOST_HITS 8 /* A hit costs microseconds, and the byte may be read in an inner loop. */
#define DATA_PAGES 2
#define HIGH_FD 700

#if defined(__x86_64__)
#define REGISTERS (UINT64_C(1) << PERF_REG_X86_IP)
#define REGISTER_COUNT 1
#define TRAP_OFFSET 1 /* The trap comes after the instruction. */
#else
#define REGISTERS (UINT64_C(1) << PERF_REG_ARM64_LR | UINT64_C(1) << PERF_REG_ARM64_PC)
#define REGISTER_COUNT 2
#define TRAP_OFFSET 0
#endif

/* Records, as perf_event_open(2) lays them out. */
struct access_record {
    struct perf_event_header header;
    uint64_t ns, abi, registers[REGISTER_COUNT];
    uint64_t stack_room, stack[LG_HIT_STACK_WORDS], stack_bytes;
};
static_assert(MOST_HITS * sizeof(struct access_record) < DATA_PAGES * 4096, "rings never wrap");

struct switch_record {
    struct perf_event_header header;
    uint64_t ns;
};

struct fork_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t ns;
};

/* The mapping keeps its event alive, and a forked child does not inherit it. */
struct ring {
    struct perf_event_mmap_page *page;
    uint64_t taken_bytes;
    unsigned index; /* LG_WATCHPOINTS for a thread's timer. */
    unsigned hits;
};

struct threads {
    pid_t ids[MOST_THREADS];
    size_t count;
};

static struct ring rings[MOST_THREADS * (LG_WATCHPOINTS + 1)], anchor;
static size_t ring_count;
static const struct ring *own_ring; /* Also logs when its thread loses the CPU. */

/* Each thread's timer, by a descriptor far above those that the program gets. */
static struct leader {
    int fd;
    uint64_t id;
} leaders[MOST_THREADS];
static size_t leader_count;
static struct threads skipped;
static bool user_only;
static int64_t clock_offset_ns; /* Records ignore a time namespace. */

static bool contains(const struct threads *threads, pid_t id)
{
    for (size_t i = 0; i < threads->count; i++)
        if (threads->ids[i] == id)
            return true;
    return false;
}

/* The threads that are not in `known`. */
static int list_threads(const struct threads *known, struct threads *threads, struct lg_error *err)
{
    DIR *folder = opendir("/proc/self/task");
    const struct dirent *entry;

    threads->count = 0;
    if (!folder)
        return lg_fail(err, errno, "cannot list the threads in /proc/self/task: %m");
    while ((entry = readdir(folder))) {
        const pid_t id = (pid_t)strtol(entry->d_name, nullptr, 10);

        if (id <= 0 || contains(known, id))
            continue;
        if (threads->count == MOST_THREADS)
            break;
        threads->ids[threads->count++] = id;
    }
    closedir(folder);
    return entry ? lg_fail(err, E2BIG, "a rank has more than %d threads", MOST_THREADS) : 0;
}

void lg_watchpoints_skip_threads(bool after)
{
    const struct threads known = after ? skipped : (struct threads){};
    struct lg_error ignored; /* lg_watchpoints_set() meets the same error. */

    list_threads(&known, &skipped, &ignored);
}

static size_t ring_bytes(void)
{
    return (1 + DATA_PAGES) * (size_t)getpagesize();
}

/* Returns the event's descriptor. */
static int open_ring(struct perf_event_attr *event, pid_t thread, int leader, struct ring *ring)
{
    void *page;
    int fd, code;

    event->size = sizeof(*event);
    event->sample_type |= PERF_SAMPLE_TIME;
    event->disabled = 1;
    event->exclude_kernel = user_only;
    event->exclude_hv = 1;
    event->use_clockid = 1;
    event->clockid = CLOCK_MONOTONIC;
    fd = (int)syscall(SYS_perf_event_open, event, thread, -1, leader, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return -errno;
    page = mmap(nullptr, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page != MAP_FAILED) {
        *ring = (struct ring){.page = page, .index = LG_WATCHPOINTS};
        return fd;
    }
    code = errno == EPERM ? ENOMEM : errno; /* That is, the limit on locked memory. */
    close(fd);
    return -code;
}

/* Turns the event on for so many records, and closes the descriptor. */
static int enable(int fd, int records)
{
    const int rc = ioctl(fd, PERF_EVENT_IOC_REFRESH, records) < 0 ? -errno : 0;

    close(fd);
    return rc;
}

static int add_watchpoint(pid_t thread, int leader, uint64_t address, bool reads_too,
                          unsigned index)
{
    struct perf_event_attr event = {.type = PERF_TYPE_BREAKPOINT,
                                    .bp_type = reads_too ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W,
                                    .bp_addr = address,
                                    .bp_len = HW_BREAKPOINT_LEN_1,
                                    .sample_period = 1,
                                    .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                    .sample_regs_user = REGISTERS,
                                    .sample_stack_user = LG_HIT_STACK_WORDS * sizeof(uint64_t)};
    const int fd = open_ring(&event, thread, leader, &rings[ring_count]);

    if (fd < 0)
        return fd;
    rings[ring_count++].index = index;
    return enable(fd, MOST_HITS);
}

static void keep_leader(int fd)
{
    struct leader *leader = &leaders[leader_count];

    if (ioctl(fd, PERF_EVENT_IOC_ID, &leader->id) < 0)
        return;
    leader->fd = fcntl(fd, F_DUPFD_CLOEXEC, HIGH_FD);
    leader_count += leader->fd >= 0;
}

/* The program may have closed all descriptors, and given this number to a file of its own. */
static bool is_still_ours(const struct leader *leader)
{
    uint64_t id;

    return ioctl(leader->fd, PERF_EVENT_IOC_ID, &id) == 0 && id == leader->id;
}

void lg_watchpoints_suspend(bool suspended)
{
    for (const struct leader *leader = leaders; leader < leaders + leader_count; leader++)
        if (is_still_ours(leader))
            ioctl(leader->fd, suspended ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
}

/* Some processors copy memory much more slowly while any watchpoint is set, and the next MPI call
 * may be minutes away. So a timer leads the group: when it turns off, all do. */
static int watch_thread(pid_t thread, const uint64_t *addresses, bool reads_too, uint64_t limit_ns)
{
    const bool is_own = thread == gettid();
    struct perf_event_attr timer = {.type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = limit_ns,
                                    .task = 1,
                                    .context_switch = is_own,
                                    .sample_id_all = 1};
    const int leader = open_ring(&timer, thread, -1, &rings[ring_count]);
    int rc = 0;

    if (leader < 0)
        return leader;
    if (is_own)
        own_ring = &rings[ring_count];
    ring_count++;
    keep_leader(leader);
    for (unsigned i = 0; i < LG_WATCHPOINTS && rc == 0; i++)
        rc = add_watchpoint(thread, leader, addresses[i], reads_too, i);
    if (rc == 0)
        return enable(leader, 1);
    close(leader);
    return rc;
}

static int explain(int code, struct lg_error *err)
{
    if (code == EACCES || code == EPERM)
        return lg_fail(
            err, code,
            "perf_event_open is not permitted; set the sysctl "
            "kernel.perf_event_paranoid to 2 or less, and in a container allow the call");
    if (code == ENOSPC)
        return lg_fail(err, code, "a debugger or profiler holds the hardware watchpoints");
    if (code == ENOMEM)
        return lg_fail(err, code, "watchpoints need more locked memory; raise 'ulimit -l'");
    return lg_fail(err, code, "this machine gives no hardware watchpoints: %s", strerror(code));
}

int lg_watchpoints_set(const uint64_t addresses[LG_WATCHPOINTS], bool reads_too, uint64_t limit_ns,
                       struct lg_error *err)
{
    struct threads threads;

    if (list_threads(&skipped, &threads, err) < 0)
        return lg_error_result(err);
    for (size_t i = 0; i < threads.count; i++) {
        const int rc = watch_thread(threads.ids[i], addresses, reads_too, limit_ns);

        if (rc < 0 && rc != -ESRCH) {
            lg_watchpoints_clear();
            return explain(-rc, err);
        }
    }
    return 0;
}

void lg_watchpoints_clear(void)
{
    own_ring = nullptr;
    while (ring_count)
        munmap(rings[--ring_count].page, ring_bytes());
    while (leader_count)
        if (is_still_ours(&leaders[--leader_count]))
            close(leaders[leader_count].fd);
}

static bool decode(struct ring *ring, const struct perf_event_header *header, struct lg_hit *hit)
{
    const struct access_record *access = (const void *)header;
    const struct fork_record *fork = (const void *)header;
    const bool is_full = ring->taken_bytes + 2 * sizeof(*fork) > ring->page->data_size;

    if (header->type == PERF_RECORD_FORK && fork->pid == fork->parent_pid)
        *hit = (struct lg_hit){.type = LG_HIT_NEW_THREAD, .ns = fork->ns};
    else if (header->type != PERF_RECORD_SAMPLE && !(header->type == PERF_RECORD_SWITCH && is_full))
        return false;
    else if (ring->index == LG_WATCHPOINTS)
        *hit = (struct lg_hit){.type = LG_HIT_EXPIRED, .ns = access->ns};
    else
        *hit =
            (struct lg_hit){.type = ++ring->hits < MOST_HITS ? LG_HIT_ACCESS : LG_HIT_FINAL_ACCESS,
                            .index = ring->index,
                            .ns = access->ns};
    if (header->type == PERF_RECORD_SAMPLE && header->size == sizeof(*access)) {
        hit->ip = access->registers[REGISTER_COUNT - 1] - TRAP_OFFSET;
        hit->record = access;
    }
    hit->ns += (uint64_t)clock_offset_ns;
    return true;
}

static uint64_t logged_bytes(const struct ring *ring)
{
    /* Pairs with the kernel's store of data_head, which follows the record. */
    return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

static const struct perf_event_header *record_at(const struct ring *ring, uint64_t offset)
{
    return (const void *)((const char *)ring->page + ring->page->data_offset + offset);
}

bool lg_watchpoints_take(struct lg_hit *hit)
{
    for (struct ring *ring = rings; ring < rings + ring_count; ring++)
        while (ring->taken_bytes < logged_bytes(ring)) {
            const struct perf_event_header *header = record_at(ring, ring->taken_bytes);

            ring->taken_bytes += header->size;
            if (decode(ring, header, hit))
                return true;
        }
    return false;
}

uint64_t lg_watchpoints_preempted_ns(uint64_t from_ns, uint64_t to_ns)
{
    uint64_t ns = 0, since_ns = LG_NEVER;

    for (uint64_t at = 0; own_ring && at < logged_bytes(own_ring);
         at += record_at(own_ring, at)->size) {
        const struct switch_record *record = (const void *)record_at(own_ring, at);
        const uint64_t now_ns = lg_min(lg_max(record->ns + clock_offset_ns, from_ns), to_ns);

        if (record->header.type != PERF_RECORD_SWITCH)
            continue;
        ns += now_ns - lg_min(since_ns, now_ns);
        since_ns = record->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? now_ns : LG_NEVER;
    }
    return ns;
}

void lg_hit_snapshot(const struct lg_hit *hit, struct lg_snapshot *snapshot)
{
    const struct access_record *access = hit->record;

    *snapshot = (struct lg_snapshot){.ip = hit->ip};
    if (!access)
        return;
    snapshot->link = REGISTER_COUNT > 1 ? access->registers[0] : 0;
    snapshot->words = (uint32_t)lg_min(access->stack_bytes / sizeof(uint64_t), LG_HIT_STACK_WORDS);
    memcpy(snapshot->stack, access->stack, snapshot->words * sizeof(uint64_t));
}

static int try_watchpoint(struct lg_error *err)
{
    static volatile char bytes[LG_WATCHPOINTS];
    uint64_t addresses[LG_WATCHPOINTS], before_ns, after_ns;
    struct lg_hit hit;
    bool fired;

    for (unsigned i = 0; i < LG_WATCHPOINTS; i++)
        addresses[i] = (uintptr_t)&bytes[i];
    if (lg_watchpoints_set(addresses, false, LG_NS_PER_S, err) < 0)
        return lg_error_result(err);
    before_ns = lg_now_ns();
    bytes[LG_WATCHPOINTS - 1] = 1;
    after_ns = lg_now_ns();
    do
        fired = lg_watchpoints_take(&hit);
    while (fired && hit.type != LG_HIT_ACCESS);
    lg_watchpoints_clear();
    if (!fired)
        return lg_fail(err, ENOTSUP, "hardware watchpoints do not fire on this machine");
    if (hit.ns < before_ns || hit.ns > after_ns)
        clock_offset_ns = (int64_t)(before_ns - hit.ns);
    return 0;
}

int lg_watchpoints_start(bool *sees_kernel, struct lg_error *err)
{
    /* The kernel takes milliseconds to set up its first event, so one stays for the whole run. */
    struct perf_event_attr idle = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    int fd = open_ring(&idle, 0, -1, &anchor);

    if (fd == -EACCES) {
        user_only = true;
        fd = open_ring(&idle, 0, -1, &anchor);
    }
    if (fd < 0)
        return explain(-fd, err);
    close(fd);
    /* A watchpoint in kernel mode may be refused where other events are not. */
    if (!user_only && try_watchpoint(err) == 0) {
        *sees_kernel = true;
        return 0;
    }
    user_only = true;
    *sees_kernel = false;
    return try_watchpoint(err);
}

void lg_watchpoints_end(void)
{
    lg_watchpoints_clear();
    if (anchor.page)
        munmap(anchor.page, ring_bytes());
    anchor.page = nullptr;
}
