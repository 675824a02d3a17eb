#include "output/syscalls/constants.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "base/glob.h"

struct constant {
	const char *name;
	u32 value;
};

/* The bits of `mask` hold one of `choices`, and the rest are `flags`. Both end with a NULL name. */
struct constant_set {
	u32 mask;
	const struct constant *choices, *flags;
};

#define C(name)                    \
	{                          \
#name, (u32)(name) \
	}
#define LIST(...) ((const struct constant[]){__VA_ARGS__, {0}})
#define CHOICE(...)                                 \
	{                                           \
		UINT32_MAX, LIST(__VA_ARGS__), NULL \
	}
#define FLAGS(...)                         \
	{                                  \
		0, NULL, LIST(__VA_ARGS__) \
	}

/* A flag that includes another comes before it. */
static const struct constant_set open_flags = {
	O_ACCMODE, LIST(C(O_RDONLY), C(O_WRONLY), C(O_RDWR)),
	LIST(C(O_CREAT), C(O_EXCL), C(O_NOCTTY), C(O_TRUNC), C(O_APPEND), C(O_NONBLOCK), C(O_SYNC),
	     C(O_DSYNC), C(O_DIRECT), C(O_TMPFILE), C(O_DIRECTORY), C(O_NOFOLLOW), C(O_NOATIME),
	     C(O_CLOEXEC), C(O_PATH))};
static const struct constant_set descriptor_flags = FLAGS(C(O_NONBLOCK), C(O_DIRECT), C(O_CLOEXEC));
static const struct constant_set folder = CHOICE(C(AT_FDCWD));
static const struct constant_set at_flags =
	FLAGS(C(AT_SYMLINK_NOFOLLOW), C(AT_SYMLINK_FOLLOW), C(AT_NO_AUTOMOUNT), C(AT_EMPTY_PATH),
	      C(AT_STATX_FORCE_SYNC), C(AT_STATX_DONT_SYNC));
static const struct constant_set status_fields =
	FLAGS(C(STATX_BASIC_STATS), C(STATX_TYPE), C(STATX_MODE), C(STATX_NLINK), C(STATX_UID),
	      C(STATX_GID), C(STATX_ATIME), C(STATX_MTIME), C(STATX_CTIME), C(STATX_INO),
	      C(STATX_SIZE), C(STATX_BLOCKS), C(STATX_BTIME));
static const struct constant_set rename_flags =
	FLAGS(C(RENAME_NOREPLACE), C(RENAME_EXCHANGE), C(RENAME_WHITEOUT));
static const struct constant_set allocation_modes =
	FLAGS(C(FALLOC_FL_KEEP_SIZE), C(FALLOC_FL_PUNCH_HOLE), C(FALLOC_FL_COLLAPSE_RANGE),
	      C(FALLOC_FL_ZERO_RANGE), C(FALLOC_FL_INSERT_RANGE));
static const struct constant_set file_advice =
	CHOICE(C(POSIX_FADV_NORMAL), C(POSIX_FADV_RANDOM), C(POSIX_FADV_SEQUENTIAL),
	       C(POSIX_FADV_WILLNEED), C(POSIX_FADV_DONTNEED), C(POSIX_FADV_NOREUSE));
static const struct constant_set range_syncs = FLAGS(
	C(SYNC_FILE_RANGE_WAIT_BEFORE), C(SYNC_FILE_RANGE_WRITE), C(SYNC_FILE_RANGE_WAIT_AFTER));
static const struct constant_set unlink_flags = FLAGS(C(AT_REMOVEDIR));
static const struct constant_set access_flags =
	FLAGS(C(AT_EACCESS), C(AT_SYMLINK_NOFOLLOW), C(AT_EMPTY_PATH));
static const struct constant_set access_modes = FLAGS(C(F_OK), C(R_OK), C(W_OK), C(X_OK));
static const struct constant_set whence =
	CHOICE(C(SEEK_SET), C(SEEK_CUR), C(SEEK_END), C(SEEK_DATA), C(SEEK_HOLE));
