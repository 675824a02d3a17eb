/* Something that was mapped: a file, the vdso, the kernel, or a process's anonymous code. */
#pragma once

#include "object/finder.h"
#include "unwind/unwind.h"

enum module_kind {
	MODULE_FILE, /* the vdso too */
	MODULE_JIT,  /* anonymous memory */
	MODULE_KERNEL,
	MODULE_KERNEL_EXTRA, /* a kernel module or a BPF program */
};

struct module {
	enum module_kind kind;
	u32 number;
	const char *path; /* as perf script prints it */
	const char *name; /* as perf report prints it */
	struct binary_identity identity;
	i32 pid; /* whose JIT code it is */
};

/* Any thread may call these. The first call does the work. */

/* NULL, with the reason, when the binary that ran cannot be had. `problem` may be NULL. */
struct binary *module_binary(struct module *module, enum binary_problem *problem);
/* NULL without a binary. */
struct unwind_table *module_unwind_table(struct module *module);
