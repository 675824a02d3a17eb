/* What each of a scan's threads does with its own feed, outside the serial pass. */
#pragma once

#include "analyze/scan/coverage.h"
#include "analyze/scan/postponed.h"
#include "analyze/scan/scan.h"
#include "analyze/scan/sums.h"

struct worker {
	const struct visitor *visitor;
	struct batch batch;
	struct feed feed;
	struct resolver resolver;
	struct visit visit;
	struct sums *sums; /* may be NULL */

	bool bursts;		    /* the samples may be */
	struct clock_samples clock; /* counted here if it has an event */

	/* Private. */
	struct sample_offsets {
		u32 layout; /* plus one */
		u8 address, time;
	} offsets;	       /* of the latest sample */
	struct feed postponed; /* samples that would have to wait for the kernel's names */
};

void worker_deinit(struct worker *worker);

MUST_USE struct error *worker_visit(struct worker *worker);
/* After the last feed: visits what it has summed, and a share of what any has postponed. */
MUST_USE struct error *worker_finish(struct worker *worker, struct postponed *shared);
