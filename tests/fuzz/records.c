/* Records in shared memory. The input's first byte chooses rank 0's outbox or its inbox, and the
 * rest is written over that ring as it is. */
#include "tests/fuzz/bench.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct lg_rank_state *state;
    struct lg_ring *ring;
    uint32_t lines;

    if (bytes < 2 || bytes > LG_RING_LINES * LG_LINE / 2)
        return 0;
    state = bench_open()->ranks[0].state;
    ring = data[0] % 2 ? &state->inbox : &state->outbox;
    lines = lg_lines((uint32_t)bytes - 1);
    memcpy(lg_ring_at(ring, (uint32_t)(atomic_fetch_add(&ring->tail, (uint64_t)lines << 32) >> 32)),
           data + 1, bytes - 1);
    bench_run();
    bench_close();
    return 0;
}
