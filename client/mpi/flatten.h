/* Turns an MPI datatype into a layout, from what the library says it was built of. */
#pragma once

#include "client/mpi/abi.h"
#include "core/layout.h"

struct lg_flat_type {
    struct lg_layout *layout; /* For free(). */
    MPI_Datatype element;     /* As in struct lg_mpi_type. */
    bool is_predefined;
};

/* Returns -ENOMEM, -EOVERFLOW for a type past the limits of a layout, or -ENOTSUP. */
int lg_mpi_flatten(MPI_Datatype handle, struct lg_flat_type *flat);

/* Once, first. `find` gives a symbol of the MPI library, or nullptr. */
void lg_mpi_flatten_start(void *(*find)(const char *symbol));
