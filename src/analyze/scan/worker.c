#include "analyze/scan/worker.h"

#include "perfdata/records/container.h"

#define MOST_POSTPONED (16 * MIB)

void worker_deinit(struct worker *worker)
{
	batch_deinit(&worker->batch);
	feed_deinit(&worker->feed);
	feed_deinit(&worker->postponed);
	resolver_deinit(&worker->resolver);
	buffer_deinit(&worker->visit.out);
	sums_destroy_pointee(&worker->sums);
}

static const struct playback *playback_of(const struct worker *worker)
{
	return worker->resolver.options.playback;
}

static inline struct error *visit_sample(struct worker *worker, const struct item *item)
{
	const struct visitor *visitor = worker->visitor;
	struct resolved_sample resolved;

	if (unlikely(!visitor->sample)) {
		worker->resolver.flaws.samples++;
		return NULL;
	}
	TRY(resolver_resolve(&worker->resolver, item, &resolved));
	if (likely(resolved.item && !resolved.hidden))
		return visitor->sample(&worker->visit, &resolved);
	return resolved.item && visitor->hidden ? visitor->hidden(&worker->visit, &resolved) : NULL;
}

/* The running kernel is slow to list its names, and meanwhile other samples can be done. */
static bool postpones(const struct worker *worker)
{
	return worker->visitor->order >= VISIT_IN_ANY_ORDER &&
	       worker->postponed.arena.size <= MOST_POSTPONED &&
	       machine_awaits_kernel_names(playback_of(worker)->machine);
}

static inline struct error *take_sample(struct worker *worker, const struct item *item,
					bool postponing)
{
	clock_samples_add(&worker->clock, item);
	if (likely(!postponing) || !item_in_kernel(item))
		return visit_sample(worker, item);
	TRY_ALLOC(feed_add_copy(&worker->postponed, item));
	return NULL;
}

static inline void prefetch_sample(const struct worker *worker, const struct item *item,
				   const u8 *sample, size_t address_at)
{
	if (stored_size(sample, false) >= address_at + sizeof(u64))
		resolver_prefetch(&worker->resolver, item, load_u64(sample + address_at));
}

static inline struct sample_offsets offsets_in(struct worker *worker, const struct item *item)
{
	if (unlikely(worker->offsets.layout != item->layout + 1)) {
		const struct event *event = playback_event(playback_of(worker), item->layout);

		worker->offsets = (struct sample_offsets){
			item->layout + 1, sample_offset_of(event, PERF_SAMPLE_IP),
			sample_offset_of(event, PERF_SAMPLE_TIME)};
	}
	return worker->offsets;
}

static struct error *take_burst(struct worker *worker, struct item *item, bool postponing)
{
	const u8 *first = item->data, *end = first + item->size;
	struct sample_offsets offsets = offsets_in(worker, item);

	for (const u8 *at = first; at < end;) {
		if (worker->sums && (at = sums_absorb(worker->sums, item, at, end)) == end)
			break;
		item->data = at;
		item->size = (u32)stored_size(at, false);
		if (at != first)
			item->time = load_u64(at + offsets.time);
		if ((at += item->size) < end)
			prefetch_sample(worker, item, at, offsets.address);
		TRY(take_sample(worker, item, postponing));
	}
	return NULL;
}

static void prefetch_after(struct worker *worker, const struct item *item)
{
	if (++item < worker->feed.items.items + worker->feed.items.count &&
	    item->kind == ITEM_SAMPLE && !item->made)
		prefetch_sample(worker, item, item->data, offsets_in(worker, item).address);
}

struct error *worker_visit(struct worker *worker)
{
	const struct visitor *visitor = worker->visitor;
	bool postponing = postpones(worker);

	vec_for_each (item, &worker->feed.items) {
		prefetch_after(worker, item);
		if (unlikely(item->dropped))
			continue;
		if (unlikely(item->kind != ITEM_SAMPLE))
			TRY(visitor->other ? visitor->other(&worker->visit, item) : NULL);
		else if (worker->bursts && !item->made)
			TRY(take_burst(worker, item, postponing));
		else
			TRY(take_sample(worker, item, postponing));
	}
	return NULL;
}

static struct error *visit_sums(struct worker *worker)
{
	TRY(sums_close(worker->sums));
	do {
		worker->feed.items.count = 0;
		arena_deinit(&worker->feed.arena);
		TRY(sums_release(worker->sums, &worker->feed));
		TRY(worker_visit(worker));
	} while (worker->feed.items.count);
	return NULL;
}

static void warm_up(struct worker *worker, struct item_run run)
{
	const struct machine *machine = playback_of(worker)->machine;

	for (size_t i = 0; i < run.count && machine_awaits_kernel_names(machine); i++)
		resolver_warm_up(&worker->resolver, &run.items[i]);
}

struct error *worker_finish(struct worker *worker, struct postponed *shared)
{
	if (worker->sums)
		TRY(visit_sums(worker));

	struct item_run own = {worker->postponed.items.items, worker->postponed.items.count};
	TRY_ALLOC(postponed_add(shared, &worker->postponed));
	if (worker->visitor->extent == WHOLE_STACK)
		warm_up(worker, own);
	for (struct item_run run; (run = postponed_take(shared)).count;)
		for (size_t i = 0; i < run.count; i++)
			TRY(visit_sample(worker, &run.items[i]));
	return NULL;
}
