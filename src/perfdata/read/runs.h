/* What is left of the spans that wait to be sorted, as a heap with the earliest first. */
#pragma once

#include "perfdata/read/piece.h"

struct run {
	u64 time; /* of `at`, while it is in a heap */
	u64 last_time;
	struct record *at, *end;
	struct piece *piece;
};

typedef VEC(struct run) run_list;

/* Equal times keep the order in which they are stored. */
static inline bool run_stored_before(const struct run *a, const struct run *b)
{
	return a->piece == b->piece ? a->at->data < b->at->data : a->piece->rank < b->piece->rank;
}

static inline bool runs_start_by(const run_list *heap, u64 time)
{
	return heap->count && heap->items->time <= time;
}

/* The heap has room for it. */
void runs_push(run_list *heap, struct run run);
struct run runs_pop(run_list *heap);
