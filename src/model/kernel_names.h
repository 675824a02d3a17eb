/*
 * Names the recorded kernel's code. In order of trust, the names come from the user's --kallsyms,
 * the recording itself, perf's cache, and the running kernel if it is the same one. A vmlinux is
 * the kernel module's binary, and comes before them all.
 */
#pragma once

#include "model/module.h"
#include "object/kernel/running.h"
#include "perfdata/records/recording.h"

/* A table, and what must be added to a recorded address to look it up there. */
struct kernel_table {
	const struct kallsyms *symbols;
	u64 shift;
	bool has_modules; /* they lie where they did in the recording */
};

/* One thread sets it up and adds to it, while any number look. */
struct kernel_names {
	const struct recording *recording;
	struct finder *finder;
	_Atomic(struct module *) core;

	pthread_mutex_t lock; /* for these three */
	struct buffer unparsed;
	VEC(struct kallsyms *) attached;
	struct u64_map
		loaded; /* by a module's name and start: whether it still lies where it did */

	struct once vmlinux_placed, file_read, running_checked;
	struct binary *vmlinux;
	u64 vmlinux_shift;
	struct kallsyms *file_symbols;
	struct kernel_table file, running;
	struct running_kernel loader;
};

void kernel_names_init(struct kernel_names *names, const struct recording *recording,
		       struct finder *finder);
void kernel_names_deinit(struct kernel_names *names);

/* The contents of an ATTACHMENT_KERNEL_SYMBOLS. */
void kernel_names_add(struct kernel_names *names, struct bytes text);
/* Starts loading the running kernel's symbols, if they are likely to be needed. */
void kernel_names_prepare(struct kernel_names *names, const struct binary_identity *core);

/* The vmlinux that was given, or that is installed, for a MODULE_KERNEL. May be NULL. */
struct binary *kernel_find_vmlinux(struct kernel_names *names, const struct module *core);

/* `module` is NULL for an address outside every map. */
struct location kernel_names_locate(struct kernel_names *names, const struct module *module,
				    u64 address);
/* Only a vmlinux tells where a variable ends. The symbol is in the recording's addresses. */
bool kernel_names_variable_at(struct kernel_names *names, u64 address, struct symbol *symbol);
