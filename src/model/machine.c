#include "model/machine.h"

#include <stdio.h>

#include "base/cursor.h"
#include "model/machine_state.h"
#include "object/locate/mapped_file.h"

static bool name_thread(struct machine *machine, struct thread *thread, i32 pid, i32 tid,
			const char *name)
{
	u32 known = interner_add(&machine->names, name, strlen(name));
	u32 number = machine->free_tasks.count ? vec_last(&machine->free_tasks)
					       : (u32)machine->tasks.count;

	if (known == NOT_INTERNED ||
	    (known >= machine->namesakes.count && !vec_push(&machine->namesakes, number)))
		return false;
	struct task named = {pid, tid, machine->names.entries.items[known].text, number,
			     machine->namesakes.items[known]};
	const struct task *old = thread->task;
	if (old && old->comm == named.comm && old->pid == pid)
		return true;
	struct task *task = vec_reserve(&machine->tasks, 1) ? malloc(sizeof *task) : NULL;
	if (!task)
		return false;
	if (machine->free_tasks.count)
		machine->free_tasks.count--;
	else
		machine->tasks.count++;
	*task = named;
	thread->task = machine->tasks.items[number] = task;
	return true;
}

static struct process *get_process(struct machine *machine, i32 pid)
{
	const struct thread *leader = machine->recent[(u32)pid % RECENT_THREADS];

	if (leader && leader->task->pid == pid && pid != -1)
		return leader->process;

	struct map_entry *entry = u64_map_find(&machine->processes, (u32)pid)
					  ?: u64_map_put(&machine->processes, (u32)pid);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct process));
	return entry ? entry->pointer : NULL;
}

/* Replaces any thread that had the id. Without a name it gets perf's ":TID". */
static struct thread *start_thread(struct machine *machine, i32 pid, i32 tid, const char *name)
{
	struct thread fresh = {
		.process = get_process(machine, pid), .parent_tid = -1, .named = name};
	char made_up[16];

	snprintf(made_up, sizeof made_up, ":%d", tid);
	if (!fresh.process || !name_thread(machine, &fresh, pid, tid, name ? name : made_up))
		return NULL;

	struct map_entry *entry = u64_map_put(&machine->threads, (u32)tid);
	if (entry && !entry->pointer && !(entry->pointer = malloc(sizeof fresh))) {
		u64_map_remove(&machine->threads, (u32)tid);
		return NULL;
	}
	return entry ? memcpy(entry->pointer, &fresh, sizeof fresh) : NULL;
}

const struct thread *machine_find_thread(const struct machine *machine, i32 tid)
{
	const struct map_entry *entry = u64_map_find(&machine->threads, (u32)tid);

	return entry ? entry->pointer : NULL;
}

static NOINLINE struct thread *look_up_thread(struct machine *machine, i32 pid, i32 tid)
{
	const struct map_entry *entry = u64_map_find(&machine->threads, (u32)tid);
	struct thread *thread = entry ? entry->pointer : NULL;

	/* Where the process differs, the id was reused and the fork went unrecorded. */
	if (!thread || (thread->task->pid != pid && pid != -1))
		thread = start_thread(machine, pid, tid, tid == 0 && pid == 0 ? "swapper" : NULL);
	return machine->recent[(u32)tid % RECENT_THREADS] = thread;
}

static struct thread *get_thread(struct machine *machine, i32 pid, i32 tid)
{
	struct thread *thread = machine->recent[(u32)tid % RECENT_THREADS];

	if (likely(thread && thread->task->tid == tid && thread->task->pid == pid))
		return thread;
	return look_up_thread(machine, pid, tid);
}

bool machine_stamp(struct machine *machine, i32 pid, i32 tid, struct stamp *stamp)
{
	const struct thread *thread = get_thread(machine, pid, tid);

	if (unlikely(!thread))
		return false;
	space_freeze(&machine->editor);
	*stamp = (struct stamp){thread->task, thread->process->space, machine->kernel};
	return true;
}

struct error *machine_create(const struct machine_options *options, struct machine **result)
{
	AUTO_DESTROY(machine) struct machine *machine = calloc(1, sizeof *machine);

	TRY_ALLOC(machine);
	modules_init(&machine->modules, options);
	TRY_ALLOC(get_thread(machine, 0, 0));
	TRY(machine_refresh(machine));
	*result = TAKE(machine);
	return NULL;
}

static void free_with_values(struct u64_map *map)
{
	vec_for_each (entry, &map->entries)
		free(entry->pointer);
	u64_map_deinit(map);
}

