/*
 * Reads the stacks that are deeper than the kernel's copy, as soon after each sample as it can.
 *
 * Rings wake their reader only every few samples. So once a stack has been deep, the reader also
 * looks whenever that thread's next sample is due. Each reader has a watch of its own.
 */
#pragma once

#include "model/deep/readings.h"
#include "perfdata/records/sample.h"

#define WATCHED_THREADS 256
#define READINGS_PER_LOOK 8

struct watched_thread {
	i32 tid;
	u64 top, top_until; /* where its stack begins, or 0; and when to ask again */
	u64 arguments;	    /* a main stack's pointer to the first, which an exec changes */
	u32 samples;
	u64 sampled_at;
	u64 deep_until; /* until then its samples are awaited */
	u64 rest_until; /* of reading, which must not take too much time */
};

/* Set `readings`, and leave the rest zero. If that is NULL, it does nothing. */
struct stack_watch {
	struct stack_readings *readings;

	struct buffer scratch;
	u64 started_at, attentive_until;
	bool has_seen_large_stack;
	u64 due[READINGS_PER_LOOK]; /* the next samples of deep threads; 0 for none */
	struct reading_prompt prompts[READINGS_PER_LOOK];
	size_t prompt_count;
	struct reading_prompt probe;
	u64 probe_at; /* 0 for none */
	struct watched_thread threads[WATCHED_THREADS];
};

void stack_watch_deinit(struct stack_watch *watch);

/*
 * For each sample with a stack copy, as it leaves its ring. Returns how much of the copy is worth
 * keeping: the kernel goes on beyond the top of the stack.
 */
size_t stack_watch_notice(struct stack_watch *watch, const struct event *event,
			  const struct sample *sample);
/* Once the rings are drained. */
void stack_watch_read(struct stack_watch *watch);
/* False if the reader may sleep until it is woken. */
bool stack_watch_timeout(struct stack_watch *watch, struct timespec *timeout);
