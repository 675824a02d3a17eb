cmocka = dependency('cmocka')
support = static_library('test-support', 'scene.c', 'unit.c', dependencies: [core, cmocka])

foreach name : [
  'test_agent_store',
  'test_base',
  'test_counters',
  'test_events',
  'test_forms',
  'test_model',
  'test_object',
  'test_profile',
  'test_record',
  'test_stat_table',
  'test_tracing',
  'test_unwind_code',
  'test_unwind_expression',
  'test_unwind_real_code',
  'test_unwind_tables',
]
  test(name, executable(name, name + '.c', link_with: support, dependencies: [core, cmocka]))
endforeach
