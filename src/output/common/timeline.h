/* A profile's timeline by thread. A thread that changes its name is several there, but one here. */
#pragma once

#include "base/prefetch.h"
#include "profile/profile.h"

typedef VEC(u32) positions;

/* All that one thread did. */
struct history {
	i32 pid, tid;
	const char *name;	  /* its last */
	const char *process;	  /* the name of its main thread, or else of its first */
	positions samples, marks; /* in the profile's lists, by time */
};

struct timeline {
	VEC(struct history) threads; /* by pid, then tid */
	positions of_thread;
	u64 start, end; /* these enclose every sample and mark */
	bool has_waits;
};

/* `timeline` starts zeroed, and needs timeline_deinit() after a failure too. */
MUST_USE struct error *timeline_init(struct timeline *timeline, const struct profile *profile);
void timeline_deinit(struct timeline *timeline);

/* For a format that has no sample without a time: lays the entries of such a profile end to end. */
MUST_USE struct error *timeline_make_up(struct profile *profile);

/* In time order, samples lead all over the entries. So these two look ahead as they go. */
#define SAMPLES_AHEAD 16

static inline const struct timed_sample *timed_at(const struct profile *profile, size_t position)
{
	const struct timed_sample *timed = &profile->timed.items[position];
	const struct entry *entries = profile->entries.items;

	if (profile->timed.count - position > 2 * SAMPLES_AHEAD) {
		prefetch(&entries[timed[2 * SAMPLES_AHEAD].entry]);
		prefetch(entries[timed[SAMPLES_AHEAD].entry].values);
	}
	return timed;
}

/* `position` points into the thread's samples. */
static inline const struct timed_sample *
history_sample(const struct profile *profile, const struct history *thread, const u32 *position)
{
	const struct timed_sample *timed = profile->timed.items;

	if (thread->samples.items + thread->samples.count - position > SAMPLES_AHEAD)
		prefetch(&profile->entries.items[timed[position[SAMPLES_AHEAD]].entry]);
	return &timed[*position];
}

static inline const struct history *history_of(const struct timeline *timeline, u32 thread)
{
	return &timeline->threads.items[timeline->of_thread.items[thread]];
}
