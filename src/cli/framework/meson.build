main_source = files('main.c')
tool_sources += files(
  'commands.c',
  'completion.c',
  'config.c',
  'config_file.c',
  'console.c',
  'faults.c',
  'file_options.c',
  'help.c',
  'malloc_tuning.c',
  'manual.c',
  'option_values.c',
  'options.c',
  'stop_signals.c',
)
