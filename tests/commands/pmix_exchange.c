/* Exchanges data through client/pmix.c. With "late" the last rank stays away, and with "uneven" it
 * brings another length. */
#include "client/pmix.h"
#include "core/base.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_BYTES 100000

static uint8_t byte_of(int32_t rank, uint64_t bytes, uint64_t at)
{
    return (uint8_t)(rank * 31 + bytes + at * 7);
}

static int exchange(struct lg_pmix *pmix, int32_t rank, int32_t size, uint64_t bytes)
{
    static uint8_t mine[MOST_BYTES];
    uint8_t *all = calloc(size, MOST_BYTES);
    int rc;

    for (uint64_t at = 0; at < bytes; at++)
        mine[at] = byte_of(rank, bytes, at);
    rc = lg_pmix_allgather(mine, all, bytes, pmix);
    for (uint64_t at = 0; rc == 0 && at < size * bytes; at++)
        if (all[at] != byte_of(at / bytes, bytes, at % bytes))
            rc = -EBADMSG;
    free(all);
    return rc;
}

int main(int argc, char **argv)
{
    const bool late = argc > 1 && strcmp(argv[1], "late") == 0;
    const bool uneven = argc > 1 && strcmp(argv[1], "uneven") == 0;
    struct lg_pmix *pmix;
    struct lg_error err;
    int32_t rank, size;
    int rc = lg_pmix_open(&pmix, &rank, &size, late ? 200 * LG_NS_PER_MS : 60 * LG_NS_PER_S, &err);

    if (rc < 0) {
        printf("%s: %s\n", strerrorname_np(-rc), err.text);
        return 0;
    }
    if (late && rank == size - 1)
        sleep(1);
    else if (uneven)
        rc = exchange(pmix, rank, size, 8 + (rank == size - 1));
    else
        for (uint64_t bytes = 0; bytes <= MOST_BYTES && rc == 0; bytes = 3 * bytes + 1)
            rc = exchange(pmix, rank, size, bytes);
    printf("%d of %d: %s\n", rank, size, rc ? strerrorname_np(-rc) : "ok");
    lg_pmix_close(pmix);
    return 0;
}
