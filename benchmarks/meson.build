# Nothing here is installed. The scripts build the target `benchmarks` when they start.
always = get_option('tests').enabled()
job = files('job.c')
c_benchmarks = {
  'workloads': files('workloads.c'),
  'stencil': files('stencil.c'),
  'operations': files('operations/main.c', 'operations/collectives.c', 'operations/messages.c',
    'operations/windows.c'),
}
fortran_benchmarks = {
  'counter': files('counter.f90'),
  'operations-fortran': files('operations/operations.f90'),
}

programs = []
foreach abi, mpi : mpi_deps
  foreach name, sources : c_benchmarks
    # GCC takes MPICH's MPI_STATUSES_IGNORE for an array of no length.
    programs += executable(name + '-' + abi, sources, job, include_directories: includes,
      c_args: cc.get_supported_arguments('-Wno-stringop-overflow'),
      dependencies: [mpi, threads_dep], build_by_default: always)
  endforeach
  mpifort = find_program('mpifort.' + abi, required: false)
  if mpifort.found() and find_program('gfortran', required: false).found()
    foreach name, source : fortran_benchmarks
      programs += custom_target(input: source, output: name + '-' + abi,
        command: [mpifort, '-O2', '@INPUT@', '-o', '@OUTPUT@'], build_by_default: always)
    endforeach
  endif
endforeach

foreach name, sources : {
  'workloads': [c_benchmarks['workloads'], 'api/start.c'],
  'bare': [c_benchmarks['workloads'], 'api/bare.c'],
  'operations': [c_benchmarks['operations'], 'api/start.c'],
}
  programs += executable(name + '-api', sources, job, include_directories: [includes, 'api'],
    dependencies: [liblugger_dep, pmix_dep], build_by_default: always)
endforeach

alias_target('benchmarks', programs)
