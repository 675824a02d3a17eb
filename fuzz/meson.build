# fuzz/run.sh builds the targets for libFuzzer. In any other build they get a plain main(), with
# which the tests replay the inputs in regressions/.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')

# What a target needs besides the core library.
program = perch.extract_objects(tool_sources)
more_objects = {'command_lines': program, 'config_file': program}
more_link_args = {
  'event_syntax': ['-Wl,--wrap=vendor_events_list'],
  'heap_frames': ['-Wl,--wrap=runtime_section'],
  'kernel_files': ['-Wl,--wrap=open64,--wrap=openat64,--wrap=fopen64,--wrap=stat64,--wrap=tracefs_open'],
}

foreach name : [
  'agent_segment',
  'command_lines',
  'config_file',
  'dates',
  'elf',
  'event_syntax',
  'folded_text',
  'goroutines',
  'guided_frames',
  'hardware_samples',
  'heap_frames',
  'heap_rings',
  'imports',
  'indexes',
  'kernel_files',
  'language_frames',
  'mangled_names',
  'marker_buffers',
  'perf_data',
  'probe_sites',
  'probe_syntax',
  'reports',
  'small_values',
  'source_maps',
  'stat_log',
  'stat_recording',
  'studies',
  'symbol_lists',
  'tracing_data',
  'unwind_tables',
  'waits',
]
  executable(
    name,
    [name + '.c'] + (fuzzing ? [] : ['replay/main.c']),
    c_args: '-Wno-missing-prototypes',
    link_args: more_link_args.get(name, []) + (fuzzing ? ['-fsanitize=fuzzer'] : []),
    objects: more_objects.get(name, []),
    dependencies: [core, tool_dependencies],
  )
endforeach
