core_sources += files(
  'code.c',
  'containers.c',
  'layout.c',
  'lines.c',
  'process.c',
  'python.c',
  'stack.c',
  'states.c',
  'tasks.c',
  'versions.c',
)
