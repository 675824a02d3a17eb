/*
 * Ranges that were laid over one another, in order. It lists some of those that cover an address
 * without going through the others, of which a runtime that reuses its memory may leave thousands.
 */
#pragma once

#include "object/ranges.h"

struct layer_group;

/* All zeros is an empty one. One thread at a time. */
struct layers {
	range_list laid; /* in order, with their positions as values */
	struct layer_group *all;
};

void layers_deinit(struct layers *layers);
/* Before the first search. False without memory. */
MUST_USE bool layers_add(struct layers *layers, u64 start, u64 end);

struct layer_search {
	u64 address;
	size_t first, end; /* the positions to look among */
	bool from_last;
	u32 *found; /* takes the positions of those that cover the address, in that order */
	size_t most;
};

/* Returns how many it found. */
size_t layers_search(struct layers *layers, struct layer_search search);
