#include "count/bank.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "kernel/proc.h"

struct error *counter_plan_init(struct counter_plan *plan, struct event_list *events,
				struct plan_options options)
{
	*plan = (struct counter_plan){.events = events};
	TRY_ALLOC(plan->access = calloc(events->specs.count + 1, sizeof *plan->access));
	for (size_t i = 0; i < events->specs.count; i++) {
		const struct event_spec *spec = &events->specs.items[i];
		struct event_access *access = &plan->access[i];

		access->state = spec->tool ? PERCH_COUNTED : PERCH_NOT_SUPPORTED;
		access->attr = spec->attr;
		access->attr.read_format =
			PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
		access->attr.inherit =
			spec->terms.inherit ? spec->terms.inherit == TERM_ON : !options.no_inherit;
		access->attr.disabled = access->attr.enable_on_exec = options.on_exec;
		/* A group starts once it is whole: a member that joins later may lie idle. */
		if (spec->leader != i)
			plan->access[spec->leader].attr.disabled = 1;
	}
	return NULL;
}

void counter_plan_deinit(struct counter_plan *plan)
{
	for (size_t i = 0; plan->access && i < plan->events->specs.count; i++)
		error_destroy(plan->access[i].refusal);
	free(TAKE(plan->access));
}

/* The tracepoints of system calls and user probes are charged to user space. */
static bool happens_in_kernel(const struct event_spec *spec)
{
	if (spec->attr.type != PERF_TYPE_TRACEPOINT)
		return event_needs_kernel(&spec->attr);
	return !starts_with(spec->name, "syscalls:") && !starts_with(spec->name, "uprobe:") &&
	       !starts_with(spec->name, "uretprobe:") && !starts_with(spec->name, "usdt:");
}

/* Keeps what the first counter of an event has shown. */
static struct error *note_opened(struct counter_plan *plan, size_t event)
{
	struct event_spec *spec = &plan->events->specs.items[event];
	struct event_access *access = &plan->access[event];

	if (access->state != PERCH_NOT_SUPPORTED)
		return NULL;
	access->state = PERCH_COUNTED;
	if (!access->attr.exclude_kernel || spec->attr.exclude_kernel)
		return NULL;
	if (happens_in_kernel(spec)) {
		access->state = PERCH_NOT_PERMITTED;
		return NULL;
	}
	return event_list_mark_user_only(plan->events, spec);
}

/* Leaves `fd` at -1 for an event that the machine lacks. */
static struct error *open_counter(struct counter_plan *plan, size_t event, struct event_target site,
				  int group_fd, int *fd)
{
	const struct event_spec *spec = &plan->events->specs.items[event];
	struct event_access *access = &plan->access[event];
	AUTO_DESTROY(error)
	struct error *refusal = event_open(spec, &access->attr, site, group_fd, fd);

	if (!refusal)
		return note_opened(plan, event);
	if (!event_is_unsupported(refusal))
		return TAKE(refusal);
	if (group_fd < 0) {
		if (!access->refusal)
			access->refusal = TAKE(refusal);
		return NULL;
	}
	TRY(open_counter(plan, event, site, -1, fd));
	if (*fd < 0 || spec->weak_group)
		return NULL;
	return error_hint(error_errno(EINVAL, "%s does not fit into its group", spec->name),
			  "make the group smaller, or let it break up with the modifier W");
}

static bool counts_at(const struct event_spec *spec, struct event_target site)
{
	return !spec->tool &&
	       (!spec->cpus.count || site.cpu < 0 || number_list_has(&spec->cpus, site.cpu));
}

static struct error *open_row(struct bank *bank, struct event_target site, int *row)
{
	int group_fd = -1; /* of the first member that exists here, which then leads the group */

