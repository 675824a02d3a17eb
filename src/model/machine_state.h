/* The inside of a machine, for the two files that keep it. */
#pragma once

#include "model/modules.h"

#define RECENT_THREADS 2048

struct process {
	struct space *space;
	struct generated_code jit;
	struct mapping text; /* of the program itself; without a module where that is unknown */
	bool awaits_text;    /* it has called exec, and mapped no code since */
	bool reached, has_living_thread; /* for the collection that is under way */
};

struct machine {
	struct modules modules;
	struct space_editor editor;
	struct space *kernel;
	struct u64_map threads, processes, cgroups;
	struct thread *recent[RECENT_THREADS]; /* by the low bits of the tid */
	VEC(struct task *) tasks;
	VEC(u32) free_tasks; /* numbers */
	struct interner names;
	VEC(u32) namesakes; /* for each name */
	u64 mapped_until;   /* the time of the latest map record */
	u64 collections;
	size_t collected_size; /* what was left after the last collection */
	struct arena arena;
};
