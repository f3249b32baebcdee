service_deps = [core_dep, dependency('inih'), dependency('libsystemd')]
service_lib = static_library('service',
  'config.c', 'ledger.c', 'log.c', 'requests.c', 'service.c', 'spawner.c',
  dependencies: service_deps)
service_dep = declare_dependency(link_with: service_lib, dependencies: service_deps)