	for (size_t i = 0; i < bank->event_count; i++) {
		size_t event = bank->first_event + i;
		const struct event_spec *spec = &bank->plan->events->specs.items[event];

		if (spec->leader == event)
			group_fd = -1;
		if (counts_at(spec, site))
			TRY(open_counter(bank->plan, event, site, group_fd, &row[i]));
		if (group_fd < 0)
			group_fd = row[i];
	}
	for (size_t i = 0; i < bank->event_count; i++) {
		const struct perf_event_attr *attr =
			&bank->plan->access[bank->first_event + i].attr;

		if (row[i] >= 0 && attr->disabled && !attr->enable_on_exec &&
		    ioctl(row[i], PERF_EVENT_IOC_ENABLE, 0) != 0)
			return error_errno(errno, "cannot start a group of counters");
	}
	return NULL;
}

static void close_from(struct bank *bank, size_t first)
{
	/* Members go before their leaders, so that the kernel need not regroup them. */
	for (size_t i = bank->descriptors.count; i-- > first;) {
		close_pointee(&bank->descriptors.items[i]);
		bank->descriptors.items[i] = -1;
	}
}

static void keep_sites(struct bank *bank, size_t count)
{
	size_t cells = count * bank->event_count;

	close_from(bank, cells);
	bank->sites.count = count;
	bank->descriptors.count = bank->latest.count = bank->origin.count = cells;
}

void bank_close(struct bank *bank)
{
	close_from(bank, 0);
}

void bank_deinit(struct bank *bank)
{
	bank_close(bank);
	vec_deinit(&bank->sites);
	vec_deinit(&bank->descriptors);
	vec_deinit(&bank->latest);
	vec_deinit(&bank->origin);
}

static struct error *append_site(struct bank *bank, struct event_target site)
{
	size_t first = bank->descriptors.count, cells = first + bank->event_count;

	TRY_ALLOC(vec_push(&bank->sites, site) && vec_resize(&bank->latest, cells) &&
		  vec_resize(&bank->origin, cells));
	while (bank->descriptors.count < cells)
		TRY_ALLOC(vec_push(&bank->descriptors, -1));
	return bank->event_count ? open_row(bank, site, bank->descriptors.items + first) : NULL;
}

struct error *bank_add_cpus(struct bank *bank, struct event_target site, const number_list *cpus)
{
	size_t before = bank->sites.count;
	struct error *error = NULL;

	for (size_t i = 0; i < cpus->count && !error; i++) {
		site.cpu = cpus->items[i];
		error = append_site(bank, site);
	}
	if (error)
		keep_sites(bank, before);
	return error;
}

struct error *bank_add_site(struct bank *bank, struct event_target site)
{
	return bank_add_cpus(bank, site, &(number_list){.items = &site.cpu, .count = 1});
}

struct error *bank_add_process(struct bank *bank, i32 pid, const number_list *cpus)
{
	AUTO_VEC number_list threads = {0};
	AUTO_DESTROY(error) struct error *error = proc_list_threads(pid, &threads);
	size_t before = bank->sites.count;

	if (error && !proc_is_gone(error))
		return TAKE(error);
	vec_for_each (tid, &threads) {
		struct event_target site = TARGET_TASK(*tid, -1);
		AUTO_DESTROY(error)
		struct error *failure =
			cpus ? bank_add_cpus(bank, site, cpus) : bank_add_site(bank, site);

		if (failure && !event_target_is_gone(failure)) {
			keep_sites(bank, before);
			return TAKE(failure);
		}
	}
	return bank->sites.count > before ? NULL
					  : error_errno(ESRCH, "cannot watch process %d", pid);
}

void bank_read(struct bank *bank)
{
	for (size_t i = 0; i < bank->descriptors.count; i++) {
		int fd = bank->descriptors.items[i];
		struct reading now;

		if (fd >= 0 && read(fd, &now, sizeof now) == sizeof now)
			bank->latest.items[i] = now;
	}
}

void bank_restart(struct bank *bank)
{
	for (size_t i = 0; i < bank->latest.count; i++)
		bank->origin.items[i] = bank->latest.items[i];
}

void bank_start(struct bank *bank)
{
	bank_read(bank);
	bank_restart(bank);
}
