#include "count/stat/accounting.h"

#include "base/clock.h"
#include "kernel/proc.h"

#define LOOK_EVERY_NS (50 * NS_PER_MS)

static bool is_software(const struct perf_event_attr *attr, u64 config)
{
	return attr_is(attr, PERF_TYPE_SOFTWARE, config);
}

static bool is_faults(const struct perf_event_attr *attr)
{
	return is_software(attr, PERF_COUNT_SW_PAGE_FAULTS) ||
	       is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
	       is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* Context switches are known only of a command as a whole, once it has ended. */
static bool can_count(const struct stat_request *request, const struct event_spec *spec)
{
	struct rusage own = {0};

	if (spec->tool || attr_is_clock(&spec->attr))
		return true;
	/* gVisor keeps only the time, as shows in our having had no fault. */
	if (spec->attr.exclude_user || spec->attr.exclude_kernel ||
	    getrusage(RUSAGE_SELF, &own) != 0 || !own.ru_minflt)
		return false;
	if (is_software(&spec->attr, PERF_COUNT_SW_CONTEXT_SWITCHES))
		return request_counts_command(request) && !request->interval_ns &&
		       !request->delay_ns && !request->control;
	return is_faults(&spec->attr);
}

struct error *accounting_open(struct accounting *accounting, const struct stat_request *request,
			      i32 command_pid, struct measurement *measurement, bool *usable)
{
	*accounting = (struct accounting){request, measurement, command_pid};
	*usable = false;
	if (request->tids.count || request->per_thread || request->no_inherit ||
	    request_counts_cpus(request))
		return NULL;
	vec_for_each (pid, &request->pids)
		if (!task_stat_read(*pid, true, &(struct task_stat){0}))
			return error_new("there is no process %d", *pid);
	for (size_t i = 0; i < request->events->specs.count; i++) {
		struct stat_event event = request_event(request, i);
		bool countable = can_count(request, &request->events->specs.items[i]);

		*usable |= countable;
		event.access = countable ? PERCH_COUNTED : PERCH_NOT_SUPPORTED;
		TRY_ALLOC(vec_push(&measurement->events, event));
	}
	return measurement_add_thread(measurement,
				      request->pids.count ? request->pids.items[0] : command_pid);
}

static void usage_add(struct task_usage *sum, struct task_usage more)
{
	sum->cpu_ns += more.cpu_ns;
	sum->minor_faults += more.minor_faults;
	sum->major_faults += more.major_faults;
}

/* A sum can miss a process that is reaped meanwhile, and loses one that is orphaned. */
static void usage_raise(struct task_usage *usage, struct task_usage to)
{
	usage->cpu_ns = MAX(usage->cpu_ns, to.cpu_ns);
	usage->minor_faults = MAX(usage->minor_faults, to.minor_faults);
	usage->major_faults = MAX(usage->major_faults, to.major_faults);
}

/* The process's clock is finer than the ticks in /proc. */
static void add_process(struct task_usage *sum, i32 pid)
{
	struct timespec time;
	struct task_stat stat;
	clockid_t clock;

	if (!task_stat_read(pid, true, &stat))
		return;
	if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0)
		stat.own.cpu_ns = timespec_ns(time);
	usage_add(sum, stat.own);
	usage_add(sum, stat.reaped);
}

struct parentage {
	i32 pid, parent;
};

/* Parents are read before their children, so that none is counted both alive and reaped. */
static struct error *look(void *context, bool cgroups_changed)
{
	struct accounting *accounting = context;
	const number_list *named = &accounting->request->pids;
	AUTO_VEC VEC(struct parentage) others = {0};
	AUTO_VEC number_list pids = {0};
	struct task_usage sum = {0};
	struct task_stat stat;

	TRY(proc_list_processes(&pids));
	vec_for_each (pid, &pids)
		if (!number_list_has(named, *pid) && *pid != getpid() &&
		    task_stat_read(*pid, true, &stat))
			TRY_ALLOC(vec_push(&others, (struct parentage){*pid, stat.parent}));
	pids.count = 0;
	vec_for_each (pid, named)
		TRY_ALLOC(vec_push(&pids, *pid));
	TRY_ALLOC(named->count || vec_push(&pids, accounting->command_pid));
	for (size_t i = 0; i < pids.count; i++) {
		add_process(&sum, pids.items[i]);
		vec_for_each (other, &others) {
			if (other->parent != pids.items[i])
				continue;
			other->parent = -1;
			TRY_ALLOC(vec_push(&pids, other->pid));
		}
	}
	usage_raise(&accounting->usage, sum);
	return NULL;
}

struct lookout accounting_lookout(struct accounting *accounting)
{
	return (struct lookout){accounting->request->pids.count ? LOOK_EVERY_NS : 0, -1, look,
				accounting};
}

static u64 cpu_ns_in(const struct rusage *usage)
{
	return timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime);
}

void accounting_settle(struct accounting *accounting, const struct rusage *before,
		       const struct rusage *after)
{
	struct task_usage used = {
		.cpu_ns = cpu_ns_in(after) - cpu_ns_in(before),
		.minor_faults = (u64)(after->ru_minflt - before->ru_minflt),
		.major_faults = (u64)(after->ru_majflt - before->ru_majflt),
	};

	usage_raise(&accounting->usage, used);
	accounting->switches =
		(u64)(after->ru_nvcsw + after->ru_nivcsw - before->ru_nvcsw - before->ru_nivcsw);
	accounting->settled = true;
}

static struct reading reading_of(const struct accounting *accounting,
				 const struct perf_event_attr *attr)
{
	const struct task_usage *usage = &accounting->usage;
	struct reading reading = {usage->cpu_ns, usage->cpu_ns, usage->cpu_ns};

	if (is_software(attr, PERF_COUNT_SW_CONTEXT_SWITCHES)) {
		reading.value = accounting->switches;
		reading.running *= accounting->settled;
	} else if (is_faults(attr)) {
		reading.value =
			(attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? 0 : usage->minor_faults) +
			(attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ? 0 : usage->major_faults);
	}
	return reading;
}

struct error *accounting_read(struct accounting *accounting, struct reading_grid *totals)
{
	const struct measurement *measurement = accounting->measurement;

	if (!accounting->settled)
		TRY(look(accounting, false));
	TRY_ALLOC(grid_grow(totals, measurement->events.count, 1));
	vec_for_each (event, &measurement->events)
		if (event->access == PERCH_COUNTED)
			*grid_at(totals, event->number, 0) = reading_of(accounting, &event->attr);
	return NULL;
}
