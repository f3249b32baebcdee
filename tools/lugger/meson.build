jansson_dep = dependency('jansson', version: '>=2.13')

# What every subcommand builds on.
frame_lib = static_library('frame', 'command.c', 'html.c', 'json.c', 'output.c', 'text.c',
  dependencies: [core_dep, jansson_dep])
frame_dep = declare_dependency(link_with: frame_lib, dependencies: [core_dep, jansson_dep])

command_sources = files('main.c')
command_deps = [frame_dep]

command_sources += notice_sources + files('run/child.c', 'run/listener.c', 'run/program.c',
  'run/report.c', 'run/run.c')

command_sources += files('status/metrics.c', 'status/status.c', 'status/survey.c',
  'status/tables.c', 'doctor/doctor.c', 'doctor/fabric.c', 'doctor/installation.c',
  'doctor/kernel.c', 'doctor/loopback.c', 'doctor/attempt.c')
command_deps += [client_dep, fabric_dep]
command_sources += files('sweep.c', 'pingpong/pairs.c', 'pingpong/pingpong.c', 'bench/bench.c',
  'bench/compare.c', 'bench/contest.c', 'bench/describe.c', 'bench/job.c', 'bench/page.c',
  'bench/plot.c', 'bench/report.c', 'bench/suite.c', 'bench/table.c')
command_deps += [crew_dep, cc.find_library('m', required: false)]

advice_lib = static_library('advice', 'advise/analysis.c', 'advise/json.c', 'advise/load.c',
  'advise/page.c', 'advise/savings.c', 'advise/symbols.c', 'advise/text.c', 'advise/timeline.c',
  'advise/trace.c', 'advise/words.c',
  dependencies: [frame_dep, dependency('libdw'), cc.find_library('m')])
advice_dep = declare_dependency(link_with: advice_lib, dependencies: frame_dep)
command_sources += files('advise/advise.c')
command_deps += advice_dep
