/*
 * A copy of one of the plan's events on a single thread, which brings on a stop at each sample.
 *
 * The kernel sends the thread SIGURG, which is ignored by default and so is harmless if the tracer
 * dies. The thread meets it before it runs another instruction of its own, and stops for the
 * tracer. The event's own small ring has the kernel's frames.
 *
 * A thread that blocks SIGURG would never stop. Its trigger is relayed: it prompts the tracer,
 * which stops the thread some microseconds after the sample.
 */
#pragma once

#include "kernel/ptrace/tracer.h"
#include "kernel/ring.h"
#include "perfdata/records/sample.h"
#include "record/plan.h"

#define TRIGGER_SIGNAL SIGURG

/* What the triggers for one event share. */
struct trigger_kind {
	const struct planned_event *planned;
	struct event event;
	bool needs_ring; /* else a stop tells all that a sample would */
	u64 period;	 /* 0 if the kernel varies it */
	bool dithered;	 /* then that is the mean */
};

/* False for an event that can have no triggers. */
bool trigger_kind_init(struct trigger_kind *kind, const struct planned_event *planned);

struct trigger {
	const struct trigger_kind *kind;
	int fd;
	struct ring ring; /* which owns the descriptor, if there is one */
	bool in_first_period;
	u64 period; /* the present one, where the kind has one */
	u32 stops;
	bool fired; /* since the last stop */
	u64 count;  /* of the event at that stop, if there is no ring and no fixed period */
};

/* On the tracer's thread, as is all below. It starts off. */
MUST_USE struct error *trigger_open(struct trigger *trigger, const struct trigger_kind *kind,
				    i32 tid);
void trigger_close(struct trigger *trigger);

void trigger_aim(const struct trigger *trigger, i32 tid, bool relayed);
void trigger_enable(const struct trigger *trigger, bool on);

/* While the thread is stopped: takes note of the samples up to now. */
void trigger_begin(struct trigger *trigger);
/*
 * Those samples in turn, each valid until the next call. `*exact` says whether the thread was where
 * it has stopped. One that no ring has kept gives only a period, and is not exact.
 */
bool trigger_next(struct trigger *trigger, const struct thread_registers *stop,
		  struct ring_scratch *scratch, struct sample *sample, bool *exact);
