sim_sources = files('cluster.c', 'network.c')
test('simulation', executable('traffic_test', 'traffic_test.c', sim_sources,
  dependencies: [engine_dep, cmocka_dep]), suite: ['unit', 'quick'], timeout: 300)
