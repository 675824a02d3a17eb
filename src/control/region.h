/*
 * The memory of one copy of the marker library, live or left in a buffer file.
 *
 * Its program may write anything to it at any time. So what decides an address or a length is read
 * once, checked, and kept here; and nothing is mapped unless it is sealed against shrinking.
 */
#pragma once

#include "base/notes.h"
#include "base/table.h"
#include "control/marker.h"
#include "control/ring_reader.h"

struct region_ring {
	struct ring_reader reader;
	u32 slot, channel;
	u64 last_time; /* these two are of the last event that was converted */
	u32 last_tid;
	bool damaged;
};

struct region {
	i32 pid;			 /* as we see it */
	char name[16];			 /* of the program; untrusted */
	struct trace_registry *registry; /* for a buffer file, our own copy */
	bool from_file;
	int fd;		 /* of the memory or the buffer file */
	int file;	 /* a live process's buffer file, or -1 */
	i64 time_offset; /* of the process's time namespace */

	/* As of region_refresh(). The first two only grow, and the third within one trace. */
	VEC(const char *) channels;
	VEC(const struct marker *) markers;
	VEC(struct region_ring) rings;
	u32 trace;
	u32 unreadable_rings;

	u8 known_slots[TRACE_MAX_RINGS / 8];
	size_t text_size;
	struct u64_map tids; /* from the process's own thread ids to ours */
	struct arena arena;
};

/* Opens anew the memory that `path`, a link under /proc, leads to. NULL if it is not set up yet. */
MUST_USE struct error *region_open_memory(const char *path, i32 pid, struct region **region);
/* Reads a buffer file through `fd`, which stays the caller's. */
MUST_USE struct error *region_open_file(int fd, struct region **region);
void region_destroy(struct region *region);
DEFINE_DESTROY(region)

/* Takes in the channels, markers and rings that the program has added. */
MUST_USE struct error *region_refresh(struct region *region);
/* The markers alone, which leaves the rings in place. */
MUST_USE struct error *region_refresh_markers(struct region *region);

/* False for a damaged ring, which region_warn() then tells of. */
MUST_USE bool region_look(struct region *region, struct region_ring *ring, struct ring_view *view);

/* False once the program has exited, or executed another. */
bool region_alive(const struct region *region);
bool region_recorded(const struct region *region);
enum trace_state region_state(const struct region *region);
const char *trace_state_name(enum trace_state state);

/* By the rules, whether or not the trace runs. */
bool region_marker_enabled(const struct region *region, const struct marker *marker);
/* Events of all markers that were dropped because their thread could get no ring. */
u64 region_unplaced(const struct region *region);

/* Our id for one of the process's threads. If that cannot be learnt any more, the process's. */
i32 region_translate_tid(struct region *region, u32 tid);

/* Warns of markers and rings that are missing from what the region shows. */
void region_warn(const struct region *region, const struct notes *notes);

/* How far a process's CLOCK_MONOTONIC is ahead of the kernel's. */
i64 time_namespace_offset(i32 pid);
