#include "count/stat/run.h"

#include "base/clock.h"
#include "count/lifetime.h"
#include "count/stat/accounting.h"
#include "count/stat/counters.h"
#include "kernel/events/open.h"
#include "kernel/permissions.h"
#include "kernel/workload.h"

#define LOOK_EVERY_NS (50 * NS_PER_MS) /* for ends that no descriptor announces */
#define PATIENCE_NS (2 * NS_PER_SECOND)

struct run {
	const struct stat_request *request;
	struct measurement_sink sink;
	struct workload *workload;
	VEC(struct lifetime) tasks; /* those named in the request that are still alive */

	struct stat_counters *counters; /* NULL where perf events are refused */
	struct accounting accounting;	/* which then takes their place */
	struct error *refusal;
	struct lookout lookout;

	/* The counters never stop. What is shown is their totals, less what is left out. */
	struct reading_grid totals, left_out;
	VEC(bool) disabled; /* for each of the request's events */
	struct measurement measurement;
	u64 start_ns;
	struct rusage usage_before;
	bool over;
};

static void run_deinit(struct run *run)
{
	stat_counters_destroy_pointee(&run->counters);
	error_destroy(run->refusal);
	vec_deinit(&run->tasks);
	vec_deinit(&run->disabled);
	grid_deinit(&run->totals);
	grid_deinit(&run->left_out);
	measurement_deinit(&run->measurement);
	workload_destroy_pointee(&run->workload);
}

static struct error *fall_back_to_accounting(struct run *run, i32 command_pid,
					     struct error *failure)
{
	struct measurement *measurement = &run->measurement;
	AUTO_DESTROY(error) struct error *first = failure;
	bool usable = false;

	run->refusal = perf_events_check();
	if (run->refusal && !measurement->targets.count && !measurement->events.count)
		TRY(accounting_open(&run->accounting, run->request, command_pid, measurement,
				    &usable));
	if (!usable)
		return TAKE(first);
	measurement->refusal = run->refusal;
	run->lookout = accounting_lookout(&run->accounting);
	return NULL;
}

static struct error *open_counters(struct run *run)
{
	const struct stat_request *request = run->request;
	i32 command_pid = run->workload ? workload_pid(run->workload) : 0;

	vec_for_each (pid, &request->pids)
		TRY_ALLOC(vec_push(&run->tasks, lifetime_of(*pid, true)));
	vec_for_each (tid, &request->tids)
		TRY_ALLOC(vec_push(&run->tasks, lifetime_of(*tid, false)));
	while (run->disabled.count < request->events->specs.count)
		TRY_ALLOC(vec_push(&run->disabled, request->start_disabled));
	run->measurement.interval_ns = request->interval_ns;

	struct error *failure =
		stat_counters_open(request, command_pid, &run->measurement, &run->counters);
	if (failure)
		return fall_back_to_accounting(run, command_pid, failure);
	run->lookout = stat_counters_lookout(run->counters);
	return NULL;
}

/* Brings the measurement up to date. What a disabled event has counted meanwhile is left out. */
static struct error *take_readings(struct run *run, bool leave_all_out)
{
	struct measurement *measurement = &run->measurement;
	const struct reading_grid *totals = &run->totals;

	TRY(run->counters ? stat_counters_read(run->counters, &run->totals)
			  : accounting_read(&run->accounting, &run->totals));
	TRY_ALLOC(grid_grow(&run->left_out, totals->events, totals->targets) &&
		  grid_grow(&measurement->readings, totals->events, totals->targets));
	for (size_t i = 0; i < totals->events * totals->targets; i++) {
		struct reading *shown = &measurement->readings.cells[i];
		u32 number = measurement->events.items[i / totals->targets].number;

		if (leave_all_out)
			*shown = (struct reading){0};
		if (leave_all_out || run->disabled.items[number])
			run->left_out.cells[i] = reading_since(totals->cells[i], *shown);
		else
			*shown = reading_since(totals->cells[i], run->left_out.cells[i]);
	}
	measurement->elapsed_ns = monotonic_ns() - run->start_ns;
	return NULL;
}

static struct error *restart(struct run *run)
{
	run->start_ns = monotonic_ns();
	return take_readings(run, true);
}

static struct reading tool_reading(const struct measurement *measurement, enum tool_event tool)
{
	u64 elapsed = measurement->elapsed_ns;

	if (tool == TOOL_DURATION)
		return (struct reading){elapsed, elapsed, elapsed};
	return (struct reading){tool == TOOL_USER_TIME ? measurement->user_ns
						       : measurement->system_ns,
				elapsed, measurement->has_usage ? elapsed : 0};
}

static struct error *deliver(struct run *run)
{
	struct measurement *measurement = &run->measurement;

	for (size_t i = 0; i < measurement->events.count; i++) {
		enum tool_event tool = measurement->events.items[i].tool;

		if (tool)
			*grid_at(&measurement->readings, i, 0) = tool_reading(measurement, tool);
	}
	return run->sink.take(run->sink.context, measurement);
}

/* With NULL for `name`, all events. */
static struct error *set_disabled(struct run *run, const char *name, bool disabled)
{
	const struct event_spec *specs = run->request->events->specs.items;
	bool found = !name;

