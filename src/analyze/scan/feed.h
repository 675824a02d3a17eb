/*
 * What happened in a recording, in time order, on its way from the serial pass to a worker.
 *
 * Stages see items, and never a record. A sample's stack is not unwound or named yet: that is most
 * of the work, and is left to the workers.
 */
#pragma once

#include "model/playback.h"
#include "perfdata/records/sample.h"
#include "profile/sample.h"

enum item_kind {
	ITEM_OTHER,
	ITEM_SAMPLE,
	ITEM_SWITCH_IN, /* the thread gets a CPU, */
	ITEM_BLOCK,	/* leaves it because it cannot go on, */
	ITEM_PREEMPT,	/* or has it taken away */
	ITEM_BIRTH,
	ITEM_EXEC,
	ITEM_EXIT,
	ITEM_LOSS,	  /* of any thread's items */
	ITEM_THREAD_LOSS, /* of this thread's samples */
	ITEM_CHECKPOINT,  /* in a run without an end: all time up to here is to be accounted for */
};

/* A stack as addresses, in the spaces of its item's stamp. */
struct address_stack {
	u64 ip, cgroup;
	u16 misc;
	struct words callchain; /* unwound already */
};

/* What a thread waited on. Zeros stand for the unknown. */
struct wait_target {
	u64 argument;		/* the first of its system call, such as the address of a futex */
	const char *descriptor; /* empty for a wait that is on none. Equal ones are one pointer */
	i32 holder;		/* the thread that was seen to own the mutex, */
	u64 seen_at;		/* and when */
};

/* What a sample has in place of a record, if a stage made it. All that it points to outlives it. */
struct made_sample {
	struct address_stack stack;
	/* If set, its innermost frame, such as "[stack unavailable]". The stack may be empty then.
	 */
	const char *placeholder;
	bool keeps_leaf; /* the placeholder comes below the stack's own, and not in its place */
	const struct task *waker; /* of a wait; may be NULL */
	u64 woken_at;		  /* likewise; 0 when unknown */
	struct wait_target target;
	const u64 *more_values; /* as in struct profile_sample */
	const struct labels *labels;
	u64 start; /* if set, its time. That of its item is then when the stack was taken */
};

struct item {
	u64 time;	    /* 0 when it has none */
	struct stamp stamp; /* the state after it. `task` is NULL if it names none */
	u32 event;
	i32 cpu; /* -1 when unknown. A sample has it only in a scan with stages */
	u8 kind;
	bool dropped; /* later stages and the workers pass over it */

	/* Of a sample. */
	u8 activity;
	bool timed;	 /* a stage has measured it. Otherwise its time follows from its event */
	u32 samples;	 /* that it stands for */
	u64 nanoseconds; /* if `timed` */
	union {
		u64 period;	 /* replaces the recorded one, unless 0 */
		u64 time_of_day; /* of a checkpoint */
		u64 lost;	 /* of a loss: how many */
		struct {
			i32 pid, tid;
		} subject; /* of a birth or an exit: whose */
	};
	const struct made_sample *made;

	/* Private: its record, unless it was made. */
	u32 layout;
	const u8 *data;
	u32 size;
};

/* One batch. Its records, and its arena, last until its worker is done with it. */
struct feed {
	VEC(struct item) items;
	bool last;	     /* the input has ended: add whatever was held back */
	bool has_checkpoint; /* likewise, though more will come */
	struct arena arena;
};

static inline void feed_deinit(struct feed *feed)
{
	vec_deinit(&feed->items);
	arena_deinit(&feed->arena);
}

/*
 * Appends an item with a copy of its record or made sample, so a stage can hold one back or make
 * one. Pointers to the other items go stale. False without memory.
 */
MUST_USE bool feed_add_copy(struct feed *feed, const struct item *item);

/* Each is false for a sample that is damaged. */
MUST_USE bool item_period(const struct item *item, const struct playback *playback, u64 *period);
/* The bytes of a tracepoint's fields. */
MUST_USE bool item_payload(const struct item *item, const struct playback *playback,
			   struct bytes *payload);

/* The rest is for the scan itself, and for commands that print records. */

static inline struct record item_record(const struct item *item)
{
	return (struct record){item->data, item->time, item->size, item->layout};
}

static inline bool item_in_kernel(const struct item *item)
{
	struct record record = item_record(item);

	return in_kernel_mode(item->made ? item->made->stack.misc : record_misc(&record));
}

/* All zeros for a sample that was made, or is damaged. */
struct sample_details item_details(const struct item *item, const struct playback *playback);

void item_decode_made(const struct item *item, struct sample *fields);

/* False for a sample that is damaged. */
static inline bool item_decode(const struct item *item, const struct playback *playback,
			       struct sample *fields)
{
	struct record record = item_record(item);

	if (unlikely(item->made))
		item_decode_made(item, fields);
	else if (unlikely(!decode_sample(&record, playback_event(playback, item->layout), fields)))
		return false;
	if (unlikely(item->period))
		fields->period = item->period;
	return true;
}
