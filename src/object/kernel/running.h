/*
 * The symbols of the kernel that is running, loaded beside other work.
 *
 * The kernel takes 25 to 70 ms to list them, so an index keeps them for as long as they hold: until
 * the next boot, or the next change of modules. It names no BPF programs, which come and go at
 * any time, and is read only while the kernel itself would show this process its addresses.
 */
#pragma once

#include "base/once.h"
#include "object/kernel/kallsyms.h"

/* Set the first two fields and leave the rest zero. Any number of threads may use it. */
struct running_kernel {
	const struct store *indexes; /* NULL to ask the kernel itself */
	bool may_load_bpf; /* see iterator.h. A recorder would see the program come and go */

	struct once started;
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock;
	pthread_cond_t loaded;
	atomic_bool ready, cancelled;
	struct store_key key;
	atomic_bool has_index;
	struct kallsyms *table;
};

/* Gives up a load that is under way. */
void running_kernel_deinit(struct running_kernel *kernel);

/* Starts loading, unless that has begun. True once the table can be had without waiting. */
bool running_kernel_prepare(struct running_kernel *kernel);

static inline bool running_kernel_is_loading(const struct running_kernel *kernel)
{
	return kernel->started.done && !kernel->ready;
}

/* Whether loading has begun, and will be quick. */
static inline bool running_kernel_is_indexed(const struct running_kernel *kernel)
{
	return kernel->has_index;
}

/* NULL if it cannot be read, or the kernel hides its addresses from this user. */
const struct kallsyms *running_kernel_symbols(struct running_kernel *kernel);
/* Whether the same modules are loaded as when loading began. */
bool running_kernel_is_current(const struct running_kernel *kernel);

/* Whether a module such as "[ext4]" is loaded at this address. */
bool running_kernel_has_module(const char *name, u64 start);
/* Its size is 0 if it cannot be read. */
struct build_id running_kernel_build_id(void);
/* In nanoseconds since the epoch. */
u64 running_kernel_boot_time(void);
