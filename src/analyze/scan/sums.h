/*
 * Adds up samples by their address, for views that want neither callers nor times.
 *
 * A million samples fall on some thousands of instructions. Summing them straight from the records
 * leaves only those thousands to be decoded, filtered, named and counted.
 */
#pragma once

#include "analyze/scan/feed.h"

/* One worker's. */
struct sums;

struct sums_options {
	const struct playback *playback;
	unsigned worker;
	bool callers;	/* are wanted, so samples that have a stack are left alone */
	bool by_thread; /* without it, namesakes are one */
	bool by_symbol; /* nothing finer is wanted, so the addresses in one may come as one */
};

MUST_USE struct error *sums_create(const struct sums_options *options, struct sums **sums);
void sums_destroy(struct sums *sums);
DEFINE_DESTROY(sums)

/* Takes in a burst's samples from `at`, and returns the first that must go the usual way. */
const u8 *sums_absorb(struct sums *sums, const struct item *burst, const u8 *at, const u8 *end);

/* Once the input has ended. */
MUST_USE struct error *sums_close(struct sums *sums);
/* After that, turns some more sums into items, or none when all are done. */
MUST_USE struct error *sums_release(struct sums *sums, struct feed *feed);
