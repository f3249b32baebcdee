/* Decides whether the program may pass GPU pointers, which lugger cannot read. */
#pragma once

#include "core/error.h"

/* Call it before the native MPI_Init(), which may load GPU runtimes for its own use. */
bool lg_gpu_runtime_is_loaded(struct lg_error *why);

/* For a program that loads its runtime later: whether this node has a GPU and the MPI library takes
 * its pointers. Call it after the native MPI_Init(). */
bool lg_gpu_pointers_are_legal(struct lg_error *why);
