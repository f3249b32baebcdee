/* Hardware watchpoints on a few bytes, in every thread of the program.
 *
 * The kernel logs each access in a ring that is read later. No signal is raised and no page changes
 * its protection, so the program cannot tell. */
#pragma once

#include "core/base.h"
#include "core/error.h"

#define LG_WATCHPOINTS 4 /* x86-64 and aarch64 both have that many. */
#define LG_HIT_STACK_WORDS 112

/* Where a thread was, as the kernel copied it. */
struct lg_snapshot {
    uint64_t ip;
    uint64_t link; /* The link register, or 0. */
    uint32_t words;
    uint64_t stack[LG_HIT_STACK_WORDS];
};

enum lg_hit_type {
    LG_HIT_ACCESS,
    LG_HIT_FINAL_ACCESS, /* That watchpoint has now turned itself off. */
    LG_HIT_NEW_THREAD,
    LG_HIT_EXPIRED /* A thread's watchpoints have all turned themselves off. */
};

struct lg_hit {
    enum lg_hit_type type;
    unsigned index; /* Of the address. */
    uint64_t ns;
    uint64_t ip;
    const void *record; /* For lg_hit_snapshot(), until lg_watchpoints_clear(). */
};

/* Call it before and after MPI_Init(): the threads that appear in between are never watched. */
void lg_watchpoints_skip_threads(bool after);

/* Proves that a watchpoint fires here. */
int lg_watchpoints_start(bool *sees_kernel, struct lg_error *err);
void lg_watchpoints_end(void);

/* Watches for writes, or for any access, until a thread has run for `limit_ns`. */
int lg_watchpoints_set(const uint64_t addresses[LG_WATCHPOINTS], bool reads_too, uint64_t limit_ns,
                       struct lg_error *err);
void lg_watchpoints_clear(void);
void lg_watchpoints_suspend(bool suspended);

/* The next hit that has not been taken yet, in no particular order. Makes no system call. */
bool lg_watchpoints_take(struct lg_hit *hit);

/* For how long other processes had the CPU of the thread that set the watchpoints. */
uint64_t lg_watchpoints_preempted_ns(uint64_t from_ns, uint64_t to_ns);

void lg_hit_snapshot(const struct lg_hit *hit, struct lg_snapshot *snapshot);
