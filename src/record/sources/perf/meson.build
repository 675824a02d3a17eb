core_sources += files(
  'backlog.c',
  'channels.c',
  'dither.c',
  'duplicates.c',
  'intake.c',
  'opener.c',
  'oversampler.c',
  'reattach.c',
  'sampler.c',
  'stack_watch.c',
  'thinner.c',
)
