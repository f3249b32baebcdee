/* The memory that one buffer argument covers, in a form that outlives its datatype. */
#pragma once

#include "client/advise/watchpoint.h"
#include "client/mpi/abi.h"

struct lg_area {
    uint64_t bytes;     /* 0: there is no buffer. */
    uint64_t low, high; /* It has bytes at low and at high - 1. Both are 0 if they are not known. */
    uint64_t inner[2];  /* If it has holes: two more of its bytes. Else 0. */
};

/* For arguments that the library has accepted. Any thread, outside the lock. */
struct lg_area lg_area_of(const void *address, MPI_Count count, MPI_Datatype type);

/* Grows `area` to hold `count` elements that start `displacement` elements behind `address`. */
void lg_area_add(struct lg_area *area, const void *address, MPI_Count count, MPI_Aint displacement,
                 MPI_Datatype type);

void lg_area_shorten(struct lg_area *area, uint64_t bytes); /* For a message that left room. */

/* False where it cannot be told. The processor then packs the data, which a watchpoint sees. */
bool lg_areas_overlap(const struct lg_area *a, const struct lg_area *b);

/* Its ends, its middle and a byte that changes with `draw`. */
void lg_area_choose_bytes(const struct lg_area *area, uint64_t draw,
                          uint64_t addresses[LG_WATCHPOINTS]);