void machine_destroy(struct machine *machine)
{
	modules_deinit(&machine->modules);
	arena_deinit(&machine->editor.arena);
	free_with_values(&machine->threads);
	free_with_values(&machine->processes);
	u64_map_deinit(&machine->cgroups);
	vec_for_each (task, &machine->tasks)
		free(*task);
	vec_deinit(&machine->tasks);
	vec_deinit(&machine->free_tasks);
	interner_deinit(&machine->names);
	vec_deinit(&machine->namesakes);
	arena_deinit(&machine->arena);
	free(machine);
}

struct error *machine_refresh(struct machine *machine)
{
	return modules_refresh(&machine->modules);
}

int machine_clock(const struct machine *machine)
{
	return machine->modules.options.recording->events.items[0]->attr.clockid;
}

bool machine_awaits_kernel_names(const struct machine *machine)
{
	return running_kernel_is_loading(&machine->modules.kernel.loader);
}

void machine_await_kernel_names(struct machine *machine)
{
	if (machine_awaits_kernel_names(machine))
		running_kernel_symbols(&machine->modules.kernel.loader);
}

/*
 * A program cannot unload itself, so anonymous memory over its text is that text, moved onto huge
 * pages. For a library that takes a look at the bytes, which only the recorder can have.
 */
static struct error *follow_text(struct machine *machine, struct process *process,
				 const struct mmap_record *mmap, const struct mapping *mapping)
{
	struct mapping *text = &process->text;

	if (process->awaits_text && mmap->executable) {
		process->awaits_text = false;
		*text = mapping->module->kind == MODULE_FILE ? *mapping : (struct mapping){0};
	} else if (mapping->start < text->end && text->start < mapping->end &&
		   mapping->module != text->module) {
		if (is_anonymous_memory(mmap->path))
			TRY_ALLOC(space_map(&machine->editor, &process->space, text));
		else
			*text = (struct mapping){0};
	}
	return NULL;
}

static bool is_kernel_module(const struct mapping *mapping)
{
	return mapping && mapping->module && mapping->module->kind == MODULE_KERNEL_EXTRA;
}

/*
 * From Linux 6.4, /proc/modules gives the address of a module's code with the size of its code and
 * data together, and perf records that range. So no module may reach past the start of the next, in
 * whichever order they come.
 */
static bool map_kernel_code(struct machine *machine, struct mapping mapping)
{
	const struct mapping *under = space_find(machine->kernel, mapping.start);

	if (!is_kernel_module(&mapping))
		return space_map(&machine->editor, &machine->kernel, &mapping);
	if (is_kernel_module(under) && !space_map(&machine->editor, &machine->kernel,
						  &(struct mapping){mapping.start, under->end}))
		return false;

	const struct mapping *next = space_next(machine->kernel, mapping.start);
	/* The kernel's own map may span the modules, and so lie between them. */
	while (next && !is_kernel_module(next) && next->end < mapping.end)
		next = space_next(machine->kernel, next->end);
	if (is_kernel_module(next))
		mapping.end = MIN(mapping.end, next->start);
	return space_map(&machine->editor, &machine->kernel, &mapping);
}

static struct error *apply_mmap(struct machine *machine, const struct mmap_record *mmap, u64 time)
{
	struct mapping mapping;

	if (mmap->guest)
		return machine->modules.options.live
			       ? NULL
			       : guests_add_map(&machine->modules.guests, mmap);
	machine->mapped_until = MAX(machine->mapped_until, time);
	if (mmap->kernel) {
		TRY(modules_map(&machine->modules, mmap, time, NULL, &mapping));
		TRY_ALLOC(map_kernel_code(machine, mapping));
		return NULL;
	}
	struct process *process = get_process(machine, mmap->pid);
	TRY_ALLOC(process);
	TRY(modules_map(&machine->modules, mmap, time, &process->jit, &mapping));
	TRY_ALLOC(space_map(&machine->editor, &process->space, &mapping));
	return follow_text(machine, process, mmap, &mapping);
}

static struct error *apply_kernel_symbol(struct machine *machine, const struct record *record)
{
	struct mapping mapping;

	TRY(modules_map_kernel_symbol(&machine->modules, record, &mapping));
	TRY_ALLOC(space_map(&machine->editor, &machine->kernel, &mapping));
	return NULL;
}

static struct error *apply_comm(struct machine *machine, const struct comm_record *comm, u64 time)
{
	struct thread *thread = get_thread(machine, comm->pid, comm->tid);

