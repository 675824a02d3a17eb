#include "record/sources/timer/sampler.h"

#include <errno.h>

#include "kernel/events/open.h"
#include "kernel/proc.h"
#include "record/sources/timer/follower.h"
#include "record/sources/timer/newcomers.h"

struct timer_sampler {
	struct sample_source source;
	struct error *refusal;
	struct follower follower;
	struct newcomers newcomers; /* of a wide target; otherwise it has no plan */
};

static struct timer_sampler *sampler_of(struct sample_source *source)
{
	return CONTAINER_OF(source, struct timer_sampler, source);
}

static struct error *prepare(struct sample_source *source, struct plan *plan)
{
	plan->without_perf_events = true;
	return NULL;
}

static struct error *attach_command(struct tracer *tracer, void *workload)
{
	i32 pid = workload_pid(workload);

	return tracer_attach_thread(tracer, pid, pid);
}

static struct error *attach_running(struct tracer *tracer, void *context)
{
	struct plan *plan = context;
	i32 pid, parent;
	size_t whole;

	TRY(plan_find_processes(plan, &whole));
	for (size_t i = 0; i < whole; i++)
		TRY(tracer_attach_process(tracer, plan->pids.items[i]));
	vec_for_each (tid, &plan->options->target.tids)
		if (proc_thread_family(*tid, &pid, &parent))
			TRY(tracer_attach_thread(tracer, pid, *tid));
	for (size_t i = 0; i < tracer_count(tracer); i++)
		TRY_ALLOC(vec_push(&plan->tids, tracer_at(tracer, i)->tid));
	return plan->tids.count ? NULL : error_new("process %d has ended", plan->pids.items[0]);
}

static struct error *attach(struct timer_sampler *sampler)
{
	struct follower *follower = &sampler->follower;
	const struct source_context *context = follower->context;
	const struct record_options *options = context->plan->options;
	bool inherit = !options->target.no_inherit && !options->target.tids.count;
	bool launched = target_is_launched(&options->target);

	/* The command is forked by now, so it keeps the limit that it was meant to have. */
	descriptor_limit_set(UINT64_MAX);
	tracer_reserve_signal();
	TRY(tracer_create(&(struct tracer_options){.client = &follower->client,
						   .follow_threads = inherit,
						   .follow_forks = inherit,
						   .follow_vforks = inherit,
						   .command = context->workload,
						   .wake_fd = context->wake_fd,
						   .notes = options->notes,
						   .thrifty = options->always_on},
			  &follower->tracer));
	if (target_is_wide(&options->target)) {
		sampler->newcomers.plan = context->plan;
		return newcomers_attach(&sampler->newcomers, follower->tracer);
	}
	return launched ? tracer_run(follower->tracer, attach_command, context->workload)
			: tracer_run(follower->tracer, attach_running, context->plan);
}

/* It may also be that of another PID namespace. */
static struct error *check_proc(void)
{
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof self - 1) > 0 && strtol(self, NULL, 10) == getpid())
		return NULL;
	return error_hint(error_new("the timer needs /proc, and perch is not to be found there"),
			  "mount it with 'mount -t proc proc /proc'");
}

/* For what only perf events can do. */
static struct error *explain(struct timer_sampler *sampler, struct error *error)
{
	if (!error || error_number(error) == ENOMEM)
		return error;
	if (!sampler->refusal)
		return error_hint(error, "leave out --sampler timer");

	AUTO_DESTROY(error) struct error *need = error;
	return error_wrap(TAKE(sampler->refusal), "%s", error_message(need));
}

static void announce(const struct timer_sampler *sampler, const struct notes *notes)
{
	if (sampler->refusal)
		note_info(notes, "perf events are refused here, so a timer samples instead: it "
				 "sees no kernel "
				 "frames, and shows the kernel's time in the code that caused it");
}

static struct error *open_timer(struct sample_source *source, const struct source_context *context)
{
	struct timer_sampler *sampler = sampler_of(source);
	struct timer_events events;

	TRY(explain(sampler, timer_events_settle(context->plan, &events)));
	TRY(check_proc());
	TRY(follower_init(&sampler->follower, context, &events));

	struct error *error = attach(sampler);
	if (error && sampler->refusal && error_number(error) == EPERM)
		return error_wrap(error, "perf events are refused here, and so is the timer");
	TRY(error);
	context->account->items[ACCOUNT_TIMER] = 1;
	announce(sampler, context->plan->options->notes);
	return NULL;
}

static struct error *turn_on(struct tracer *tracer, void *follower)
{
	follower_enable(follower, true);
	return NULL;
}

static struct error *turn_off(struct tracer *tracer, void *follower)
{
	follower_enable(follower, false);
	return NULL;
}

static void enable(struct sample_source *source, bool on)
{
	struct follower *follower = &sampler_of(source)->follower;

	if (follower->tracer)
		error_destroy(tracer_run(follower->tracer, on ? turn_on : turn_off, follower));
}

static struct error *collect(struct sample_source *source, struct round *round)
{
	struct timer_sampler *sampler = sampler_of(source);
	struct follower *follower = &sampler->follower;

	TRY(tracer_check(follower->tracer));
	if (sampler->newcomers.plan && !round->last)
		TRY(newcomers_attach(&sampler->newcomers, follower->tracer));
	if (round->last) {
		tracer_destroy(follower->tracer);
		follower->tracer = NULL;
	}
	if (follower->context->readings && !round->last)
		round->horizon =
			MIN(round->horizon, stack_readings_horizon(follower->context->readings));
	return outbox_collect(&follower->outbox, round);
}

static bool target_is_gone(struct sample_source *source)
{
	const struct follower *follower = &sampler_of(source)->follower;

	return target_is_attached(&follower->context->plan->options->target) &&
	       tracer_is_idle(follower->tracer);
}

/* The kernel's account of a command has its children, but that of a running process has not. */
static u64 watched_ns(struct sample_source *source)
{
	const struct follower *follower = &sampler_of(source)->follower;

	return target_is_attached(&follower->context->plan->options->target) ? follower->run_ns : 0;
}

static void destroy(struct sample_source *source)
{
	struct timer_sampler *sampler = sampler_of(source);

	tracer_destroy_pointee(&sampler->follower.tracer);
	follower_deinit(&sampler->follower);
	newcomers_deinit(&sampler->newcomers);
	error_destroy(sampler->refusal);
	free(sampler);
}

struct error *timer_sampler_create(struct error *refusal, struct sample_source **source)
{
	AUTO_DESTROY(error) struct error *owned = refusal;
	struct timer_sampler *sampler = calloc(1, sizeof *sampler);

	TRY_ALLOC(sampler);
	sampler->source = (struct sample_source){
		.prepare = prepare,
		.open = open_timer,
		.enable = enable,
		.collect = collect,
		.target_is_gone = target_is_gone,
		.watched_ns = watched_ns,
		.destroy = destroy,
	};
	sampler->refusal = TAKE(owned);
	*source = &sampler->source;
	return NULL;
}
