#include "record/sources/timer/follower.h"

#include <math.h>

#include "base/clock.h"
#include "record/sources/timer/emitter.h"

/*
 * In a crowd, the threads that have not run for a while take turns to be looked at. Each that is
 * found to have run after all brings more such looks, which then die down.
 */
#define CROWD 32
#define IDLE_NS (100 * NS_PER_MS)
#define IDLE_LOOKS 4
#define EXTRA_LOOKS 4
#define MOST_EXTRA_LOOKS 44
#define TICKS_PER_EXTRA_LOOK 16
/* A stopped thread waits while we look at no more than this many others. */
#define LOOKS_WORTH_WAITING_FOR 3

static struct follower *follower_of(struct tracer_client *client)
{
	return CONTAINER_OF(client, struct follower, client);
}

static bool is_sampling(const struct follower *follower)
{
	return follower->enabled && !follower->awaits_exec;
}

static void add_run_time(struct follower *follower, const struct tracee *tracee)
{
	struct followed_thread *thread = tracee->data;
	u64 run_ns = MAX(tracee->activity.counts.run_ns, thread->run_ns);

	follower->run_ns += run_ns - thread->run_ns;
	thread->run_ns = run_ns;
}

/* Births, execs and ends. */

static struct error *begin_process(struct follower *follower, struct traced_process *traced,
				   const struct traced_process *parent)
{
	struct followed_process *process = calloc(1, sizeof *process);

	TRY_ALLOC(traced->data = process);
	if (!parent)
		return NULL;

	const struct followed_process *origin = parent->data;
	process->swaps_libraries = origin->swaps_libraries;
	process->interpreted =
		origin->interpreted && runtimes_inspect(follower->context->runtimes, traced->pid);
	return process_maps_copy(&process->maps, &origin->maps);
}

static struct error *begin(struct tracer_client *client, struct tracee *tracee,
			   enum tracee_origin origin, const struct traced_process *parent)
{
	struct follower *follower = follower_of(client);
	struct followed_thread *thread = calloc(1, sizeof *thread);
	u64 now = monotonic_ns();

	TRY_ALLOC(tracee->data = thread);
	thread->looked_at = follower->tick_clock;
	tracee->activity.state = THREAD_READY; /* so that the next tick looks at it */
	thread->state = origin == TRACEE_BORN ? THREAD_READY : THREAD_RUNNING;
	thread->ran_at = origin == TRACEE_BORN ? now : 0;
	if (!tracee->process->data)
		TRY(begin_process(follower, tracee->process, parent));
	if (origin != TRACEE_BORN) {
		activity_count(&tracee->activity, now);
		tracee->activity.looked = tracee->activity.counts;
		thread->share.paid = thread->run_ns = tracee->activity.counts.run_ns;
		return NULL;
	}

	AUTO(emitter_end) struct emitter emitter = emitter_begin(follower, tracee);
	return emit_task(&emitter, PERF_RECORD_FORK);
}

static void forget_program(const struct follower *follower, const struct traced_process *traced)
{
	struct followed_process *process = traced->data;

	if (process->interpreted)
		runtimes_forget(follower->context->runtimes, traced->pid);
	process_maps_deinit(&process->maps);
	process_memory_close(&process->memory);
	process->interpreted = process->swaps_libraries = false;
}

static struct error *exec(struct tracer_client *client, struct tracee *tracee)
{
	struct follower *follower = follower_of(client);
	AUTO(emitter_end) struct emitter emitter = emitter_begin(follower, tracee);
	struct followed_thread *thread = tracee->data;

	follower->awaits_exec = false;
	forget_program(follower, tracee->process);
	thread->between_programs = thread->due;
	thread->stack = (struct stack_origin){0};
	activity_read_name(&tracee->activity);
	return emit_name(&emitter, true);
}

static void begin_sample(const struct emitter *emitter)
{
	struct followed_thread *thread = emitter->tracee->data;

	emitter->follower->due = (struct sample){
		.time = emitter->time, .period = thread->due, .cpu = emitter->tracee->activity.cpu};
	thread->due = 0;
}

static void make_kernel_sample(const struct emitter *emitter)
{
	emitter->follower->due.misc = PERF_RECORD_MISC_KERNEL;
	stop_sample_clear(&emitter->follower->taking, emitter->tracee);
}

static struct error *post_sample(struct follower *follower)
{
	stop_sample_keep_frames(&follower->taking, follower->due.time, follower->due.time);
	return stop_sample_post(&follower->taking, follower->events.clock, &follower->due);
}

/* A thread that ended before its stop was on its way out of the kernel for good. */
static struct error *emit_end(struct follower *follower, struct tracee *tracee)
{
	AUTO(emitter_end) struct emitter emitter = emitter_begin(follower, tracee);
	struct followed_thread *thread = tracee->data;

