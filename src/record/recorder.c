/* Puts the parts together, and decides when rounds, rotations and the end come. */
#include "record/recorder.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/pool.h"
#include "kernel/control_channel.h"
#include "perfdata/records/encode.h"
#include "record/cpu_usage.h"
#include "record/pipeline/pass.h"

#define FIRST_ROUND_NS (20 * NS_PER_MS)
/* A kill may cost 250 ms of records. Someone may be watching a stream. */
#define FILE_ROUND_NS (160 * NS_PER_MS)
#define STREAM_ROUND_NS (100 * NS_PER_MS)
#define PROMPT_ROUND_NS (10 * NS_PER_MS)
#define PATIENCE_NS (5 * NS_PER_SECOND) /* with a command that is asked to end */
#define NEVER UINT64_MAX

/* The times of what comes next. */
struct schedule {
	u64 sampling, round, flush, end;
};

struct recorder {
	const struct record_options *options;
	struct record_summary summary;
	struct plan plan;
	struct source_context context; /* its workload and its descriptor are ours */
	struct source_set sources;
	struct control_channel *control; /* may be NULL */
	struct cpu_usage usage;
	struct finder *finder;
	struct pass pass; /* the parts that it points to are ours */
	struct schedule next;
	bool woken_at_samples;

	atomic_bool stop_asked, rotation_asked;
};

static struct error *hold_command(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;

	if (!options->target.command)
		return target_is_launched(&options->target)
			       ? error_new("there is nothing to record")
			       : NULL;
	TRY_ALLOC(vec_push(&recorder->plan.environment, NULL));
	return workload_create(
		&(struct workload_options){
			.argv = options->target.command,
			.environment = recorder->plan.environment.items,
			.output_to_stderr = same_text(options->output.path, "-"),
		},
		&recorder->context.workload);
}

static struct error *open_sources(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct plan *plan = &recorder->plan;

	TRY(source_set_init(&recorder->sources, options));
	TRY(plan_init(plan, options));
	TRY(source_set_prepare(&recorder->sources, plan));
	TRY(plan_settle(plan));
	TRY(hold_command(recorder));
	TRY(source_set_open(&recorder->sources, &recorder->context));
	recorder->usage = (struct cpu_usage){&recorder->context, recorder->sources.sampler};
	return plan_describe(plan);
}

static void notice_map(const struct source_context *context, const struct record *record)
{
	const struct recorder *recorder = CONTAINER_OF(context, struct recorder, context);

	symbol_capture_map(recorder->pass.capture, record);
	source_set_notice_map(&recorder->sources, record);
}

static void notice_past_map(const struct source_context *context, const struct record *record,
			    i32 relative)
{
	const struct recorder *recorder = CONTAINER_OF(context, struct recorder, context);

	symbol_capture_past_map(recorder->pass.capture, record, relative);
}

struct error *recorder_create(const struct record_options *options, struct recorder **recorder)
{
	AUTO_DESTROY(recorder) struct recorder *created = calloc(1, sizeof *created);

	TRY_ALLOC(created);
	created->options = options;
	created->context = (struct source_context){
		.plan = &created->plan,
		.account = &created->summary.account,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.notice_map = notice_map,
		.notice_past_map = notice_past_map,
	};
	if (created->context.wake_fd < 0)
		return error_errno(errno, "cannot set up the recorder");
	created->next.end = NEVER;
	if (options->control)
		TRY(control_channel_open(options->control, options->notes, &created->control));
	TRY(open_sources(created));
	*recorder = TAKE(created);
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	struct pass *pass = &recorder->pass;

	source_set_deinit(&recorder->sources);
	process_snapshot_destroy_pointee(&pass->snapshot);
	unwind_pool_destroy_pointee(&pass->unwinders);
	output_destroy_pointee(&pass->output);
	symbol_capture_destroy_pointee(&pass->capture);
	machine_destroy_pointee(&pass->machine);
	runtimes_destroy_pointee(&recorder->context.runtimes);
	stack_readings_destroy_pointee(&recorder->context.readings);
	finder_destroy_pointee(&recorder->finder);
	pass_deinit(pass);
	cpu_usage_deinit(&recorder->usage);
	control_channel_destroy_pointee(&recorder->control);
	plan_deinit(&recorder->plan);
	workload_destroy_pointee(&recorder->context.workload);
	close_pointee(&recorder->context.wake_fd);
	free(recorder);
}

