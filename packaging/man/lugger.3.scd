lugger(3)

# NAME

lugger - C interface to the per-node progress daemon

# SYNOPSIS

*#include <lugger.h>*

cc app.c $(pkg-config --cflags --libs lugger)

# DESCRIPTION

liblugger gives runtimes and languages lugger's operations without MPI. Start
the program with a launcher that has a PMIx server, such as Open MPI's *mpirun*
or *srun --mpi=pmix*, or pass an allgather function of your own. The variables
under SETTINGS in *lugger*(1) apply.

An MPI program needs none of this: see *lugger run* in *lugger*(1).

# INTERFACE

@include include/lugger.h@

# SEE ALSO

*lugger*(1), *luggerd*(8)
