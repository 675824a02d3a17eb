#include "kernel/ptrace/call_watch.h"

#include <sys/syscall.h>

#include "base/clock.h"

/* gdb makes 2,000 calls before it attaches, and a debugger's child asks to be traced early. */
#define CALLS_OF_A_PROGRAM 10000
#define CALLS_OF_A_FORK 500
/* That takes about a quarter of a percent of the process's time. */
#define NS_FOR_A_CALL (20 * NS_PER_MS)

struct call_watch call_watch_start(enum ptrace_use use, bool forked)
{
	return (struct call_watch){use, forked ? CALLS_OF_A_FORK : CALLS_OF_A_PROGRAM,
				   monotonic_ns()};
}

bool call_watch_is_on(struct call_watch *watch)
{
	if (watch->use != PTRACE_POSSIBLE)
		return watch->use == PTRACE_AT_EXIT;

	u64 grown = (monotonic_ns() - watch->grown_at) / NS_FOR_A_CALL;
	watch->grown_at += grown * NS_FOR_A_CALL;
	if (watch->allowance < CALLS_OF_A_FORK)
		watch->allowance = (u32)MIN(watch->allowance + grown, CALLS_OF_A_FORK);
	return watch->allowance;
}

bool call_watch_count(struct call_watch *watch, long call)
{
	if (call == SYS_ptrace && watch->use == PTRACE_POSSIBLE)
		watch->allowance = CALLS_OF_A_PROGRAM;
	return watch->allowance && !--watch->allowance && watch->use == PTRACE_AT_EXIT;
}
