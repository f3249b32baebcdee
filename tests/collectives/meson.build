test('schedule', executable('schedule_test', 'schedule_test.c', '../../daemon/collective/schedule.c',
    dependencies: [core_dep, cmocka_dep]),
  suite: ['unit', 'quick', 'asan'], env: test_env, timeout: 120)
test('collective_engine', executable('engine_test', 'engine_test.c', sim_sources,
    dependencies: [engine_dep, cmocka_dep]),
  suite: ['unit', 'quick', 'asan'], env: test_env, timeout: 120)
test('scale', executable('scale_test', 'scale_test.c', sim_sources,
    dependencies: [engine_dep, cmocka_dep]),
  suite: 'unit', env: test_env, timeout: 300)

# tests/e2e/test_collectives.py runs these.
executable('api', 'api.c', dependencies: liblugger_dep)
foreach abi, mpi_dep : mpi_deps
  executable('random-' + abi, 'random.c', 'random_operation.c',
    include_directories: includes, dependencies: [mpi_dep, threads_dep])
endforeach
