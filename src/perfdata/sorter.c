#include "perfdata/sorter.h"

/* What is left of a span. */
struct run {
	u64 time; /* of `at` */
	const struct record *at, *end;
	struct piece *piece;
};

static inline bool stored_before(const struct run *a, const struct run *b)
{
	return a->piece == b->piece ? a->at < b->at : a->piece->rank < b->piece->rank;
}

static inline bool comes_before(const struct run *a, const struct run *b)
{
	return likely(a->time != b->time) ? a->time < b->time : stored_before(a, b);
}

/* The earlier child of a node, or NULL. */
static inline struct run *earlier_child(const struct sorter *sorter, const struct run *node)
{
	size_t left = 2 * (size_t)(node - sorter->heap.items) + 1;

	if (left >= sorter->heap.count)
		return NULL;

	struct run *child = &sorter->heap.items[left];
	return child + (left + 1 < sorter->heap.count && comes_before(child + 1, child));
}

static inline void sink(const struct sorter *sorter, struct run *node)
{
	struct run moving = *node;

	for (struct run *child;
	     (child = earlier_child(sorter, node)) && comes_before(child, &moving); node = child)
		*node = *child;
	*node = moving;
}

static void end_run(struct sorter *sorter, struct supply *supply, struct piece *piece)
{
	sorter->memory -= sizeof(struct run);
	if (--piece->waiting_spans)
		return;
	sorter->memory -= piece_memory(piece);
	supply_drop(supply, piece);
}

void sorter_deinit(struct sorter *sorter, struct supply *supply)
{
	vec_for_each (run, &sorter->heap)
		end_run(sorter, supply, run->piece);
	vec_deinit(&sorter->heap);
}

struct error *sorter_add(struct sorter *sorter, struct piece *piece, const struct span *span)
{
	const struct record *records = piece->records.items;
	struct run run = {records[span->start].time, records + span->start, records + span->end,
			  piece};
	size_t index = sorter->heap.count;

	TRY_ALLOC(vec_push(&sorter->heap, run));
	sorter->latest = MAX(index ? sorter->latest : 0, run.end[-1].time);
	for (const struct record *at = run.at; at < run.end && at->time < sorter->released; at++)
		sorter->late_records++;
	sorter->memory += sizeof run;
	if (!piece->waiting_spans++) {
		piece->users++;
		sorter->memory += piece_memory(piece);
	}
	for (struct run *heap = sorter->heap.items;
	     index && comes_before(&run, &heap[(index - 1) / 2]); index = (index - 1) / 2)
		SWAP(heap[index], heap[(index - 1) / 2]);
	return NULL;
}

u64 sorter_earliest(const struct sorter *sorter)
{
	return sorter->heap.items[0].time;
}

struct error *sorter_lend(const struct sorter *sorter, struct piece *piece, struct batch *batch)
{
	if (likely(piece->last_batch == sorter->batch_number))
		return NULL;
	TRY_ALLOC(vec_push(&batch->pieces, piece));
	piece->last_batch = sorter->batch_number;
	piece->users++;
	return NULL;
}

/* Copies from one run up to `limit`. Its first record is due. */
static inline struct record *copy_run(struct run *run, u64 limit, struct record *out,
				      const struct record *full)
{
	const struct record *at = run->at, *end = at + MIN(run->end - at, full - out);

	do
		*out++ = *at++;
	while (at < end && at->time <= limit);
	run->at = at;
	return out;
}

/* Interleaves two runs up to `limit`, or until either ends. */
static inline struct record *copy_pair(struct run *first, struct run *second, u64 limit,
				       struct record *out, const struct record *full)
{
	if (stored_before(second, first))
		SWAP(first, second);

	const struct record *a = first->at, *b = second->at;
	const struct record *a_end = first->end, *b_end = second->end;
	while (a < a_end && b < b_end && out < full) {
		bool from_b = b->time < a->time;
		const struct record *next = from_b ? b : a;

		if (next->time > limit)
			break;
		*out++ = *next;
		a += !from_b;
		b += from_b;
	}
	first->at = a;
	second->at = b;
	return out;
}

/* Puts a run that gave records back in its place. All below it is in order. */
static inline void settle(struct sorter *sorter, struct supply *supply, struct run *run)
{
	if (run->at < run->end) {
		run->time = run->at->time;
	} else {
		end_run(sorter, supply, run->piece);
		*run = sorter->heap.items[--sorter->heap.count];
	}
	sink(sorter, run);
}

/* The time of the earliest run but the top one and `second`, which is its earlier child. */
static inline u64 third_time(const struct sorter *sorter, const struct run *second)
{
	const struct run *heap = sorter->heap.items, *below = earlier_child(sorter, second);
	u64 sibling = sorter->heap.count > 2 ? heap[second == &heap[1] ? 2 : 1].time : UINT64_MAX;

	return below ? MIN(below->time, sibling) : sibling;
}

struct error *sorter_release(struct sorter *sorter, struct supply *supply, u64 limit, size_t most,
			     struct batch *batch)
{
	struct record *start = batch->records.items + batch->records.count, *out = start;
	const struct record *full = batch->records.items + most;
	struct run *top = sorter->heap.items;

	while (out < full && sorter->heap.count && top->time <= limit) {
		struct run *second = earlier_child(sorter, top);
		u64 pair_limit = second ? MIN(third_time(sorter, second) - 1, limit) : 0;

		TRY(sorter_lend(sorter, top->piece, batch));
		/* Two busy CPUs would otherwise cost a turn through the heap for every record. */
		if (second && second->at + 1 < second->end && second->at[1].time <= pair_limit) {
			TRY(sorter_lend(sorter, second->piece, batch));
			out = copy_pair(top, second, pair_limit, out, full);
			settle(sorter, supply, second);
		} else {
			u64 until = second ? second->time - stored_before(second, top) : limit;

			out = copy_run(top, MIN(until, limit), out, full);
		}
		settle(sorter, supply, top);
	}
	if (out > start)
		sorter->released = MAX(sorter->released, out[-1].time);
	batch->records.count += (size_t)(out - start);
	return NULL;
}
