core_sources += files(
  'activity.c',
  'call_watch.c',
  'program.c',
  'registers.c',
  'repeat.c',
  'stop_once.c',
  'stops.c',
  'tracer.c',
)
