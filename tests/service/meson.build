executable('traffic', 'traffic.c', dependencies: liblugger_dep)
# It finds luggerd and the fabric module beside itself, so the tests run a copy.
executable('rogue', 'rogue.c', dependencies: [client_dep, fabric_dep])

test('seats', executable('seats_test', 'seats_test.c', seats_sources,
    dependencies: [core_dep, hwloc_dep, cmocka_dep]),
  suite: ['unit', 'quick'])
# It finds the fabric module beside itself.
haste_module = custom_target(input: fabric_module, output: 'lugger-fabric.so',
  command: ['cp', '@INPUT@', '@OUTPUT@'], build_by_default: true)
test('haste', executable('haste_test', 'haste_test.c', haste_sources,
    dependencies: [fabric_dep, cmocka_dep]),
  suite: ['unit', 'quick'], depends: haste_module, env: test_env)
