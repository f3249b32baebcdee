client_sources = files(
  'alloc.c',
  'api/collectives.c',
  'api/job.c',
  'api/messages.c',
  'api/windows.c',
  'collective.c',
  'failure.c',
  'hand_over.c',
  'messages.c',
  'service.c',
  'session.c',
  'slow_send.c',
  'start/attach.c',
  'start/domain.c',
  'start/launch.c',
  'start/network.c',
  'start/start.c',
  'wait.c',
  'window/access.c',
  'window/answers.c',
  'window/chore.c',
  'window/epoch.c',
  'window/far.c',
  'window/lock_order.c',
  'window/near.c',
  'window/target.c',
  'window/window.c',
)
client_lib = static_library('client', client_sources, dependencies: core_dep,
  gnu_symbol_visibility: 'hidden', pic: true)
client_dep = declare_dependency(link_with: client_lib, dependencies: [core_dep, pmix_dep])
notice_sources = files('notice/notice.c')
liblugger_map = meson.current_source_dir() / 'liblugger.map'
