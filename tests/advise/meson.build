foreach abi, mpi : mpi_deps
  foreach name : ['every_call', 'patterns', 'undisturbed']
    executable(name + '-' + abi, name + '.c', dependencies: [mpi, threads_dep],
      c_args: ['-g', cc.get_supported_arguments('-Wno-stringop-overflow')]) # MPICH's STATUSES_IGNORE
  endforeach
endforeach
