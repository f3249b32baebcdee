foreach abi, mpi : mpi_deps
  executable('windows-' + abi, 'atomics.c', 'epochs.c', 'handles.c', 'main.c', 'traffic.c',
    dependencies: [mpi, threads_dep])
endforeach
executable('api', 'api.c', dependencies: [liblugger_dep, threads_dep])

test('window', executable('window_test', 'window_test.c', files('../../daemon/window/handler.c',
    '../../daemon/window/order.c', '../../daemon/window/reply.c'),
    dependencies: [core_dep, cmocka_dep]),
  suite: ['unit', 'quick', 'tsan'], timeout: 120)
test('window-rank', executable('rank_test', 'rank_test.c', dependencies: [client_dep, cmocka_dep]),
  suite: ['unit', 'quick', 'tsan'], timeout: 30)
