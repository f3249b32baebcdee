/* The rule for which blocking collectives stay native. docs/collectives.md gives its reasons. */
#include "client/mpi/collective.h"

bool lg_mpi_native_is_faster(const struct lg_mpi_call *call, unsigned pattern, uint64_t bytes)
{
    (void)call, (void)pattern, (void)bytes;
    return false;
}
