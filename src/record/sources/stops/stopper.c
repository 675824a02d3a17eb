#include "record/sources/stops/stopper.h"

#include <errno.h>

#include "base/clock.h"
#include "kernel/events/open.h"
#include "kernel/task_status.h"

/* How often to look for threads that have blocked the signal, unless samples are rarer. */
#define REVIEW_NS (10 * NS_PER_MS)
#define PERIODS_PER_REVIEW 4

struct stopped_process {
	struct process_memory memory;
	bool blocks_signal; /* some thread does, and new ones may well inherit that */
};

struct stopped_thread {
	struct trigger triggers[MOST_TRIGGERS];
	size_t trigger_count;
	bool relayed;
	struct stack_origin stack;
	u64 reviewed_run_ns;
	bool stopped_since_review;
};

static struct stopper *stopper_of(struct tracer_client *client)
{
	return CONTAINER_OF(client, struct stopper, client);
}

static u64 time_now(const struct stopper *stopper)
{
	return clock_ns(record_clock(stopper->context->plan->options));
}

void stopper_complain(struct stopper *stopper, struct error *error)
{
	if (!error || stopper->has_complained || event_target_is_gone(error)) {
		error_destroy(error);
		return;
	}
	stopper->has_complained = true;
	note_error(stopper->context->plan->options->notes,
		   error_wrap(error, "some interpreted code will have native frames alone"));
}

/* Threads and their triggers. */

static void aim(struct tracee *tracee, bool relayed)
{
	struct stopped_process *process = tracee->process->data;
	struct stopped_thread *thread = tracee->data;

	thread->relayed = relayed;
	process->blocks_signal |= relayed;
	for (size_t i = 0; i < thread->trigger_count; i++)
		trigger_aim(&thread->triggers[i], tracee->tid, relayed);
}

static bool blocks_signal(i32 tid)
{
	struct thread_status status;

	return thread_status_read(tid, &status) && (status.blocked & signal_bit(TRIGGER_SIGNAL));
}

static struct error *add_trigger(struct stopper *stopper, struct tracee *tracee,
				 const struct trigger_kind *kind)
{
	struct stopped_thread *thread = tracee->data;
	struct trigger *trigger = &thread->triggers[thread->trigger_count];

	TRY(trigger_open(trigger, kind, tracee->tid));
	thread->trigger_count++;

	struct map_entry *owner = u64_map_put(&stopper->owners, (u64)trigger->fd);
	TRY_ALLOC(owner);
	owner->pointer = tracee;
	return substitutes_begin(&stopper->substitutes, tracee->tid, kind->planned->event.index,
				 time_now(stopper));
}

static void enable_thread(const struct stopped_thread *thread, bool on)
{
	for (size_t i = 0; i < thread->trigger_count; i++)
		trigger_enable(&thread->triggers[i], on);
}

static struct error *begin(struct tracer_client *client, struct tracee *tracee,
			   enum tracee_origin origin, const struct traced_process *parent)
{
	struct stopper *stopper = stopper_of(client);
	struct traced_process *traced = tracee->process;

	if (!traced->data) {
		TRY_ALLOC(traced->data = calloc(1, sizeof(struct stopped_process)));
		if (origin == TRACEE_BORN &&
		    !runtimes_inspect(stopper->context->runtimes, traced->pid))
			traced_process_leave(traced);
	}
	TRY_ALLOC(tracee->data = calloc(1, sizeof(struct stopped_thread)));
	if (traced->leaving)
		return NULL;
	for (size_t i = 0; i < stopper->kind_count; i++)
		stopper_complain(stopper, add_trigger(stopper, tracee, &stopper->kinds[i]));

	/*
	 * The C library starts every thread with all signals blocked, so its own mask says nothing.
	 */
	const struct stopped_process *process = traced->data;
	bool is_new_thread = origin == TRACEE_BORN && tracee->tid != traced->pid;
	aim(tracee, is_new_thread ? process->blocks_signal : blocks_signal(tracee->tid));
	if (stopper->enabled)
		enable_thread(tracee->data, true);
	return NULL;
}

