core_dependencies += dependency('libzstd')
