#include "record/sources/timer/newcomers.h"

#include <errno.h>

#include "base/clock.h"
#include "kernel/cgroup.h"
#include "kernel/task_stat.h"

#define LOOK_EVERY_NS NS_PER_SECOND
#define TRY_AGAIN_NS (30 * NS_PER_SECOND)

void newcomers_deinit(struct newcomers *newcomers)
{
	u64_map_deinit(&newcomers->seen);
}

/* A cgroup may go at any time, and its processes have ended then. */
static struct error *list_members(const struct cgroup_mount *mount, const char *name,
				  number_list *pids)
{
	AUTO(cgroup_list_deinit) struct cgroup_list all = {0};
	AUTO_CLOSE int top = -1;
	const char *top_name = NULL;
	u64 top_id;

	TRY(cgroup_open(mount, name, &top));
	TRY(cgroup_id(top, &top_id));
	TRY(cgroup_list_all(mount, &all));
	vec_for_each (entry, &all.entries) {
		AUTO_CLOSE int fd = -1, domain = -1;
		size_t length = top_name ? strlen(top_name) : 0;

		if (entry->id == top_id)
			top_name = entry->name;
		else if (!top_name ||
			 (!same_text(top_name, "/") &&
			  (!starts_with(entry->name, top_name) || entry->name[length] != '/')))
			continue;
		error_destroy(cgroup_open(mount, entry->name, &fd)
				      ?: cgroup_list_processes(fd, pids, &domain));
	}
	return NULL;
}

static struct error *list_target(const struct newcomers *newcomers, number_list *pids)
{
	const char *cgroup = newcomers->plan->options->target.cgroups;
	struct cgroup_mount mount;

	if (!cgroup)
		return proc_list_processes(pids);
	TRY(cgroup_mount_find(NULL, &mount));

	AUTO_DESTROY(error) struct error *error = list_members(&mount, cgroup, pids);
	return error && newcomers->looked_at && error_number(error) == ENOENT ? NULL : TAKE(error);
}

static bool is_ours(i32 pid)
{
	struct task_stat entry;

	return pid == getpid() || (task_stat_read(pid, true, &entry) && entry.parent == getpid());
}

struct attaching {
	struct newcomers *newcomers;
	number_list pids;
};

/* One that is closed to us may yet drop its privileges, or lose its debugger. */
static struct error *attach_each(struct tracer *tracer, void *context)
{
	const struct attaching *attaching = context;
	const struct newcomers *newcomers = attaching->newcomers;

	vec_for_each (pid, &attaching->pids) {
		AUTO_DESTROY(error) struct error *error = tracer_attach_process(tracer, *pid);
		struct map_entry *seen = u64_map_find(&newcomers->seen, (u32)*pid);

		if (error && error_number(error) == ENOMEM)
			return TAKE(error);
		if (error && seen)
			seen->value = newcomers->looked_at + TRY_AGAIN_NS;
	}
	return NULL;
}

struct error *newcomers_attach(struct newcomers *newcomers, struct tracer *tracer)
{
	AUTO(u64_map_deinit) struct u64_map present = {0};
	AUTO_VEC number_list pids = {0};
	AUTO_VEC number_list due = {0};

	if (newcomers->looked_at && monotonic_ns() - newcomers->looked_at < LOOK_EVERY_NS)
		return NULL;
	TRY(list_target(newcomers, &pids));
	newcomers->looked_at = monotonic_ns();
	vec_for_each (pid, &pids) {
		const struct map_entry *seen = u64_map_find(&newcomers->seen, (u32)*pid);
		struct map_entry *entry = u64_map_put(&present, (u32)*pid);
		bool waits = seen && seen->value > newcomers->looked_at;

		TRY_ALLOC(entry);
		entry->value = waits ? seen->value : UINT64_MAX;
		TRY_ALLOC(waits || is_ours(*pid) || vec_push(&due, *pid));
	}
	SWAP(present, newcomers->seen);
	return due.count ? tracer_run(tracer, attach_each, &(struct attaching){newcomers, due})
			 : NULL;
}
