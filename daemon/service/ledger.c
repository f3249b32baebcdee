#include "daemon/service/ledger.h"

#include "core/process.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#define USUAL_ENGINES 16 /* Shares of a user's memory, where their number has no limit. */

int lg_ledger_open(const char *path, struct lg_ledger **ledger, struct lg_error *err)
{
    const int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    void *map = MAP_FAILED;
    int rc = 0;

    if (fd < 0)
        return lg_fail(err, errno, "cannot open %s: %m", path);
    /* The mapping keeps the lock. The pages are taken now, so that a full disk is no SIGBUS. */
    if (flock(fd, LOCK_EX | LOCK_NB) < 0)
        rc = lg_fail(err, EBUSY, "another luggerd holds %s; stop that one first", path);
    else if ((errno = posix_fallocate(fd, 0, sizeof(**ledger))) != 0 ||
             (map = mmap(nullptr, sizeof(**ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)) ==
                 MAP_FAILED)
        rc = lg_fail(err, errno, "cannot map %s: %m", path);
    else
        *ledger = map;
    close(fd);
    return rc;
}

/* Frees the entry of a process that has ended. */
static bool is_live(struct lg_ledger_entry *entry)
{
    struct lg_process process;

    if (!entry->pid)
        return false;
    if (lg_process_read(entry->pid, &process) ? process.start_ticks != entry->start_ticks
                                              : errno == ESRCH)
        entry->pid = 0;
    return entry->pid != 0;
}

static struct lg_ledger_entry *find_room(struct lg_ledger *ledger)
{
    for (size_t i = 0; i < LG_LEDGER_ENTRIES; i++)
        if (!is_live(&ledger->entries[i]))
            return &ledger->entries[i];
    return nullptr;
}

static uint64_t choose_budget(const struct lg_settings *config, uint64_t wish)
{
    const uint32_t shares = config->engines_per_user ? config->engines_per_user : USUAL_ENGINES;

    if (config->memory_budget)
        return wish ? lg_min(wish, config->memory_budget) : config->memory_budget;
    if (wish || !config->memory_per_user)
        return wish;
    return lg_max(config->memory_per_user / shares, LG_LEAST_BUDGET_BYTES);
}

int lg_ledger_admit(struct lg_ledger *ledger, const struct lg_settings *config, uid_t uid,
                    uint64_t *budget_bytes, struct lg_error *err)
{
    const uint64_t budget = choose_budget(config, *budget_bytes);
    uint64_t engines = 0, held = 0;
    char sizes[3][32];

    for (size_t i = 0; i < LG_LEDGER_ENTRIES; i++) {
        if (ledger->entries[i].uid == uid && is_live(&ledger->entries[i])) {
            engines++;
            held += ledger->entries[i].budget_bytes;
        }
    }
    if (config->engines_per_user && engines >= config->engines_per_user)
        return lg_fail(err, EDQUOT,
                       "user %u has reached engines-per-user = %u; wait for a job to end, or ask "
                       "the administrator to raise it in luggerd.conf",
                       uid, config->engines_per_user);
    if (config->memory_per_user && held + budget > config->memory_per_user)
        return lg_fail(err, EDQUOT,
                       "user %u holds %s of memory-per-user = %s and needs %s more; lower "
                       "--memory-budget, or wait for a job to end",
                       uid, lg_format_size(held, sizes[0], sizeof(*sizes)),
                       lg_format_size(config->memory_per_user, sizes[1], sizeof(*sizes)),
                       lg_format_size(budget, sizes[2], sizeof(*sizes)));
    if (!find_room(ledger))
        return lg_fail(err, EDQUOT, "the node has its most engines, %d; wait for a job to end",
                       LG_LEDGER_ENTRIES);
    *budget_bytes = budget;
    return 0;
}

void lg_ledger_add(struct lg_ledger *ledger, pid_t pid, uid_t uid, uint64_t budget_bytes)
{
    struct lg_ledger_entry *entry = find_room(ledger);
    struct lg_process process;

    if (entry && lg_process_read(pid, &process))
        *entry = (struct lg_ledger_entry){pid, uid, process.start_ticks, budget_bytes};
}

void lg_ledger_remove(struct lg_ledger *ledger, pid_t pid)
{
    for (size_t i = 0; i < LG_LEDGER_ENTRIES; i++)
        if (ledger->entries[i].pid == pid)
            ledger->entries[i].pid = 0;
}

unsigned lg_ledger_count(struct lg_ledger *ledger)
{
    unsigned count = 0;

    for (size_t i = 0; i < LG_LEDGER_ENTRIES; i++)
        count += is_live(&ledger->entries[i]);
    return count;
}
