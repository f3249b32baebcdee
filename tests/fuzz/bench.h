/* A real engine on a scripted fabric, made afresh for each input. It is node 0 of two, and has
 * the ranks 0 and 1 of four. Rank 0 has posted receives, and has a long send to rank 2 underway. */
#pragma once

#include "daemon/engine/engine.h"
#include "daemon/wire/frame.h"

#define BENCH_KEY ((struct lg_job_key){{1, 2}})

struct lg_engine *bench_open(void);

/* Lets the fabric complete one receive with these bytes, and runs the engine. */
void bench_receive(const void *frame, size_t bytes);

/* Runs the engine and the ranks until they are idle. */
void bench_run(void);

/* Aborts if the job has failed without a cause. */
void bench_close(void);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);
