page_parts = run_command(
  'find', '.', '-maxdepth', '1', '-name', '*.js', '-o', '-name', 'page.*',
  check: true,
).stdout().split()

core_sources += custom_target(
  input: 'embed.py',
  output: 'template.c',
  command: [find_program('python3'), '@INPUT@', meson.current_source_dir(), '@OUTPUT@'],
  depend_files: page_parts,
)