	if (thread->due && !follower->events.user_only) {
		begin_sample(&emitter);
		make_kernel_sample(&emitter);
		TRY(post_sample(follower));
	}
	if (is_sampling(follower)) {
		activity_count(&tracee->activity, monotonic_ns());
		if (!tracee->activity.name[0])
			activity_read_name(&tracee->activity);
		add_run_time(follower, tracee);
		share_bequeath(&follower->shares, &thread->share, &tracee->activity);
	}
	return emit_task(&emitter, PERF_RECORD_EXIT);
}

static void end(struct tracer_client *client, struct tracee *tracee, bool ended)
{
	struct follower *follower = follower_of(client);
	struct traced_process *traced = tracee->process;

	if (ended && tracee->data && traced->data)
		note_error(follower->context->plan->options->notes, emit_end(follower, tracee));
	free(tracee->data);
	if (traced->thread_count == 1 && traced->data) {
		forget_program(follower, traced);
		free(traced->data);
	}
}

static void gives_way(struct tracer_client *client, i32 pid, const char *reason)
{
	char name[THREAD_NAME_SIZE];

	if (proc_thread_name(pid, name))
		note_warning(follower_of(client)->context->plan->options->notes,
			     "%s (%d) is sampled no further: %s", name, pid, reason);
}

/* Samples. */

static struct error *stopped(struct tracer_client *client, struct tracee *tracee,
			     const struct thread_registers *registers)
{
	struct follower *follower = follower_of(client);
	AUTO(emitter_end) struct emitter emitter = emitter_begin(follower, tracee);
	struct followed_process *process = tracee->process->data;
	struct followed_thread *thread = tracee->data;
	bool between_programs = thread->between_programs;
	bool in_call = registers->call_number >= 0, covered = true;

	begin_sample(&emitter);
	thread->between_programs = false;
	if (in_call && !between_programs && !follower->events.user_only)
		covered = share_covers_call(&follower->shares, &thread->share, &tracee->activity,
					    follower->due.period, thread->preempted);
	if (in_call && !thread->preempted && share_wants_preemption(&thread->share) &&
	    !tracee->activity.coarse)
		preemptors_suspect(&follower->preemptors, tracee->activity.cpu, emitter.time);
	if (!covered)
		share_refund(&thread->share, follower->due.period);
	if (!covered || (follower->events.user_only && (between_programs || in_call)))
		return NULL;
	if (between_programs) {
		make_kernel_sample(&emitter);
	} else {
		if (process_maps_lack(&process->maps, registers->instruction))
			TRY(emit_maps(&emitter));
		TRY(stop_sample_read(&follower->taking, tracee, registers, &process->memory,
				     &thread->stack));
		if (process->swaps_libraries &&
		    !process_maps_confirm(&process->maps, &follower->taking.user))
			TRY(emit_maps(&emitter));
	}
	follower->taken = true;
	return NULL;
}

/*
 * Few processes put one library in the place of another, so that is checked with the thread running
 * again. If one has, it may have been just now: the sample is given up, and the next makes up for
 * it.
 */
static struct error *finish_sample(struct follower *follower, struct tracee *tracee)
{
	AUTO(emitter_end) struct emitter emitter = {follower, tracee, follower->due.time};
	struct followed_process *process = tracee->process->data;
	struct followed_thread *thread = tracee->data;

	if (!follower->taken)
		return NULL;
	follower->taken = false;
	stop_sample_read_rest(&follower->taking, &thread->stack, follower->due.time);
	if (process->swaps_libraries ||
	    process_maps_confirm(&process->maps, &follower->taking.user))
		return post_sample(follower);
	process->swaps_libraries = true;
	share_refund(&thread->share, follower->due.period);
	return NULL;
}

static struct error *refresh_maps(struct follower *follower, struct tracee *tracee)
{
	AUTO(emitter_end) struct emitter emitter = emitter_begin(follower, tracee);

	return emit_maps(&emitter);
}

static struct error *resumed(struct tracer_client *client, struct tracee *tracee)
{
	const struct followed_process *process = tracee->process->data;

	TRY(finish_sample(follower_of(client), tracee));
	return process_maps_are_old(&process->maps) ? refresh_maps(follower_of(client), tracee)
						    : NULL;
}

/* Ticks. */

/* A run that fell between two ticks gets no time, as one that spans a tick gets all of it. */
static struct error *emit_switches(struct emitter *emitter, bool ran)
{
	enum thread_state state = emitter->tracee->activity.state;
	struct followed_thread *thread = emitter->tracee->data;

	if (thread->state != THREAD_RUNNING && (ran || state != thread->state))
		TRY(emit_switch(emitter, THREAD_RUNNING));
	if (state == thread->state)
		return NULL;
	if (state == THREAD_ASLEEP)
		TRY(emit_maps_if_stale(emitter)); /* for the stack of its wait */
	return emit_switch(emitter, state);
}

