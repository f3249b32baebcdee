executable('pmix_exchange', 'pmix_exchange.c', dependencies: pmix_dep)

if 'openmpi' in mpi_deps
  shared_module('corrupt', 'corrupt.c', name_prefix: '', dependencies: mpi_deps['openmpi'])
endif

test('measure', executable('measure_test', 'measure_test.c', '../../tools/lugger/pingpong/pairs.c',
    dependencies: [frame_dep, measure_dep, cmocka_dep]),
  suite: ['unit', 'quick'], timeout: 60)
