/* Counts a process's events from its rings' own counters, while it runs or is stopped. */
#pragma once

#include "control/tracee.h"

/* written.events = delivered + buffered + overwritten, and attempts add the dropped and torn. */
struct books {
	struct trace_tally written;
	u64 delivered;	 /* to a recorder */
	u64 buffered;	 /* in the rings, and not delivered */
	u64 overwritten; /* or passed over by a recorder that came later */
	u64 dropped;
	u64 torn; /* begun when the program died */
	u64 buffered_bytes, capacity;
};

static inline u64 books_attempted(const struct books *books)
{
	return books->written.events + books->dropped + books->torn;
}

enum stats_key {
	STATS_TOTAL,
	STATS_PER_CHANNEL,
	STATS_PER_CPU,
	STATS_PER_MARKER,
	STATS_PER_THREAD,
};

struct stats_row {
	const char *name;   /* of the channel, marker or thread, or "". A thread's is untrusted */
	i32 number;	    /* of the CPU or thread; 0 for threads that are no longer remembered */
	struct books books; /* only `written`, except for a channel */
};

/* All zeros is an empty one. */
struct stats {
	struct books total;
	VEC(struct stats_row) rows; /* by number, then name */
	struct arena arena;
};

MUST_USE struct error *stats_gather(const struct tracee *tracee, enum stats_key key,
				    struct stats *stats);
void stats_deinit(struct stats *stats);

/* NULL when there is none. */
const struct stats_row *stats_find(const struct stats *stats, const struct stats_row *like);

typedef struct error *tenant_visitor(void *context, const struct trace_tenant *tenant,
				     struct trace_tally written);

/* The threads that a ring remembers, oldest first. Each name ends in a NUL. */
MUST_USE struct error *ring_each_tenant(const struct ring_reader *reader,
					const struct ring_view *view, tenant_visitor *visit,
					void *context);