static struct error *emit_look(struct follower *follower, struct tracee *tracee, bool ran)
{
	const struct followed_thread *thread = tracee->data;
	bool renamed = !same_text(thread->name, tracee->activity.name);
	bool in_our_stop = thread->due && tracee->activity.state != THREAD_RUNNING;
	bool switched = follower->events.switches && !in_our_stop &&
			(ran || thread->state != tracee->activity.state);

	if (!renamed && !switched)
		return NULL;

	AUTO(emitter_end) struct emitter emitter = emitter_begin(follower, tracee);
	if (renamed)
		TRY(emit_name(&emitter, false));
	return switched ? emit_switches(&emitter, ran) : NULL;
}

static bool is_looked_at(const struct follower *follower, const struct tracee *tracee, u64 now)
{
	const struct followed_thread *thread = tracee->data;
	size_t count = tracer_count(follower->tracer);
	size_t looks = IDLE_LOOKS + follower->extra_looks;
	size_t turns = count <= CROWD ? 1 : (count + looks - 1) / looks;

	return now - thread->ran_at < IDLE_NS || tracee->activity.state != THREAD_ASLEEP ||
	       (follower->cursor + follower->ticks) % turns == 0;
}

/* When we stop a thread, the next on its CPU starts. At the tick itself it was not running. */
static bool was_running(const struct follower *follower, const struct activity *activity)
{
	return activity->state == THREAD_RUNNING &&
	       (activity->coarse || !CPU_ISSET(activity->cpu, &follower->cpus_stopped));
}

/* Returns whether the thread is to be sampled. */
static bool claim(struct follower *follower, struct tracee *tracee, bool ran, u64 now)
{
	struct followed_thread *thread = tracee->data;
	u64 unseen = follower->tick_clock - thread->looked_at;

	thread->looked_at = follower->tick_clock;
	if (ran && unseen > 2 * follower->events.period && now - thread->ran_at >= IDLE_NS)
		follower->extra_looks = MIN(follower->extra_looks + EXTRA_LOOKS, MOST_EXTRA_LOOKS);
	if (ran) {
		thread->ran_at = now;
		add_run_time(follower, tracee);
	}
	if (ran && tracee->activity.state == THREAD_READY)
		preemptors_note_waiter(&follower->preemptors, tracee->activity.cpu,
				       follower->tick_due);
	if (!follower->events.clock || !was_running(follower, &tracee->activity) ||
	    !share_is_fair(&follower->shares, &thread->share, &tracee->activity,
			   follower->tick_began - follower->tick_due))
		return false;
	if (thread->share.is_lively)
		follower->lively_at = now;
	thread->due += share_claim(&follower->shares, &thread->share, &tracee->activity, unseen);
	return thread->due;
}

/* False if the sample is put off. */
static bool ask_for_stop(struct follower *follower, struct tracee *tracee)
{
	struct followed_thread *thread = tracee->data;
	enum preemption preemption = PREEMPTION_UNOFFERED;

	if (!tracee->activity.displaced && share_wants_preemption(&thread->share) &&
	    !tracee->interrupted)
		preemption = preemptors_stop(&follower->preemptors, tracee, thread->share.is_brief,
					     follower->tick_due,
					     follower->tick_due + follower->interval);
	if (preemption == PREEMPTION_MISSED) {
		share_refund(&thread->share, thread->due);
		thread->due = 0;
		return false;
	}
	CPU_SET(tracee->activity.cpu, &follower->cpus_stopped);
	thread->preempted = preemption == PREEMPTED || tracee->activity.displaced;
	if (preemption != PREEMPTED)
		tracee_stop(tracee);
	if (!tracee->activity.displaced)
		tracer_expect_stop(follower->tracer);
	return true;
}

/* The stop takes some microseconds to come, and what is done meanwhile costs the thread nothing. */
static struct error *prepare_sample(struct follower *follower, struct tracee *tracee)
{
	struct followed_process *process = tracee->process->data;

	return process_maps_have_changed(&process->maps, tracee->process->pid)
		       ? refresh_maps(follower, tracee)
		       : NULL;
}

static bool may_rise(const struct follower *follower, const struct tracee *tracee)
{
	const struct followed_thread *thread = tracee->data;

	return follower->events.clock && thread->share.is_brief && thread->share.starves &&
	       tracee->activity.state == THREAD_ASLEEP && !thread->due && !tracee->interrupted;
}

/*
 * A preemption comes well after the look. If only threads that ran at both were sampled, the code
 * after a wake-up would be missed. So one that no running thread has used goes to a sleeper.
 */
static struct error *catch_riser(struct follower *follower, struct tracee *tracee)
{
	struct followed_thread *thread = tracee->data;
	u64 weight = share_claim(&follower->shares, &thread->share, &tracee->activity,
				 follower->events.period);

