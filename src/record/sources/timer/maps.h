/*
 * Keeps up with a process's maps, which nothing announces without perf events.
 *
 * /proc/PID/maps is too slow to read at each sample. It is read when the size of the read-only maps
 * has changed, when a sample falls outside all known code, when a library on the sample's stack
 * turns out to have been replaced, and otherwise now and then.
 */
#pragma once

#include "kernel/proc.h"
#include "kernel/ptrace/activity.h"
#include "perfdata/records/sample.h"

struct known_map {
	u64 start, end;
	u64 identity; /* a hash of the rest of its line */
	u64 path_hash;
	bool executable;
	bool replaceable; /* it is a library that could be unloaded */
	u32 checked;	  /* the number of the check that last saw it in place */
};

/* All zeros knows none. */
struct process_maps {
	VEC(struct known_map) known;
	u64 read_only_pages;
	u64 read_at, reading_ns;
	u64 paid_until; /* all reading so far has been earned by then */
	u32 readings, checks;
	struct task_file statm;
};

void process_maps_deinit(struct process_maps *maps);
/* For a forked child. */
MUST_USE struct error *process_maps_copy(struct process_maps *to, const struct process_maps *from);

/* The reasons to read them again. `instruction` is where a thread of the process is, or 0. */
bool process_maps_lack(const struct process_maps *maps, u64 instruction);
bool process_maps_have_changed(struct process_maps *maps, i32 pid);
bool process_maps_are_old(const struct process_maps *maps);
/* Any of those. */
bool process_maps_are_stale(struct process_maps *maps, i32 pid, u64 instruction);
/* Whether every library that the sample may be in is still the one that is known. */
bool process_maps_confirm(struct process_maps *maps, const struct sample *sample);

/* Reads them, and visits the new ones: those of code, or with `data` all that can be read. */
MUST_USE struct error *process_maps_read(struct process_maps *maps, i32 pid, bool data,
					 proc_map_visitor *visit, void *context);
