#include "kernel/permissions.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "kernel/events/open.h"
#include "kernel/task_status.h"

#define PARANOID_LEVEL "/proc/sys/kernel/perf_event_paranoid"
#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

enum yama_scope {
	YAMA_OFF,
	YAMA_DESCENDANTS,
	YAMA_ADMINS,
	YAMA_NOBODY,
};

static bool has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	return syscall(SYS_capget, &header, sets) == 0 &&
	       (sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability));
}

/* Root in a user namespace has every capability there, and none that perf events ask for. */
static bool in_user_namespace(void)
{
	char map[128];

	return read_line("/proc/self/uid_map", map, sizeof map) && !ends_with(map, " 4294967295");
}

static bool has_host_capability(unsigned capability)
{
	return has_capability(capability) && !in_user_namespace();
}

static bool under_seccomp(void)
{
	return prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER;
}

/* The kernel looks at the flags before all else, so any other answer is not its own. */
static bool call_reaches_perf_events(void)
{
	return syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 && errno == EINVAL;
}

static struct error *advise_on_sandbox(struct error *error, int refusal)
{
	if (refusal == ENOSYS && access(PARANOID_LEVEL, F_OK) != 0)
		return error_hint(error, "this kernel was built without CONFIG_PERF_EVENTS");
	if (refusal == ENODEV)
		return error_hint(error, "this is gVisor, which has no perf events: only another "
					 "container runtime can give them");
	if (under_seccomp())
		return error_hint(error,
				  "a seccomp filter refuses perf_event_open: allow the call in the "
				  "container's or service's profile, as 'docker run --cap-add "
				  "PERFMON' does");
	return error_hint(error, "a sandbox or an emulator keeps perf_event_open from the kernel");
}

static struct error *blame_security_module(struct error *error, const char *permission)
{
	return error_hint(error,
			  "the kernel's settings allow it, so a security module such as SELinux or "
			  "AppArmor refuses: grant %s in its policy",
			  permission);
}

static struct error *blame_level(struct error *error, i64 level, const char *what, int needed,
				 const char *capability)
{
	return error_hint(error,
			  "kernel.perf_event_paranoid is %" PRId64
			  ", which forbids %s: run %s%s%s, "
			  "or lower it with 'sysctl kernel.perf_event_paranoid=%d'",
			  level, what, geteuid() ? "as root or with " : "with ", capability,
			  in_user_namespace() ? " outside this user namespace" : "", needed);
}

struct error *perf_events_check(void)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .config = PERF_COUNT_SW_TASK_CLOCK,
				       .disabled = 1,
				       .exclude_kernel = 1,
				       .exclude_hv = 1};
	AUTO_CLOSE int fd = event_open_exactly(&attr, TARGET_TASK(0, -1), -1);
	i64 level;

	if (fd >= 0)
		return NULL;
	struct error *error = error_errno(-fd, "the kernel refuses all perf events");
	if (fd == -EMFILE || fd == -ENFILE || fd == -ENOMEM)
		return error;
	error = error_coded(error, EPERM);
	if (!call_reaches_perf_events())
		return advise_on_sandbox(error, -fd);
	/* Debian's level 3 and Ubuntu's level 4 let no lesser capability through. */
	if (read_number(PARANOID_LEVEL, &level) && level > 2 && !has_host_capability(CAP_SYS_ADMIN))
		return blame_level(error, level, "any use of perf events", 2, "CAP_SYS_ADMIN");
	return blame_security_module(error, "the perf_event class");
}

/* The files of a set-uid program belong to root. */
static bool is_foreign(i32 tid)
{
	struct stat status;
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/status", tid);
	return stat(path, &status) == 0 && status.st_uid != geteuid();
}

static struct error *blame_owner(struct error *error, i32 tid, const char *capability)
{
	return error_hint(error,
			  "task %d belongs to another user or is set-uid: run as its owner, or as "
			  "root with %s",
			  tid, capability);
}

struct error *advise_on_perf_denial(struct error *error, const char *what, int level, i32 tid)
{
	i64 setting;

	if (!has_host_capability(CAP_PERFMON) && !has_host_capability(CAP_SYS_ADMIN)) {
		if (read_number(PARANOID_LEVEL, &setting) && MIN(setting, 2) > level)
			return blame_level(error, setting, what, level, "CAP_PERFMON");
		if (tid > 0 && is_foreign(tid))
			return blame_owner(error, tid, "CAP_PERFMON");
	}
	return blame_security_module(error, "the perf_event class");
}

struct error *advise_on_ptrace(struct error *error, i32 tid)
{
	bool capable = has_capability(CAP_SYS_PTRACE);
	struct thread_status status;
	i64 scope = YAMA_OFF;

	read_number(YAMA_SCOPE, &scope);
	if (thread_status_read(tid, &status) && status.tracer)
		return error_hint(error, "task %d is traced already, by %d: end that first", tid,
				  status.tracer);
	if (scope == YAMA_NOBODY)
		return error_hint(error, "kernel.yama.ptrace_scope is 3, which forbids tracing "
					 "even to root, until the next boot");
	if (!capable && is_foreign(tid))
		return blame_owner(error, tid, "CAP_SYS_PTRACE");
	if (!capable && scope == YAMA_ADMINS)
		return error_hint(error, "kernel.yama.ptrace_scope is 2, which forbids tracing: "
					 "run with CAP_SYS_PTRACE, or lower it with 'sysctl "
					 "kernel.yama.ptrace_scope=1'");
	if (!capable && scope == YAMA_DESCENDANTS)
		return error_hint(error,
				  "kernel.yama.ptrace_scope is 1, which lets a program trace only "
				  "what it starts: start the program under perch, run with "
				  "CAP_SYS_PTRACE, or lower it with 'sysctl "
				  "kernel.yama.ptrace_scope=0'");
	if (under_seccomp())
		return error_hint(error, "a seccomp filter may refuse ptrace: allow the call in "
					 "the container's or service's profile");
	return blame_security_module(error, "ptrace");
}