static void remove_triggers(struct stopper *stopper, const struct tracee *tracee)
{
	struct stopped_thread *thread = tracee->data;

	while (thread && thread->trigger_count) {
		struct trigger *trigger = &thread->triggers[--thread->trigger_count];

		substitutes_end(&stopper->substitutes, tracee->tid,
				trigger->kind->planned->event.index, time_now(stopper));
		u64_map_remove(&stopper->owners, (u64)trigger->fd);
		trigger_close(trigger);
	}
}

/* If the new program is yet to load its runtime, it is traced again when it does. */
static struct error *exec(struct tracer_client *client, struct tracee *tracee)
{
	struct stopper *stopper = stopper_of(client);
	struct stopped_process *process = tracee->process->data;
	struct stopped_thread *thread = tracee->data;

	thread->stack = (struct stack_origin){0};
	process_memory_close(&process->memory);
	runtimes_forget(stopper->context->runtimes, tracee->process->pid);
	if (!runtimes_inspect(stopper->context->runtimes, tracee->process->pid)) {
		remove_triggers(stopper, tracee);
		traced_process_leave(tracee->process);
	}
	return NULL;
}

static void end(struct tracer_client *client, struct tracee *tracee, bool ended)
{
	struct stopper *stopper = stopper_of(client);
	struct stopped_process *process = tracee->process->data;

	remove_triggers(stopper, tracee);
	free(tracee->data);
	if (tracee->process->thread_count > 1 || !process)
		return;
	if (ended)
		runtimes_forget(stopper->context->runtimes, tracee->process->pid);
	process_memory_close(&process->memory);
	free(process);
}

/* Stops. */

static void note_firing(const struct tracee *tracee, int fd)
{
	struct stopped_thread *thread = tracee->data;

	for (size_t i = 0; i < thread->trigger_count; i++)
		thread->triggers[i].fired |= thread->triggers[i].fd == fd;
}

static struct tracee *owner_of(const struct stopper *stopper, int fd)
{
	const struct map_entry *owner = u64_map_find(&stopper->owners, (u64)fd);

	return owner ? owner->pointer : NULL;
}

static bool owns_signal(struct tracer_client *client, struct tracee *tracee,
			const siginfo_t *signal)
{
	if (signal->si_signo != TRIGGER_SIGNAL ||
	    (signal->si_code != POLL_IN && signal->si_code != POLL_HUP) ||
	    owner_of(stopper_of(client), signal->si_fd) != tracee)
		return false;
	note_firing(tracee, signal->si_fd);
	return true;
}

static void prompted(struct tracer_client *client, int fd)
{
	struct tracee *tracee = owner_of(stopper_of(client), fd);

	if (!tracee)
		return;
	note_firing(tracee, fd);
	tracee_stop(tracee);
}

static struct error *stopped(struct tracer_client *client, struct tracee *tracee,
			     const struct thread_registers *registers)
{
	struct stopper *stopper = stopper_of(client);
	struct stopped_process *process = tracee->process->data;
	struct stopped_thread *thread = tracee->data;

	stopper->earliest = outbox_promise_earliest(&stopper->outbox);
	stopper->stop_time = time_now(stopper);
	stopper->registers = *registers;
	stopper->was_relayed = thread->relayed;
	thread->stopped_since_review = true;
	for (size_t i = 0; stopper->enabled && i < thread->trigger_count; i++)
		trigger_begin(&thread->triggers[i]);
	if (thread->relayed && !(tracee_blocked_signals(tracee) & signal_bit(TRIGGER_SIGNAL)))
		aim(tracee, false);
	return stop_sample_read(&stopper->taking, tracee, registers, &process->memory,
				&thread->stack);
}

/*
 * Whether the stop is as good a sample as one that the thread has run on from. It is if the thread
 * got only a few instructions further, or for as long as relaying took. It is not if the signal had
 * to wait for the system call that unblocked it.
 */
static bool stop_stands_for(const struct stopper *stopper, const struct sample *sample)
{
	struct system_call call;

	return stopper->was_relayed ||
	       (!in_kernel_mode(sample->misc) && !registers_get_call(&stopper->registers, &call));
}

static bool is_on_chosen_cpu(const struct stopper *stopper, const struct sample *sample)
{
	const number_list *cpus = &stopper->context->plan->options->target.cpus;

	return !cpus->count || number_list_has(cpus, sample->cpu);
}

