core_sources += files(
  'builder.c',
  'expression.c',
  'expression_parser.c',
  'print_format.c',
  'print_pointer.c',
  'printer.c',
  'tracing.c',
)
