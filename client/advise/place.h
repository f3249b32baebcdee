/* Turns addresses of code into objects and offsets. Lines are looked up outside the ranks. */
#pragma once

#include "client/advise/profile.h"
#include "client/advise/watchpoint.h"

/* Whether the code belongs to the MPI library, its language bindings or lugger. */
bool lg_place_is_mpi(uint64_t address);

/* The program's instruction that led to the access: the caller of memcpy(), say. Sets *caller to
 * the call of the function that holds it, or to 0. */
uint64_t lg_place_of_access(const struct lg_snapshot *snapshot, uint64_t *caller);

/* Adds the object's path to the names, unless it is there. */
struct lg_profile_place lg_place_describe(uint64_t address);

const char *lg_place_names(uint32_t *bytes);