void recorder_stop(struct recorder *recorder)
{
	atomic_store(&recorder->stop_asked, true);
	eventfd_write(recorder->context.wake_fd, 1);
}

void recorder_rotate(struct recorder *recorder)
{
	atomic_store(&recorder->rotation_asked, true);
	eventfd_write(recorder->context.wake_fd, 1);
}

const struct record_summary *recorder_summary(const struct recorder *recorder)
{
	return &recorder->summary;
}

static struct error *create_model(struct recorder *recorder)
{
	const struct record_options *options = recorder->options;
	struct pass *pass = &recorder->pass;

	TRY(finder_create(&(struct finder_options){.recording = true,
						   .capture = !options->output.no_capture,
						   .notes = options->notes},
			  &recorder->finder));
	TRY(runtimes_create(recorder->finder, options->notes, &recorder->context.runtimes));
	if (options->sampling.stacks.method == STACKS_AUTO && !options->sampling.no_unwind)
		TRY(stack_readings_create(record_clock(options), &recorder->context.readings));
	TRY(machine_create(&(struct machine_options){.recording = &recorder->plan.recording,
						     .finder = recorder->finder,
						     .live = true,
						     .notes = options->notes},
			   &pass->machine));
	return symbol_capture_create(
		&(struct symbol_capture_options){
			.machine = pass->machine,
			.finder = recorder->finder,
			.frames = runtimes_frames(recorder->context.runtimes),
			.everything = options->sampling.no_unwind || options->output.all_build_ids,
			.samples_kernel = !recorder->plan.without_perf_events &&
					  !plan_event(&recorder->plan, 0)->attr.exclude_kernel,
			.streaming = output_is_stream(&options->output),
			.notes = options->notes},
		&pass->capture);
}

static struct error *assemble_pass(struct recorder *recorder)
{
	unsigned jobs = pool_jobs(recorder->options->jobs);
	struct pass *pass = &recorder->pass;
	struct plan *plan = &recorder->plan;

	pass->plan = plan;
	pass->sources = &recorder->sources;
	pass->account = &recorder->summary.account;
	TRY(create_model(recorder));
	pass->repair = (struct map_repair){plan, pass->machine, pass_take_described, pass};
	TRY(source_set_start(&recorder->sources, &recorder->context));
	TRY(plan_describe_events(plan));
	TRY(output_create(&(struct output_options){plan, &plan->cpus, pass->machine, pass->capture,
						   jobs, &recorder->summary},
			  &pass->output));
	return unwind_pool_create(&(struct unwind_pool_options){plan, pass->output, pass->capture,
								recorder->context.runtimes, jobs,
								recorder->context.readings},
				  &pass->unwinders);
}

/* The first samples fall inside exec, before the command has its name. */
static struct error *introduce_command(struct recorder *recorder)
{
	i32 pid = command_pid_of(&recorder->context);
	AUTO(buffer_deinit) struct buffer name = {0};

	TRY(process_snapshot_note_birth(recorder->pass.snapshot, pid));
	encode_comm(&name, plan_event(&recorder->plan, 0),
		    &(struct comm_record){.pid = pid, .tid = pid, .name = "perch-exec"}, NULL);
	TRY(buffer_check(&name));
	return pass_take_described(&recorder->pass, buffer_bytes(&name));
}

static void enable_sampling(struct recorder *recorder, bool on)
{
	u64 duration = recorder->options->duration_ns;

	recorder->next.sampling = NEVER;
	if (recorder->usage.on == on)
		return;
	if (on)
		cpu_usage_enable(&recorder->usage, true);
	source_set_enable(&recorder->sources, on);
	if (!on)
		cpu_usage_enable(&recorder->usage, false);
	if (on && duration && recorder->next.end == NEVER)
		recorder->next.end = monotonic_ns() + duration;
}

