core_sources += files(
  'cgroup.c',
  'control_channel.c',
  'cpus.c',
  'descriptors.c',
  'peek.c',
  'permissions.c',
  'priority.c',
  'proc.c',
  'process_memory.c',
  'ring.c',
  'syscalls.c',
  'task_stat.c',
  'task_status.c',
  'tracefs.c',
  'workload.c',
)

subdir('events')
subdir('ptrace')

# The names of the system calls, from the kernel's headers.
configure_file(
  output: 'syscall_list.inc',
  command: ['sh', files('syscall_list.sh'), cc.cmd_array()],
  capture: true,
)
