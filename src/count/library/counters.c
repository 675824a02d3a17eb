/* Counters that stay open while processes and cgroups come and go. */
#include <errno.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/pool.h"
#include "base/public.h"
#include "count/library/checks.h"
#include "count/library/counts.h"
#include "count/lifetime.h"
#include "kernel/cgroup.h"
#include "kernel/cpus.h"

#define KNOWN_FLAGS (PERCH_COUNT_PER_CPU | PERCH_COUNT_DELTAS)

/* One moment on the clock that people read and on the one that measures. */
struct moment {
	u64 wall_ns, monotonic_ns;
};

struct counted_cgroup {
	char *name;
	u64 name_hash, id;
	struct bank bank;
	struct moment start;
	u64 removed_ns; /* when it was first found missing, or 0 */
};

struct counted_process {
	struct lifetime lifetime;
	struct bank bank;
};

struct perch_counters {
	pthread_mutex_t lock;
	u64 flags;
	struct event_list events;
	struct counter_plan plan;
	number_list cpus;

	struct cgroup_mount mount; /* found when the first cgroup is added */
	VEC(struct counted_cgroup) cgroups;

	VEC(struct counted_process) processes;
	struct moment processes_start; /* zero until the first one is added */

	/* These have a row for each CPU, with an item for each event. */
	struct estimate *retired;   /* what the processes that were removed had counted */
	struct estimate *estimates; /* for the target in hand */
	struct reading *readings;
};

static struct moment moment_now(void)
{
	return (struct moment){clock_ns(CLOCK_REALTIME), monotonic_ns()};
}

static size_t cell_count(const struct perch_counters *counters)
{
	return counters->cpus.count * counters->events.specs.count;
}

/* NULL when processes are counted on any CPU. */
static const number_list *separate_cpus(const struct perch_counters *counters)
{
	return counters->flags & PERCH_COUNT_PER_CPU ? &counters->cpus : NULL;
}

static struct bank empty_bank(struct perch_counters *counters)
{
	return (struct bank){.plan = &counters->plan, .event_count = counters->events.specs.count};
}

static struct counted_cgroup *find_cgroup(struct perch_counters *counters, const char *name)
{
	u64 hash = hash_text(name);

	vec_for_each (cgroup, &counters->cgroups)
		if (cgroup->name_hash == hash && same_text(cgroup->name, name))
			return cgroup;
	return NULL;
}

static void counted_cgroup_deinit(struct counted_cgroup *cgroup)
{
	bank_deinit(&cgroup->bank);
	free(cgroup->name);
}

static struct error *open_cgroup(struct perch_counters *counters, const char *name,
				 struct counted_cgroup *cgroup)
{
	AUTO_CLOSE int fd = -1;

	TRY_ALLOC(cgroup->name = strdup(name));
	TRY(cgroup_open(&counters->mount, name, &fd));
	TRY(cgroup_id(fd, &cgroup->id));
	TRY(error_wrap(bank_add_cpus(&cgroup->bank, TARGET_CGROUP(fd, -1), &counters->cpus),
		       "cgroup %s", name));
	bank_start(&cgroup->bank);
	cgroup->start = moment_now();
	return NULL;
}

static struct error *add_cgroup(struct perch_counters *counters, const char *name)
{
	if (!name)
		return error_with_code(EINVAL, "a cgroup's name is NULL");
	if (find_cgroup(counters, name))
		return error_with_code(EEXIST, "cannot count the cgroup %s twice", name);
	if (!counters->mount.version)
		TRY(cgroup_mount_find(NULL, &counters->mount));
	TRY_ALLOC(vec_reserve(&counters->cgroups, 1));

	struct counted_cgroup cgroup = {.name_hash = hash_text(name), .bank = empty_bank(counters)};
	struct error *error = open_cgroup(counters, name, &cgroup);
	if (error)
		counted_cgroup_deinit(&cgroup);
	else
		counters->cgroups.items[counters->cgroups.count++] = cgroup;
	return error;
}

struct perch_error *perch_counters_add_cgroup(struct perch_counters *counters, const char *cgroup)
{
	LOCK_SCOPE(&counters->lock);
	return error_export(add_cgroup(counters, cgroup));
}

