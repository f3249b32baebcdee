# The preload enters every process below `lugger run`, so it is never sanitized, and therefore
# compiles its own copy of what it needs from core/.
preload_sources = notice_sources + files('fortran.c', 'layer.c', 'objects.c', 'preload.c',
  'trampolines.S', 'weak.c', '../../core/error.c',
  '../../core/launcher.c', '../../core/paths.c', '../../core/process.c')
preload_map = meson.current_source_dir() / 'preload.map'
