#include "count/stat/run.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "count/bank.h"
#include "count/lifetime.h"
#include "count/wait.h"
#include "kernel/cgroup.h"
#include "kernel/proc.h"
#include "kernel/workload.h"

#define LOOK_EVERY_NS (50 * NS_PER_MS) /* for ends that no descriptor announces */
#define PATIENCE_NS (2 * NS_PER_SECOND)

struct run {
	const struct stat_request *request;
	struct measurement_sink sink;
	struct workload *workload;
	VEC(struct lifetime) tasks; /* those named in the request that are still alive */

	struct counter_plan plan;
	VEC(struct bank) banks; /* one for each scope, all with the same sites */
	struct measurement measurement;
	u64 start_ns;
	struct rusage usage_before;
};

static void run_deinit(struct run *run)
{
	vec_for_each (bank, &run->banks)
		bank_deinit(bank);
	vec_deinit(&run->banks);
	vec_deinit(&run->tasks);
	counter_plan_deinit(&run->plan);
	measurement_deinit(&run->measurement);
	workload_destroy_pointee(&run->workload);
}

static bool counts_command(const struct stat_request *request)
{
	return !request->pids.count && !request->tids.count && !request->cpus.count &&
	       !request->all_threads;
}

static struct error *add_all_threads(struct bank *bank)
{
	AUTO_VEC number_list pids = {0};

	TRY(proc_list_processes(&pids));
	vec_for_each (pid, &pids) {
		AUTO_DESTROY(error) struct error *error = bank_add_process(bank, *pid, NULL);

		if (error && !event_target_is_gone(error))
			return TAKE(error);
	}
	return NULL;
}

static struct error *add_tasks(struct run *run, struct bank *bank)
{
	const struct stat_request *request = run->request;

	vec_for_each (pid, &request->pids) {
		TRY_ALLOC(vec_push(&run->tasks, lifetime_of(*pid, true)));
		TRY(bank_add_process(bank, *pid, NULL));
	}
	vec_for_each (tid, &request->tids) {
		TRY_ALLOC(vec_push(&run->tasks, lifetime_of(*tid, false)));
		TRY(bank_add_site(bank, TARGET_TASK(*tid, -1)));
	}
	return NULL;
}

static struct error *add_sites(struct run *run, struct bank *bank, const char *cgroup,
			       struct cgroup_mount *mount)
{
	const struct stat_request *request = run->request;
	AUTO_CLOSE int fd = -1;

	if (counts_command(request))
		return bank_add_site(bank, TARGET_TASK(workload_pid(run->workload), -1));
	if (request->all_threads)
		return add_all_threads(bank);
	if (!request->cpus.count)
		return add_tasks(run, bank);
	if (cgroup && *cgroup) {
		if (!mount->version)
			TRY(cgroup_mount_find(NULL, mount));
		TRY(cgroup_open(mount, cgroup, &fd));
	}
	return bank_add_cpus(bank, TARGET_CGROUP(fd, -1), &request->cpus);
}

static struct error *open_banks(struct run *run)
{
	const struct stat_request *request = run->request;
	struct plan_options options = {request->no_inherit, counts_command(request)};
	struct cgroup_mount mount = {0};

	TRY(counter_plan_init(&run->plan, request->events, options));
	vec_for_each (scope, &request->scopes) {
		struct bank bank = {&run->plan, scope->first_event, scope->event_count};

		TRY_ALLOC(vec_push(&run->banks, bank));
		TRY(add_sites(run, &vec_last(&run->banks), scope->cgroup, &mount));
	}
	return NULL;
}

static struct error *describe_site(struct measurement *measurement, struct event_target target)
{
	struct stat_site site = {.cpu = target.cpu, .tid = target.tid};
	char name[THREAD_NAME_SIZE] = "";

	if (target.cpu >= 0)
		site.place = cpu_place_of(target.cpu);
	else
		proc_thread_name(target.tid, name);
	site.thread_name = arena_strdup(&measurement->arena, name);
	TRY_ALLOC(site.thread_name && vec_push(&measurement->sites, site));
	return NULL;
}

static struct error *describe(struct run *run)
{
	struct measurement *measurement = &run->measurement;