static struct error *begin(struct recorder *recorder)
{
	struct pass *pass = &recorder->pass;

	if (!recorder->options->delay_ns)
		enable_sampling(recorder, true);
	TRY(process_snapshot_create(
		&(struct process_snapshot_options){pass->plan, pass_take_described, pass,
						   pass->account, &recorder->stop_asked},
		&pass->snapshot));
	if (target_is_launched(&recorder->options->target))
		TRY(introduce_command(recorder));
	return recorder->context.workload ? workload_release(recorder->context.workload) : NULL;
}

static u64 flush_interval(const struct record_options *options)
{
	return options->round_ns
		       ?: options->output.form == FORM_PIPE ? STREAM_ROUND_NS
							    : FILE_ROUND_NS;
}

/* Where samples are few, a round for each costs less than looking for them all the time. */
static u64 round_interval(struct recorder *recorder)
{
	struct sample_source *sampler = recorder->sources.sampler;
	u64 interval = source_set_round_ns(&recorder->sources, flush_interval(recorder->options));
	bool prompt = runtimes_are_prompt(recorder->context.runtimes);

	recorder->woken_at_samples = recorder->options->always_on && sampler->wake_at_samples &&
				     sampler->wake_at_samples(sampler, prompt) && prompt;
	return prompt && !recorder->woken_at_samples ? MIN(interval, PROMPT_ROUND_NS) : interval;
}

