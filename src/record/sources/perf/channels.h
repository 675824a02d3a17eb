/*
 * The rings of a recording, and how large they and the stack copies are.
 *
 * Each CPU has a ring for each role. Task and map records have their own, so that no flood of
 * samples can push them out, and so that they can wake the recorder at once while samples wait.
 * They join the samples only where the limit on locked memory has no room for both rings.
 */
#pragma once

#include "kernel/ring.h"
#include "record/source.h"
#include "record/sources/perf/thinner.h"

/* What events must leave of the limit on descriptors, for files and threads. */
#define SPARE_DESCRIPTORS 64

enum channel_role {
	CHANNEL_TRACKING,
	CHANNEL_SAMPLES,
	CHANNEL_SPARE, /* for events with rings of their own */
	CHANNEL_ROLES
};

struct channel {
	struct ring ring; /* closed where no event writes to it */
	enum channel_role role;
	i32 cpu;
	bool tracks;	    /* task and map records come through it */
	bool wakes_late;    /* only when its ring is nearly half full */
	bool reachable;	    /* the target's cpuset has its CPU */
	VEC(int) counters;  /* the events here that count their losses. The plan owns them */
	u64 retired_losses; /* of those that were closed */
	struct thinner *_Atomic thinner; /* NULL until the oversampler first needs one */
};

/* All zeros is an empty set. */
struct channels {
	VEC(struct channel) all; /* CHANNEL_ROLES for each of the plan's CPUs, in turn */
	unsigned allowance;	 /* how many CPUs the target can keep busy */
	bool tracking_joins_samples;
};

/*
 * Maps the rings, as large as the limits allow, then sizes the plan's stack copies to fit. The
 * plan must list an attached target's processes.
 */
MUST_USE struct error *channels_open(struct channels *channels, struct plan *plan,
				     struct account *account);
void channels_deinit(struct channels *channels);

/* Whether the event is to be opened on the channel's CPU. */
bool event_runs_on(const struct plan *plan, const struct planned_event *planned,
		   const struct channel *channel);
struct channel *channel_for(const struct channels *channels, const struct plan *plan,
			    const struct planned_event *planned, size_t cpu_position);

/* Whether each sample of the first event fills its ring enough to wake the reader. */
bool channels_wake_at_each_sample(const struct account *account);

/* How many records found the ring full so far. 0 before Linux 6.0. */
u64 channel_losses(const struct channel *channel);
/* Before the event's descriptors are closed in mid-run. */
MUST_USE struct error *channels_retire_counters(struct channels *channels,
						const struct planned_event *planned);

/* The parts of the sizing that need no kernel. */
size_t ring_size_wanted(const struct plan *plan, enum channel_role role, size_t most);
/* For each of that many rings, where the target can keep `allowance` CPUs busy. */
size_t ring_size_shared(const struct plan *plan, enum channel_role role, size_t allowance,
			size_t rings);
MUST_USE struct error *fit_stack_copies(struct plan *plan, enum channel_role role,
					size_t ring_size);