	TRY(take_readings(run, false));
	for (size_t i = 0; i < run->disabled.count; i++) {
		if (name && !same_text(name, specs[i].name) &&
		    !same_text(name, specs[i].family ?: ""))
			continue;
		run->disabled.items[i] = disabled;
		found = true;
	}
	if (!found)
		note_warning(run->request->notes, "--control: there is no event %s", name);
	return NULL;
}

static struct error *obey(struct run *run)
{
	struct control_channel *channel = run->request->control;

	for (struct control_command command; control_channel_next(channel, &command);) {
		if (command.verb == CONTROL_ENABLE || command.verb == CONTROL_DISABLE)
			TRY(set_disabled(run, command.argument, command.verb == CONTROL_DISABLE));
		run->over |= command.verb == CONTROL_STOP;
		control_channel_acknowledge(channel);
	}
	return NULL;
}

static bool targets_have_ended(struct run *run)
{
	if (run->workload)
		return workload_has_ended(run->workload);
	if (!run->tasks.count)
		return false;
	while (run->tasks.count && lifetime_is_over(&vec_last(&run->tasks)))
		run->tasks.count--;
	return !run->tasks.count;
}

/* Returns early if the run is over. */
static struct error *wait_until(struct run *run, u64 deadline_ns)
{
	int command_fd = run->workload ? workload_descriptor(run->workload) : -1;
	bool must_look = run->workload ? command_fd < 0 : run->tasks.count > 0;

	do {
		struct pollfd ends[] = {
			{run->request->stop_fd, POLLIN},
			{command_fd, POLLIN},
			{control_channel_descriptor(run->request->control), POLLIN},
		};
		u64 look_ns = must_look ? monotonic_ns() + LOOK_EVERY_NS : NEVER;

		TRY(lookout_wait(&run->lookout, ends, ARRAY_SIZE(ends), MIN(look_ns, deadline_ns)));
		TRY(obey(run));
		run->over |= targets_have_ended(run) || ends[0].revents;
	} while (!run->over && monotonic_ns() < deadline_ns);
	return NULL;
}

/* Delivers every interval but the last, and returns when that one is over. */
static struct error *count_until_end(struct run *run)
{
	const struct stat_request *request = run->request;

	if (request->delay_ns) {
		TRY(wait_until(run, run->start_ns + request->delay_ns));
		TRY(restart(run));
	}
	u64 end_ns = request->duration_ns ? run->start_ns + request->duration_ns : NEVER;
	for (unsigned interval = 1; !run->over; interval++) {
		u64 tick_ns = request->interval_ns ? next_tick(run->start_ns, request->interval_ns)
						   : NEVER;

		TRY(wait_until(run, MIN(tick_ns, end_ns)));
		if (run->over || tick_ns >= end_ns || interval == request->interval_limit)
			break;
		TRY(take_readings(run, false));
		TRY(deliver(run));
	}
	return NULL;
}

static struct error *take_last_readings(struct run *run)
{
	struct rusage usage;

	if (!run->counters && request_counts_command(run->request) &&
	    workload_has_ended(run->workload) && getrusage(RUSAGE_CHILDREN, &usage) == 0)
		accounting_settle(&run->accounting, &run->usage_before, &usage);
	return take_readings(run, false);
}

static void end_command(struct run *run, int *status)
{
	struct measurement *measurement = &run->measurement;
	struct rusage usage;

	if (workload_has_ended(run->workload))
		*status = workload_wait(run->workload);
	else
		workload_end(run->workload, PATIENCE_NS);
	getrusage(RUSAGE_CHILDREN, &usage);
	measurement->has_usage = request_counts_command(run->request);
	measurement->user_ns = timeval_ns(usage.ru_utime) - timeval_ns(run->usage_before.ru_utime);
	measurement->system_ns =
		timeval_ns(usage.ru_stime) - timeval_ns(run->usage_before.ru_stime);
}

static struct error *measure(struct run *run, int *status)
{
	TRY(open_counters(run));
	getrusage(RUSAGE_CHILDREN, &run->usage_before);
	TRY(restart(run));
	/* Accounting takes a while to read, and a command that is held counts nothing. */
	if (request_counts_command(run->request))
		run->start_ns = monotonic_ns();

	struct error *error = run->workload ? workload_release(run->workload) : NULL;
	if (!error)
		error = count_until_end(run) ?: take_last_readings(run);
	if (run->workload)
		end_command(run, status);
	run->measurement.final = true;
	return error ? error : deliver(run);
}

struct error *stat_run(const struct stat_request *request, struct measurement_sink sink,
		       int *status)
{
	AUTO(run_deinit) struct run run = {.request = request, .sink = sink};
	struct workload_options options = {.argv = request->command,
					   .output_to_stderr = request->command_output_to_stderr};
	u64 limit = descriptor_limit();

	if (request->command)
		TRY(workload_create(&options, &run.workload));
	/* Raised only now, and for this run, so that each command gets the user's own limit. */
	descriptor_limit_set(UINT64_MAX);
	struct error *error = measure(&run, status);
	descriptor_limit_set(limit);
	return error;
}
