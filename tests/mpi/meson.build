# tests/e2e/test_mpi.py runs these.
foreach abi, mpi_dep : mpi_deps
  executable('conformance-' + abi,
    'collectives.c',
    'communicators.c', 'conformance.c', 'datatypes.c', 'errors.c', 'messages.c', 'newer.c',
    'progress.c', 'requests.c', 'threads.c', 'traffic.c',
    include_directories: includes, dependencies: [mpi_dep, threads_dep, dl_dep],
    # MPICH's MPI_STATUSES_IGNORE looks to gcc like an array of no length.
    c_args: cc.get_supported_arguments('-Wno-stringop-overflow'))
endforeach

test('handles', executable('handles_test', 'handles_test.c', '../../client/mpi/handles.c',
    dependencies: [core_dep, cmocka_dep]),
  suite: ['unit', 'quick', 'asan', 'tsan'], env: test_env, timeout: 120)
