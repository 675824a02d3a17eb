/*
 * Merges sorted spans of records. Equal times keep the order in which they are stored.
 *
 * Each ring's records are in order already, so there are few spans and long ones: about one for
 * each CPU and round. Nothing but the 24-byte `struct record` is copied.
 */
#pragma once

#include "perfdata/read/read_ahead.h"
#include "perfdata/read/reader.h"
#include "perfdata/read/runs.h"

/* The records that wait for their turn. Set `ahead` and leave the rest zero. */
struct sorter {
	struct read_ahead *ahead;
	run_list heap;
	size_t runs, due_runs; /* the first counts those of bursts.h too */
	size_t memory;	       /* that the waiting records pin */
	u64 latest;	       /* the highest time that waits, or that did last */
	u64 released;	       /* the highest time given out */
	u64 late_records;      /* that came after newer ones had been given out */
	u64 batch_number;
};

static inline bool sorter_is_empty(const struct sorter *sorter)
{
	return sorter->runs == sorter->due_runs;
}

void sorter_deinit(struct sorter *sorter);

/* Counts a span as waiting, until sorter_end_run(). */
struct run sorter_start_run(struct sorter *sorter, struct piece *piece, const struct span *span);
void sorter_end_run(struct sorter *sorter, const struct run *run);

MUST_USE struct error *sorter_add(struct sorter *sorter, struct piece *piece,
				  const struct span *span);

/* Keeps a piece for the batch that `batch_number` identifies, whose list has room for it. */
void sorter_lend(const struct sorter *sorter, struct piece *piece, struct batch *batch);

/*
 * Moves one or more of the records that are no newer than `limit` to a batch, of which there must
 * be some. The batch holds fewer than `most`, and has room for as many.
 */
MUST_USE struct error *sorter_release(struct sorter *sorter, u64 limit, size_t most,
				      struct batch *batch);
