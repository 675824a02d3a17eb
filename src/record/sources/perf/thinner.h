/*
 * The reader's half of oversampling: brings one ring's samples back to the rate that was asked for.
 *
 * Each task inherits its own copy of the dense event, which the kernel calls a stream. A stream's
 * first three periods of the main event are covered by dense samples, and the rest by main ones:
 *
 *	age	0       P       2P      3P      4P
 *	dense	 ' ' ' ' ' ' ' ' ' ' ' ' ' ' . . . .	' counts, . is dropped
 *	main	        .       .       .       '
 *
 * The dense samples that count add up their periods. Each time that the sum reaches P, the sample
 * in hand goes on as one of the main event.
 */
#pragma once

#include <stdatomic.h>

#include "perfdata/records/sample.h"

#define MOST_SPAWNERS 32
#define THINNER_SLOTS 512

struct thinner {
	const struct event *main;
	struct event dense;
	u64 period; /* the main event's, in what it counts */

	/* Shared with the oversampler. */
	_Atomic u64 ids[MOST_SPAWNERS]; /* of the dense events, set before they write anything */
	_Atomic u64 counted;		/* the periods of the dense samples that counted */
	_Atomic u32 ticks, stretched;	/* dense samples, and those that follow skipped ticks */

	/* The reader's. The two tables are caches, and a collision costs at most one sample. */
	u64 sum;
	u32 seen, kept; /* recent samples */
	struct stream {
		u64 id, age;
		u64 period; /* the last that was not stretched */
	} streams[THINNER_SLOTS];
	struct cover {
		i32 tid;
		u64 left; /* its main samples are dropped until their periods add up to this */
	} covers[THINNER_SLOTS];
	struct buffer converted;
};

/* `main` must outlive it. NULL without memory. */
struct thinner *thinner_create(const struct event *main, u64 period, u32 copy_size);
void thinner_destroy(struct thinner *thinner);

/*
 * For each record of the ring; false drops it. One of the dense event becomes one of the main
 * event with the id 0, valid until the next call. A count of lost records is thinned as well.
 */
bool thinner_keeps(struct thinner *thinner, struct record *record, const struct event **layout);
