/*
 * Samples boiled down to their distinct stacks. Every aggregated view and export reads this.
 *
 * A profile owns all that it points to, and outlives what it was read from. All lists are sorted by
 * content, so they are the same however many workers made them. assemble/builder.h makes one.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "profile/frame.h"
#include "profile/sample.h"
#include "profile/view.h"

#define UNIT_COUNT "count"
#define UNIT_NANOSECONDS "nanoseconds"

/* The keys of the labels that perch gives. */
#define LABEL_CGROUP "cgroup"
#define LABEL_CMDLINE "cmdline"
#define UNKNOWN_CMDLINE "[unknown]"
#define LABEL_CPU "cpu"
#define LABEL_DESCRIPTOR "descriptor"
#define LABEL_FILE "file"
#define LABEL_PARENT "parent"
#define LABEL_TIME "time"
#define LABEL_TRACE "trace"
#define FIELD_MARK '.' /* and the name of a tracepoint's field */

/* What one of a profile's samples is. */
enum counting {
	COUNT_SAMPLES,
	COUNT_BRANCHES,	       /* a branch of a branch stack, at its target */
	COUNT_BRANCHES_IF_ANY, /* for a request: those if they were recorded, or else samples */
	COUNT_HISTORIES,       /* a sample, with its last branches before its callers */
	COUNT_ACCESSES,	       /* a load or a store, whose period is its latency */
};

struct profile_event {
	const char *name;
	u32 leader;	  /* the first event of its group; its own position when alone */
	bool counts_time; /* its periods are nanoseconds */
	bool skids;	  /* its samples may name a later instruction than the one that cost */
	bool has_stacks;
	bool summed; /* the input had only weights, and not the number of samples behind them */
	bool chosen; /* for views that show one event. A hybrid CPU's twins are chosen together */
	enum counting counting;
	u64 interval; /* nanoseconds between samples, as asked for. 0 if the input does not say */
	u64 samples, period;
	u64 hidden_samples, hidden_period; /* what filters hid, which is not in the sums above */
};

/* A thread under one of its names. */
struct profile_thread {
	const char *name; /* untrusted bytes */
	i32 pid, tid;	  /* 0 unless asked for */
	u32 order;	  /* of two names of one thread, the later has the higher */
};

/* The samples that agree in everything that was to be told apart. */
struct entry {
	const u32 *stack; /* positions in `frames`, outermost first; never empty */
	u64 *values;	  /* one for each of the profile's value types */
	u32 depth;
	u32 thread, event, labels; /* positions in the profile's lists */
	u8 activity;
	u8 cut; /* an enum stack_cut. Views show "[truncated]" above such a stack */
};

typedef VEC(struct entry) entry_list;

/* One sample, or one wait, on the timeline. */
struct timed_sample {
	u64 time;	      /* of the sample, or when the wait began */
	u64 duration, period; /* its shares of the entry's time and period */
	u32 entry;
};

/* A marker or tracepoint, or with a duration a span. */
struct mark {
	u64 time, duration;
	u32 thread;
	const char *name;
	const char *fields; /* "key=value key=value" */
};

/* The recorded processes' memory in one step of the timeline, in bytes. */
struct memory_size {
	u64 time;	      /* when the step began */
	u64 heap, heap_after; /* the most in the step, and at its end */
	u64 resident;
};

/* Something that the reader of a profile should know before trusting it. */
struct caveat {
	const char *text; /* such as "12.0% of stacks are truncated: ..." */
	const char *cure;
};

/* A source file that came with the input. */
struct carried_source {
	const char *path, *text;
};

struct profile {
	const char *title; /* the recorded command line, or the file's name */
	u64 first_time, last_time;
	u64 time_step; /* if not 0, each timed sample is a sum over the step that starts at its time
			*/
	u64 lost_samples;
	const struct view *view;
	u32 weight; /* the position of the view's value */

	VEC(struct profile_value) value_types; /* those of enum value first */
	VEC(struct profile_event) events;
	VEC(struct profile_thread) threads;   /* by name, pid, tid */
	VEC(struct profile_frame) frames;     /* by function name; one function's are adjacent */
	VEC(struct labels) label_sets;	      /* each by key */
	entry_list entries;		      /* by event, thread, whether cut, then stack */
	VEC(struct timed_sample) timed;	      /* by time; empty unless asked for */
	VEC(struct mark) marks;		      /* likewise */
	VEC(struct memory_size) memory_sizes; /* likewise, in a view of memory */
	VEC(struct caveat) caveats;
	VEC(struct carried_source) sources;
	unsigned jobs; /* that a view of it may use; 0 is 1 */
	bool redacted; /* its paths lead to no file */
	struct arena arena;
};