	if (!weight || !preemptors_stop_riser(&follower->preemptors, tracee, follower->tick_due,
					      follower->tick_due + follower->interval)) {
		share_refund(&thread->share, weight);
		return NULL;
	}
	thread->due = weight;
	thread->preempted = true;
	tracer_expect_stop(follower->tracer);
	return prepare_sample(follower, tracee);
}

/*
 * Ticks are a little uneven, so as not to keep step with the program's own. But on a busy CPU a
 * thread that has woken up often gets its turn right after one of ours. Only intervals without
 * memory, which are exponential, then see all of that turn alike.
 */
static u64 draw_interval(struct follower *follower, u64 now)
{
	double chance = (double)(hash_u64(follower->ticks++) >> 11) / (double)(UINT64_C(1) << 53);
	double periods =
		now - follower->lively_at < NS_PER_SECOND ? -log1p(-chance) : 0.75 + chance / 2;

	return (u64)(periods * (double)follower->events.period);
}

/* With more threads than we can look at in half of the time, ticks come less often. */
static u64 next_tick(struct follower *follower)
{
	u64 period = follower->events.period, now = monotonic_ns();
	u64 interval = follower->interval, planned = follower->tick_due + interval;
	u64 spent = MIN(now - follower->tick_began, 4 * period);

	if (follower->extra_looks && follower->ticks % TICKS_PER_EXTRA_LOOK == 0)
		follower->extra_looks--;
	follower->tick_due = planned >= now + spent ? planned : now + MAX(spent, interval);
	follower->tick_clock += period + follower->tick_due - planned;
	preemptors_book(&follower->preemptors, follower->tick_due);
	return follower->tick_due;
}

/* With many threads a tick takes several calls, between which the stops are answered. */
static struct error *tick(struct tracer_client *client, u64 now, u64 *next)
{
	struct follower *follower = follower_of(client);
	size_t count = tracer_count(follower->tracer);
	struct tracee *sleeper = NULL;

	*next = follower->enabled ? follower->tick_due : NEVER_AGAIN;
	if (now < *next)
		return NULL;
	if (!follower->cursor) {
		follower->tick_began = now;
		follower->interval = draw_interval(follower, now);
		follower->onlooker.known = false;
		CPU_ZERO(&follower->cpus_stopped);
	}
	while (is_sampling(follower) && follower->cursor < count) {
		struct tracee *tracee = tracer_at(follower->tracer, follower->cursor++);

		if (!is_looked_at(follower, tracee, now))
			continue;

		bool ran = activity_look(&tracee->activity, &follower->onlooker, now);
		bool sampled = claim(follower, tracee, ran, now) && ask_for_stop(follower, tracee);
		bool pauses = sampled && count - follower->cursor > LOOKS_WORTH_WAITING_FOR;
		TRY(emit_look(follower, tracee, ran));
		if (sampled)
			TRY(prepare_sample(follower, tracee));
		if (pauses) {
			onlooker_settle(&follower->onlooker);
			return NULL;
		}
		if (may_rise(follower, tracee))
			sleeper = tracee;
	}
	/* A stopped thread must not wait for this. */
	if (sleeper && !CPU_COUNT(&follower->cpus_stopped))
		TRY(catch_riser(follower, sleeper));
	follower->cursor = 0;
	*next = next_tick(follower);
	return NULL;
}

void follower_enable(struct follower *follower, bool on)
{
	u64 now = monotonic_ns();

	follower->enabled = on;
	follower->tick_due = now;
	for (size_t i = 0; on && i < tracer_count(follower->tracer); i++) {
		struct tracee *tracee = tracer_at(follower->tracer, i);
		struct followed_thread *thread = tracee->data;

		activity_count(&tracee->activity, now);
		thread->share.paid = thread->run_ns = tracee->activity.counts.run_ns;
		thread->looked_at = follower->tick_clock;
	}
}

struct error *follower_init(struct follower *follower, const struct source_context *context,
			    const struct timer_events *events)
{
	*follower = (struct follower){
		.client = {.begin = begin,
			   .exec = exec,
			   .stopped = stopped,
			   .resumed = resumed,
			   .end = end,
			   .gives_way = gives_way,
			   .tick = tick},
		.context = context,
		.events = *events,
		.shares.period = events->period,
		.awaits_exec = target_is_launched(&context->plan->options->target),
	};
	outbox_init(&follower->outbox, context);
	return events->clock ? stop_sample_init(&follower->taking, events->clock, &follower->outbox)
			     : NULL;
}

void follower_deinit(struct follower *follower)
{
	task_file_close(&follower->onlooker.sched);
	preemptors_deinit(&follower->preemptors);
	stop_sample_deinit(&follower->taking);
	shares_deinit(&follower->shares);
	outbox_deinit(&follower->outbox);
}
