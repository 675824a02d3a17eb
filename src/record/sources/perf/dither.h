/*
 * Keeps the kernel's clock from falling in step with a loop.
 *
 * The clock ticks evenly, so a loop whose rounds take a whole number of periods would be sampled at
 * the same few places for as long as it runs. So each busy event gets another period every so many
 * samples, between 80% and 97% of the one that was asked for, and its samples are thinned back to
 * that rate. They all have the same period in the recording.
 *
 * Only an event with a descriptor can be changed. A copy that a task has inherited keeps the period
 * that it was born with, which its samples state. reattach.h replaces such copies.
 */
#pragma once

#include "record/source.h"

/* The shortest period that a clock is given, where `period` was asked for. */
static inline u64 shortest_dithered(u64 period)
{
	return period - period / 5;
}

/* Drops one sample, chosen at random, for each whole period that shorter ones have saved. */
struct thinning {
	i64 saved, threshold;
};

/* All zeros is one that is off. */
struct dither {
	const struct planned_event *planned;
	u64 period;
	bool rate_is_checked, rate_is_too_high;
	u64 random;

	struct u64_map positions; /* by id: of the planned event's descriptors */
	VEC(struct dithered_clock) clocks;
	VEC(size_t) due;
	struct thinning inherited;
};

/* Before the events are opened: adds the field that tells an event from its copies. */
void dither_prepare(struct plan *plan);
/* Once they are open. It stays off unless the first event is a clock with a frequency. */
void dither_init(struct dither *dither, const struct plan *plan);
void dither_deinit(struct dither *dither);

/* The event has new descriptors, which have the period that was asked for. */
void dither_forget_clocks(struct dither *dither);

/* For each of the event's samples from the kernel. `*inherited` says whether a copy took it. */
MUST_USE struct error *dither_thin(struct dither *dither, struct queued_record *sample,
				   bool *inherited);
/* Once a round, after its samples. */
void dither_vary(struct dither *dither);
