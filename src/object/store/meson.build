core_sources += files(
  'binaries.c',
  'copier.c',
  'edit.c',
  'index.c',
  'index_key.c',
  'store.c',
)
