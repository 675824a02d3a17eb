# libperch: the functions of the public headers, and as much of the core as they reach.
version_script = meson.current_source_dir() / 'libperch.map'

libperch = shared_library(
  'perch',
  link_whole: core_library,
  dependencies: core_dependencies,
  link_args: ['-Wl,--gc-sections', '-Wl,--version-script=' + version_script],
  link_depends: version_script,
  version: meson.project_version(),
  install: true,
)

install_subdir('perch', install_dir: get_option('includedir'))

pkgconfig.generate(
  name: 'perch',
  description: 'Count events, read profiles and control markers',
  libraries: libperch,
)
