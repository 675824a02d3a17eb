/*
 * Gives every task a clock of its own, once one that inherited its clock proves busy. Only then can
 * its period be varied: see dither.h.
 *
 * The kernel cannot take an inherited event from one task alone. So new events are opened on all
 * tasks, without a ring, and a round later they take the place of the old ones. A task that is born
 * in between might have none of the new ones, so then they are closed again, for a later try.
 */
#pragma once

#include "record/sources/perf/channels.h"

/* All zeros is one that is off. */
struct reattach {
	struct plan *plan;
	struct channels *channels;
	struct u64_map tasks; /* the living */
	u64 period;
	u32 patience;	     /* the samples that make a task busy. It grows with each try */
	i32 busy;	     /* 0 for none */
	i32 busy_on_its_own; /* likewise, with the clock that it had from the start */
	u64 counted;	     /* by the events that were replaced */

	/* A try. */
	VEC(struct new_clock) clocks;
	u64 old_count; /* when they were opened */
	u64 opened_at, looked_at, latest_record;
};

/* After the events are open. `command_pid` is 0 without a command. */
MUST_USE struct error *reattach_init(struct reattach *reattach, struct plan *plan,
				     struct channels *channels, i32 command_pid);
/* This turns it off, as it must be once task records may have been lost. `counted` stays. */
void reattach_deinit(struct reattach *reattach);

/* For each record from the kernel, in time order. `inherited` is for samples of the clock. */
MUST_USE struct error *reattach_note(struct reattach *reattach, const struct record *record,
				     bool inherited);
/* Once a round, after its records. `*replaced` says that the event has new descriptors. */
MUST_USE struct error *reattach_review(struct reattach *reattach, bool *replaced);

/* Whether a try is under way. */
static inline bool reattach_is_trying(const struct reattach *reattach)
{
	return reattach->clocks.count;
}
