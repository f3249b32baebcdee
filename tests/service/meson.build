executable('traffic', 'traffic.c', dependencies: liblugger_dep)

test('seats', executable('seats_test', 'seats_test.c', seats_sources,
    dependencies: [core_dep, hwloc_dep, cmocka_dep]),
  suite: ['unit', 'quick'])