struct perch_error *perch_counters_remove_cgroup(struct perch_counters *counters,
						 const char *cgroup)
{
	LOCK_SCOPE(&counters->lock);
	struct counted_cgroup *found = cgroup ? find_cgroup(counters, cgroup) : NULL;

	if (!found)
		return error_export(error_with_code(ENOENT, "the cgroup %s is not being counted",
						    cgroup ?: ""));
	counted_cgroup_deinit(found);
	counters->cgroups.count--;
	memmove(found, found + 1,
		(size_t)(counters->cgroups.items + counters->cgroups.count - found) *
			sizeof *found);
	return NULL;
}

static struct counted_process *find_process(struct perch_counters *counters, pid_t pid)
{
	vec_for_each (process, &counters->processes)
		if (process->lifetime.id == pid)
			return process;
	return NULL;
}

static struct error *add_process(struct perch_counters *counters, pid_t pid)
{
	struct counted_process process = {lifetime_of(pid, true), empty_bank(counters)};

	if (find_process(counters, pid))
		return error_with_code(EEXIST, "cannot count process %d twice", pid);
	TRY_ALLOC(vec_reserve(&counters->processes, 1));
	struct error *error = bank_add_process(&process.bank, pid, separate_cpus(counters));
	if (error) {
		bank_deinit(&process.bank);
		return error;
	}
	bank_start(&process.bank);
	if (!counters->processes_start.monotonic_ns)
		counters->processes_start = moment_now();
	counters->processes.items[counters->processes.count++] = process;
	return NULL;
}

struct perch_error *perch_counters_add_pid(struct perch_counters *counters, pid_t pid)
{
	LOCK_SCOPE(&counters->lock);
	return error_export(add_process(counters, pid));
}

/* Adds up a process's threads, which have a site each, or one on each CPU. */
static void sum_process(struct perch_counters *counters, const struct bank *bank,
			struct estimate *estimates)
{
	size_t rows = separate_cpus(counters) ? counters->cpus.count : 1;
	size_t events = bank->event_count;
	struct reading *readings = counters->readings;

	for (size_t site = 0; site < bank->sites.count; site += rows) {
		for (size_t cell = 0; cell < rows * events; cell++) {
			readings[cell] = bank_reading(bank, site + cell / events, cell % events);
			if (!attr_can_multiplex(&counters->plan.access[cell % events].attr))
				readings[cell].enabled = readings[cell].running;
		}
		for (size_t event = 0; event < events; event++)
			readings_share_enabled(readings + event, rows, events);
		for (size_t cell = 0; cell < rows * events; cell++)
			estimate_add(&estimates[cell], readings[cell]);
	}
}

struct perch_error *perch_counters_remove_pid(struct perch_counters *counters, pid_t pid)
{
	LOCK_SCOPE(&counters->lock);
	struct counted_process *found = find_process(counters, pid);

	if (!found)
		return error_export(
			error_with_code(ENOENT, "process %d is not being counted", pid));
	bank_read(&found->bank);
	sum_process(counters, &found->bank, counters->retired);
	bank_deinit(&found->bank);
	*found = counters->processes.items[--counters->processes.count];
	return NULL;
}

static struct perch_target describe_target(const char *cgroup, struct moment start, u64 end_ns)
{
	return (struct perch_target){
		.cgroup = cgroup,
		.start_ns = (i64)start.wall_ns,
		.duration_ns = (i64)(end_ns - MIN(end_ns, start.monotonic_ns)),
	};
}

/* A process that has ended keeps its counters, because its children still add to them. */
static struct error *read_processes(struct perch_counters *counters, struct perch_counts *counts)
{
	size_t size = cell_count(counters) * sizeof *counters->estimates;
	struct error *ended = NULL;

	memcpy(counters->estimates, counters->retired, size);
	vec_for_each (process, &counters->processes) {
		i32 pid = process->lifetime.id;

		if (lifetime_is_over(&process->lifetime))
			ended = ended ? error_wrap(ended, "process %d has ended", pid)
				      : error_with_code(ESRCH, "process %d has ended", pid);
		bank_read(&process->bank);
		sum_process(counters, &process->bank, counters->estimates);
	}

	struct moment now = moment_now();
	struct perch_target target =
		describe_target(NULL, counters->processes_start, now.monotonic_ns);
	target.error = error_export(ended);
	if (counters->flags & PERCH_COUNT_DELTAS) {
		vec_for_each (process, &counters->processes)
			bank_restart(&process->bank);
		memset(counters->retired, 0, size);
		counters->processes_start = now;
	}
	return counts_add(counts, target, counters->estimates, counters->cpus.count);
}

