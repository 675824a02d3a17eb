/* The timer's work on the tracer's thread: ticks, samples, and the records of tasks and maps. */
#pragma once

#include <sched.h>

#include "record/sources/stops/stop_sample.h"
#include "record/sources/timer/events.h"
#include "record/sources/timer/maps.h"
#include "record/sources/timer/preempt.h"
#include "record/sources/timer/shares.h"

/* The data of a traced process, and of a tracee. */
struct followed_process {
	struct process_maps maps;
	struct process_memory memory;
	bool interpreted;     /* it has a runtime whose frames lie on the heap */
	bool swaps_libraries; /* it has put one in the place of another */
};

struct followed_thread {
	struct share share;
	u64 due;	/* what the sample at its next stop weighs */
	bool preempted; /* and it was off its CPU when that stop was asked for */
	bool between_programs;
	struct stack_origin stack;
	u64 looked_at; /* on the ticks' own clock */
	u64 ran_at;
	u64 run_ns; /* as far as the follower has added it up */
	/* As the records have it. */
	enum thread_state state;
	char name[ACTIVITY_NAME_SIZE];
};

struct follower {
	struct tracer_client client;
	struct tracer *tracer; /* set it before the first tracee is attached */
	const struct source_context *context;
	struct timer_events events;
	struct outbox outbox;
	struct shares shares;
	struct stop_sample taking;
	struct sample due; /* what the timer adds to that */
	bool taken;	   /* a sample waits for its thread to be resumed */

	_Atomic u64 run_ns; /* of all threads, while it sampled */
	bool enabled;
	bool awaits_exec;	/* the command is still a copy of perch */
	cpu_set_t cpus_stopped; /* on which this tick has stopped a thread */
	struct onlooker onlooker;
	struct preemptors preemptors;
	u64 ticks;
	u64 tick_clock; /* gains a period at each, and the time by which one was put off */
	u64 tick_due, tick_began;
	u64 interval;	    /* from this tick to the next */
	u64 lively_at;	    /* when a lively thread was last found running */
	size_t extra_looks; /* at idle threads, at each tick */
	size_t cursor;	    /* how many tracees this tick has passed */
};

/* The follower must not move afterwards. */
MUST_USE struct error *follower_init(struct follower *follower,
				     const struct source_context *context,
				     const struct timer_events *events);
/* Once the tracer is gone. */
void follower_deinit(struct follower *follower);

/* On the tracer's thread. */
void follower_enable(struct follower *follower, bool on);
