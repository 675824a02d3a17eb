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

includes = include_directories('include', 'src')
threads = dependency('threads')

# Each folder adds its sources, and the libraries that they need, to these.
core_sources = []
core_dependencies = [threads, cc.find_library('m')]
tool_sources = []
tool_dependencies = []

fs = import('fs')
foreach folder : ['base', 'trace', 'perfdata', 'kernel', 'control', 'object', 'unwind', 'model', 'record', 'count', 'analyze', 'output', 'tui', 'cli']
  if fs.is_dir('src' / folder)
    found = files(run_command('find', 'src' / folder, '-name', '*.c', check: true).stdout().split())
    if folder in ['tui', 'cli']
      tool_sources += found
    elif folder != 'trace'
      core_sources += found
    endif
    if fs.exists('src' / folder / 'meson.build')
      subdir('src' / folder)
    endif
  endif
endforeach

if fs.exists('web/meson.build')
  subdir('web')
endif

core_library = static_library(
  'perch-core',
  core_sources,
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

perch = executable('perch', tool_sources, dependencies: [core, tool_dependencies], install: true)

meson.add_install_script('tools/install_manual.sh', perch, get_option('mandir'), get_option('datadir'))

foreach folder : ['include', 'tests/unit', 'fuzz', 'bench', 'examples']
  if fs.exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach
