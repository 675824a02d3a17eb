#include "analyze/aggregate/assemble.h"

struct assembly {
	const struct scan *scan;
	struct builder builder;
	struct u64_map copies; /* the builder's, of the model's modules and functions */
};

static void assembly_deinit(struct assembly *assembly)
{
	builder_deinit(&assembly->builder);
	u64_map_deinit(&assembly->copies);
}

/*
 * An inlined call is a frame, and takes the samples that fell in it. So that a function has one
 * self time, that depends on the recording and never on the view: one without stacks has no such
 * frames.
 */
struct visitor visitor_for(const struct scan *scan, const struct profile_request *request)
{
	bool stacks = false;

	vec_for_each (event, &scan_playback(scan)->recording->events)
		stacks |= event_has_stacks(*event);
	return (struct visitor){
		.extent = request->leaf_only ? LEAF_ONLY : WHOLE_STACK,
		.naming = stacks ? NAME_INLINES : NAME_FUNCTIONS,
		.detail = request->detail,
		.addresses = request->by_address,
		.threads = request->by_thread ? THREADS_APART : THREADS_BY_NAME,
	};
}

struct tally tally_for(const struct scan *scan, const struct profile_request *request)
{
	struct tally tally = {request, USUAL_VALUES};

	vec_for_each (stage, scan_stages(scan))
		tally.value_count += (*stage)->value_count;
	return tally;
}

/* Both are NULL without memory. */
static const struct profile_module *copy_module(struct assembly *assembly,
						const struct module *module)
{
	struct map_entry *copy = u64_map_put(&assembly->copies, (uintptr_t)module);

	if (copy && !copy->pointer) {
		struct profile_module like = profile_module_of(module);

		copy->pointer = (void *)builder_module(&assembly->builder, &like);
	}
	return copy ? copy->pointer : NULL;
}

static const struct profile_function *copy_function(struct assembly *assembly,
						    const struct function *function)
{
	struct map_entry *copy = u64_map_find(&assembly->copies, (uintptr_t)function);
	struct profile_function like = profile_function_of(function);

	if (copy)
		return copy->pointer;
	if ((function->module && !(like.module = copy_module(assembly, function->module))) ||
	    !(copy = u64_map_put(&assembly->copies, (uintptr_t)function)))
		return NULL;
	return copy->pointer = (void *)builder_function(&assembly->builder, &like);
}

static u32 describe_frame(void *context, u32 number)
{
	struct assembly *assembly = context;
	const struct frame *frame = symbolizer_frame(scan_symbolizer(assembly->scan), number);

	return builder_frame(&assembly->builder,
			     &(struct profile_frame){copy_function(assembly, frame->function),
						     frame->file, frame->address, frame->line,
						     frame->first_line, frame->note});
}

static u32 describe_thread(void *context, u32 number)
{
	struct assembly *assembly = context;
	struct profile_thread thread =
		profile_thread_of(machine_task(scan_playback(assembly->scan)->machine, number));

	return builder_thread(&assembly->builder, &thread);
}

static const char *describe_cgroup(void *context, u64 id)
{
	const struct assembly *assembly = context;

	return machine_cgroup(scan_playback(assembly->scan)->machine, id);
}

/* A counter or a timer interrupts a little late. What the kernel itself counts is exact. */
static bool event_skids(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (attr->type == PERF_TYPE_SOFTWARE)
		return event_counts_time(event);
	return !event_is_tracepoint(event) && attr->type != PERF_TYPE_BREAKPOINT &&
	       attr->precise_ip < 2;
}

static struct error *start(struct assembly *assembly)
{
	struct builder *builder = &assembly->builder;
	u32 position;

	TRY(builder_start(builder, analysis_view(scan_options(assembly->scan))));
	vec_for_each (stage, scan_stages(assembly->scan))
		for (size_t i = 0; i < (*stage)->value_count; i++)
			TRY(builder_value(builder, (*stage)->values[i], &position));
	vec_for_each (event, &scan_playback(assembly->scan)->recording->events)
		TRY(builder_event(builder, (struct profile_event){
						   .name = (*event)->name,
						   .leader = (*event)->leader,
						   .counts_time = event_counts_time(*event),
						   .skids = event_skids(*event),
						   .has_stacks = event_has_stacks(*event),
						   .interval = event_interval(*event),
					   }));
	return NULL;
}

static void choose_event(const struct scan *scan, struct profile *profile)
{
	const char *wanted = scan_options(scan)->event;
	const struct event *first = NULL;

	vec_for_each (each, &scan_playback(scan)->recording->events) {
		struct profile_event *event = &profile->events.items[(*each)->index];

		if (wanted)
			event->chosen = event_is_called(*each, wanted);
		else
			event->chosen =
				first ? events_are_twins(first, *each) : event->samples != 0;
		if (event->chosen && !first)
			first = *each;
	}
}

static struct error *add_quality(const struct scan *scan, struct profile *profile)
{
	AUTO(quality_deinit) struct quality quality = {0};

	TRY(scan_quality(scan, &quality));
	vec_for_each (caveat, &quality.caveats)
		TRY(profile_add_caveat(profile, *caveat));
	profile->lost_samples = quality.verdicts[VERDICT_LOST].count;
	return NULL;
}

struct error *profile_assemble(const struct scan *scan, struct tally *tallies, size_t tally_count,
			       struct profile *profile)
{
	AUTO(assembly_deinit) struct assembly assembly = {scan, {profile, tallies->request}};
	struct tally_source source = {tallies,	       tally_count,	describe_frame,
				      describe_thread, describe_cgroup, &assembly};

	TRY(start(&assembly));
	TRY(builder_finish_from(&assembly.builder, &source));
	profile->first_time = scan_times(scan).first;
	profile->last_time = scan_times(scan).last;
	choose_event(scan, profile);
	return add_quality(scan, profile);
}

struct error *scan_warn_of_unmet(const struct scan *scan)
{
	const struct playback *playback = scan_playback(scan);
	AUTO(profile_deinit) struct profile scratch = {0};
	AUTO(assembly_deinit)
	struct assembly assembly = {
		scan, {&scratch, &(struct profile_request){0}, .notes = playback->notes}};

	for (u32 i = 0; i < machine_task_count(playback->machine); i++)
		TRY_ALLOC(!machine_task(playback->machine, i) ||
			  describe_thread(&assembly, i) != NOT_INTERNED);
	for (u32 i = 0; i < symbolizer_frame_count(scan_symbolizer(scan)); i++)
		TRY_ALLOC(describe_frame(&assembly, i) != NOT_INTERNED);
	return builder_warn_of_unmet(&assembly.builder, scan_filter(scan));
}
