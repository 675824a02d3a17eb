#include "agent/labels.h"

#include <stdio.h>

#include "agent/store/interval.h"
#include "kernel/cgroup.h"
#include "profile/profile.h"
#include "record/targets.h"

#define MOST_ANCESTORS 16

void task_labeller_forget(struct task_labeller *labeller)
{
	u64_map_deinit(&labeller->cgroups);
	interner_deinit(&labeller->texts);
}

void task_labeller_deinit(struct task_labeller *labeller)
{
	task_labeller_forget(labeller);
	vec_deinit(&labeller->labels);
}

/* `*cgroup` stays NULL for a process that is gone. */
static struct error *read_cgroup(struct task_labeller *labeller, i32 pid, const char **cgroup)
{
	AUTO(buffer_deinit) struct buffer text = {0};
	const char *path = cgroup_of_process(pid, &text);

	TRY_ALLOC(!path || (*cgroup = intern_text(&labeller->texts, path)));
	return NULL;
}

static struct error *remember(struct task_labeller *labeller, i32 pid, const char *cgroup)
{
	struct map_entry *entry = u64_map_put(&labeller->cgroups, (u32)pid);

	TRY_ALLOC(entry);
	entry->pointer = (void *)cgroup;
	return NULL;
}

/* A process that has ended was born in its parent's cgroup, and few move. */
static struct error *find_cgroup(struct task_labeller *labeller, const struct machine *machine,
				 i32 pid, const char **cgroup)
{
	for (int generation = 0; generation < MOST_ANCESTORS; generation++) {
		const struct map_entry *known = u64_map_find(&labeller->cgroups, (u32)pid);
		const struct thread *thread = machine_find_thread(machine, pid);

		if (known) {
			*cgroup = known->pointer;
			break;
		}
		if (!thread || !thread->exited)
			TRY(read_cgroup(labeller, pid, cgroup));
		if (*cgroup)
			return remember(labeller, pid, *cgroup);
		if (!thread || !(thread = machine_find_thread(machine, thread->parent_tid)))
			break;
		pid = thread->task->pid;
	}
	return NULL;
}

static struct error *add(struct task_labeller *labeller, const char *key, const char *text)
{
	TRY_ALLOC(!text || vec_push(&labeller->labels, (struct label){key, text}));
	return NULL;
}

static bool is_unit(const char *folder)
{
	return ends_with(folder, ".service") || ends_with(folder, ".scope");
}

/* Units and containers nest, and the innermost says the most. */
static struct error *add_groups(struct task_labeller *labeller, const char *cgroup)
{
	AUTO_FREE char *path = strdup(cgroup);
	const char *unit = NULL, *container = NULL;

	TRY_ALLOC(path);
	for (char *rest = path; rest;) {
		const char *folder = strsep(&rest, "/"), *id = container_id_in(folder);
		char whole[CONTAINER_ID_LENGTH + 1];

		if (is_unit(folder))
			TRY_ALLOC(unit = intern_text(&labeller->texts, folder));
		if (id) {
			snprintf(whole, sizeof whole, "%.*s", CONTAINER_ID_LENGTH, id);
			TRY_ALLOC(container = intern_text(&labeller->texts, whole));
		}
	}
	TRY(add(labeller, LABEL_CGROUP, cgroup));
	TRY(add(labeller, LABEL_UNIT, unit));
	return add(labeller, LABEL_CONTAINER, container);
}

/* A process is called what its first thread is. */
static const char *process_name(const struct machine *machine, const struct task *task)
{
	const struct thread *first =
		task->tid == task->pid ? NULL : machine_find_thread(machine, task->pid);

	return first && first->named ? first->task->comm : task->comm;
}

struct error *task_labeller_label(struct task_labeller *labeller, const struct machine *machine,
				  const struct task *task, u64 cgroup_id, struct labels *labels)
{
	const char *cgroup = cgroup_id ? machine_cgroup(machine, cgroup_id) : NULL;

	if (cgroup) {
		TRY_ALLOC(cgroup = intern_text(&labeller->texts, cgroup));
		TRY(remember(labeller, task->pid, cgroup));
	} else {
		TRY(find_cgroup(labeller, machine, task->pid, &cgroup));
	}
	labeller->labels.count = 0;
	TRY(add(labeller, LABEL_PROCESS, process_name(machine, task)));
	if (cgroup)
		TRY(add_groups(labeller, cgroup));
	for (size_t i = 0; i < labeller->given.count; i++)
		TRY_ALLOC(vec_push(&labeller->labels, labeller->given.items[i]));
	*labels = (struct labels){labeller->labels.items, labeller->labels.count};
	return NULL;
}

struct error *labels_check(const struct labels *given)
{
	static const char *const ours[] = {LABEL_PROCESS,   LABEL_CGROUP, LABEL_UNIT,
					   LABEL_CONTAINER, LABEL_CPU,	  LABEL_FILE};

	for (size_t i = 0; i < given->count; i++) {
		const char *key = given->items[i].key;

		if (labels_find(given, key) != &given->items[i])
			return error_new("--label: %s is given twice", key);
		for (size_t j = 0; j < ARRAY_SIZE(ours); j++)
			if (same_text(key, ours[j]))
				return error_hint(
					error_new("--label: perch gives the label %s itself", key),
					"choose another key");
	}
	return NULL;
}