static const struct constant_set file_commands =
	CHOICE(C(F_DUPFD), C(F_GETFD), C(F_SETFD), C(F_GETFL), C(F_SETFL), C(F_GETLK), C(F_SETLK),
	       C(F_SETLKW), C(F_OFD_GETLK), C(F_OFD_SETLK), C(F_OFD_SETLKW), C(F_DUPFD_CLOEXEC),
	       C(F_SETPIPE_SZ), C(F_GETPIPE_SZ), C(F_ADD_SEALS), C(F_GET_SEALS));
static const struct constant_set device_commands =
	CHOICE(C(TCGETS), C(TCSETS), C(TCSETSW), C(TIOCGWINSZ), C(TIOCGPGRP), C(TIOCSPGRP),
	       C(FIONREAD), C(FIONBIO), C(FIOCLEX), C(FIONCLEX));
static const struct constant_set file_locks = FLAGS(C(LOCK_SH), C(LOCK_EX), C(LOCK_NB), C(LOCK_UN));
static const struct constant_set protections =
	FLAGS(C(PROT_NONE), C(PROT_READ), C(PROT_WRITE), C(PROT_EXEC));
static const struct constant_set map_flags = {
	MAP_TYPE, LIST(C(MAP_SHARED), C(MAP_PRIVATE), C(MAP_SHARED_VALIDATE)),
	LIST(C(MAP_FIXED), C(MAP_ANONYMOUS), C(MAP_GROWSDOWN), C(MAP_DENYWRITE), C(MAP_LOCKED),
	     C(MAP_NORESERVE), C(MAP_POPULATE), C(MAP_STACK), C(MAP_HUGETLB),
	     C(MAP_FIXED_NOREPLACE))};
static const struct constant_set remap_flags = FLAGS(C(MREMAP_MAYMOVE), C(MREMAP_FIXED));
static const struct constant_set map_syncs = FLAGS(C(MS_ASYNC), C(MS_INVALIDATE), C(MS_SYNC));
static const struct constant_set memory_advice = CHOICE(
	C(MADV_NORMAL), C(MADV_RANDOM), C(MADV_SEQUENTIAL), C(MADV_WILLNEED), C(MADV_DONTNEED),
	C(MADV_FREE), C(MADV_DONTFORK), C(MADV_HUGEPAGE), C(MADV_NOHUGEPAGE), C(MADV_DONTDUMP));
static const struct constant_set futex_operations = {
	0x7f,
	LIST(C(FUTEX_WAIT), C(FUTEX_WAKE), C(FUTEX_REQUEUE), C(FUTEX_CMP_REQUEUE), C(FUTEX_WAKE_OP),
	     C(FUTEX_LOCK_PI), C(FUTEX_UNLOCK_PI), C(FUTEX_WAIT_BITSET), C(FUTEX_WAKE_BITSET)),
	LIST(C(FUTEX_PRIVATE_FLAG), C(FUTEX_CLOCK_REALTIME))};

#define SIGNALS                                                                                    \
	C(SIGHUP), C(SIGINT), C(SIGQUIT), C(SIGILL), C(SIGTRAP), C(SIGABRT), C(SIGBUS), C(SIGFPE), \
		C(SIGKILL), C(SIGUSR1), C(SIGSEGV), C(SIGUSR2), C(SIGPIPE), C(SIGALRM),            \
		C(SIGTERM), C(SIGCHLD), C(SIGCONT), C(SIGSTOP), C(SIGTSTP), C(SIGTTIN),            \
		C(SIGTTOU), C(SIGURG), C(SIGXCPU), C(SIGXFSZ), C(SIGVTALRM), C(SIGPROF),           \
		C(SIGWINCH), C(SIGIO), C(SIGSYS)
static const struct constant_set signals = CHOICE(SIGNALS);
static const struct constant_set mask_changes =
	CHOICE(C(SIG_BLOCK), C(SIG_UNBLOCK), C(SIG_SETMASK));
