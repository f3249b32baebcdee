lugger(1)

# NAME

lugger - move MPI messages while the ranks compute

# SYNOPSIS

mpirun -np 64 *lugger run* ./app

*lugger* _COMMAND_ [_FLAG_...]

*lugger* [_COMMAND_] *--help* | *--version*

# DESCRIPTION

lugger gives each node of a job one engine, a process that owns the libfabric
endpoints. Ranks hand it their messages through shared memory. It moves them
while the ranks compute, packs small ones together, and sleeps when there is
nothing to do. A job starts its own engines, without root. *luggerd*(8) is an
optional service that gives them reserved CPUs.

# COMMANDS

@commands@
# EXIT STATUS

0 on success, 2 for a wrong command line and 1 for any other failure. A command
that runs a program ends as the program does.

# SEE ALSO

*lugger*(3), *luggerd*(8), *luggerd.conf*(5), *mpirun*(1), *srun*(1),
*fabric*(7)
