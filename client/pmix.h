/* Wire-up through the launcher's PMIx server.
 *
 * The library is loaded on first use, and a copy that is already in the process is preferred: two
 * copies do not coexist. One thread at a time may use a connection. */
#pragma once

#include "core/error.h"

#include <stdint.h>

struct lg_pmix;

/* Gives -ENODEV if there is no server or no library. Each later exchange may take `timeout_ns`. */
int lg_pmix_open(struct lg_pmix **pmix, int32_t *rank, int32_t *size, uint64_t timeout_ns,
                 struct lg_error *err);

/* A lugger_allgather_fn. Gives -ETIMEDOUT if a rank stays away, -EPROTO if ranks differ in
 * `bytes`, and -ECONNABORTED if the server refuses or is gone. */
int32_t lg_pmix_allgather(const void *mine, void *all, uint64_t bytes, void *pmix);

void lg_pmix_close(struct lg_pmix *pmix); /* Takes nullptr too. */
