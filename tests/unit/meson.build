# Each name is a cmocka program, NAME_test.c, that needs only the core and the engine.
foreach name : [
  'heap',
  'ring',
  'match',
  'memory',
  'idle',
  'lingering',
  'settings',
  'layout',
  'reduce',
]
  test(name, executable(name + '_test', name + '_test.c', dependencies: [engine_dep, cmocka_dep]),
    suite: ['unit', 'quick'] + (name in ['heap', 'ring'] ? ['tsan'] : []), env: test_env,
    timeout: 120)
endforeach
