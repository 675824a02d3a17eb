#include "output/common/timeline.h"

#include "base/sort.h"

void timeline_deinit(struct timeline *timeline)
{
	vec_for_each (thread, &timeline->threads) {
		vec_deinit(&thread->samples);
		vec_deinit(&thread->marks);
	}
	vec_deinit(&timeline->threads);
	vec_deinit(&timeline->of_thread);
}

static struct error *merge_names(struct timeline *timeline, const struct profile *profile)
{
	size_t count = profile->threads.count;
	AUTO_FREE struct keyed *order = calloc(2 * count + 1, sizeof *order);

	TRY_ALLOC(order && vec_resize(&timeline->of_thread, count));
	for (size_t i = 0; i < count; i++) {
		const struct profile_thread *named = &profile->threads.items[i];
		order[i] = (struct keyed){(u64)(u32)named->pid << 32 | (u32)named->tid, .value = i};
	}
	sort_keyed(order, order + count, count);
	for (size_t i = 0; i < count; i++) {
		const struct profile_thread *named = &profile->threads.items[order[i].value];

		if (!i || order[i].key != order[i - 1].key)
			TRY_ALLOC(vec_push(&timeline->threads,
					   (struct history){named->pid, named->tid, named->name}));
		timeline->of_thread.items[order[i].value] = (u32)timeline->threads.count - 1;
	}
	return NULL;
}

/* Notes that a thread was seen. Later sightings overrule the name that earlier ones gave. */
static struct history *sight(struct timeline *timeline, const struct profile *profile, u32 named,
			     u64 time, u64 duration)
{
	struct history *thread = &timeline->threads.items[timeline->of_thread.items[named]];

	thread->name = profile->threads.items[named].name;
	timeline->start = MIN(timeline->start, time);
	timeline->end = MAX(timeline->end, time + duration);
	return thread;
}

static void name_processes(struct timeline *timeline)
{
	struct history *list = timeline->threads.items;

	for (size_t first = 0, end; first < timeline->threads.count; first = end) {
		const char *name = list[first].name;

		for (end = first; end < timeline->threads.count && list[end].pid == list[first].pid;
		     end++)
			if (list[end].tid == list[end].pid)
				name = list[end].name;
		for (size_t i = first; i < end; i++)
			list[i].process = name;
	}
}

struct error *timeline_init(struct timeline *timeline, const struct profile *profile)
{
	TRY(merge_names(timeline, profile));
	timeline->start = UINT64_MAX;
	for (u32 i = 0; i < profile->marks.count; i++) {
		const struct mark *mark = &profile->marks.items[i];
		struct history *thread =
			sight(timeline, profile, mark->thread, mark->time, mark->duration);

		TRY_ALLOC(vec_push(&thread->marks, i));
	}
	for (u32 i = 0; i < profile->timed.count; i++) {
		const struct timed_sample *timed = timed_at(profile, i);
		const struct entry *entry = &profile->entries.items[timed->entry];
		bool lasts = entry->activity != ACTIVITY_RUNNING;
		struct history *thread = sight(timeline, profile, entry->thread, timed->time,
					       profile->time_step
						       ?: lasts ? timed->duration
								: 0);

		TRY_ALLOC(vec_push(&thread->samples, i));
		timeline->has_waits |= activity_waits(entry->activity);
	}
	vec_for_each (size, &profile->memory_sizes) {
		timeline->start = MIN(timeline->start, size->time);
		timeline->end = MAX(timeline->end, size->time);
	}
	timeline->start = MIN(timeline->start, timeline->end);
	name_processes(timeline);
	return NULL;
}

struct error *timeline_make_up(struct profile *profile)
{
	u64 time = 0;

	vec_for_each (entry, &profile->entries) {
		struct timed_sample timed = {time, entry->values[VALUE_TIME],
					     profile_weight(profile, entry),
					     (u32)(entry - profile->entries.items)};

		TRY_ALLOC(vec_push(&profile->timed, timed));
		time += timed.duration ?: NS_PER_SECOND / 1000;
	}
	return NULL;
}