static const struct constant_set clone_flags = {
	CSIGNAL, LIST(SIGNALS),
	LIST(C(CLONE_VM), C(CLONE_FS), C(CLONE_FILES), C(CLONE_SIGHAND), C(CLONE_PIDFD),
	     C(CLONE_VFORK), C(CLONE_PARENT), C(CLONE_THREAD), C(CLONE_NEWNS), C(CLONE_SYSVSEM),
	     C(CLONE_SETTLS), C(CLONE_PARENT_SETTID), C(CLONE_CHILD_CLEARTID),
	     C(CLONE_CHILD_SETTID), C(CLONE_NEWCGROUP), C(CLONE_NEWUTS), C(CLONE_NEWIPC),
	     C(CLONE_NEWUSER), C(CLONE_NEWPID), C(CLONE_NEWNET))};
static const struct constant_set wait_options =
	FLAGS(C(WNOHANG), C(WUNTRACED), C(WEXITED), C(WCONTINUED), C(WNOWAIT), C(__WALL));
static const struct constant_set process_options =
	CHOICE(C(PR_SET_PDEATHSIG), C(PR_GET_DUMPABLE), C(PR_SET_DUMPABLE), C(PR_SET_KEEPCAPS),
	       C(PR_SET_NAME), C(PR_GET_NAME), C(PR_GET_SECCOMP), C(PR_SET_SECCOMP),
	       C(PR_CAPBSET_READ), C(PR_CAPBSET_DROP), C(PR_SET_TIMERSLACK), C(PR_SET_MM),
	       C(PR_SET_PTRACER), C(PR_SET_CHILD_SUBREAPER), C(PR_SET_NO_NEW_PRIVS),
	       C(PR_SET_THP_DISABLE), C(PR_CAP_AMBIENT));
static const struct constant_set policies = {
	~(u32)SCHED_RESET_ON_FORK,
	LIST(C(SCHED_OTHER), C(SCHED_FIFO), C(SCHED_RR), C(SCHED_BATCH), C(SCHED_IDLE)),
	LIST(C(SCHED_RESET_ON_FORK))};
static const struct constant_set resources =
	CHOICE(C(RLIMIT_CPU), C(RLIMIT_FSIZE), C(RLIMIT_DATA), C(RLIMIT_STACK), C(RLIMIT_CORE),
	       C(RLIMIT_NPROC), C(RLIMIT_NOFILE), C(RLIMIT_MEMLOCK), C(RLIMIT_AS));
static const struct constant_set clocks =
	CHOICE(C(CLOCK_REALTIME), C(CLOCK_MONOTONIC), C(CLOCK_PROCESS_CPUTIME_ID),
	       C(CLOCK_THREAD_CPUTIME_ID), C(CLOCK_MONOTONIC_RAW), C(CLOCK_BOOTTIME));
static const struct constant_set timer_flags = FLAGS(C(TIMER_ABSTIME));
static const struct constant_set random_flags = FLAGS(C(GRND_NONBLOCK), C(GRND_RANDOM));
static const struct constant_set families =
	CHOICE(C(AF_UNIX), C(AF_INET), C(AF_INET6), C(AF_NETLINK), C(AF_PACKET), C(AF_VSOCK));
static const struct constant_set socket_types = {
	0xf, LIST(C(SOCK_STREAM), C(SOCK_DGRAM), C(SOCK_RAW), C(SOCK_SEQPACKET)),
	LIST(C(SOCK_NONBLOCK), C(SOCK_CLOEXEC))};
static const struct constant_set socket_levels =
	CHOICE(C(SOL_SOCKET), C(IPPROTO_IP), C(IPPROTO_TCP), C(IPPROTO_UDP), C(IPPROTO_IPV6));
static const struct constant_set shutdowns = CHOICE(C(SHUT_RD), C(SHUT_WR), C(SHUT_RDWR));
static const struct constant_set message_flags =
	FLAGS(C(MSG_OOB), C(MSG_PEEK), C(MSG_TRUNC), C(MSG_DONTWAIT), C(MSG_WAITALL),
	      C(MSG_NOSIGNAL), C(MSG_MORE), C(MSG_CMSG_CLOEXEC));
static const struct constant_set event_flags =
	FLAGS(C(EFD_SEMAPHORE), C(EFD_NONBLOCK), C(EFD_CLOEXEC));
static const struct constant_set epoll_operations =
	CHOICE(C(EPOLL_CTL_ADD), C(EPOLL_CTL_DEL), C(EPOLL_CTL_MOD));

