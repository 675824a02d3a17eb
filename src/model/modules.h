/* The machine's modules: which one a map record means. For the thread that applies records. */
#pragma once

#include "base/table.h"
#include "model/carried_lists.h"
#include "model/guests.h"
#include "model/jit_names.h"
#include "model/kernel_names.h"
#include "model/language_names.h"
#include "model/machine.h"

struct modules {
	struct machine_options options;
	bool foreign;
	u64 recorded_from;	       /* as in struct binary_identity */
	u64 first_sample, last_sample; /* their times, or 0 */
	struct carried_lists carried;
	struct kernel_names kernel;
	struct jit_names jit;
	struct language_names languages;
	struct guests guests;
	VEC(struct module *) list;
	struct table files;	  /* those that a map may mean, by all that it says of them */
	struct u64_map by_path;	  /* by its hash: the latest module, which leads to the others */
	struct module *last_file; /* of the latest map, if its path can mean nothing else */
	struct table build_ids_by_path; /* the first for each in the recording's list */
	size_t build_ids_seen, attachments_seen;
	struct interner lasting; /* texts that outlive their modules */
};

/* A process's anonymous code. */
struct generated_code {
	struct module *module; /* made when first needed */
	u64 started_at;	       /* for that module */
};

void modules_init(struct modules *modules, const struct machine_options *options);
void modules_deinit(struct modules *modules);

/* Takes in the build-ids and attachments that the recording has gained since the last call. */
MUST_USE struct error *modules_refresh(struct modules *modules);

/* `jit` is the process's, or NULL for a map of the kernel's. */
MUST_USE struct error *modules_map(struct modules *modules, const struct mmap_record *mmap,
				   u64 time, struct generated_code *jit, struct mapping *mapping);

/*
 * Gives a forked process a module of its own for the anonymous code that it inherited. `space` and
 * `jit` start as the parent's.
 */
MUST_USE struct error *modules_fork(struct modules *modules, const struct task_record *fork,
				    struct space_editor *editor, struct space **space,
				    struct generated_code *jit);

/*
 * These two are for a live machine, after it has marked the modules that are `reached`.
 *
 * modules_release() unloads the others, and says whether that freed anything that a walker may
 * know. `time` is that of the latest record. modules_sweep() frees the others.
 */
MUST_USE struct error *modules_release(struct modules *modules, u64 time, bool *changed);
MUST_USE struct error *modules_sweep(struct modules *modules);

/* "/lib/modules/6.1/snd-hda.ko.xz" is called "[snd_hda]". */
const char *kernel_module_name(const char *path, char name[NAME_MAX]);

/* A KSYMBOL record. When it removes code, the mapping has no module. */
MUST_USE struct error *modules_map_kernel_symbol(struct modules *modules,
						 const struct record *record,
						 struct mapping *mapping);
