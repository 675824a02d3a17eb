/*
 * The bursts that wait beside a sorter's records: see reader_allow_bursts().
 *
 * They are not merged. A run of them goes whole once all of it is due, and is cut only where one of
 * the sorter's records comes between. So the work here is for each run, and not for each sample.
 */
#pragma once

#include "perfdata/read/sorter.h"

#define BURST_BYTES_IN_BATCH (512 * KIB)

/* Set the first two fields and leave the rest zero. */
struct bursts {
	struct sorter *sorter;
	const struct locator *locator;
	run_list heap;
	VEC(run_list) due; /* for each worker. They come before all the sorter's records */
	size_t held; /* runs that began in time to fall due when that was last tried, but ended too
			late */
	bool behind; /* some samples that the sorter would have released may still be here */
};

void bursts_deinit(struct bursts *bursts);

MUST_USE struct error *bursts_add(struct bursts *bursts, struct piece *piece,
				  const struct span *span);

/*
 * Call it when the sorter has no record up to the limit. The runs that end by then fall due to the
 * worker that read them, or if none did to this one.
 */
MUST_USE struct error *bursts_fall_due(struct bursts *bursts, u64 limit, u32 worker);
/* Gives what is due to the batch's worker. If it stays empty, `steal` gives it another's run. */
MUST_USE struct error *bursts_give_due(struct bursts *bursts, bool steal, struct batch *batch);

/* Gives some of what is behind. Call it until it gives none, before an untimed or late record. */
MUST_USE struct error *bursts_catch_up(struct bursts *bursts, struct batch *batch, bool *gave);
/* Gives some of the samples before a run's first record, or without a piece up to its time. */
MUST_USE struct error *bursts_give_before(struct bursts *bursts, const struct run *barrier,
					  struct batch *batch, bool *gave);
