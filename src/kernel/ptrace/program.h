/* The programs that would not work as they should under a tracer. */
#pragma once

#include "base/table.h"
#include "kernel/ptrace/registers.h"

/* Remembers what was found in each file. All zeros is an empty one. */
struct program_cache {
	struct u64_map files; /* their use of ptrace, plus one */
};

void program_cache_deinit(struct program_cache *cache);

/* A thread can have only one tracer. */
enum ptrace_use {
	PTRACE_UNUSED,
	PTRACE_POSSIBLE, /* the program refers to ptrace(), as debuggers do */
	PTRACE_AT_EXIT,	 /* it has LeakSanitizer, which fails unless it can trace its own process */
};

enum ptrace_use program_ptrace_use(struct program_cache *cache, i32 pid);

enum privileges {
	PRIVILEGES_INTACT,
	PRIVILEGES_WITHHELD, /* by the kernel, since an unprivileged process traces it */
	PRIVILEGES_UNKNOWN,  /* the program may be run, but not read */
};

/* For a process that is stopped at exec. */
enum privileges program_privileges(i32 pid);

/*
 * For such a process as it enters its first system call: it calls exec once more instead, as it did
 * before. `stack_pointer` is from its stop at exec. Let it go at once.
 */
void program_run_again(i32 pid, struct thread_registers *registers, u64 stack_pointer);
