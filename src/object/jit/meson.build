core_sources += files(
  'file.c',
  'layers.c',
  'table.c',
)