/* On a large machine, samples come more often than rounds should. */
static void rest_after_round(const struct recorder *recorder, u64 began)
{
	struct timespec until = timespec_of(began + PROMPT_ROUND_NS);

	if (recorder->woken_at_samples && monotonic_ns() < began + PROMPT_ROUND_NS)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Returns early when the command ends, or when anyone wakes or instructs the recorder. */
static void sleep_until(struct recorder *recorder, u64 time)
{
	struct pollfd reasons[] = {
		{recorder->context.wake_fd, POLLIN},
		{recorder->context.workload ? workload_descriptor(recorder->context.workload) : -1,
		 POLLIN},
		{control_channel_descriptor(recorder->control), POLLIN},
	};
	u64 now = monotonic_ns(), left = time > now ? time - now : 0;
	struct timespec timeout = timespec_of(left);
	eventfd_t wakes;

	if (ppoll(reasons, ARRAY_SIZE(reasons), &timeout, NULL) > 0 && reasons[0].revents)
		eventfd_read(recorder->context.wake_fd, &wakes);
}

static void enable_perf_events(const struct plan *plan, bool on)
{
	vec_for_each (planned, &plan->events)
		planned_event_enable(*planned, on);
}

/* One event by its name, or all of them. */
static void switch_events(struct recorder *recorder, const char *name, bool on)
{
	const struct plan *plan = &recorder->plan;
	struct planned_event *named = name ? plan_find_event(plan, name) : NULL;

	if (!name || (named && plan->events.count == 1)) {
		enable_sampling(recorder, on);
		enable_perf_events(plan, on); /* those that were switched by name */
	} else if (named && named->fds.count) {
		planned_event_enable(named, on);
	} else {
		note_warning(recorder->options->notes, "--control: no perf event is called '%s'",
			     name);
	}
}

/* One command a round, so that sources never see two changes between rounds. */
static void obey_control(struct recorder *recorder)
{
	struct control_command command;

	if (!control_channel_next(recorder->control, &command))
		return;
	if (command.verb == CONTROL_ENABLE || command.verb == CONTROL_DISABLE)
		switch_events(recorder, command.argument, command.verb == CONTROL_ENABLE);
	else if (command.verb == CONTROL_STOP)
		recorder_stop(recorder);
	else if (command.verb == CONTROL_SNAPSHOT)
		recorder_rotate(recorder);
	else if (command.verb == CONTROL_EVLIST)
		vec_for_each (planned, &recorder->plan.events)
			note_info(recorder->options->notes, "%s", (*planned)->spec.name);
	control_channel_acknowledge(recorder->control);
}

static bool is_over(struct recorder *recorder, u64 now)
{
	if (output_is_full(recorder->pass.output)) {
		note_info(recorder->options->notes, "the recording has reached --max-size");
		return true;
	}
	return atomic_load(&recorder->stop_asked) || now >= recorder->next.end ||
	       (recorder->context.workload && workload_has_ended(recorder->context.workload)) ||
	       source_set_target_is_gone(&recorder->sources);
}

static struct error *take_turn(struct recorder *recorder, u64 now)
{
	struct schedule *next = &recorder->next;
	const struct record_options *options = recorder->options;
	bool rotate = atomic_exchange(&recorder->rotation_asked, false);
	struct pass *pass = &recorder->pass;

	if (now >= next->sampling)
		enable_sampling(recorder, true);
	TRY(pass_round(pass, false));
	runtimes_expire(recorder->context.runtimes, pass->round.horizon);
	if (recorder->context.readings)
		stack_readings_expire(recorder->context.readings, pass->round.horizon);
	next->round = now + round_interval(recorder);
	if (now >= next->flush) {
		TRY(output_flush(pass->output));
		next->flush = now + flush_interval(options);
	}
	/* A command has the terminal to itself, and so has a view that reads the stream. */
	if (!recorder->context.workload && options->output.form != FORM_PIPE)
		note_progress(options->notes, "recording; Ctrl-C ends it. Samples",
			      pass->account->items[ACCOUNT_SAMPLES], 0);
	cpu_usage_review(&recorder->usage, false);
	if (!rotate && !output_wants_rotating(pass->output))
		return NULL;
	cpu_usage_update(&recorder->usage);
	return output_rotate(pass->output);
}

static struct error *record_until_over(struct recorder *recorder)
{
	struct schedule *next = &recorder->next;
	u64 start = monotonic_ns();

	next->sampling = recorder->options->delay_ns ? start + recorder->options->delay_ns : NEVER;
	next->round = start + MIN(FIRST_ROUND_NS, round_interval(recorder));
	next->flush = start + FIRST_ROUND_NS;
	for (u64 now = 0;;) {
		sleep_until(recorder,
			    MIN(MIN(next->round, next->flush), MIN(next->sampling, next->end)));
		rest_after_round(recorder, now);
		obey_control(recorder);
		now = monotonic_ns();
		if (is_over(recorder, now))
			return NULL;
		TRY(take_turn(recorder, now));
	}
}

/* A command that ends only because we asked it to has not failed. */
static void end_command(struct recorder *recorder)
{
	struct record_summary *summary = &recorder->summary;

	if (!recorder->context.workload)
		return;

	bool running = !workload_has_ended(recorder->context.workload);
	summary->command_status = workload_end(recorder->context.workload, PATIENCE_NS);
	if (running && (summary->command_status == STATUS_SIGNALLED + SIGTERM ||
			summary->command_status == STATUS_SIGNALLED + SIGKILL))
		summary->command_status = 0;
}

/* The command ends before the last round, since it may leave markers or JIT symbols as it does. */
static struct error *wind_down(struct recorder *recorder)
{
	struct pass *pass = &recorder->pass;

	if (recorder->context.workload && !workload_has_ended(recorder->context.workload)) {
		TRY(pass_round(pass, false));
		TRY(output_flush(pass->output));
	}
	end_command(recorder);
	TRY(pass_round(pass, true));
	cpu_usage_review(&recorder->usage, true);
	return source_set_close(&recorder->sources, pass->plan);
}

struct error *recorder_run(struct recorder *recorder)
{
	struct error *error =
		recorder->context.workload ? workload_check(recorder->context.workload) : NULL;

	error = error ?: assemble_pass(recorder) ?: begin(recorder) ?: record_until_over(recorder);
	switch_events(recorder, NULL, false);
	note_progress(recorder->options->notes, NULL, 0, 0);
	error = error ?: wind_down(recorder);
	if (error)
		end_command(recorder);
	if (recorder->pass.output)
		error = error_first(error, output_finish(recorder->pass.output));
	return error;
}
