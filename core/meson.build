core_lib = static_library('core',
  'error.c',
  'layout.c',
  'layout_build.c',
  'launcher.c',
  'paths.c',
  'reduce.c',
  'settings.c',
  'suggest.c',
  'value.c',
  include_directories: includes, gnu_symbol_visibility: 'hidden', pic: true)
core_dep = declare_dependency(link_with: core_lib, include_directories: includes,
  dependencies: [threads_dep, dl_dep])
