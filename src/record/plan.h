/* The events of a recording: what the kernel is asked for, and what the file says about them. */
#pragma once

#include "perfdata/tracing_builder.h"
#include "record/options.h"

/* One event. */
struct source {
	struct event_spec spec;
	/*
	 * As it is opened, and so as its records are laid out until they are unwound. Extensions
	 * may change `attr` while they prepare. A stack copy of size 0 is sized to fit the rings.
	 */
	struct event event;
	bool made_up;	 /* an extension makes its samples; the kernel never hears of it */
	bool everywhere; /* watches all tasks on every CPU, whatever the target */
	bool optional;	 /* if the kernel refuses it, it stays in the recording without samples */
	bool opened;
	const char *cgroup;
	u64 id; /* one of its ids, for made-up samples; known from `start` on */
};

struct plan {
	const struct record_options *options;
	VEC(struct source *) sources;	/* in the recording's order. They never move */
	struct tracing_builder tracing; /* for made-up tracepoints; the kernel's are added later */
	VEC(const char *) environment;	/* "NAME=VALUE" for the command */
	struct recording recording;	/* for features and attachments; events are added later */
	struct event_list defaults;
};

void plan_deinit(struct plan *plan);

/* Adds an event outside any group, with the period, stacks and fields that the options ask for. */
MUST_USE struct error *plan_add(struct plan *plan, const struct event_spec *spec,
				struct source **source);

/*
 * Adds an event that an extension makes up, with `attr` as it is but for the clock and
 * sample_id_all. PERF_SAMPLE_IDENTIFIER and PERF_SAMPLE_TIME are added to its fields.
 */
MUST_USE struct error *plan_add_made_up(struct plan *plan, const struct perf_event_attr *attr,
					const char *name, struct source **source);