static struct error *read_cgroup(struct perch_counters *counters, struct counted_cgroup *cgroup,
				 struct perch_counts *counts)
{
	struct bank *bank = &cgroup->bank;
	/* Asked first, so that nothing can be counted between the last reading and the close. */
	bool removed =
		cgroup->removed_ns || !cgroup_exists(&counters->mount, cgroup->name, cgroup->id);

	bank_read(bank);
	struct moment now = moment_now();
	if (removed && !cgroup->removed_ns) {
		cgroup->removed_ns = now.monotonic_ns;
		bank_close(bank);
	}

	struct estimate *estimate = counters->estimates;
	memset(estimate, 0, cell_count(counters) * sizeof *estimate);
	for (size_t site = 0; site < bank->sites.count; site++)
		for (size_t event = 0; event < bank->event_count; event++)
			estimate_add(estimate++, bank_reading(bank, site, event));

	struct perch_target target = describe_target(
		cgroup->name, cgroup->start, removed ? cgroup->removed_ns : now.monotonic_ns);
	if (removed)
		target.error = error_export(
			error_with_code(ESRCH, "the cgroup %s was removed", cgroup->name));
	if (counters->flags & PERCH_COUNT_DELTAS) {
		bank_restart(bank);
		cgroup->start = now;
	}
	return counts_add(counts, target, counters->estimates, bank->sites.count);
}

static struct error *read_targets(struct perch_counters *counters, struct perch_counts **counts)
{
	AUTO_DESTROY(perch_counts) struct perch_counts *result = NULL;

	TRY(counts_create(&counters->plan, separate_cpus(counters), 1 + counters->cgroups.count,
			  &result));
	if (counters->processes_start.monotonic_ns)
		TRY(read_processes(counters, result));
	vec_for_each (cgroup, &counters->cgroups)
		TRY(read_cgroup(counters, cgroup, result));
	*counts = TAKE(result);
	return NULL;
}

struct perch_error *perch_counters_read(struct perch_counters *counters,
					struct perch_counts **counts)
{
	LOCK_SCOPE(&counters->lock);
	*counts = NULL;
	return error_export(read_targets(counters, counts));
}

size_t perch_counters_cgroup_cost(const struct perch_counters *counters)
{
	return cell_count(counters);
}

static struct error *set_up(struct perch_counters *counters,
			    const struct perch_count_options *given)
{
	struct perch_count_options options;

	TRY(options_import(given, &options, sizeof options));
	if (options.flags & ~KNOWN_FLAGS)
		return error_with_code(EINVAL, "the options have an unknown flag");
	if ((options.pid_count && !options.pids) || (options.cgroup_count && !options.cgroups))
		return error_with_code(EINVAL, "the options count targets that they do not list");
	counters->flags = options.flags;
	TRY(library_parse_events(options.events, &counters->events));
	TRY(counter_plan_init(&counters->plan, &counters->events, (struct plan_options){0}));
	TRY(cpus_online(&counters->cpus));
	TRY_ALLOC(counters->retired = calloc(cell_count(counters), sizeof *counters->retired));
	TRY_ALLOC(counters->estimates = calloc(cell_count(counters), sizeof *counters->estimates));
	TRY_ALLOC(counters->readings = calloc(cell_count(counters), sizeof *counters->readings));

	for (size_t i = 0; i < options.pid_count; i++)
		TRY(add_process(counters, options.pids[i]));
	for (size_t i = 0; i < options.cgroup_count; i++)
		TRY(add_cgroup(counters, options.cgroups[i]));
	return NULL;
}

struct perch_error *perch_counters_open(const struct perch_count_options *options,
					struct perch_counters **counters)
{
	*counters = calloc(1, sizeof **counters);
	if (!*counters)
		return error_export(error_no_memory());
	pthread_mutex_init(&(*counters)->lock, NULL);

	struct error *error = set_up(*counters, options);
	if (error)
		perch_counters_close(TAKE(*counters));
	return error_export(error);
}

void perch_counters_close(struct perch_counters *counters)
{
	if (!counters)
		return;
	vec_for_each (cgroup, &counters->cgroups)
		counted_cgroup_deinit(cgroup);
	vec_for_each (process, &counters->processes)
		bank_deinit(&process->bank);
	vec_deinit(&counters->cgroups);
	vec_deinit(&counters->processes);
	vec_deinit(&counters->cpus);
	counter_plan_deinit(&counters->plan);
	event_list_deinit(&counters->events);
	free(counters->retired);
	free(counters->estimates);
	free(counters->readings);
	pthread_mutex_destroy(&counters->lock);
	free(counters);
}
