/*
 * confined CALL... -- COMMAND: runs a command under a seccomp filter that refuses those calls. For
 * bpf it kills the command, as systemd's filters do.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int refuse(const char *name)
{
	unsigned number = strcmp(name, "perf_event_open") == 0	  ? SYS_perf_event_open
			  : strcmp(name, "process_vm_readv") == 0 ? SYS_process_vm_readv
			  : strcmp(name, "bpf") == 0		  ? SYS_bpf
								  : SYS_ptrace;
	unsigned answer = number == SYS_bpf ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
	struct sock_filter program[] = {
		{BPF_LD | BPF_W | BPF_ABS, .k = offsetof(struct seccomp_data, nr)},
		{BPF_JMP | BPF_JEQ | BPF_K, .jt = 1, .k = number},
		{BPF_RET | BPF_K, .k = SECCOMP_RET_ALLOW},
		{BPF_RET | BPF_K, .k = answer},
	};

	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		     &(struct sock_fprog){sizeof program / sizeof *program, program});
}

int main(int argc, char **argv)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	while (*++argv && strcmp(*argv, "--") != 0)
		if (refuse(*argv))
			return 126;
	if (*argv && argv[1])
		execvp(argv[1], argv + 1);
	perror("confined");
	return 127;
}
