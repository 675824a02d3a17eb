/* Keeps a machine that runs for days the size of what is alive on it. */
#include "model/machine_state.h"

#define LEAST_GROWTH (4 * MIB)
#define TASK_SIZE 256 /* roughly, with its thread, its process and their table entries */

static size_t size_of(const struct machine *machine)
{
	return machine->editor.arena.size +
	       (machine->tasks.count - machine->free_tasks.count) * TASK_SIZE;
}

/* A thread's last samples may follow its exit, so it is freed only at the second collection. */
static void sweep_threads(struct machine *machine, bool *reached_tasks)
{
	for (size_t i = machine->threads.entries.count; i--;) {
		struct map_entry entry = machine->threads.entries.items[i];
		struct thread *thread = entry.pointer;

		if (thread->lingering) {
			u64_map_remove(&machine->threads, entry.key);
			free(thread);
			continue;
		}
		thread->lingering = thread->exited;
		thread->process->reached = true;
		reached_tasks[thread->task->number] = true;
	}
	memset(machine->recent, 0, sizeof machine->recent);
}

static struct error *sweep_processes(struct machine *machine)
{
	AUTO(arena_deinit) struct arena old = machine->editor.arena;

	machine->editor.arena = (struct arena){0};
	for (size_t i = machine->processes.entries.count; i--;) {
		struct map_entry entry = machine->processes.entries.items[i];
		struct process *process = entry.pointer;

		if (process && process->reached) {
			process->reached = false;
			TRY_ALLOC(space_adopt(&machine->editor, &process->space));
		} else {
			u64_map_remove(&machine->processes, entry.key);
			free(process);
		}
	}
	TRY_ALLOC(space_adopt(&machine->editor, &machine->kernel));
	return NULL;
}

static struct error *sweep_tasks(struct machine *machine, const bool *reached, const bool *needed)
{
	for (u32 number = 0; number < machine->tasks.count; number++) {
		struct task **task = &machine->tasks.items[number];

		if (!*task || reached[number] || (needed && needed[number]) ||
		    (*task)->namesake == number)
			continue;
		TRY_ALLOC(vec_push(&machine->free_tasks, number));
		free(TAKE(*task));
	}
	return NULL;
}

struct error *machine_collect(struct machine *machine, const bool *needed)
{
	/* Waiting for half as much again as was left makes the cost constant for each record. */
	if (size_of(machine) < machine->collected_size * 3 / 2 + LEAST_GROWTH)
		return NULL;

	AUTO_FREE bool *reached = calloc(machine->tasks.count, sizeof *reached);
	TRY_ALLOC(reached);
	machine->collections++;
	sweep_threads(machine, reached);
	TRY(sweep_processes(machine));
	TRY(sweep_tasks(machine, reached, needed));
	machine->collected_size = size_of(machine);
	return NULL;
}

u64 machine_collections(const struct machine *machine)
{
	return machine->collections;
}
