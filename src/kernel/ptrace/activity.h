/*
 * Whether a thread is on a CPU, and how much time it has used, from /proc alone.
 *
 * No file says outright that a thread is on a CPU. But `schedstat` counts its arrivals there and
 * `status` its departures. Where a kernel lacks those, as gVisor does, every thread that wants to
 * run passes for running, and time comes from `stat` in ticks of 10 ms.
 */
#pragma once

#include "base/base.h"

#define ACTIVITY_NAME_SIZE 16

/* One of a thread's files. It is kept open for as long as descriptors are plentiful. */
struct task_file {
	int fd; /* 0 when closed */
};

/* Gives the start of /proc/TID/task/TID/NAME as a string. False if there is none. */
bool task_file_read(struct task_file *file, i32 tid, const char *name, char *text, size_t size);
void task_file_close(struct task_file *file);

enum thread_state {
	THREAD_ASLEEP, /* or stopped, or ended */
	THREAD_READY,
	THREAD_RUNNING,
};

/* The scheduler's counts. A thread's current turn on a CPU is in `run_ns` up to its last tick. */
struct run_counts {
	u64 run_ns, arrivals;
};

/* Set `tid`, and leave the rest zero. */
struct activity {
	i32 tid;

	/* As of the latest look. */
	struct run_counts counts;
	u64 kernel_ns; /* in ticks of 10 ms, and only as of the latest look that found it awake */
	bool coarse;   /* the counts are from `stat` */
	enum thread_state state;
	bool displaced; /* it passes for running because the onlooker has just taken its CPU */
	i32 cpu;
	char name[ACTIVITY_NAME_SIZE];

	u64 counted_at;
	u64 changed_at;		  /* when a look last found that it had run */
	struct run_counts rest;	  /* the latest that two looks in a row have found, */
	u64 rest_since;		  /* and when the first did */
	u64 rest_sleeps;	  /* its status's count, once that rest has lasted; else 0 */
	struct run_counts looked; /* at the latest whole look */
	u64 departures, preemptions, run_ns_then; /* when it was last found wanting to run */
	u64 stops;				  /* the departures that its tracer has caused */
	struct task_file schedstat, stat, status, sched;
};

void activity_close(struct activity *activity);

/* Reads the counts alone, which takes a microsecond. */
void activity_count(struct activity *activity, u64 now);

void activity_read_name(struct activity *activity);
/* Asks afresh, and leaves what the latest look found. */
bool activity_is_awake(struct activity *activity);
/* Whether it has come onto its CPU since the last look, and has not gone to sleep again. */
bool activity_has_risen(struct activity *activity);
/* Where the stack of the process's first thread begins. 0 when unknown. */
u64 activity_stack_start(struct activity *activity);

/* The looking thread, which may have pushed another off its CPU by waking up. */
struct onlooker {
	struct task_file sched;
	bool known; /* clear it after each sleep */
	u64 arrived;
};

/* Notes when the caller came onto its CPU, which it must do before it wakes any thread. */
void onlooker_settle(struct onlooker *onlooker);

/*
 * Reads all, and says whether the thread has run since the last look. One that the onlooker has
 * just displaced counts as running.
 */
bool activity_look(struct activity *activity, struct onlooker *onlooker, u64 now);

/*
 * For a thread that has just been woken and stopped: a time by which its sleep had begun. That is
 * `now` unless two looks found it asleep.
 */
u64 activity_slept_since(struct activity *activity, u64 now);
