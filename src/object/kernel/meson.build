core_sources += files(
  'btf.c',
  'guest.c',
  'iterator.c',
  'kallsyms.c',
  'running.c',
)
