#!/bin/sh
# Prints SYSCALL(name) for each system call in the kernel's headers. Its words run the C compiler.
set -e
macros=$("$@" -E -dM -include asm/unistd.h -x c /dev/null)
printf '%s\n' "$macros" |
	sed -nE '/__NR_(syscalls|arch_specific)/d; s/^#define __NR_([a-z0-9_]+) .*/SYSCALL(\1)/p' | sort
