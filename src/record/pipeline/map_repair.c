#include "record/pipeline/map_repair.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "perfdata/records/encode.h"

/* One reading of a process's maps. */
struct survey {
	struct map_repair *repair;
	struct sample_id stamp;
	const struct space *space; /* as the model has it */
	bool has_code, differs;
};

void map_repair_deinit(struct map_repair *repair)
{
	u64_map_deinit(&repair->doubtful);
	buffer_deinit(&repair->restated);
}

void map_repair_note_gap(struct map_repair *repair, struct time_span gap)
{
	time_span_include(&repair->next_gap, gap);
}

static struct error *doubt(struct map_repair *repair, i32 pid)
{
	struct map_entry *entry = u64_map_put(&repair->doubtful, (u32)pid);

	TRY_ALLOC(entry);
	entry->value = 0;
	return NULL;
}

static struct error *enter_gap(struct map_repair *repair)
{
	repair->gap = repair->next_gap;
	repair->next_gap = (struct time_span){0};
	u64_map_deinit(&repair->doubtful);
	for (size_t i = 0; i < machine_thread_count(repair->machine); i++) {
		const struct thread *thread = machine_thread(repair->machine, i);

		if (!thread->exited && thread->task->pid > 0)
			TRY(doubt(repair, thread->task->pid));
	}
	return NULL;
}

static bool model_has(const struct space *space, const struct mmap_record *map)
{
	const struct mapping *known = space_find(space, map->start);

	if (!known || !known->executable)
		return false;
	if (known->module->kind == MODULE_JIT)
		return true;
	return known->offset - known->start == map->offset - map->start &&
	       starts_with(map->path, known->module->identity.path);
}

static struct error *restate_map(void *context, const struct proc_map *listed)
{
	struct survey *survey = context;
	const struct plan *plan = survey->repair->plan;
	struct mmap_record map = mmap_record_of(listed, survey->stamp.pid);

	/* The kernel reports no map for this one. */
	if (same_text(map.path, "[vsyscall]"))
		return NULL;
	survey->has_code |= map.executable;
	survey->differs |= map.executable && !model_has(survey->space, &map);
	if (map.executable || (wants_data_maps(plan->options) && (map.protection & PROT_READ)))
		encode_mmap(&survey->repair->restated, plan_event(plan, 0), &map, &survey->stamp);
	return NULL;
}

static void restate_names(struct survey *survey)
{
	AUTO_VEC number_list tids = {0};
	struct sample_id stamp = survey->stamp;
	char name[THREAD_NAME_SIZE];

	error_destroy(proc_list_threads(stamp.pid, &tids));
	vec_for_each (tid, &tids) {
		if (!proc_thread_name(stamp.tid = *tid, name))
			continue;
		name[15] = '\0';
		encode_comm(&survey->repair->restated, plan_event(survey->repair->plan, 0),
			    &(struct comm_record){stamp.pid, *tid, false, name}, &stamp);
	}
}

/* No record removes a map, so each is covered with one that has no code. */
static struct error *hide_maps(const struct survey *survey, u64 time)
{
	struct map_repair *repair = survey->repair;
	AUTO(buffer_deinit) struct buffer records = {0};
	struct sample_id stamp = survey->stamp;

	stamp.time = time;
	for (const struct mapping *map = space_next(survey->space, 0); map;
	     map = space_next(survey->space, map->end))
		if (map->executable)
			encode_mmap(&records, plan_event(repair->plan, 0),
				    &(struct mmap_record){stamp.pid, stamp.pid, map->start,
							  map->end - map->start, map->start,
							  .flags = MAP_PRIVATE,
							  .path = LOST_MAP_PATH},
				    &stamp);
	TRY(buffer_check(&records));
	return repair->take(repair->context, buffer_bytes(&records));
}

/* A process that is gone, or closed to us, stays without names. */
static struct error *examine(struct map_repair *repair, i32 pid, u64 time)
{
	const struct thread *leader = machine_find_thread(repair->machine, pid);
	u64 now = clock_ns(record_clock(repair->plan->options));
	struct survey survey = {
		repair,
		{pid, pid, .time = MAX(now, MAX(time, repair->gap.end) + 1),
		 .id = repair->plan->events.items[0]->id},
		leader ? thread_space(leader) : NULL,
	};

	restate_names(&survey);

	size_t maps_start = repair->restated.size;
	AUTO_DESTROY(error) struct error *error = proc_each_map(pid, restate_map, &survey);
	if (time > repair->gap.end && !error && survey.has_code && !survey.differs) {
		repair->restated.size = maps_start;
		u64_map_remove(&repair->doubtful, (u32)pid);
		return NULL;
	}

	struct map_entry *entry = u64_map_put(&repair->doubtful, (u32)pid);
	TRY_ALLOC(entry);
	entry->value = survey.stamp.time;
	return hide_maps(&survey, time - 1);
}

struct error *map_repair_check(struct map_repair *repair, const struct record *record, i32 pid,
			       bool *drop)
{
	if (repair->next_gap.end && record->time >= repair->next_gap.start)
		TRY(enter_gap(repair));
	if (pid <= 0 || record->time < repair->gap.start)
		return NULL;

	const struct map_entry *entry = u64_map_find(&repair->doubtful, (u32)pid);
	bool in_gap = record->time <= repair->gap.end;
	struct task_record fork;

	if (entry ? !entry->value : in_gap)
		TRY(examine(repair, pid, record->time));
	else if (entry && record->time > entry->value)
		u64_map_remove(&repair->doubtful, (u32)pid);

	/* A lost record may have replaced this map a moment later. */
	*drop = in_gap && record_type(record) == PERF_RECORD_MMAP2;
	if (record_type(record) == PERF_RECORD_FORK && decode_task(record, &fork) &&
	    fork.pid != pid && u64_map_find(&repair->doubtful, (u32)pid))
		return doubt(repair, fork.pid);
	return NULL;
}
