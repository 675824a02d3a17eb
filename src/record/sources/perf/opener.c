/* Opens every event for every target and CPU. */
#include "record/sources/perf/opener.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "kernel/cgroup.h"
#include "kernel/events/open.h"
#include "kernel/proc.h"
#include "record/targets.h"

/* Threads that are born during the last pass inherit from one that was attached before. */
#define ATTACH_PASSES 4

/* What a set of events is opened on, once for each CPU. */
struct attachment_point {
	struct event_target target;
	const char *cgroup;
	bool everywhere; /* for the events that ignore the target */
	bool tracked, sampled;
};

static bool is_placed(const struct planned_event *planned, const struct attachment_point *point)
{
	if (planned->everywhere || point->everywhere)
		return planned->everywhere == point->everywhere;
	return planned->cgroup && point->cgroup ? same_text(planned->cgroup, point->cgroup)
						: planned->cgroup == point->cgroup;
}

static struct error *fall_back_to_clock(struct opener *opener, struct planned_event *planned)
{
	struct perf_event_attr *attr = &planned->event.attr;
	const char *modifiers = strchr(planned->spec.name, ':');

	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	attr->precise_ip = 0;
	planned->spec.most_precise = false;
	TRY_ALLOC(planned->spec.name = arena_printf(&opener->plan->own_specs.arena, "cpu-clock%s",
						    modifiers ?: ""));
	opener->account->items[ACCOUNT_NO_CYCLES] = 1;
	return NULL;
}

/* Says what an event that is open for the first time will not see. */
static struct error *admit_limits(struct opener *opener, struct planned_event *planned)
{
	const struct perf_event_attr *attr = &planned->event.attr;

	if (attr->precise_ip && copies_stacks(planned))
		note_warning(
			opener->plan->options->notes,
			"the kernel copies the stack a moment after a precise sample of %s, so "
			"some callers may be wrong: use --call-graph fp",
			planned->spec.name);
	if (!attr->exclude_kernel || planned->spec.attr.exclude_kernel ||
	    planned == &opener->plan->tracker)
		return NULL;
	opener->account->items[ACCOUNT_KERNEL_HIDDEN] = 1;
	if (event_needs_kernel(attr) && !planned->optional)
		note_warning(opener->plan->options->notes,
			     "%s happens only in the kernel, which you may not watch: it will have "
			     "no samples",
			     planned->spec.name);
	return event_list_mark_user_only(&opener->plan->own_specs, &planned->spec);
}

static struct error *try_open(struct opener *opener, struct planned_event *planned,
			      struct event_target target, int group_fd, int *fd)
{
	const struct record_options *options = opener->plan->options;
	struct perf_event_attr *attr = &planned->event.attr;

	if (!planned->opened && options->show_event)
		options->show_event(planned->spec.name, attr);

	return event_open(&planned->spec, attr, target, group_fd, fd);
}

/* The first time, an event that the machine cannot give may become the next best thing. */
static struct error *open_first(struct opener *opener, struct planned_event *planned,
				struct event_target target, int group_fd, int *fd)
{
	struct perf_event_attr *attr = &planned->event.attr;
	AUTO_DESTROY(error) struct error *error = try_open(opener, planned, target, group_fd, fd);

	if (!error || !event_is_unsupported(error))
		return TAKE(error);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return error_hint(TAKE(error),
				  "-b, -j and --call-graph lbr need a hardware event on a CPU that "
				  "records branches, which virtual machines seldom have");
	if (event_is_absent(error) && attr_is(attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)) {
		TRY(fall_back_to_clock(opener, planned));
		return try_open(opener, planned, target, group_fd, fd);
	}
	if (group_fd < 0 || !planned->spec.weak_group)
		return TAKE(error);
	planned->event.leader = planned->event.index;
	attr->disabled = 1;
	attr->enable_on_exec =
		opener->plan->tracker.event.attr.enable_on_exec && !opener->plan->options->delay_ns;
	return try_open(opener, planned, target, -1, fd);
}

