# Only lugger-fabric.so links libfabric. `fabric_dep` loads it.
ofi_sources = files('fabric/choose.c', 'fabric/ofi.c')
ofi_deps = [core_dep, dependency('libfabric', version: '>=1.17', include_type: 'system')]
fabric_dep = declare_dependency(dependencies: core_dep,
  link_with: static_library('fabric', 'fabric/load.c', dependencies: core_dep))

# All that a simulation can run.
engine_sources = files(
  'collective/handler.c',
  'collective/loans.c',
  'collective/run.c',
  'collective/schedule.c',
  'engine/engine.c',
  'engine/handlers.c',
  'engine/idle.c',
  'engine/job.c',
  'window/handler.c',
  'window/order.c',
  'window/reply.c',
  'wire/incoming.c',
  'wire/outgoing.c',
  'wire/wire.c',
)
engine_dep = declare_dependency(dependencies: core_dep,
  link_with: static_library('engine', engine_sources, dependencies: core_dep))

hwloc_dep = dependency('hwloc', version: '>=2.1', include_type: 'system')
seats_sources = files('engine/seats.c')
haste_sources = files('fabric/haste.c')
luggerd_sources = haste_sources + seats_sources + files(
  'engine/claim.c',
  'engine/door.c',
  'engine/loop.c',
  'engine/main.c',
  'engine/pending.c',
  'engine/placement.c',
  'engine/report.c',
  'main.c',
)
luggerd_deps = [engine_dep, fabric_dep, service_dep, hwloc_dep, dependency('jansson')]
