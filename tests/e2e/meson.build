# Each row is a file test_NAME.py and its suites:
#   quick     a few seconds; part of `tools/check --quick`
#   rigs      needs a virtual machine, Slurm or another rig
#   asan      runs under AddressSanitizer and UBSan as well
#   tsan      runs under ThreadSanitizer as well
e2e_tests = {
  'api': ['quick', 'asan', 'tsan'],
  'api_huge': [],
  'collectives': ['asan'],
  'config': ['quick', 'asan'],
  'advise': ['asan'],
  'benchmarks': [],
  'exports': ['quick'],
  'fabrics': ['rigs'],
  'bad_input': ['asan'],
  'faults': [],
  'fuzz': [],
  'harness': [],
  'install': ['rigs'],
  'launchers': ['rigs'],
  'manual': ['quick'],
  'mpi': ['asan'],
  'mpi_functions': ['quick'],
  'mpi_threads': ['tsan'],
  'one_sided': [],
  'one_sided_api': ['quick', 'asan', 'tsan'],
  'run': ['quick', 'asan'],
  'run_jobs': [],
  'languages': [],
  'pmix': ['asan'],
  'placement': [],
  'service': ['asan'],
  'command_line': ['quick'],
  'pingpong': [],
  'bench': [],
  'model': [],
  'bench_reports': ['asan'],
  'shortages': [],
  'soak': [],
  'status': ['quick', 'asan'],
  'systemd': ['rigs'],
  'users': [],
}

python = find_program('/usr/bin/python3', 'python3')
foreach name, suites : e2e_tests
  test(name, python,
    args: ['-B', '-m', 'pytest', files('test_@0@.py'.format(name))],
    env: test_env, suite: ['e2e'] + suites, timeout: 'rigs' in suites ? 900 : 400,
    priority: 'rigs' in suites ? 1 : 0)
endforeach
