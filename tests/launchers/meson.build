foreach abi, mpi : mpi_deps
  executable('steady-' + abi, 'steady.c', dependencies: mpi)
endforeach