static struct error *post_samples(struct stopper *stopper, struct trigger *trigger)
{
	struct sample sample;
	bool exact;

	for (size_t late = 0;
	     trigger_next(trigger, &stopper->registers, &stopper->scratch, &sample, &exact);) {
		sample.period = trigger->kind->period ?: sample.period;
		if (!is_on_chosen_cpu(stopper, &sample) ||
		    !(exact || stop_stands_for(stopper, &sample)))
			continue;
		/*
		 * Where a long system call spans rounds, the kernel's own samples have gone
		 * through.
		 */
		if (sample.time && sample.time < stopper->earliest && late++)
			continue;
		if (!exact)
			sample = (struct sample){.period = sample.period, .cpu = sample.cpu};
		sample.time = MAX(sample.time ?: stopper->stop_time, stopper->earliest);
		stopper->since = MIN(stopper->since, sample.time);
		TRY(stop_sample_post(&stopper->taking, trigger->kind->planned, &sample));
	}
	return NULL;
}

static struct error *resumed(struct tracer_client *client, struct tracee *tracee)
{
	struct stopper *stopper = stopper_of(client);
	struct stopped_thread *thread = tracee->data;
	struct error *error = NULL;

	stopper->since = stopper->stop_time = MAX(stopper->stop_time, stopper->earliest);
	for (size_t i = 0; stopper->enabled && !error && i < thread->trigger_count; i++)
		error = post_samples(stopper, &thread->triggers[i]);
	stop_sample_keep_frames(&stopper->taking, stopper->since, stopper->stop_time);
	outbox_fulfil(&stopper->outbox);
	return error;
}

static u64 review_interval(const struct stopper *stopper)
{
	return stopper->context->plan->options->always_on
		       ? MAX(REVIEW_NS, PERIODS_PER_REVIEW * stopper->kinds->period)
		       : REVIEW_NS;
}

/* A thread that runs and never stops may have blocked the signal. */
static struct error *review(struct tracer_client *client, u64 now, u64 *next)
{
	struct stopper *stopper = stopper_of(client);

	for (size_t i = 0; i < tracer_count(stopper->tracer); i++) {
		struct tracee *tracee = tracer_at(stopper->tracer, i);
		struct stopped_thread *thread = tracee->data;
		u64 run_ns = tracee->activity.counts.run_ns;

		if (!thread->relayed && !thread->stopped_since_review &&
		    run_ns != thread->reviewed_run_ns && blocks_signal(tracee->tid)) {
			aim(tracee, true);
			tracee_stop(tracee);
		}
		thread->stopped_since_review = false;
		thread->reviewed_run_ns = run_ns;
	}
	*next = stopper->enabled && tracer_count(stopper->tracer) ? now + review_interval(stopper)
								  : NEVER_AGAIN;
	return NULL;
}

void stopper_enable(struct stopper *stopper, bool on)
{
	if (stopper->enabled == on)
		return;
	stopper->enabled = on;
	for (size_t i = 0; i < tracer_count(stopper->tracer); i++)
		enable_thread(tracer_at(stopper->tracer, i)->data, on);
}

void stopper_init(struct stopper *stopper, const struct source_context *context)
{
	stopper->client = (struct tracer_client){
		.begin = begin,
		.exec = exec,
		.owns_signal = owns_signal,
		.stopped = stopped,
		.resumed = resumed,
		.end = end,
		.prompted = prompted,
		.tick = review,
	};
	stopper->context = context;
	outbox_init(&stopper->outbox, context);
	vec_for_each (planned, &context->plan->events)
		if (stopper->kind_count < MOST_TRIGGERS &&
		    trigger_kind_init(&stopper->kinds[stopper->kind_count], *planned))
			stopper->kind_count++;
}

struct error *stopper_prepare(struct stopper *stopper)
{
	/* The command is forked by now, so it keeps the limit that it was meant to have. */
	descriptor_limit_set(UINT64_MAX);
	return stop_sample_init(&stopper->taking, stopper->kinds[0].planned, &stopper->outbox);
}

void stopper_deinit(struct stopper *stopper)
{
	stop_sample_deinit(&stopper->taking);
	u64_map_deinit(&stopper->owners);
	substitutes_deinit(&stopper->substitutes);
	outbox_deinit(&stopper->outbox);
}
