#include "record/sources/parked_tasks.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "perfdata/own/off_cpu.h"
#include "perfdata/records/encode.h"

#define SHORTEST_INTERVAL_NS (10 * NS_PER_MS)
/* Where tasks are many, the interval grows to this many times what listing them takes. */
#define INTERVAL_PER_COST 25
/* A process without any is asked whether it has ended only this often. */
#define PATIENCE_NS NS_PER_SECOND

struct process {
	u64 listed_at, alive_at;
	bool named; /* its stand-in thread is */
};

void parked_tasks_deinit(struct parked_tasks *tasks)
{
	vec_for_each (entry, &tasks->processes.entries)
		free(entry->pointer);
	u64_map_deinit(&tasks->processes);
	vec_deinit(&tasks->chain);
	buffer_deinit(&tasks->scratch);
}

struct error *parked_tasks_prepare(struct parked_tasks *tasks, struct plan *plan)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD |
			       PERF_SAMPLE_CALLCHAIN,
	};

	tasks->plan = plan;
	return plan_add_synthetic(plan, &attr, OFF_CPU_TASKS, &tasks->planned);
}

struct error *parked_tasks_notice(struct parked_tasks *tasks, i32 pid, u64 time)
{
	if (!tasks->planned || u64_map_find(&tasks->processes, (u32)pid))
		return NULL;

	AUTO_FREE struct process *process = malloc(sizeof *process);
	struct map_entry *entry = process ? u64_map_put(&tasks->processes, (u32)pid) : NULL;
	TRY_ALLOC(entry);
	*process = (struct process){time, time};
	entry->pointer = TAKE(process);
	return NULL;
}

struct listing {
	struct parked_tasks *tasks;
	struct process *process;
	struct sample_id id;
	struct buffer *out;
};

static void name_stand_in(const struct listing *listing, const char *kind)
{
	char name[16];

	snprintf(name, sizeof name, "%ss", kind);
	encode_comm(listing->out, plan_event(listing->tasks->plan, 0),
		    &(struct comm_record){listing->id.pid, listing->id.tid, false, name}, NULL);
	listing->process->named = true;
}

static struct error *add_sample(void *context, const struct parked_task *task)
{
	const struct listing *listing = context;
	struct parked_tasks *tasks = listing->tasks;
	const struct event *event = &tasks->planned->event;
	struct sample sample = {
		.time = listing->id.time,
		.period = listing->id.time - listing->process->listed_at,
		.id = tasks->planned->id,
		.pid = listing->id.pid,
		.tid = listing->id.tid,
		.misc = PERF_RECORD_MISC_USER,
	};

	if (!listing->process->named)
		name_stand_in(listing, task->kind);
	TRY_ALLOC(vec_resize(&tasks->chain, 1 + task->count));
	tasks->chain.items[0] = PERF_CONTEXT_USER;
	memcpy(tasks->chain.items + 1, task->frames, task->count * sizeof *task->frames);
	tasks->scratch.size = 0;
	encode_sample(&tasks->scratch, event, &sample);
	TRY(buffer_check(&tasks->scratch));

	struct record plain = {.data = (const u8 *)tasks->scratch.data,
			       .size = (u32)tasks->scratch.size};
	sample_set_callchain(listing->out, &plain, event, tasks->chain.items, tasks->chain.count);
	return NULL;
}

static bool has_ended(struct listing *listing)
{
	const struct sample_id *id = &listing->id;

	if (id->time < listing->process->alive_at + PATIENCE_NS)
		return false;
	listing->process->alive_at = id->time;
	if (kill(id->pid, 0) == 0 || errno != ESRCH)
		return false;
	if (listing->process->named)
		encode_task(listing->out, &listing->tasks->planned->event, PERF_RECORD_EXIT,
			    &(struct task_record){id->pid, id->pid, id->tid, id->tid, id->time},
			    id);
	return true;
}

/* One slow listing, such as the first of a process, says nothing about the next. */
static void schedule(struct parked_tasks *tasks, u64 now, u64 cost)
{
	u64 lasting_cost = MIN(cost, tasks->last_cost);

	tasks->due = now + MAX(SHORTEST_INTERVAL_NS, INTERVAL_PER_COST * lasting_cost);
	tasks->last_cost = cost;
}

struct error *parked_tasks_collect(struct parked_tasks *tasks, struct round *round)
{
	u64 began = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	if (round->now < tasks->due && !round->last)
		return NULL;
	for (size_t i = tasks->processes.entries.count; i-- > 0;) {
		struct map_entry entry = tasks->processes.entries.items[i];
		i32 pid = (i32)entry.key;
		struct listing listing = {
			tasks,
			entry.pointer,
			{pid, pid + TASKS_TID_OFFSET, 0, round->now, tasks->planned->id},
			round->encoded};

		if (has_ended(&listing)) {
			free(entry.pointer);
			u64_map_remove(&tasks->processes, entry.key);
		} else if (round->now > listing.process->listed_at) {
			TRY(runtimes_list_tasks(tasks->runtimes, pid, SAMPLED_TASKS, add_sample,
						&listing));
			listing.process->listed_at = round->now;
		}
	}
	schedule(tasks, round->now, clock_ns(CLOCK_THREAD_CPUTIME_ID) - began);
	return NULL;
}
