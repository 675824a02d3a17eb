if not get_option('tests')
  subdir_done()
endif

cmocka = dependency('cmocka')

# Every test_*.c is a program of its own. The other sources here are what they share.
sources = ['find', '.', '-name', '*.c']
support = static_library(
  'test-support',
  run_command(sources, '!', '-name', 'test_*', check: true).stdout().split(),
  dependencies: [core, cmocka],
)

foreach source : run_command(sources, '-name', 'test_*', check: true).stdout().split()
  name = fs.stem(source)
  test(name, executable(name, source, link_with: support, dependencies: [core, cmocka]))
endforeach
