core_sources += files(
  'cgroup.c',
  'cpus.c',
  'event_lookup.c',
  'event_names.c',
  'event_terms.c',
  'events.c',
  'generic_events.c',
  'open.c',
  'peek.c',
  'pmu.c',
  'probe.c',
  'proc.c',
  'ring.c',
  'survivor.c',
  'syscalls.c',
  'tracefs.c',
  'vendor_events.c',
  'workload.c',
)

# The names of the system calls, from the kernel's headers.
configure_file(
  output: 'syscall_list.inc',
  command: ['sh', files('syscall_list.sh'), cc.cmd_array()],
  capture: true,
)
