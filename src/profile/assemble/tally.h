/* One worker's sums of distinct stacks, in the numbers that the samples' source uses. */
#pragma once

#include "base/prefetch.h"
#include "base/table.h"
#include "profile/profile.h"

/* What a sample's labels are made from, of which a tally keeps what was asked for. */
struct label_source {
	const struct labels *labels;
	const char *descriptor;
	u64 cgroup;
	i64 cpu;
};

struct stack_key {
	u32 thread, event;
	u32 labels; /* a number in `label_sources` plus one, or 0 for none */
	u16 activity, cut;
};

struct tallied_stack {
	struct stack_key key;
	union {
		u32 label_set; /* while a profile is being made: the position of its labels */
		u32 entry;     /* afterwards, if that has a timeline: where it went */
	};
	u32 depth;
	u64 values[]; /* then its frames, innermost first */
};

struct tallied_time {
	u64 time, duration, period;
	const struct tallied_stack *stack;
};

/* What filters kept out. */
struct hidden {
	u64 samples, period;
};

/* A sample whose stack is still on its way from memory. */
struct pending_sample {
	u64 hash, time;
	u64 values[USUAL_VALUES];
	struct stack_key key;
	u32 start, depth; /* in `pending_frames` */
};

#define TALLY_PENDING 32

/* Set the first two fields and leave the rest zero. Neighbours share no cache line. */
struct tally {
	_Alignas(128) const struct profile_request *request;
	size_t value_count;

	VEC(struct tallied_stack *) stacks;
	struct table index;
	struct interner label_sources;
	VEC(struct tallied_time) times;
	VEC(struct hidden) hidden; /* for each event */
	VEC(bool) frames_used, threads_used;
	struct arena arena;
	struct pending_sample pending[TALLY_PENDING];
	size_t pending_count;
	VEC(u32) pending_frames;
};

void tally_deinit(struct tally *tally);

/* The quickest way. The sample also goes on the timeline, if that was asked for. */
MUST_USE struct error *tally_add(struct tally *tally, const struct profile_sample *sample);
/* Counts the samples that are pending. Call it before reading the tally. */
MUST_USE struct error *tally_settle(struct tally *tally);
/* The same for a tally that will get no more, which then needs less memory. */
MUST_USE struct error *tally_close(struct tally *tally);

/* Counts at once, and leaves the timeline to the caller. NULL without memory. */
const struct tallied_stack *tally_add_sum(struct tally *tally, const struct profile_sample *sample);
/* Counts a sample that would go where tally_add_sum() put an earlier one. */
static inline void tally_add_again(const struct tallied_stack *stack,
				   const struct profile_sample *sample)
{
	for (size_t i = 0; i < USUAL_VALUES; i++)
		((struct tallied_stack *)stack)->values[i] += sample->values[i];
}

/* For a sample that a filter hid, and whose stack need not be set. */
MUST_USE struct error *tally_hide(struct tally *tally, const struct profile_sample *sample);

/* For a source that finds out late that it needs a finer unit. */
void tally_multiply(struct tally *tally, u64 factor);

static inline const u32 *tallied_frames(const struct tally *tally,
					const struct tallied_stack *stack)
{
	return (const u32 *)(stack->values + tally->value_count);
}

static inline const struct label_source *tally_label_source(const struct tally *tally, u32 labels)
{
	static const struct label_source none = {.cpu = -1};

	return labels ? (const void *)tally->label_sources.entries.items[labels - 1].text : &none;
}

static inline void tallied_stack_prefetch(const struct tallied_stack *stack)
{
	prefetch(stack);
	prefetch((const char *)stack + 64);
	prefetch((const char *)stack + 112);
}
