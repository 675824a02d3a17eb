/* What has come out of one ring in one round, and what it lost meanwhile. */
#pragma once

#include "record/source.h"
#include "record/sources/perf/stack_watch.h"

/* All zeros is an empty one. */
struct backlog {
	struct buffer records;
	u64 dropped;
	u64 losses_told;	  /* the sum of its LOST records */
	u64 flushed_losses;	  /* that a kernel without counters told of only when asked */
	struct time_span map_gap; /* in which task and map records may have been lost */
	bool ring_was_crowded;
};

/*
 * Copies the record, with no more than `depth` bytes of stack, and sets its time. `watch` is shown
 * a sample whose copy is kept whole. False without memory, and for a record that makes no sense.
 */
bool backlog_add(struct backlog *backlog, struct record *record, const struct event *event,
		 size_t depth, struct stack_watch *watch);

/* From an `offset` of 0 up to the size of `records`. */
struct queued_record backlog_next(const struct backlog *backlog, size_t *offset);
