/* Turns an MPI datatype into a layout, from what the library says it was built of. */
#pragma once

#include "client/mpi/layer.h"

struct lg_flat_type {
    struct lg_layout *layout; /* For free(). */
    MPI_Datatype element;     /* As in struct lg_mpi_type. */
    bool is_predefined;
};

/* Returns -ENOMEM, -EOVERFLOW for a type past the limits of a layout, or -ENOTSUP. */
int lg_mpi_flatten(MPI_Datatype handle, struct lg_flat_type *flat);
void lg_mpi_flatten_start(void);