/* What a view needs told apart. Asking for less is faster. Zeros give names and functions only. */
struct profile_request {
	enum frame_detail detail;
	bool by_thread;
	/* Each gives its label. Several inputs always have theirs. */
	bool by_cpu, by_cgroup, by_file, by_cmdline, by_descriptor;
	bool by_time, by_trace, by_fields;
	bool by_address; /* frames keep their addresses, whatever the detail */
	/* The view can do without command lines, and is not made to be shared. */
	bool cmdline_is_extra;
	bool leaf_only;	     /* no callers */
	bool by_name;	     /* frames with the same name are one, whatever their module */
	bool all_events;     /* the view shows them all, so no note says which was chosen */
	bool all_views;	     /* waits and the critical path too, whatever the view */
	bool timeline;	     /* timed samples and marks; needs by_thread */
	unsigned most_steps; /* a long timeline may come in about so many steps; 0 for never */
	enum counting counting;
	u64 hardware; /* the dimensions of branches and accesses, each by its hardware_bit() */
};

void profile_deinit(struct profile *profile);

/* False, with no change, if the profile lacks the view's value. */
bool profile_set_view(struct profile *profile, const struct view *view);
/* Copies both texts. */
MUST_USE struct error *profile_add_caveat(struct profile *profile, struct caveat caveat);
MUST_USE struct error *profile_add_source(struct profile *profile, const char *path,
					  struct bytes text);

/* A position, or UINT32_MAX. */
u32 profile_find_value(const struct profile *profile, const char *name);
u32 profile_find_thread(const struct profile *profile, const struct profile_thread *thread);
int profile_thread_compare(const struct profile_thread *a, const struct profile_thread *b);

/* The first with that key, or NULL. `labels` may be NULL. */
const struct label *labels_find(const struct labels *labels, const char *key);
int label_compare(const struct label *a, const struct label *b);
/* The entry's label as a number, or `otherwise`. */
i64 entry_label_number(const struct profile *profile, const struct entry *entry, const char *key,
		       i64 otherwise);

bool profile_has_waits(const struct profile *profile);
bool profile_has_critical_path(const struct profile *profile);
/* Whether nothing has weight in its view. */
bool profile_is_empty(const struct profile *profile);
/* The first event that the view shows, or NULL. */
const struct profile_event *profile_chosen_event(const struct profile *profile);

/* The weight of an entry in the profile's view and for its chosen event, which may be 0. */
static inline u64 profile_weight(const struct profile *profile, const struct entry *entry)
{
	bool shown =
		view_shows(profile->view, entry->activity) &&
		(entry->activity != ACTIVITY_RUNNING || profile->events.items[entry->event].chosen);

	return shown ? entry->values[profile->weight] : 0;
}

/* The view weighs by the periods of events, each of which has a unit of its own. */
static inline bool profile_weighs_events(const struct profile *profile)
{
	return profile->weight == VALUE_PERIOD;
}

/* How to show weights. */
struct weight_scale {
	u64 divisor;	  /* every weight is a multiple of it */
	const char *unit; /* of what is left: UNIT_SAMPLES, another unit, or an event's name */
};

#define UNIT_SAMPLES "samples"

/* Where the entries of an event start, or would. */
u32 profile_first_entry(const struct profile *profile, u32 event);

/* Where all samples have the same period, weights are shown as counts of samples. */
struct weight_scale profile_scale(const struct profile *profile);
/* The same for the periods of one event, or of CHOSEN_EVENTS together. */
#define CHOSEN_EVENTS UINT32_MAX
struct weight_scale profile_event_scale(const struct profile *profile, u32 event);

static inline const struct profile_function *entry_function(const struct profile *profile,
							    const struct entry *entry, u32 level)
{
	return profile->frames.items[entry->stack[level]].function;
}

/*
 * The level of the frame whose own weight the entry is. That of a wait is the program's innermost,
 * since only some ways of taking its stack give the kernel's frames below that.
 */
static inline u32 entry_own_level(const struct profile *profile, const struct entry *entry)
{
	for (u32 level = activity_waits(entry->activity) ? entry->depth : 0; level--;)
		if (entry_function(profile, entry, level)->kind != FRAME_KERNEL)
			return level;
	return entry->depth - 1;
}

/* The level of the function that was really called: this one, or the one it is inlined in. */
static inline u32 entry_holder_of(const struct profile *profile, const struct entry *entry,
				  u32 level)
{
	while (level && entry_function(profile, entry, level)->inlined)
		level--;
	return level;
}

/* The same for the innermost level. */
static inline u32 entry_holder_level(const struct profile *profile, const struct entry *entry)
{
	return entry_holder_of(profile, entry, entry->depth - 1);
}

/* Whether its times count from the epoch. No clock that counts from boot reaches 31 years. */
static inline bool profile_has_dates(const struct profile *profile)
{
	return profile->first_time >= NS_PER_SECOND * NS_PER_SECOND;
}

static inline enum counting profile_counting(const struct profile *profile)
{
	return profile->events.count ? profile->events.items->counting : COUNT_SAMPLES;
}

/* An input that knows no threads has one, without a name, which views leave out. */
static inline bool profile_is_threadless(const struct profile *profile)
{
	return profile->threads.count == 1 && !*profile->threads.items->name;
}
