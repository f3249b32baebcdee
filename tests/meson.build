cmocka_dep = dependency('cmocka', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

# What every test gets. tests/e2e/harness.py reads the LG_TEST_ variables.
test_env = environment({'LG_TEST_BUILD': meson.project_build_root()})
sanitizer = {'address': 'asan', 'address,undefined': 'asan', 'thread': 'tsan'}.get(
  get_option('b_sanitize'), '')
if sanitizer != ''
  test_env.set('LG_TEST_SANITIZER', run_command(cc.cmd_array(),
    '-print-file-name=lib@0@.so'.format(sanitizer), check: true).stdout().strip())
  # `lugger run` puts its preload before the sanitizer's runtime.
  test_env.set('ASAN_OPTIONS', 'verify_asan_link_order=0')
  test_env.set('LSAN_OPTIONS', 'print_suppressions=0:suppressions=' + meson.current_source_dir() / 'lsan.supp')
  test_env.set('UBSAN_OPTIONS', 'halt_on_error=1:print_stacktrace=1')
endif

subdir('unit')
subdir('sim')
subdir('collectives')
subdir('api')
subdir('advise')
subdir('commands')
subdir('mpi')
subdir('launchers')
subdir('rma')
subdir('service')
subdir('e2e')
