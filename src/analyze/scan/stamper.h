/* The serial pass: applies a batch's records to the machine, and turns them into items. */
#pragma once

#include "analyze/scan/coverage.h"

/* One thread at a time. */
struct stamper {
	const struct playback *playback;
	bool wants_all;	   /* someone looks at more than the samples, or at their CPUs */
	bool leaves_clock; /* to the workers, which then see every sample as it was recorded */

	/* Of the records so far. */
	u64 first_time, last_time;
	struct account recorded, counted; /* the recorder's latest, and the losses in the records */
	struct clock_samples clock;

	size_t attachments; /* that have been looked at */
	struct read_splitter splitter;
};

void stamper_init(struct stamper *stamper, const struct playback *playback, bool wants_all);
void stamper_deinit(struct stamper *stamper);

/* Appends to the feed. */
MUST_USE struct error *stamper_stamp(struct stamper *stamper, const struct batch *batch,
				     struct feed *feed);