/* With a few events, whatever fails later can say so itself. */
static struct error *keep_spare_descriptors(struct opener *opener, int last_fd)
{
	if ((u64)last_fd + SPARE_DESCRIPTORS < opener->descriptor_limit ||
	    last_fd < SPARE_DESCRIPTORS)
		return NULL;
	return error_hint(
		error_errno(EMFILE, "cannot open the events"),
		"each takes a descriptor for each thread and CPU, and the limit is %" PRIu64
		": raise it with 'ulimit -Hn', or watch less",
		opener->descriptor_limit);
}

static struct error *open_event(struct opener *opener, struct planned_event *planned,
				struct event_target target, size_t cpu_position, int group_fd)
{
	struct channel *channel =
		channel_for(opener->channels, opener->plan, planned, cpu_position);
	int fd = -1;

	TRY_ALLOC(vec_reserve(&planned->fds, 1));
	TRY((planned->opened ? try_open : open_first)(opener, planned, target, group_fd, &fd));
	planned->fds.items[planned->fds.count++] = fd;
	TRY(keep_spare_descriptors(opener, fd));
	if (ioctl(fd, PERF_EVENT_IOC_ID, &planned->id))
		return error_errno(errno, "cannot get the id of %s", planned->spec.name);
	TRY_ALLOC(vec_push(&planned->event.ids, planned->id));
	TRY(ring_connect(&channel->ring, fd));
	if (planned->event.attr.read_format & PERF_FORMAT_LOST)
		TRY_ALLOC(vec_push(&channel->counters, fd));
	if (!planned->opened)
		TRY(admit_limits(opener, planned));
	planned->opened = true;
	return NULL;
}

/* `last_fd` gets the event that was opened last, unless the tracker can stand for it. */
static struct error *open_on_cpu(struct opener *opener, const struct attachment_point *point,
				 size_t cpu_position, int *last_fd)
{
	struct plan *plan = opener->plan;
	struct event_target target = point->target;
	const struct planned_event *leader = NULL;
	const struct channel *channel =
		channel_for(opener->channels, plan, &plan->tracker, cpu_position);

	target.cpu = channel->cpu;
	vec_for_each (each, &plan->events) {
		struct planned_event *planned = *each;
		bool follows = leader && planned->event.leader == leader->event.index;

		if (!point->sampled || !is_placed(planned, point) ||
		    !event_runs_on(plan, planned, channel))
			continue;

		struct error *error = open_event(opener, planned, target, cpu_position,
						 follows ? vec_last(&leader->fds) : -1);
		if (error && planned->optional && !planned->opened) {
			error_destroy(error);
			continue;
		}
		TRY(error);
		*last_fd = planned->event.attr.inherit && plan->tracker.event.attr.inherit
				   ? -1
				   : vec_last(&planned->fds);
		if (planned->event.leader == planned->event.index)
			leader = planned;
	}
	if (point->tracked && channel->reachable)
		TRY(open_event(opener, &plan->tracker, target, cpu_position, -1));
	return NULL;
}

static struct error *open_point(struct opener *opener, const struct attachment_point *point)
{
	int last_fd = -1;

	for (size_t i = 0; i < opener->plan->cpus.count; i++)
		TRY(open_on_cpu(opener, point, i, &last_fd));
	if (point->sampled && point->target.tid > 0)
		TRY_ALLOC(vec_push(&opener->thread_events,
				   last_fd >= 0 ? last_fd : vec_last(&opener->plan->tracker.fds)));
	return NULL;
}

static struct error *attach_thread(struct opener *opener, i32 tid, bool sampled)
{
	struct attachment_point point = {TARGET_TASK(tid, -1), .tracked = true, .sampled = sampled};
	struct error *error = open_point(opener, &point);

	if (error && event_target_is_gone(error)) {
		error_destroy(error);
		return NULL;
	}
	TRY(error);
	if (sampled)
		TRY_ALLOC(vec_push(&opener->plan->tids, tid));
	return NULL;
}

/* Threads that -t leaves out are tracked all the same, since any of them may map code. */
static struct error *attach_process(struct opener *opener, i32 pid, bool whole)
{
	const struct record_target *target = &opener->plan->options->target;
	AUTO_VEC number_list tids = {0};
	AUTO_DESTROY(error) struct error *error = proc_list_threads(pid, &tids);

