/* Compares the CPU time that the samples stand for with what the kernel says was used. */
#pragma once

#include "analyze/scan/feed.h"
#include "perfdata/own/account.h"

#define THROTTLE_CURE "record with a lower -F"

/* Some of the time that no sample stands for. */
struct unseen_time {
	const char *id; /* stays the same between releases */
	const char *text, *cure;
	u64 nanoseconds;
};

#define UNSEEN_CAUSES 5

struct coverage {
	bool clocked; /* an event measures time, so `sampled_ns` is known */
	u64 sampled_ns;
	u64 used_ns;				  /* 0 when unknown */
	struct unseen_time unseen[UNSEEN_CAUSES]; /* the largest first */
	size_t unseen_count;
};

/* What was read of the event that follows the running time. */
struct clock_samples {
	const struct event *event; /* NULL if there is none */
	u64 count, period;
	u8 period_offset; /* in its samples; 0 when they have the event's */
};

static inline void clock_samples_add(struct clock_samples *clock, const struct item *item)
{
	size_t offset = clock->period_offset;
	bool stored = offset && !item->period && item->size >= offset + sizeof(u64);

	if (!clock->event || item->event != clock->event->index)
		return;
	clock->count += item->samples;
	clock->period += stored ? load_u64(item->data + offset)
				: item->period ?: clock->event->attr.sample_period;
}

/* A clock, or failing that cycles. NULL if the recording has neither. */
const struct event *find_running_event(const struct recording *recording);

struct coverage coverage_measure(const struct clock_samples *clock, const struct account *account);
u64 coverage_unseen(const struct coverage *time);
/* Whether more is unseen than the error of the two figures explains. */
bool coverage_falls_short(const struct coverage *time);
