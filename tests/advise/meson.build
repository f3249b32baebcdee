# The flags keep each call on its own line. GCC takes MPICH's MPI_STATUSES_IGNORE for an empty array.
foreach abi, mpi : mpi_deps
  foreach name : ['every_call', 'patterns', 'undisturbed']
    executable(name + '-' + abi, name + '.c', dependencies: [mpi, threads_dep],
      c_args: ['-g', cc.get_supported_arguments('-Wno-stringop-overflow',
        '-fno-optimize-sibling-calls', '-fno-ipa-icf')])
  endforeach
endforeach
