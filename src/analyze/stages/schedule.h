/*
 * Follows each thread on and off the CPUs, from switch records or else from sched:sched_switch.
 *
 * A thread's life is an unbroken run of spells, from its birth or its first record to its exit or
 * the end. Where a record is missing, the next sign of life mends the run.
 */
#pragma once

#include "analyze/scan/scan.h"
#include "tracepoint/tracing.h"

enum spell {
	SPELL_NONE,	/* before the thread is first seen, and while it is on a CPU that is not
			   recorded */
	SPELL_STARTING, /* born, but yet to run */
	SPELL_RUNNING,
	SPELL_BLOCKED,
	SPELL_PREEMPTED,
	SPELL_GONE,
};

/* A listener's own state for each thread starts with this. */
struct scheduled {
	i32 tid, cpu;
	struct stamp stamp; /* as it was last seen running; never without a task */
	enum spell spell;
	bool mended; /* a record of this spell is missing, so it may have been anything */
	u64 since;
	u64 last_seen;
	u64 ran; /* in the spells that have ended */

	u64 woken_at;		  /* within this spell; 0 when unknown */
	const struct task *waker; /* NULL when unknown */
};

struct schedule_listener {
	size_t thread_size;
	/* The thread's spell ends at `time`. Its fields still describe that spell. */
	struct error *(*change)(struct schedule_listener *listener, struct scheduled *thread,
				u64 time, enum spell next);
};

/* What the samples of an event say about their thread. */
enum event_role {
	ROLE_NONE,
	ROLE_RUNNING,
	ROLE_LEAVING, /* it runs, and is about to leave the CPU */
	ROLE_WAITING,
	ROLE_AGAIN,	/* the same, with a better stack than the wait has */
	ROLE_LOOK,	/* at the system call that it waits in */
	ROLE_PARKED,	/* of a task without a thread */
	ROLE_THROTTLED, /* of a process that a quota has held back */
	ROLE_WAKING,	/* another thread */
	ROLE_ELSEWHERE, /* not of samples: its switches are those onto CPUs that are not recorded */
};

struct schedule_event {
	enum event_role role;
	const struct field *leaver, *leaver_state, *comer; /* of sched_switch */
	const struct field *woken;
};

struct schedule {
	const struct playback *playback;
	struct schedule_listener *listener;
	struct tracing tracing;
	struct schedule_event *events; /* one for each of the recording's */
	bool has_switch_records, has_switches;

	struct u64_map threads;	  /* by tid */
	struct u64_map occupants; /* by CPU: the tid that sched_switch last put there */
	struct arena arena;
	u64 first_time, last_time;
	u32 running;
	u64 changes, mended; /* how many spells ended, and how many of them without a record */
};

/* `schedule` starts zeroed, and needs schedule_deinit() after a failure too. */
MUST_USE struct error *schedule_init(struct schedule *schedule, const struct playback *playback,
				     struct schedule_listener *listener);
void schedule_deinit(struct schedule *schedule);

/* Takes in the next item. `*thread` is the one that a sample with a role is of, or else NULL. */
MUST_USE struct error *schedule_apply(struct schedule *schedule, const struct item *item,
				      struct scheduled **thread);
/* Ends the spells that are open, at the time of the last record. */
MUST_USE struct error *schedule_finish(struct schedule *schedule);

/* For a stage's forget(): lets go of the threads that have ended, and stamps the rest afresh. */
MUST_USE struct error *schedule_forget(struct schedule *schedule);

/* For a view that needs the spells and nothing else: applies the whole recording, and finishes. */
MUST_USE struct error *schedule_scan(struct schedule *schedule, struct scan *scan);

static inline enum event_role schedule_role(const struct schedule *schedule,
					    const struct item *item)
{
	return item->kind == ITEM_SAMPLE ? schedule->events[item->event].role : ROLE_NONE;
}

static inline bool scheduled_waits(const struct scheduled *thread)
{
	return thread->spell == SPELL_STARTING || thread->spell == SPELL_BLOCKED ||
	       thread->spell == SPELL_PREEMPTED;
}

/* How long the thread has run in all, by `time`. */
static inline u64 scheduled_run_time(const struct scheduled *thread, u64 time)
{
	bool running = thread->spell == SPELL_RUNNING && time > thread->since;

	return thread->ran + (running ? time - thread->since : 0);
}
