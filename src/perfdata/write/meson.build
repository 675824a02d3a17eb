core_sources += files(
  'backup.c',
  'compressor.c',
  'derived_features.c',
  'head.c',
  'host.c',
  'host_nodes.c',
  'lane.c',
  'sink.c',
  'spool.c',
  'writer.c',
)
