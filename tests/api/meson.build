executable('messages', 'messages.c', dependencies: [liblugger_dep, threads_dep])
executable('ring', '../../examples/ring.c', dependencies: liblugger_dep)
