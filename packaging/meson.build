scdoc = find_program('scdoc', required: get_option('man'))
if scdoc.found()
  foreach page : ['lugger.1', 'lugger.3', 'luggerd.conf.5', 'luggerd.8']
    custom_target(input: 'man' / page + '.scd', output: page, capture: true,
      command: [find_program('man/make-page'), scdoc, '@INPUT@', lugger],
      depend_files: files('../include/lugger.h', '../systemd/luggerd.conf'),
      install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
  endforeach
endif

install_data('lugger.bash', rename: 'lugger',
  install_dir: get_option('datadir') / 'bash-completion/completions')

module_dir = get_option('datadir') / 'modulefiles/lugger'
up_from_module = []
foreach _ : module_dir.split('/')
  up_from_module += '..'
endforeach
configure_file(input: 'module.in', output: meson.project_version(), install_dir: module_dir,
  configuration: {
    'version': meson.project_version(),
    'up': module_dir.startswith('/') ? get_option('prefix') : join_paths(up_from_module),
    'bindir': get_option('bindir'),
    'libdir': get_option('libdir'),
    'mandir': get_option('mandir'),
  })
