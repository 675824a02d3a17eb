/*
 * What the recorder could not see or keep, and why: the contents of ATTACHMENT_ACCOUNT.
 *
 * The stored form is a u32 version, a u32 count, and that many pairs of u64: a key and its value.
 * A reader passes over keys that it does not know. The last account in a recording is the one that
 * holds, and a recording whose recorder was killed may have only the one from its start.
 */
#pragma once

#include "base/buffer.h"
#include "perfdata/records/record.h"

/* Recordings store these numbers: only append. */
enum account_item {
	/* Counts, for this file alone. The records of the file tell of the four losses too. */
	ACCOUNT_SAMPLES,
	ACCOUNT_LOST_IN_RING,	  /* samples for which the kernel's ring had no room */
	ACCOUNT_LOST_IN_QUEUE,	  /* samples that the recorder dropped to keep up */
	ACCOUNT_LOST_MAPS,	  /* task and map records, for either reason */
	ACCOUNT_LOST_ELSEWHERE,	  /* samples that the kernel or the hardware dropped */
	ACCOUNT_THROTTLES,	  /* times that the kernel paused an event */
	ACCOUNT_UNREAD_PROCESSES, /* running processes whose maps could not be read */
	ACCOUNT_OVERWRITTEN,	  /* older samples that a flight recorder let go */

	/* Settings that bear on the cures. */
	ACCOUNT_COPY_SIZE, /* bytes of stack asked for with each sample */
	ACCOUNT_RING_SIZE,
	ACCOUNT_RING_LIMITED,	/* 1: the locked-memory limit kept rings or copies small */
	ACCOUNT_KERNEL_HIDDEN,	/* 1: the kernel refused to be sampled */
	ACCOUNT_KERNEL_UNNAMED, /* 1: it was sampled, but hides its addresses */
	ACCOUNT_NO_CYCLES,	/* 1: cpu-clock stood in for cycles */

	ACCOUNT_LOST_MARKERS,	/* that found the program's own ring full */
	ACCOUNT_USED_NS,	/* the tasks' CPU time while they were sampled; 0 when unknown */
	ACCOUNT_USED_KERNEL_NS, /* the part of that in the kernel */
	ACCOUNT_TIMER,		/* 1: the timer sampled, and not perf events */
	ACCOUNT_WATCHED_NS,	/* the part of the CPU time that the events saw; 0 when unknown */
	ACCOUNT_READ_STACKS,	/* 1: the default --call-graph, which reads beyond the copies */
	ACCOUNT_ITEMS
};

struct account {
	u64 items[ACCOUNT_ITEMS];
	u64 stacks[STACK_CUT_KINDS]; /* unwound samples, by how their stacks end */
	u64 repeated;		     /* not stored: the losses that perf has told of twice */
};

/* Counts what a LOST, LOST_SAMPLES or THROTTLE record tells, and passes over the others. */
void account_count_record(struct account *account, const struct record *record,
			  const struct event *event);
/*
 * The recorder's account, with the losses that a reader counted in the records. Those are there for
 * perf's recordings too, and when the recorder was killed before its last account.
 */
struct account account_with_losses(const struct account *recorded, const struct account *counted);

/* What was counted since `before`, with the settings as they are now. */
struct account account_since(const struct account *now, const struct account *before);

void account_encode(struct buffer *out, const struct account *account);
/* False for damage, or a later version. */
MUST_USE bool account_decode(struct bytes data, struct account *account);
