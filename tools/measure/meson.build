# The tests and their timing. They know no contender.
measure_dep = declare_dependency(dependencies: core_dep,
  link_with: static_library('measure', 'plan.c', 'steps.c', 'tests.c', 'trial.c',
    dependencies: core_dep))

# The bare fabric and the C API as contenders.
crew_deps = [measure_dep, pmix_dep, fabric_dep, liblugger_dep]
crew_dep = declare_dependency(dependencies: crew_deps,
  link_with: static_library('crew', 'crew.c', 'fabric.c', 'lugger.c', 'pmi.c',
    '../../client/start/network.c', dependencies: crew_deps))
