advise_sources = notice_sources + files('area.c', 'call.c', 'clock.c', 'collect.c', 'collectives.c',
  'compare.c', 'group.c', 'meeting.c', 'messages.c', 'place.c', 'requests.c', 'site.c', 'slack.c',
  'start.c', 'timeline.c', 'watch.c', 'watchpoint.c', 'windows.c', '../mpi/flatten.c',
  '../mpi/roll_call.c', '../mpi/symmetry.c')
