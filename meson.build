project('lugger', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  # gnu2x is C23 with GNU extensions; meson knows it as gnu23 only from 1.4 on.
  default_options: ['c_std=gnu2x', 'warning_level=2', 'buildtype=debugoptimized',
    'pkgconfig.relocatable=true'])

cc = meson.get_compiler('c')
if cc.get_id() != 'gcc' or cc.version().version_compare('<16')
  error('lugger needs GCC 16 or later, and the compiler is @0@ @1@. '.format(cc.get_id(),
    cc.version()) + 'Put a newer one first in PATH, or name it in CC, and use a new build folder.')
endif
add_project_arguments('-D_GNU_SOURCE', '-DLG_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wundef', '-Wvla',
  '-Wno-format-truncation', language: 'c')
includes = include_directories('.', 'include')
threads_dep = dependency('threads')
dl_dep = cc.find_library('dl', required: false)

# The folders define sources and static libraries. Every program and module is defined here, so
# that all lie side by side, in the build tree as in `private_dir`: see core/paths.h.
private_dir = get_option('libdir') / 'lugger'

subdir('core')

# PMIx is loaded at run time, so only its headers are used here.
pmix = dependency('pmix', version: '>=3', include_type: 'system')
pmix_dep = declare_dependency(dependencies: core_dep,
  link_with: static_library('pmix_client', 'client/pmix.c',
    c_args: '-DLG_PMIX_LIBDIR="@0@"'.format(pmix.get_variable('libdir')),
    dependencies: [core_dep, pmix.partial_dependency(compile_args: true)],
    gnu_symbol_visibility: 'hidden', pic: true))

# The engine and the service

subdir('daemon/service')
subdir('daemon')
subdir('systemd')
luggerd = executable('luggerd', luggerd_sources, dependencies: luggerd_deps,
  install: true, install_dir: private_dir)
fabric_module = shared_module('lugger-fabric', ofi_sources, name_prefix: '',
  dependencies: ofi_deps, gnu_symbol_visibility: 'hidden', install: true, install_dir: private_dir)

# liblugger

subdir('client')
liblugger = shared_library('lugger', link_whole: client_lib, dependencies: [core_dep, pmix_dep],
  version: meson.project_version(), link_depends: liblugger_map,
  link_args: ['-Wl,-Bsymbolic-functions', '-Wl,--version-script=' + liblugger_map], install: true)
liblugger_dep = declare_dependency(link_with: liblugger,
  include_directories: include_directories('include'))
install_headers('include/lugger.h')
import('pkgconfig').generate(name: 'lugger', libraries: ['-L${libdir}', '-llugger'],
  description: 'Messages that keep moving while the ranks compute')

# The preload

subdir('client/preload')
preload = shared_library('lugger-preload', preload_sources, name_prefix: '',
  include_directories: includes, dependencies: [threads_dep, dl_dep],
  c_args: '-fno-sanitize=all', link_depends: preload_map,
  link_args: ['-fno-sanitize=all', '-Wl,-z,now', '-Wl,--version-script=' + preload_map],
  install: true, install_dir: private_dir)

# The MPI layer

subdir('client/mpi')
foreach abi, headers : mpi_header_deps
  shared_module('lugger-mpi-' + abi, mpi_layer_sources, name_prefix: '',
    dependencies: [mpi_layer_deps, headers], gnu_symbol_visibility: 'hidden',
    override_options: ['b_lundef=false'],
    link_args: '-Wl,--version-script=' + mpi_layer_map, link_depends: mpi_layer_map,
    install: true, install_dir: private_dir)
endforeach

# The profiler of `lugger advise`

subdir('client/advise')
foreach abi, headers : mpi_header_deps
  shared_module('lugger-advise-' + abi, advise_sources, name_prefix: '',
    dependencies: [core_dep, headers], gnu_symbol_visibility: 'hidden',
    override_options: ['b_lundef=false'],
    link_args: '-Wl,--version-script=' + mpi_layer_map, link_depends: mpi_layer_map,
    install: true, install_dir: private_dir)
endforeach

# The command

subdir('tools/measure')
executable('lugger-bench-api', 'tools/measure/api_main.c', dependencies: crew_dep,
  install: true, install_dir: private_dir, install_rpath: '$ORIGIN/..')
foreach abi, mpi : mpi_deps
  executable('lugger-bench-' + abi, 'tools/measure/mpi_main.c', dependencies: [measure_dep, mpi],
    install: true, install_dir: private_dir)
endforeach

subdir('tools/lugger')
lugger = executable('lugger', command_sources, dependencies: command_deps,
  install: true, install_dir: private_dir, install_rpath: '$ORIGIN/..')
up_from_bin = []
foreach _ : get_option('bindir').split('/')
  up_from_bin += '..'
endforeach
# A folder outside the prefix cannot move with it, so then the link is absolute.
movable = not (get_option('bindir').startswith('/') or private_dir.startswith('/'))
foreach name : ['lugger', 'luggerd']
  install_symlink(name, install_dir: get_option('bindir'),
    pointing_to: (movable ? join_paths(up_from_bin) : get_option('prefix')) / private_dir / name)
endforeach

subdir('packaging')
subdir('benchmarks')
# It starts an engine by itself, so it lies beside luggerd.
executable('own-core', 'benchmarks/own-core.c', dependencies: [client_dep, fabric_dep])

if get_option('tests').allowed()
  subdir('tests')
endif
