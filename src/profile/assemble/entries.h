/* Sorts tallied stacks into a profile's entries, on as many workers as there are tallies. */
#pragma once

#include "profile/assemble/tally.h"

typedef VEC(u32) position_list;

/* From the numbers in tallies to positions in the profile. */
struct numbering {
	position_list frames, threads;
	VEC(position_list) labels; /* for each tally */
};

/* Needs the profile's frames. With `link`, each stack is told which entry it went into. */
MUST_USE struct error *entries_make(const struct numbering *numbering, const struct tally *tallies,
				    size_t tally_count, bool link, struct profile *profile);
