/* The service's list of engines, and the limits for each user.
 *
 * The list is a mapped file, so the limits still count the engines of an earlier run of the
 * service. Nothing watches the processes: an entry is checked when its room or its user's is
 * wanted. */
#pragma once

#include "core/settings.h"

#include <sys/types.h>

#define LG_LEDGER_ENTRIES 4096
#define LG_LEAST_BUDGET_BYTES LG_MIB

struct lg_ledger_entry {
    /* The engine, or the rank that started it itself. 0 in a free entry. */
    pid_t pid;
    uid_t uid;
    uint64_t start_ticks; /* Tells the process from a later one with its id. */
    uint64_t budget_bytes;
};

struct lg_ledger {
    struct lg_ledger_entry entries[LG_LEDGER_ENTRIES];
};

/* Fails with -EBUSY while another service has the file. */
int lg_ledger_open(const char *path, struct lg_ledger **ledger, struct lg_error *err);

/* Decides whether `uid` may have one more engine, and with what memory budget. *budget_bytes comes
 * in as the job's wish. On both ways 0 leaves it to the engine. */
int lg_ledger_admit(struct lg_ledger *ledger, const struct lg_settings *config, uid_t uid,
                    uint64_t *budget_bytes, struct lg_error *err);

/* After lg_ledger_admit(). */
void lg_ledger_add(struct lg_ledger *ledger, pid_t pid, uid_t uid, uint64_t budget_bytes);
void lg_ledger_remove(struct lg_ledger *ledger, pid_t pid);

unsigned lg_ledger_count(struct lg_ledger *ledger);
