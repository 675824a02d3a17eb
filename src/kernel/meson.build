# The names of the system calls, from the kernel's headers.
configure_file(
  output: 'syscall_list.inc',
  command: ['sh', files('syscall_list.sh'), cc.cmd_array()],
  capture: true,
)
