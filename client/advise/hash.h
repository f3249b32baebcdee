/* Hashes, and uthash as the profiler needs it: a lack of memory must not end the program. */
#pragma once

#include <stdint.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Mixes two words, as all ranks do alike. */
static inline uint64_t lg_mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a ^ a >> 31) * UINT64_C(0x9e3779b97f4a7c15) + b + 1;

    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

/* Cheaper, for the tables that every call looks into. */
static inline unsigned lg_hash_word(uint64_t word)
{
    return (unsigned)(word * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}
