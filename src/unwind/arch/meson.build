core_sources += files('aarch64.c', 'x86.c', 'x86_decode.c', 'x86_switch.c')