	TRY_ALLOC(thread && name_thread(machine, thread, comm->pid, comm->tid, comm->name));
	thread->named = true;
	/* perf keeps the old program's maps, and so can name an address after the wrong binary. */
	if (comm->exec) {
		*thread->process = (struct process){.jit.started_at = time, .awaits_text = true};
		thread->exited = thread->lingering =
			false; /* a thread that calls exec takes the dead leader's id */
	}
	return NULL;
}

static struct error *apply_fork(struct machine *machine, const struct task_record *fork)
{
	const struct thread *found = machine_find_thread(machine, fork->parent_tid);
	struct thread parent =
		found && found->task->pid == fork->parent_pid ? *found : (struct thread){0};
	struct thread *child = start_thread(machine, fork->pid, fork->tid,
					    parent.named ? parent.task->comm : NULL);

	TRY_ALLOC(child);
	child->parent_tid = fork->parent_tid;
	if (fork->pid == fork->parent_pid || fork->pid != fork->tid || fork->synthesized)
		return NULL;

	const struct process *origin = get_process(machine, fork->parent_pid);
	TRY_ALLOC(origin);
	space_freeze(&machine->editor);
	*child->process = (struct process){origin->space, origin->jit, origin->text};
	return modules_fork(&machine->modules, fork, &machine->editor, &child->process->space,
			    &child->process->jit);
}

/* The thread stays, since samples of its last moments may follow. */
static struct error *apply_exit(struct machine *machine, const struct task_record *exit)
{
	struct thread *thread = get_thread(machine, exit->pid, exit->tid);

	TRY_ALLOC(thread);
	thread->exited = true;
	return NULL;
}

static struct error *apply_cgroup(struct machine *machine, const struct record *record)
{
	struct cursor cursor = cursor_over(record->data, record->size);

	cursor_take(&cursor, sizeof(struct perf_event_header));
	u64 id = cursor_u64(&cursor);
	const char *path = cursor_string(&cursor);
	if (cursor.failed)
		return NULL;
	struct map_entry *entry = u64_map_put(&machine->cgroups, id);
	TRY_ALLOC(entry && (entry->pointer = arena_strdup(&machine->arena, path)));
	return NULL;
}

static struct error *skip_damaged(const struct machine *machine, const char *kind)
{
	note_warning(machine->modules.options.notes,
		     "skipped a damaged %s record, so some names may be missing", kind);
	return NULL;
}

struct error *machine_apply(struct machine *machine, const struct record *record)
{
	struct mmap_record mmap;
	struct comm_record comm;
	struct task_record task;

	switch (record_type(record)) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_mmap(record, &mmap) ? apply_mmap(machine, &mmap, record->time)
						  : skip_damaged(machine, "map");
	case PERF_RECORD_COMM:
		return decode_comm(record, &comm) ? apply_comm(machine, &comm, record->time)
						  : skip_damaged(machine, "thread name");
	case PERF_RECORD_FORK:
		return decode_task(record, &task) ? apply_fork(machine, &task)
						  : skip_damaged(machine, "fork");
	case PERF_RECORD_EXIT:
		return decode_task(record, &task) ? apply_exit(machine, &task)
						  : skip_damaged(machine, "exit");
	case PERF_RECORD_KSYMBOL:
		return apply_kernel_symbol(machine, record);
	case PERF_RECORD_CGROUP:
		return apply_cgroup(machine, record);
	default:
		return NULL;
	}
}

size_t machine_module_count(const struct machine *machine)
{
	return machine->modules.list.count;
}

struct module *machine_module(const struct machine *machine, size_t number)
{
	return machine->modules.list.items[number];
}

size_t machine_task_count(const struct machine *machine)
{
	return machine->tasks.count;
}

const struct task *machine_task(const struct machine *machine, size_t number)
{
	return machine->tasks.items[number];
}

size_t machine_thread_count(const struct machine *machine)
{
	return machine->threads.entries.count;
}

const struct thread *machine_thread(const struct machine *machine, size_t number)
{
	return machine->threads.entries.items[number].pointer;
}

const struct space *machine_space(const struct machine *machine, i32 pid)
{
	const struct map_entry *entry = u64_map_find(&machine->processes, (u32)pid);
	const struct process *process = entry ? entry->pointer : NULL;

	return process ? process->space : NULL;
}

const struct space *machine_guest_space(struct machine *machine, i32 pid, bool kernel)
{
	return guests_space(&machine->modules.guests, pid, kernel);
}

const struct space *thread_space(const struct thread *thread)
{
	return thread->process->space;
}

const char *machine_cgroup(const struct machine *machine, u64 id)
{
	const struct map_entry *entry = u64_map_find(&machine->cgroups, id);

	return entry ? entry->pointer : NULL;
}
