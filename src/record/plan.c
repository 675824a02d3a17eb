#include "record/plan.h"

#include <sys/ioctl.h>

#include "kernel/cpus.h"
#include "kernel/events/terms.h"
#include "kernel/tracefs.h"
#include "perfdata/records/features.h"
#include "perfdata/records/nodes.h"
#include "record/attributes.h"
#include "record/source.h"
#include "record/targets.h"

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* The kernel counts its ids up from 1, and never gets this far. */
#define FIRST_SYNTHETIC_ID (UINT64_C(1) << 56)

void planned_event_enable(struct planned_event *planned, bool on)
{
	planned->paused = !on;
	vec_for_each (fd, &planned->fds)
		ioctl(*fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

u64 planned_event_read(const struct planned_event *planned, size_t word)
{
	u64 total = 0, reading[4];

	vec_for_each (fd, &planned->fds)
		if (read(*fd, reading, sizeof reading) > 0)
			total += reading[word];
	return total;
}

void planned_event_close(struct planned_event *planned)
{
	vec_for_each (fd, &planned->fds)
		close(*fd);
	vec_deinit(&planned->fds);
}

static void planned_event_deinit(struct planned_event *planned)
{
	planned_event_close(planned);
	vec_deinit(&planned->event.ids);
}

void plan_deinit(struct plan *plan)
{
	vec_for_each (planned, &plan->events)
		planned_event_deinit(*planned);
	planned_event_deinit(&plan->tracker);
	vec_deinit(&plan->events);
	vec_deinit(&plan->environment);
	vec_deinit(&plan->cpus);
	vec_deinit(&plan->pids);
	vec_deinit(&plan->tids);
	tracing_builder_deinit(&plan->tracing);
	recording_deinit(&plan->recording);
	event_list_deinit(&plan->own_specs);
}

static void set_levels(struct planned_event *planned, const struct record_sampling *sampling)
{
	struct perf_event_attr *attr = &planned->spec.attr;

	if (!sampling->user_only && !sampling->kernel_only)
		return;
	attr->exclude_kernel = sampling->user_only;
	attr->exclude_user = sampling->kernel_only;
	planned->spec.levels_chosen = true;
}

/* NULL without memory. */
static struct planned_event *new_event(struct plan *plan, const struct event_spec *spec)
{
	struct planned_event *planned = ARENA_NEW(&plan->own_specs.arena, struct planned_event);
	u32 index = (u32)plan->events.count;

	if (!planned || !vec_push(&plan->events, planned))
		return NULL;
	planned->spec = *spec;
	planned->event = (struct event){.attr = spec->attr, .index = index, .leader = index};
	planned->spec.name = arena_strdup(&plan->own_specs.arena, spec->name);
	return planned->spec.name ? planned : NULL;
}

struct error *plan_add(struct plan *plan, const struct event_spec *spec,
		       struct planned_event **planned)
{
	const struct record_options *options = plan->options;

	TRY_ALLOC(*planned = new_event(plan, spec));
	set_levels(*planned, &options->sampling);

	struct perf_event_attr *attr = &(*planned)->event.attr;
	*attr = (*planned)->spec.attr;
	return error_wrap(attr_set_sampling(attr, &spec->terms, options), "%s", spec->name);
}

/* One of the user's events, or the default one. */
static struct error *add_chosen(struct plan *plan, const struct event_spec *spec,
				struct planned_event **planned)
{
	const struct record_sampling *sampling = &plan->options->sampling;

	TRY(plan_add(plan, spec, planned));
	attr_add_registers(&(*planned)->event.attr, sampling);
	(*planned)->keeps_registers = sampling->user_registers;
	return NULL;
}

static void set_common(const struct plan *plan, struct perf_event_attr *attr)
{
	attr->size = sizeof *attr;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = record_clock(plan->options);
}

struct error *plan_give_id(struct planned_event *planned)
{
	planned->id = FIRST_SYNTHETIC_ID + planned->event.index;
	TRY_ALLOC(vec_push(&planned->event.ids, planned->id));
	return NULL;
}

struct error *plan_add_synthetic(struct plan *plan, const struct perf_event_attr *attr,
				 const char *name, struct planned_event **planned)
{
	TRY_ALLOC(*planned = new_event(plan, &(struct event_spec){.attr = *attr, .name = name}));
	(*planned)->synthetic = true;
	(*planned)->event.attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TIME;
	set_common(plan, &(*planned)->event.attr);
	return plan_give_id(*planned);
}

/* With the modifier S, the leader's samples carry the group's counts, and the rest only count. */
static void join_group(const struct plan *plan, struct planned_event *planned,
		       const struct planned_event *leader)
{
	struct perf_event_attr *attr = &planned->event.attr;

	planned->event.leader = leader->event.index;
	if (!leader->spec.sample_read)
		return;
	attr->sample_type |= PERF_SAMPLE_READ;
	attr->read_format = PERF_FORMAT_GROUP;
	if (plan->options->sampling.running_time)
		attr->read_format |=
			PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	attr->inherit = 0;
	if (planned != leader) {
		attr->freq = 0;
		attr->sample_period = 0;
	}
}

static bool counts_on_chosen_cpus(const struct plan *plan, const struct event_spec *spec)
{
	const number_list *chosen = &plan->options->target.cpus;

	vec_for_each (cpu, chosen->count ? chosen : &plan->cpus)
		if (event_counts_on(spec, *cpu))
			return true;
	return false;
}

/* Of a name that stands for an event on each kind of core, -C may leave only some. */
static struct error *add_events(struct plan *plan, const struct event_list *events)
{
	struct planned_event *planned, *leader = NULL;

	vec_for_each (spec, &events->specs) {
		if (!counts_on_chosen_cpus(plan, spec)) {
			if (spec->family)
				continue;
			return error_new("none of the CPUs to watch can count %s", spec->name);
		}
		TRY(add_chosen(plan, spec, &planned));
		if (!leader || leader->spec.leader != spec->leader)
			leader = planned;
		join_group(plan, planned, leader);
	}
	return NULL;
}

static bool wants_default_event(const struct record_options *options)
{
	for_each_source (source, options)
		if ((*source)->wants_default_event)
			return true;
	return !options->source_count;
}

/*
 * It is one event on every kind of core, so that a profile covers the whole program.
 *
 * It is as precise as the PMU allows, unless stacks are unwound from copies. A precise sample has
 * the address of one moment and the stack of a later one, and the two lead to wrong callers.
 */
static struct error *add_default_event(struct plan *plan)
{
	struct event_spec *spec = event_list_add(&plan->own_specs, "cycles", PERF_TYPE_HARDWARE,
						 PERF_COUNT_HW_CPU_CYCLES);
	enum stack_method stacks = plan->options->sampling.stacks.method;
	struct planned_event *planned;

	TRY_ALLOC(spec);
	event_apply_modifiers(spec, stacks == STACKS_AUTO || stacks == STACKS_DWARF ? "" : "P", "",
			      true);
	return add_chosen(plan, spec, &planned);
}

/* The first event brings the records, unless it is tied to one kind of core. */
static struct error *ask_for_switches(struct plan *plan)
{
	struct planned_event *planned = plan->events.items[0];

	if (planned->spec.pmu) {
		struct event_spec *spec = event_list_add(&plan->own_specs, "dummy:u",
							 PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

		TRY_ALLOC(spec);
		event_apply_modifiers(spec, "u", "", true);
		spec->terms = (struct event_terms){.period = 1, .call_graph = "no"};
		TRY(plan_add(plan, spec, &planned));
		planned->event.attr.sample_type &= TRAILER_FIELDS;
		planned->event.attr.branch_sample_type = 0;
		planned->cgroup = plan->events.items[0]->cgroup;
	}
	planned->event.attr.context_switch = 1;
	return NULL;
}

struct error *plan_init(struct plan *plan, const struct record_options *options)
{
	*plan = (struct plan){.options = options};
	TRY(cpus_check_online(&options->target.cpus));
	TRY(cpus_online(&plan->cpus));
	if (options->events && options->events->specs.count)
		return add_events(plan, options->events);
	return wants_default_event(options) ? add_default_event(plan) : NULL;
}

/* The first of the events that one name stands for on several PMUs. */
static const struct planned_event *first_of_family(const struct plan *plan,
						   const struct planned_event *planned)
{
	vec_for_each (other, &plan->events)
		if (planned->spec.family && (*other)->spec.family &&
		    (*other)->spec.item == planned->spec.item)
			return *other;
	return planned;
}

/* As in perf: a cgroup for each event in turn, none for an empty name, or one for all. */
static struct error *assign_cgroups(struct plan *plan, const char *list)
{
	char *names = arena_strdup(&plan->own_specs.arena, list);
	bool one_for_all = !strchr(list, ',');

	TRY_ALLOC(names);
	vec_for_each (planned, &plan->events) {
		const struct planned_event *first = first_of_family(plan, *planned);
		const char *name = first != *planned ? first->cgroup
				   : one_for_all     ? names
						     : strsep(&names, ",");

		if (name && *name && !(*planned)->everywhere)
			(*planned)->cgroup = name;
	}
	if (!one_for_all && names)
		return error_hint(error_new("-G names more cgroups than there are events"),
				  "give -e once for each cgroup");
	return NULL;
}

static void set_up_tracker(struct plan *plan)
{
	const struct record_options *options = plan->options;

	plan->tracker.spec.name = "dummy";
	plan->tracker.event.attr = (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = plan_event(plan, 0)->attr.sample_type & TRAILER_FIELDS,
		.inherit = !options->target.no_inherit,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.task = 1,
		.comm = 1,
		.comm_exec = 1,
		.mmap = 1,
		.mmap2 = 1,
		.mmap_data = wants_data_maps(options),
		.cgroup = options->sampling.cgroup_events,
		.namespaces = options->sampling.namespace_events,
	};
}

static void settle_event(const struct plan *plan, struct planned_event *planned)
{
	const struct record_options *options = plan->options;
	struct perf_event_attr *attr = &planned->event.attr;

	set_common(plan, attr);
	/* Attaching can catch a new thread twice, which only the ids reveal. */
	if (plan->events.count > 1 || options->source_count ||
	    target_is_attached(&options->target) || options->sampling.identifiers)
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER;
	attr->exclude_callchain_kernel |=
		attr->exclude_kernel && (attr->sample_type & PERF_SAMPLE_CALLCHAIN);
}

struct error *plan_settle(struct plan *plan)
{
	const struct record_options *options = plan->options;

	if (!plan->events.count)
		TRY(add_default_event(plan));
	if (options->target.cgroups)
		TRY(assign_cgroups(plan, options->target.cgroups));
	if (options->sampling.switch_events)
		TRY(ask_for_switches(plan));
	vec_for_each (planned, &plan->events)
		if (!(*planned)->synthetic)
			settle_event(plan, *planned);
	set_up_tracker(plan);
	settle_event(plan, &plan->tracker);
	return NULL;
}

struct error *plan_find_processes(struct plan *plan, size_t *whole)
{
	TRY(targets_find_processes(plan->options, &plan->pids));
	*whole = plan->pids.count;
	return targets_find_threads_processes(&plan->options->target, &plan->pids);
}

struct planned_event *plan_find_event(const struct plan *plan, const char *name)
{
	vec_for_each (planned, &plan->events)
		if (same_text((*planned)->spec.name, name))
			return *planned;
	return NULL;
}

static void claim_tracking(struct perf_event_attr *attr, const struct perf_event_attr *tracker)
{
	attr->task = attr->comm = attr->comm_exec = attr->mmap = attr->mmap2 = 1;
	attr->mmap_data = tracker->mmap_data;
	attr->build_id = tracker->build_id;
	attr->ksymbol = tracker->ksymbol;
	attr->cgroup = tracker->cgroup;
	attr->namespaces = tracker->namespaces;
}

static struct error *describe_event(struct plan *plan, struct planned_event *planned)
{
	struct perf_event_attr attr = planned->event.attr;
	struct event *event;

	planned->event.name = planned->spec.name;
	if (copies_stacks(planned) && !plan->options->sampling.no_unwind)
		attr_drop_stack_copy(&attr);
	if (planned->keeps_registers) {
		attr.sample_type |= PERF_SAMPLE_REGS_USER;
		attr.sample_regs_user = planned->event.attr.sample_regs_user;
	}
	if (planned->event.index == 0)
		claim_tracking(&attr, &plan->tracker.event.attr);
	TRY(recording_add_event(&plan->recording, &attr, planned->spec.name, &event));
	event->leader = planned->event.leader;
	/*
	 * Counts that samples carry are told apart by their ids. Elsewhere one id stands for all.
	 */
	vec_for_each (id, &planned->event.ids)
		if (*id == planned->id || (attr.sample_type & PERF_SAMPLE_READ))
			TRY(recording_add_id(&plan->recording, event, *id));
	return NULL;
}

struct error *plan_describe_events(struct plan *plan)
{
	struct recording *recording = &plan->recording;

	while (plan_has_new_events(plan))
		TRY(describe_event(plan, plan->events.items[recording->events.count]));
	TRY(tracefs_describe(recording, &plan->tracing));
	return tracing_builder_store(&plan->tracing, recording);
}

struct error *plan_describe(struct plan *plan)
{
	TRY(recording_describe_host(&plan->recording));
	if (plan->options->sampling.nodes || plan->options->sampling.data_addresses)
		TRY(recording_describe_nodes(&plan->recording));
	TRY(recording_set_clock(&plan->recording, record_clock(plan->options)));
	if (plan->options->command_line)
		TRY(recording_set_command(&plan->recording, plan->options->command_line));
	return plan_describe_events(plan);
}
