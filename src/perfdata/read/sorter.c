#include "perfdata/read/sorter.h"

#include "base/prefetch.h"

/* A key is a time, counted from the earliest, above the number of a run. */
#define WAY_BITS 7
#define MAX_WAYS (1u << WAY_BITS)
#define MAX_KEY_TIME ((UINT64_MAX >> WAY_BITS) - 1)

#define PREFETCHED 32 /* records ahead, which another core may have listed */

/* Room in a batch. */
struct room {
	struct record *at, *end;
};

struct run sorter_start_run(struct sorter *sorter, struct piece *piece, const struct span *span)
{
	struct record *first = span_records(piece, span);

	sorter->latest = MAX(sorter_is_empty(sorter) ? 0 : sorter->latest, span->last_time);
	sorter->runs++;
	sorter->memory += sizeof(struct run);
	if (!piece->waiting_spans++) {
		piece->users++;
		sorter->memory += piece_memory(piece);
	}
	return (struct run){first->time, span->last_time, first, first + (span->end - span->start),
			    piece};
}

void sorter_end_run(struct sorter *sorter, const struct run *run)
{
	sorter->runs--;
	sorter->memory -= sizeof *run;
	if (--run->piece->waiting_spans)
		return;
	sorter->memory -= piece_memory(run->piece);
	read_ahead_drop(sorter->ahead, run->piece);
}

void sorter_deinit(struct sorter *sorter)
{
	vec_for_each (run, &sorter->heap)
		sorter_end_run(sorter, run);
	vec_deinit(&sorter->heap);
}

struct error *sorter_add(struct sorter *sorter, struct piece *piece, const struct span *span)
{
	TRY_ALLOC(vec_reserve(&sorter->heap, 1));
	struct run run = sorter_start_run(sorter, piece, span);

	for (const struct record *at = run.at; at < run.end && at->time < sorter->released; at++)
		sorter->late_records++;
	runs_push(&sorter->heap, run);
	return NULL;
}

void sorter_lend(const struct sorter *sorter, struct piece *piece, struct batch *batch)
{
	if (piece->last_batch == sorter->batch_number)
		return;
	batch->pieces.items[batch->pieces.count++] = piece;
	piece->last_batch = sorter->batch_number;
	piece->users++;
}

/* These three copy the records up to `limit` from runs that are listed in their stored order. */

static struct record *merge_one(struct run *run, u64 limit, struct room out)
{
	struct record *at = run->at, *end = at + MIN(run->end - at, out.end - out.at);

	while (at < end && at->time <= limit)
		*out.at++ = *at++;
	run->at = at;
	return out.at;
}

/* Two CPUs that sample at one rate alternate, so the branch is well predicted. */
static struct record *merge_two(struct run runs[2], u64 limit, struct room out)
{
	struct record *a = runs[0].at, *a_end = runs[0].end, *b = runs[1].at, *b_end = runs[1].end;

	while (out.at < out.end) {
		prefetch(a + PREFETCHED);
		prefetch(b + PREFETCHED);
		if (b->time < a->time) {
			if (b->time > limit)
				break;
			*out.at++ = *b++;
			if (b == b_end)
				break;
		} else {
			if (a->time > limit)
				break;
			*out.at++ = *a++;
			if (a == a_end)
				break;
		}
	}
	runs[0].at = a;
	runs[1].at = b;
	return out.at;
}

static inline u64 key_of(const struct run *runs, size_t way, u64 earliest, u64 limit)
{
	const struct run *run = &runs[way];

	return run->at < run->end && run->at->time <= limit
		       ? (run->at->time - earliest) << WAY_BITS | way
		       : UINT64_MAX;
}

/* A tournament, in which each node holds the lower of its children's keys. It has no branch to
 * miss. */
static struct record *merge_many(struct run *runs, size_t ways, u64 earliest, u64 limit,
				 struct room out)
{
	u64 tree[2 * MAX_WAYS];
	size_t leaves = 4;

	while (leaves < ways)
		leaves *= 2;
	limit = earliest + MIN(limit - earliest, MAX_KEY_TIME);
	for (size_t way = 0; way < leaves; way++)
		tree[leaves + way] = way < ways ? key_of(runs, way, earliest, limit) : UINT64_MAX;
	for (size_t node = leaves; --node;)
		tree[node] = MIN(tree[2 * node], tree[2 * node + 1]);
	for (u64 key = tree[1]; key != UINT64_MAX && out.at < out.end;) {
		size_t way = key % MAX_WAYS;

		*out.at++ = *runs[way].at++;
		prefetch(runs[way].at + PREFETCHED);
		key = key_of(runs, way, earliest, limit);
		for (size_t node = leaves + way; node > 1; node /= 2) {
			tree[node] = key;
			key = MIN(key, tree[node ^ 1]);
		}
	}
	return out.at;
}

/* Takes out the earliest run and those that start before it ends, and lists them as stored. */
static size_t take_overlapping(struct sorter *sorter, u64 limit, struct run runs[MAX_WAYS])
{
	u64 until = MIN(limit, sorter->heap.items->last_time);
	size_t ways = 0;

	do {
		struct run run = runs_pop(&sorter->heap);
		size_t index = ways++;

		for (; index && run_stored_before(&run, &runs[index - 1]); index--)
			runs[index] = runs[index - 1];
		runs[index] = run;
	} while (ways < MAX_WAYS && runs_start_by(&sorter->heap, until));
	return ways;
}

struct error *sorter_release(struct sorter *sorter, u64 limit, size_t most, struct batch *batch)
{
	struct room out = {batch->records.items + batch->records.count,
			   batch->records.items + most};
	u64 earliest = sorter->heap.items->time;
	struct run runs[MAX_WAYS];

	TRY_ALLOC(vec_reserve(&batch->pieces, MAX_WAYS));

	/* Stop short of the runs left behind. If they start as early, they are stored later. */
	size_t ways = take_overlapping(sorter, limit, runs);
	if (sorter->heap.count)
		limit = MIN(limit, MAX(sorter->heap.items->time - 1, earliest));
	out.at = ways == 1   ? merge_one(runs, limit, out)
		 : ways == 2 ? merge_two(runs, limit, out)
			     : merge_many(runs, ways, earliest, limit, out);
	for (struct run *run = runs; run < runs + ways; run++) {
		sorter_lend(sorter, run->piece, batch);
		if (run->at < run->end)
			runs_push(&sorter->heap, *run);
		else
			sorter_end_run(sorter, run);
	}
	sorter->released = MAX(sorter->released, out.at[-1].time);
	batch->records.count = (size_t)(out.at - batch->records.items);
	return NULL;
}
