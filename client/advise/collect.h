/* Brings every rank's profile to rank 0, which writes the file that profile.h describes. */
#pragma once

#include "client/advise/clock.h"
#include "client/advise/profile.h"

/* Collective. `rank` holds times on this rank's own clock. */
void lg_collect(struct lg_profile_rank *rank, const struct lg_clock *clock, MPI_Comm comm);