	measurement->interval_ns = run->request->interval_ns;
	vec_for_each (site, &run->banks.items[0].sites)
		TRY(describe_site(measurement, *site));
	vec_for_each (scope, &run->request->scopes) {
		for (size_t i = scope->first_event; i < scope->first_event + scope->event_count;
		     i++) {
			const struct event_spec *spec = &run->plan.events->specs.items[i];
			const struct event_access *access = &run->plan.access[i];
			struct stat_event event = {
				.attr = access->attr,
				.name = spec->name,
				.cgroup = scope->cgroup,
				.unit = spec->unit,
				.scale = spec->scale,
				.tool = spec->tool,
				.access = access->state,
				.refusal = access->refusal,
				.sparse = spec->tool || (spec->cpus.count && !access->refusal),
			};

			TRY_ALLOC(vec_push(&measurement->events, event));
		}
	}
	TRY_ALLOC(vec_resize(&measurement->readings,
			     measurement->events.count * measurement->sites.count));
	return NULL;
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

static void read_banks(struct run *run)
{
	vec_for_each (bank, &run->banks)
		bank_read(bank);
	run->measurement.elapsed_ns = monotonic_ns() - run->start_ns;
}

static struct error *deliver(struct run *run)
{
	struct measurement *measurement = &run->measurement;
	size_t event = 0;

	vec_for_each (bank, &run->banks) {
		for (size_t i = 0; i < bank->event_count; i++, event++) {
			enum tool_event tool = measurement->events.items[event].tool;

			for (size_t site = 0; site < bank->sites.count; site++)
				*measurement_at(measurement, event, site) =
					tool && !site ? tool_reading(measurement, tool)
						      : bank_reading(bank, site, i);
		}
	}
	return run->sink.take(run->sink.context, measurement);
}

static void restart(struct run *run)
{
	run->start_ns = monotonic_ns();
	vec_for_each (bank, &run->banks)
		bank_start(bank);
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

/* False if the run ends before the deadline. */
static bool wait_until(struct run *run, u64 deadline_ns)
{
	struct pollfd ends[] = {
		{.fd = run->request->stop_fd, .events = POLLIN},
		{.fd = run->workload ? workload_descriptor(run->workload) : -1, .events = POLLIN},
	};
	bool must_look = run->workload ? ends[1].fd < 0 : run->tasks.count > 0;

	do {
		u64 look_ns = must_look ? monotonic_ns() + LOOK_EVERY_NS : NEVER;

		wait_for_any(ends, ARRAY_SIZE(ends), MIN(look_ns, deadline_ns));
		if (targets_have_ended(run) || ends[0].revents)
			return false;
	} while (monotonic_ns() < deadline_ns);
	return true;
}

/* Delivers every interval but the last, and returns when that one is over. */
static struct error *count_until_end(struct run *run)
{
	const struct stat_request *request = run->request;

	if (request->delay_ns) {
		bool lasted = wait_until(run, run->start_ns + request->delay_ns);

		restart(run);
		if (!lasted)
			return NULL;
	}
	u64 end_ns = request->duration_ns ? run->start_ns + request->duration_ns : NEVER;
	for (unsigned interval = 1;; interval++) {
		u64 tick_ns = request->interval_ns ? next_tick(run->start_ns, request->interval_ns)
						   : NEVER;

		if (!wait_until(run, MIN(tick_ns, end_ns)) || tick_ns >= end_ns ||
		    interval == request->interval_limit)
			return NULL;
		read_banks(run);
		TRY(deliver(run));
	}
}

static u64 ns_between(struct timeval before, struct timeval after)
{
	return (u64)(after.tv_sec - before.tv_sec) * NS_PER_SECOND +
	       (u64)(after.tv_usec - before.tv_usec) * NS_PER_US;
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
	measurement->has_usage = counts_command(run->request);
	measurement->user_ns = ns_between(run->usage_before.ru_utime, usage.ru_utime);
	measurement->system_ns = ns_between(run->usage_before.ru_stime, usage.ru_stime);
}

static struct error *measure(struct run *run, int *status)
{
	TRY(open_banks(run));
	TRY(describe(run));
	getrusage(RUSAGE_CHILDREN, &run->usage_before);
	restart(run);

	struct error *error = run->workload ? workload_release(run->workload) : NULL;
	if (!error)
		error = count_until_end(run);
	read_banks(run);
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
