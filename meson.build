project(
  'perch',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
pkgconfig = import('pkgconfig')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-DPERCH_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wvla',
    '-Wno-missing-field-initializers',
    '-Wno-unused-parameter',
    '-fno-semantic-interposition',
  ),
  language: 'c',
)

# gcc joins neighbouring fields into vector loads, which stall on the narrow stores just before.
if cc.get_id() == 'gcc'
  add_project_arguments('-fno-tree-slp-vectorize', language: 'c')
endif

includes = include_directories('include', 'src')
threads = dependency('threads')

# Each folder adds its sources, and the libraries that they need, to these.
core_sources = []
core_arguments = []
core_dependencies = [threads, cc.find_library('m')]
tool_sources = []
tool_dependencies = []

subdir('src/base')
subdir('src/trace')
subdir('src/preload')
subdir('src/perfdata')
subdir('src/tracepoint')
subdir('src/kernel')
subdir('src/control')
subdir('src/object')
subdir('src/probe')
subdir('src/unwind')
subdir('src/model')
subdir('src/runtime')
subdir('src/profile')
subdir('src/record')
subdir('src/count')
subdir('src/analyze')
subdir('src/import')
subdir('src/rewrite')
subdir('src/output')
subdir('src/agent')
subdir('src/tui')
subdir('src/cli')
subdir('web')

core_library = static_library(
  'perch-core',
  core_sources,
  c_args: core_arguments,
  include_directories: includes,
  dependencies: core_dependencies,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
core = declare_dependency(
  link_with: core_library,
  include_directories: includes,
  dependencies: core_dependencies,
)

perch = executable('perch', main_source, tool_sources, dependencies: [core, tool_dependencies], install: true)

# This fails if a command has two options with one spelling.
if meson.can_run_host_binaries()
  custom_target(output: 'options.tsv', command: [perch, 'describe', 'options'], capture: true, build_by_default: true)
endif

meson.add_install_script('tools/install_manual.sh', perch, get_option('mandir'), get_option('datadir'))

subdir('include')
subdir('tools/static')

if get_option('tests')
  subdir('tests/unit')
  subdir('fuzz')
endif
