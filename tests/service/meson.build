executable('traffic', 'traffic.c', dependencies: liblugger_dep)
# It finds luggerd and the fabric module beside itself, so the tests run a copy.
executable('rogue', 'rogue.c', dependencies: [client_dep, fabric_dep])

test('seats', executable('seats_test', 'seats_test.c', seats_sources,
    dependencies: [core_dep, hwloc_dep, cmocka_dep]),
  suite: ['unit', 'quick'])
