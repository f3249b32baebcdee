/* MPI's predefined datatypes and operations, as the numbers of core/reduce.h. */
#pragma once

#include "core/reduce.h"

#include <mpi.h>

/* Once, after the native MPI_Init(). */
void lg_mpi_reduction_start(void);

/* 0 for a user-defined operation and for MPI_OP_NULL. */
uint32_t lg_mpi_reduction_op(MPI_Op op);

/* 0 for a derived datatype, and for one that no kernel covers. A pair such as MPI_DOUBLE_INT gives
 * the type of its packed form. */
uint32_t lg_mpi_reduction_type(MPI_Datatype datatype);

/* As above, but also 0 if the standard does not define `op` on the datatype: a sum of MPI_BYTE. */
uint32_t lg_mpi_reduction_type_for(MPI_Datatype datatype, uint32_t op);
