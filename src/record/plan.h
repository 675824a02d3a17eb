/* The events of a recording: what the sampler is asked for, and what the file says about them. */
#pragma once

#include "record/options.h"
#include "tracepoint/builder.h"

struct planned_event {
	struct event_spec spec;
	/*
	 * As it is opened, and so as its records are laid out until they are unwound. Sources may
	 * change `attr` while they prepare. The sampler chooses a size for a stack copy of size 0.
	 */
	struct event event;
	bool synthetic;	 /* a source makes its samples, and the sampler leaves it alone */
	bool everywhere; /* watches all tasks on every CPU, whatever the target */
	bool any_cpu;	 /* follows the target onto the CPUs that -C leaves out */
	bool optional;	 /* if the sampler cannot open it, it stays in the recording without samples
			  */
	bool own_rings;	 /* it crowds out no other event, and what it loses is not counted */
	bool keeps_registers; /* the user's stay in a sample that is unwound */
	const char *cgroup;

	/* Known once the sampler is open. */
	bool opened;
	u64 id;	      /* the one that its records have in the recording */
	VEC(int) fds; /* of its perf events, if it has any */
	bool paused;
};

/* Turns its perf events on or off. */
void planned_event_enable(struct planned_event *planned, bool on);
/* Reads them, and adds up one of the first four words. */
u64 planned_event_read(const struct planned_event *planned, size_t word);
void planned_event_close(struct planned_event *planned);

struct plan {
	const struct record_options *options;
	VEC(struct planned_event *) events; /* in the recording's order. They never move */
	/*
	 * Says which task and map records the sampler brings. The recording does not list it: its
	 * records are laid out as those of the first event.
	 */
	struct planned_event tracker;
	struct tracing_builder
		tracing;	       /* for synthetic tracepoints; the kernel's are added later */
	VEC(const char *) environment; /* "NAME=VALUE" for the command */
	struct recording recording; /* for features and attachments; events are added once open */
	number_list cpus;	    /* all that are online */
	number_list pids, tids;	    /* the targets that ran already, once the sampler is open */
	struct event_list own_specs;
	bool without_perf_events; /* the timer samples, and has clocks and switches alone */
};

/* Starts with the user's events, or the default one. The plan must not move afterwards. */
MUST_USE struct error *plan_init(struct plan *plan, const struct record_options *options);
void plan_deinit(struct plan *plan);

/* Adds an event outside any group, with the period, stacks and fields that the options ask for. */
MUST_USE struct error *plan_add(struct plan *plan, const struct event_spec *spec,
				struct planned_event **planned);

/*
 * Adds an event whose samples a source makes, with `attr` as it is but for the clock and
 * sample_id_all. PERF_SAMPLE_IDENTIFIER and PERF_SAMPLE_TIME are added to its fields. Unlike
 * others, such an event may also be added while recording.
 */
MUST_USE struct error *plan_add_synthetic(struct plan *plan, const struct perf_event_attr *attr,
					  const char *name, struct planned_event **planned);
/* For an event that gets no id from the kernel. */
MUST_USE struct error *plan_give_id(struct planned_event *planned);

/* After the last event is added: settles what all must agree on, and sets up the tracker. */
MUST_USE struct error *plan_settle(struct plan *plan);
/* Lists the running target's processes in `pids`. Of the first `*whole`, all threads are meant. */
MUST_USE struct error *plan_find_processes(struct plan *plan, size_t *whole);
/* After the sources are open: describes the events, and this machine, in the recording. */
MUST_USE struct error *plan_describe(struct plan *plan);
/* The same for the events that were added since. */
MUST_USE struct error *plan_describe_events(struct plan *plan);

/* NULL if none has that name. */
struct planned_event *plan_find_event(const struct plan *plan, const char *name);

static inline bool plan_has_new_events(const struct plan *plan)
{
	return plan->recording.events.count < plan->events.count;
}

static inline bool copies_stacks(const struct planned_event *planned)
{
	return planned->event.attr.sample_type & PERF_SAMPLE_STACK_USER;
}

static inline const struct event *plan_event(const struct plan *plan, size_t index)
{
	return &plan->events.items[index]->event;
}
