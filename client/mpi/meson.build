# For each ABI that is found: `mpi_deps` builds an MPI program, and `mpi_header_deps` a module that
# is linked against no MPI.
mpi_deps = {}
mpi_header_deps = {}
foreach abi, package : {'openmpi': ['ompi-c', '>=4.0'], 'mpich': ['mpich', '>=4.0']}
  found = dependency(package[0], version: package[1], required: get_option(abi),
    include_type: 'system')
  if found.found()
    mpi_deps += {abi: found}
    mpi_header_deps += {abi: found.partial_dependency(compile_args: true, includes: true)}
  endif
endforeach
summary('MPI layers', mpi_deps.keys())

mpi_layer_map = meson.current_source_dir() / 'layer.map'
mpi_layer_deps = [client_dep]
mpi_layer_sources = notice_sources + files(
  'buffered.c',
  'collective/arguments.c',
  'collective/messages.c',
  'collective/neighbours.c',
  'collective/route.c',
  'collective/slices.c',
  'collective/wrappers.c',
  'comm.c',
  'complete.c',
  'datatype.c',
  'entry.c',
  'error.c',
  'flatten.c',
  'gpu.c',
  'handles.c',
  'memory.c',
  'native.c',
  'p2p.c',
  'probe.c',
  'reduction.c',
  'report.c',
  'request.c',
  'roll_call.c',
  'sendrecv.c',
  'start.c',
  'symmetry.c',
  'window/window.c',
  'window/access.c',
  'window/epoch.c',
)
