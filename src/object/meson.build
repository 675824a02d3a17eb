core_dependencies += [
  dependency('libelf'),
  dependency('libdeflate'),
  dependency('liblzma'),
  dependency('libzstd'),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
]
