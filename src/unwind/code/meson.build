core_sources += files('callee.c', 'go.c', 'prologue.c', 'scan.c', 'scanner.c')