/* Globs for the call and for the kernel's name of the argument. */
static const struct {
	const char *call, *argument;
	const struct constant_set *set;
} uses[] = {
	{"open?(at)", "flags", &open_flags},
	{"@(pipe2|dup3|epoll_create1)", "flags", &descriptor_flags},
	{"*", "?(old|new|from_|to_)dfd", &folder},
	{"@(newfstatat|statx|fchownat|linkat|utimensat|execveat)", "flag?(s)", &at_flags},
	{"statx", "mask", &status_fields},
	{"renameat2", "flags", &rename_flags},
	{"fallocate", "mode", &allocation_modes},
	{"fadvise64*", "advice", &file_advice},
	{"sync_file_range", "flags", &range_syncs},
	{"unlinkat", "flag", &unlink_flags},
	{"faccessat2", "flags", &access_flags},
	{"*access*", "mode", &access_modes},
	{"lseek", "whence", &whence},
	{"fcntl", "cmd", &file_commands},
	{"ioctl", "cmd", &device_commands},
	{"flock", "cmd", &file_locks},
	{"*", "prot", &protections},
	{"mmap", "flags", &map_flags},
	{"mremap", "flags", &remap_flags},
	{"msync", "flags", &map_syncs},
	{"madvise", "behavior", &memory_advice},
	{"futex", "op", &futex_operations},
	{"*", "sig", &signals},
	{"rt_sigprocmask", "how", &mask_changes},
	{"@(clone|unshare)", "*_flags", &clone_flags},
	{"wait*", "options", &wait_options},
	{"prctl", "option", &process_options},
	{"sched_*", "policy", &policies},
	{"*rlimit*", "resource", &resources},
	{"*", "@(which_clock|clockid)", &clocks},
	{"clock_nanosleep", "flags", &timer_flags},
	{"getrandom", "flags", &random_flags},
	{"socket*", "family", &families},
	{"socket*", "type", &socket_types},
	{"accept4", "flags", &socket_types},
	{"?etsockopt", "level", &socket_levels},
	{"shutdown", "how", &shutdowns},
	{"@(send|recv)*", "flags", &message_flags},
	{"eventfd2", "flags", &event_flags},
	{"epoll_ctl", "op", &epoll_operations},
};

const struct constant_set *constant_set_for(const char *call, const char *argument, bool *failed)
{
	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		if (glob_matches(uses[i].call, call, failed) &&
		    glob_matches(uses[i].argument, argument, failed))
			return uses[i].set;
	return NULL;
}

static void add_part(struct buffer *out, size_t start, const char *name)
{
	if (out->size > start)
		buffer_add_char(out, '|');
	buffer_add_text(out, name);
}

void constant_set_print(const struct constant_set *set, struct buffer *out, u64 value)
{
	size_t start = out->size;
	u32 left = (u32)value;

	for (const struct constant *choice = set->choices; choice && choice->name; choice++) {
		if (choice->value == ((u32)value & set->mask)) {
			add_part(out, start, choice->name);
			left &= ~set->mask;
		}
	}
	for (const struct constant *flag = set->flags; flag && flag->name; flag++) {
		if (flag->value ? (left & flag->value) == flag->value : !(u32)value) {
			add_part(out, start, flag->name);
			left &= ~flag->value;
		}
	}
	if (left && set->flags) {
		add_part(out, start, "0x");
		buffer_add_hex(out, left, 0, ' ');
	} else if (out->size == start) {
		buffer_printf(out, "%d", (i32)left);
	}
}

void print_error_number(struct buffer *out, int number)
{
	/*
	 * The kernel's own, from 512 on: the program sees EINTR instead, or the call starts again.
	 */
	static const char *const restarts[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
					       NULL, "ERESTART_RESTARTBLOCK"};
	size_t restart = (size_t)number - 512;

	if (strerrorname_np(number))
		buffer_printf(out, "%s (%s)", strerrorname_np(number), strerrordesc_np(number));
	else if (restart < ARRAY_SIZE(restarts) && restarts[restart])
		buffer_printf(out, "%s (Interrupted by a signal)", restarts[restart]);
	else
		buffer_printf(out, "E%d (Unknown error)", number);
}