	if (error && !proc_is_gone(error))
		return TAKE(error);
	vec_for_each (tid, &tids) {
		if (u64_map_find(&opener->visited, (u64)*tid))
			continue;
		TRY_ALLOC(u64_map_put(&opener->visited, (u64)*tid));
		TRY(attach_thread(opener, *tid, whole || number_list_has(&target->tids, *tid)));
	}
	return NULL;
}

static struct error *attach(struct opener *opener)
{
	struct plan *plan = opener->plan;
	bool tree = plan->options->target.tree;

	for (unsigned pass = 0; pass < ATTACH_PASSES; pass++) {
		size_t before = opener->visited.entries.count;

		if (tree && pass)
			TRY(targets_add_descendants(&plan->pids, plan->options->notes));
		for (size_t i = 0; i < plan->pids.count; i++)
			TRY(attach_process(opener, plan->pids.items[i],
					   tree || i < opener->whole_processes));
		if (opener->visited.entries.count == before)
			break;
		opener->may_duplicate = pass > 0;
	}
	if (!plan->tids.count)
		return error_new("process %d has ended", plan->pids.items[0]);
	return NULL;
}

/* A threaded cgroup has some threads of a process, and any of the others may map code. */
static struct error *open_cgroup(struct opener *opener, const char *name, bool tracked)
{
	struct cgroup_mount mount;
	AUTO_CLOSE int fd = -1, domain_fd = -1;

	TRY(cgroup_mount_find(NULL, &mount));
	TRY(cgroup_open(&mount, name, &fd));
	TRY(open_point(opener, &(struct attachment_point){TARGET_CGROUP(fd, -1), .cgroup = name,
							  .sampled = true}));
	/* Members of the cgroups below it are met as they are sampled. */
	TRY(error_wrap(cgroup_list_processes(fd, &opener->plan->pids, &domain_fd), "cgroup %s",
		       name));
	return open_point(opener, &(struct attachment_point){TARGET_CGROUP(domain_fd, -1),
							     .tracked = tracked});
}

static struct error *open_wide(struct opener *opener)
{
	struct plan *plan = opener->plan;
	struct attachment_point machine = {TARGET_CPU(-1), .sampled = true};

	vec_for_each (planned, &plan->events)
		machine.tracked |= !(*planned)->synthetic && is_placed(*planned, &machine);
	machine.tracked |= !plan->options->target.cgroups;
	TRY(open_point(opener, &machine));
	vec_for_each (planned, &plan->events) {
		const struct planned_event *first = *planned;

		if (!first->cgroup)
			continue;
		for (struct planned_event **earlier = plan->events.items; earlier < planned;
		     earlier++)
			if (is_placed(*earlier,
				      &(struct attachment_point){.cgroup = (*planned)->cgroup}))
				first = *earlier;
		if (first == *planned)
			TRY(open_cgroup(opener, first->cgroup, !machine.tracked));
	}
	return machine.tracked ? proc_list_processes(&plan->pids) : NULL;
}

struct error *opener_open(struct opener *opener, i32 command_pid)
{
	const struct record_target *target = &opener->plan->options->target;

	if (target_is_attached(target))
		TRY(attach(opener));
	else if (target_is_wide(target))
		TRY(open_wide(opener));
	else
		TRY(open_point(opener,
			       &(struct attachment_point){TARGET_TASK(command_pid, -1),
							  .tracked = true, .sampled = true}));
	return open_point(opener, &(struct attachment_point){TARGET_CPU(-1), .everywhere = true,
							     .sampled = true});
}

void opener_deinit(struct opener *opener)
{
	vec_deinit(&opener->thread_events);
	u64_map_deinit(&opener->visited);
}

bool opener_target_is_gone(struct opener *opener)
{
	if (!target_is_attached(&opener->plan->options->target))
		return false;
	for (; opener->thread_events.count; opener->thread_events.count--) {
		struct pollfd event = {.fd = vec_last(&opener->thread_events)};

		if (poll(&event, 1, 0) <= 0)
			return false;
	}
	return true;
}
