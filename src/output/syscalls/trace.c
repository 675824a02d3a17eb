#include "output/syscalls/trace.h"

#include <inttypes.h>

#include "base/glob.h"
#include "output/syscalls/summary.h"

/* What is made of one event's samples, unless they are of system calls. */
struct event_use {
	bool shown;
	const struct tracepoint *tracepoint;
	const struct field *run_time;
};

struct tracer {
	const struct trace_options *options;
	struct call_printer printer;
	struct call_summary summary;
	struct tracing tracing;
	VEC(struct event_use) uses;
	u64 lines;
};

static void tracer_deinit(struct tracer *tracer)
{
	call_printer_deinit(&tracer->printer);
	call_summary_deinit(&tracer->summary);
	tracing_deinit(&tracer->tracing);
	vec_deinit(&tracer->uses);
}

static bool is_wanted(const struct tracer *tracer, const struct task *task)
{
	const struct trace_options *options = tracer->options;

	return (!options->most_lines || tracer->lines < options->most_lines) &&
	       !number_list_has(&options->ignored_tasks, task->tid) &&
	       !number_list_has(&options->ignored_tasks, task->pid);
}

static void count_line(struct tracer *tracer)
{
	if (++tracer->lines == tracer->options->most_lines && tracer->options->enough)
		tracer->options->enough();
}

static struct error *take_call(void *context, struct buffer *out, const struct system_call *call)
{
	struct tracer *tracer = context;
	const struct trace_options *options = tracer->options;

	if (!is_wanted(tracer, call->task) || call->end - call->start < options->shortest_ns ||
	    (options->only_failures && !system_call_failed(call)) ||
	    (options->least_frames &&
	     call_stack_depth(&tracer->printer, call) < options->least_frames))
		return NULL;
	count_line(tracer);
	if (options->only_summary || options->with_summary)
		TRY(call_summary_add(&tracer->summary, call));
	return options->only_summary ? NULL : call_print(&tracer->printer, out, call);
}

static struct error *take_sample(void *context, struct buffer *out,
				 const struct resolved_sample *resolved, bool of_call)
{
	struct tracer *tracer = context;
	const struct event_use *use = &tracer->uses.items[resolved->event->index];

	if (!tracer->printer.origin && (of_call || use->shown))
		tracer->printer.origin = resolved->fields.time;
	if (use->run_time)
		TRY(call_summary_add_run_time(&tracer->summary, resolved->task,
					      field_number(use->run_time, resolved->fields.raw)));
	if (of_call || !use->shown || tracer->options->only_summary ||
	    !is_wanted(tracer, resolved->task))
		return NULL;
	count_line(tracer);
	event_print(&tracer->printer, out, use->tracepoint, resolved);
	return NULL;
}

static void take_loss(void *context, struct buffer *out, u64 count)
{
	if (!((struct tracer *)context)->options->only_summary)
		buffer_printf(out, "LOST %" PRIu64 " events!\n", count);
}

/* An event may have modifiers after its name, such as those of a user without privileges. */
static bool is_named(const text_list *globs, const char *name, bool *failed)
{
	vec_for_each (glob, globs)
		if (glob_matches(*glob, name, failed) ||
		    (starts_with(name, *glob) && strchr(":/", name[strlen(*glob)])))
			return true;
	return false;
}

static struct error *choose_uses(struct tracer *tracer, const struct playback *playback,
				 struct trace_listener *listener)
{
	const struct trace_options *options = tracer->options;
	bool failed = false;

	TRY(tracing_load(playback->recording, &tracer->tracing));
	TRY(tracing_printer_create(&(struct tracing_printer_options){&tracer->tracing},
				   &tracer->printer.fields));
	vec_for_each (event, &playback->recording->events) {
		struct event_use use = {is_named(&options->events, (*event)->name, &failed),
					tracing_for_event(&tracer->tracing, *event)};

		if (options->with_run_times && use.tracepoint &&
		    starts_with((*event)->name, RUN_TIME_EVENT))
			use.run_time = tracepoint_field(use.tracepoint, "runtime");
		listener->wants_names |= use.shown && (!use.tracepoint || event_has_stacks(*event));
		TRY_ALLOC(!failed && vec_push(&tracer->uses, use));
	}
	return NULL;
}

struct error *trace_write(struct scan *scan, const struct trace_options *options, int fd)
{
	AUTO(tracer_deinit)
	struct tracer tracer = {
		options, {options->style}, {options->with_errors, options->with_run_times}};
	struct trace_listener listener = {
		{take_call, take_loss, &tracer, options->calls}, take_sample, options->no_calls};

	TRY(choose_uses(&tracer, scan_playback(scan), &listener));
	TRY(system_calls_follow(scan, &listener, fd));
	return options->only_summary || options->with_summary
		       ? call_summary_write(&tracer.summary, fd)
		       : NULL;
}
