/* Units, arithmetic and the clock. */
#pragma once

#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define LG_KIB UINT64_C(1024)
#define LG_MIB (1024 * LG_KIB)
#define LG_GIB (1024 * LG_MIB)
#define LG_NS_PER_US UINT64_C(1000)
#define LG_NS_PER_MS UINT64_C(1000000)
#define LG_NS_PER_S UINT64_C(1000000000)
#define LG_NEVER UINT64_MAX
#define LG_LINE 64 /* Bytes in a cache line. */

#define LG_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define lg_likely(x) __builtin_expect(!!(x), 1)
#define lg_unlikely(x) __builtin_expect(!!(x), 0)

/* Accesses that order nothing. Any stronger one is written out and names its partner. */
#define lg_load(p) atomic_load_explicit(p, memory_order_relaxed)
#define lg_store(p, value) atomic_store_explicit(p, value, memory_order_relaxed)

/* Orders an earlier store before a later load. Each use names its partner. */
static inline void lg_fence(void)
{
#ifdef __SANITIZE_THREAD__ /* ThreadSanitizer refuses fences. */
    _Atomic int scratch = 0;

    atomic_fetch_add(&scratch, 1);
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

static inline uint64_t lg_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t lg_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline uint64_t lg_round_up(uint64_t n, uint64_t unit)
{
    return (n + unit - 1) & ~(unit - 1);
}

static inline uint64_t lg_now_ns(void)
{
    struct timespec t;

    clock_gettime(CLOCK_MONOTONIC, &t);
    return (uint64_t)t.tv_sec * LG_NS_PER_S + (uint64_t)t.tv_nsec;
}

static inline struct timespec lg_timespec(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / LG_NS_PER_S), (long)(ns % LG_NS_PER_S)};
}

/* One turn of a spin loop. */
static inline void lg_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* One thread may begin a transfer that the engine finishes for another. ThreadSanitizer cannot see
 * order that passes through a different process, so these two ends of it tell it. */
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#include <unistd.h>
#define LG_BEFORE_THE_ENGINE() __tsan_release(&environ)
#define LG_AFTER_THE_ENGINE() __tsan_acquire(&environ)
#else
#define LG_BEFORE_THE_ENGINE() (void)0
#define LG_AFTER_THE_ENGINE() (void)0
#endif
