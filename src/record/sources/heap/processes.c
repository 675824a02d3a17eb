#include "record/sources/heap/processes.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#include "base/clock.h"
#include "perfdata/records/encode.h"
#include "record/pipeline/describe.h"
#include "record/sources/timer/maps.h"

#define LOOK_EVERY_NS (20 * NS_PER_MS)
#define LOOK_NS_PER_PROCESS (2 * NS_PER_MS) /* so a crowd costs about 1% of a CPU */

struct heap_process {
	u64 resident;
	bool has_segment; /* as far as is known */
	struct process_maps maps;
};

static void forget(struct heap_processes *processes, struct map_entry entry)
{
	struct heap_process *process = entry.pointer;

	if (process)
		process_maps_deinit(&process->maps);
	free(process);
	u64_map_remove(&processes->known, entry.key);
}

void heap_processes_deinit(struct heap_processes *processes)
{
	while (processes->known.entries.count)
		forget(processes, vec_last(&processes->known.entries));
	u64_map_deinit(&processes->known);
}

struct error *heap_processes_start(struct heap_processes *processes, i32 pid)
{
	struct map_entry *entry = u64_map_find(&processes->known, (u32)pid);

	if (entry)
		forget(processes, *entry);
	runtimes_forget(processes->context->runtimes, pid);

	AUTO_FREE struct heap_process *process = calloc(1, sizeof *process);
	TRY_ALLOC(process && (entry = u64_map_put(&processes->known, (u32)pid)));
	entry->pointer = TAKE(process);
	return NULL;
}

/* 0 for a process that has ended. */
struct segment_query {
	int id;
	bool found;
};

static struct error *match_segment(void *context, const struct proc_map *map)
{
	struct segment_query *query = context;

	query->found |= starts_with(map->path, "/SYSV") && map->inode == (u64)query->id;
	return NULL;
}

bool heap_processes_include(struct heap_processes *processes, i32 pid, i32 tid)
{
	const struct map_entry *entry = u64_map_find(&processes->known, (u32)pid);
	struct heap_process *process = entry ? entry->pointer : NULL;
	struct segment_query query = {processes->segment, process && process->has_segment};

	if (tgkill(pid, tid, 0) != 0)
		return false;
	if (!query.found)
		error_destroy(proc_each_map(tid, match_segment, &query));
	if (process)
		process->has_segment = query.found;
	return query.found;
}

void heap_processes_measure(struct heap_processes *processes, resident_visitor *visit,
			    void *context)
{
	size_t count = processes->known.entries.count;
	u64 now = monotonic_ns();

	if (now < processes->next_look || !count)
		return;
	processes->next_look = now + MAX(LOOK_EVERY_NS, count * LOOK_NS_PER_PROCESS);
	while (count--) {
		struct map_entry entry = processes->known.entries.items[count];
		struct heap_process *process = entry.pointer;
		i32 pid = (i32)entry.key;
		u64 resident =
			proc_resident_size(pid) ?: proc_resident_size(proc_living_thread(pid));

		if (!resident) {
			forget(processes, entry);
		} else if (resident != process->resident) {
			process->resident = resident;
			visit(context, pid, resident);
		}
	}
}

struct map_update {
	const struct source_context *context;
	const struct sample *sample;
	struct buffer *out;
};

static struct error *add_map(void *argument, const struct proc_map *map)
{
	const struct map_update *update = argument;
	const struct source_context *context = update->context;
	const struct planned_event *first = context->plan->events.items[0];
	const struct sample *sample = update->sample;
	struct mmap_record mmap = mmap_record_of(map, sample->pid);
	struct buffer *out = update->out;
	size_t start = out->size;
	u64 time = sample->time - 1;

	encode_mmap(out, &first->event, &mmap,
		    &(struct sample_id){
			    .pid = sample->pid, .tid = sample->tid, .time = time, .id = first->id});
	TRY(buffer_check(out));
	context->notice_map(context, &(struct record){(const u8 *)out->data + start, time,
						      (u32)(out->size - start)});
	runtimes_notice_map(context->runtimes, &mmap);
	return NULL;
}

struct error *heap_processes_update_maps(struct heap_processes *processes,
					 const struct sample *sample, struct buffer *out)
{
	const struct map_entry *entry = u64_map_find(&processes->known, (u32)sample->pid);
	struct heap_process *process = entry ? entry->pointer : NULL;
	struct map_update update = {processes->context, sample, out};

	if (!process || (!process_maps_are_stale(&process->maps, sample->pid, sample->ip) &&
			 process_maps_confirm(&process->maps, sample)))
		return NULL;

	/* A process that is gone or closed to us costs only its own names. */
	AUTO_DESTROY(error)
	struct error *error =
		process_maps_read(&process->maps, sample->pid, false, add_map, &update);
	return error && error_number(error) == ENOMEM ? TAKE(error) : NULL;
}
