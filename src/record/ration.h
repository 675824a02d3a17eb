/*
 * Holds an event that fires at every switch to a number of samples a second.
 *
 * The event stays on while its credit lasts. After that it is on for one millisecond in each round
 * that starts in credit, until the credit is full again. A window takes every switch that falls in
 * it, so unlike taking every Nth, it cannot fall in step with a program that repeats itself.
 */
#pragma once

#include "record/plan.h"

/* Set the first two, and leave the rest zero. */
struct ration {
	struct source *source;
	u64 rate; /* 0 for no limit */

	u64 debt; /* in nanoseconds of the allowance: each sample costs 1 / rate seconds */
	u64 last_round;
	bool scarce;
};

static inline void ration_charge(struct ration *ration)
{
	if (ration->rate)
		ration->debt += NS_PER_SECOND / ration->rate;
}

/* Once a round. It may take a millisecond. */
void ration_review(struct ration *ration);
