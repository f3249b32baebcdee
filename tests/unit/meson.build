# Each name is a cmocka program, NAME_test.c, that needs only the core.
foreach name : [
  'settings',
  'layout',
  'reduce',
]
  test(name, executable(name + '_test', name + '_test.c', dependencies: [core_dep, cmocka_dep]),
    suite: ['unit', 'quick'], timeout: 120)
endforeach
