#include "perfdata/read/bursts.h"

#include "perfdata/records/container.h"

void bursts_deinit(struct bursts *bursts)
{
	vec_for_each (run, &bursts->heap)
		sorter_end_run(bursts->sorter, run);
	vec_deinit(&bursts->heap);
	vec_for_each (due, &bursts->due) {
		vec_for_each (run, due)
			sorter_end_run(bursts->sorter, run);
		vec_deinit(due);
	}
	vec_deinit(&bursts->due);
}

/* Takes the samples up to `limit` off a burst's front, and returns their number. */
static size_t pass_samples(const struct bursts *bursts, struct record *burst, u64 limit)
{
	size_t time_at = bursts->locator->time[burst->event].in_sample, count = 0;

	for (; burst->size && (burst->time = load_u64(burst->data + time_at)) <= limit; count++) {
		size_t size = stored_size(burst->data, false);

		burst->data += size;
		burst->size -= (u32)size;
	}
	return count;
}

struct error *bursts_add(struct bursts *bursts, struct piece *piece, const struct span *span)
{
	struct sorter *sorter = bursts->sorter;

	TRY_ALLOC(vec_reserve(&bursts->heap, 1));
	struct run run = sorter_start_run(sorter, piece, span);

	for (const struct record *at = run.at; at < run.end && at->time < sorter->released; at++) {
		struct record burst = *at;

		sorter->late_records += pass_samples(bursts, &burst, sorter->released - 1);
	}
	runs_push(&bursts->heap, run);
	return NULL;
}

struct error *bursts_fall_due(struct bursts *bursts, u64 limit, u32 worker)
{
	struct sorter *sorter = bursts->sorter;
	run_list *heap = &bursts->heap;
	size_t room = heap->count, held = 0;
	bool failed = false;

	if (!runs_start_by(heap, limit))
		return NULL;
	sorter->released = MAX(sorter->released, MIN(limit, sorter->latest));
	bursts->behind = true;
	/* The same long runs are not gone through again until there are enough new ones. */
	if (2 * heap->count < 3 * bursts->held && limit != UINT64_MAX)
		return NULL;

	/* Those that end too late gather in the room that the heap leaves, from its far end. */
	while (runs_start_by(heap, limit)) {
		struct run run = runs_pop(heap);
		run_list *due =
			&bursts->due.items[run.piece->worker == NO_WORKER ? worker
									  : run.piece->worker];

		if (run.last_time <= limit && !(failed |= !vec_push(due, run)))
			sorter->due_runs++;
		else
			heap->items[room - ++held] = run;
	}
	for (bursts->held = held; held; held--)
		runs_push(heap, heap->items[room - held]);
	TRY_ALLOC(!failed);
	return NULL;
}

/* Without memory, the run stays as it is. */
static struct error *make_room(const struct run *run, struct batch *batch)
{
	TRY_ALLOC(vec_reserve(&batch->records, run->end - run->at) &&
		  vec_reserve(&batch->pieces, 1));
	return NULL;
}

static void give_burst(struct record burst, struct batch *batch)
{
	batch->records.items[batch->records.count++] = burst;
	batch->burst_bytes += burst.size;
}

static void end_run(struct bursts *bursts, const struct run *run, struct batch *batch)
{
	batch->burst_end = MAX(batch->burst_end, run->last_time);
	sorter_end_run(bursts->sorter, run);
}

static struct error *give_last(struct bursts *bursts, run_list *due, struct batch *batch)
{
	TRY(make_room(&vec_last(due), batch));
	struct run run = due->items[--due->count];

	bursts->sorter->due_runs--;
	sorter_lend(bursts->sorter, run.piece, batch);
	while (run.at < run.end)
		give_burst(*run.at++, batch);
	end_run(bursts, &run, batch);
	return NULL;
}

static struct error *give_any(struct bursts *bursts, struct batch *batch)
{
	run_list *due = &bursts->due.items[batch->worker];

	for (size_t worker = 0; !due->count; worker++)
		due = &bursts->due.items[worker];
	return give_last(bursts, due, batch);
}

struct error *bursts_give_due(struct bursts *bursts, bool steal, struct batch *batch)
{
	if (!bursts->sorter->due_runs)
		return NULL;

	run_list *own = &bursts->due.items[batch->worker];
	while (own->count && batch->burst_bytes < BURST_BYTES_IN_BATCH)
		TRY(give_last(bursts, own, batch));
	return steal && !batch->records.count ? give_any(bursts, batch) : NULL;
}

/* The latest time of the run's samples that come before the barrier. */
static u64 limit_before(const struct run *run, const struct run *barrier)
{
	return barrier->time - (barrier->piece && !run_stored_before(run, barrier));
}

struct error *bursts_give_before(struct bursts *bursts, const struct run *barrier,
				 struct batch *batch, bool *gave)
{
	run_list *heap = &bursts->heap;

	*gave = bursts->sorter->due_runs ||
		(heap->count && heap->items->time <= limit_before(heap->items, barrier));
	if (!*gave)
		return NULL;
	if (bursts->sorter->due_runs)
		return give_any(bursts, batch);

	TRY(make_room(heap->items, batch));
	struct run run = runs_pop(heap);

	sorter_lend(bursts->sorter, run.piece, batch);
	for (u64 limit; run.at < run.end && run.at->time <= (limit = limit_before(&run, barrier));
	     run.at++) {
		struct record burst = *run.at;
		u64 ends_by = run.at + 1 < run.end ? run.at[1].time : run.last_time;

		if (ends_by > limit) {
			pass_samples(bursts, run.at, limit);
			burst.size -= run.at->size;
		}
		give_burst(burst, batch);
		bursts->sorter->released = MAX(bursts->sorter->released, burst.time);
		if (ends_by > limit && run.at->size)
			break;
	}
	if (run.at < run.end)
		runs_push(heap, run);
	else
		end_run(bursts, &run, batch);
	return NULL;
}

struct error *bursts_catch_up(struct bursts *bursts, struct batch *batch, bool *gave)
{
	*gave = false;
	if (bursts->behind)
		TRY(bursts_give_before(bursts, &(struct run){bursts->sorter->released}, batch,
				       gave));
	bursts->behind = *gave;
	return NULL;
}
