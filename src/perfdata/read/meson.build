core_sources += files(
  'bursts.c',
  'catalog.c',
  'deferred.c',
  'guess.c',
  'head.c',
  'input.c',
  'piece.c',
  'read_ahead.c',
  'reader.c',
  'runs.c',
  'sorter.c',
  'source.c',
)
