#include "analyze/assemble.h"

#include "base/sort.h"

/* From the numbers in rows to positions in the profile. Until then, nonzero marks those in use. */
typedef VEC(u32) renumbering;

#define LOOK_AHEAD 12

struct assembly {
	const struct analysis *analysis;
	const struct profile_request *request;
	struct profile *profile;
	renumbering frames, tasks;
	struct u64_map cgroups;
	VEC(struct keyed) rows, scratch;
	unsigned frame_bits; /* that a frame takes in a key */
};

static void assembly_deinit(struct assembly *assembly)
{
	vec_deinit(&assembly->frames);
	vec_deinit(&assembly->tasks);
	u64_map_deinit(&assembly->cgroups);
	vec_deinit(&assembly->rows);
	vec_deinit(&assembly->scratch);
}

static struct error *gather(struct assembly *assembly, struct tally *tally)
{
	TRY(tally_settle(tally, assembly->request));
	TRY_ALLOC(vec_reserve(&assembly->rows, tally->rows.count));
	vec_for_each (each, &tally->rows) {
		const struct row *row = *each;

		assembly->rows.items[assembly->rows.count++].pointer = row;
		assembly->tasks.items[row->key.task] = true;
		for (u32 i = 0; i < row->depth; i++)
			assembly->frames.items[row->frames[i]] = true;
		TRY_ALLOC(u64_map_put(&assembly->cgroups, row->key.cgroup));
	}
	vec_for_each (spot, &tally->spots)
		TRY_ALLOC(vec_push(&assembly->profile->spots, *spot));
	for (size_t i = 0; i < tally->hidden.count; i++) {
		assembly->profile->events.items[i].hidden_samples += tally->hidden.items[i].samples;
		assembly->profile->events.items[i].hidden_period += tally->hidden.items[i].period;
	}
	return NULL;
}

static int compare_functions(const struct function *a, const struct function *b)
{
	return strcmp(a->name, b->name)
		       ?: COMPARE(a->module ? a->module->number + 1 : 0, b->module ? b->module->number + 1 : 0)
		       ?: COMPARE(a->inlined, b->inlined)
		       ?: COMPARE(a->start, b->start)
		       ?: COMPARE(a->kernel, b->kernel);
}

static int compare_frames(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return (a->function == b->function ? 0 : compare_functions(a->function, b->function))
		       ?: strcmp(a->file ? a->file : "", b->file ? b->file : "")
		       ?: COMPARE(a->line, b->line)
		       ?: COMPARE(a->address, b->address)
		       ?: COMPARE((uintptr_t)a->function, (uintptr_t)b->function);
}

static struct error *order_frames(struct assembly *assembly)
{
	__auto_type frames = &assembly->profile->frames;
	size_t kept = 0;

	for (u32 number = 0; number < assembly->frames.count; number++)
		if (assembly->frames.items[number])
			TRY_ALLOC(vec_push(
				frames, *symbolizer_frame(assembly->analysis->symbolizer, number)));
	vec_sort(frames, compare_frames);
	vec_for_each (frame, frames) {
		u32 number = frame->number;

		if (!kept || !assembly->request->by_name ||
		    !same_text(frame->function->name, frames->items[kept - 1].function->name))
			frames->items[kept++] = *frame;
		assembly->frames.items[number] = (u32)kept - 1;
	}
	frames->count = kept;
	return NULL;
}

static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return strcmp(a->comm, b->comm) ?: COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

u32 profile_find_task(const struct profile *profile, const struct task *task)
{
	const struct task *found =
		profile->tasks.count ? bsearch(task, profile->tasks.items, profile->tasks.count,
					       sizeof *task, compare_tasks)
				     : NULL;

	return found ? (u32)(found - profile->tasks.items) : UINT32_MAX;
}

static struct error *order_tasks(struct assembly *assembly)
{
	__auto_type tasks = &assembly->profile->tasks;
	size_t kept = 0;

	for (size_t number = 0; number < assembly->tasks.count; number++) {
		if (!assembly->tasks.items[number])
			continue;
		struct task task = *machine_task(assembly->analysis->machine, number);
		if (!assembly->request->by_thread)
			task.pid = task.tid = 0;
		TRY_ALLOC(vec_push(tasks, task));
	}
	vec_sort(tasks, compare_tasks);
	vec_for_each (task, tasks) {
		u32 number = task->number;

		if (!kept || compare_tasks(task, &tasks->items[kept - 1]) != 0)
			tasks->items[kept++] = *task;
		assembly->tasks.items[number] = (u32)kept - 1;
	}
	tasks->count = kept;
	return NULL;
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *cgroup_name(const struct assembly *assembly, u64 id)
{
	return machine_cgroup(assembly->analysis->machine, id) ?: "N/A";
}

static struct error *order_cgroups(struct assembly *assembly)
{
	__auto_type names = &assembly->profile->cgroups;

	vec_for_each (entry, &assembly->cgroups.entries)
		TRY_ALLOC(vec_push(names, cgroup_name(assembly, entry->key)));
	vec_sort(names, compare_texts);
	/* Of equal names the search always finds the same one, so their samples come together. */
	vec_for_each (entry, &assembly->cgroups.entries) {
		const char *name = cgroup_name(assembly, entry->key);
		const char **found =
			bsearch(&name, names->items, names->count, sizeof name, compare_texts);
		entry->value = (u64)(found - names->items);
	}
	return NULL;
}

static u32 cgroup_of(const struct assembly *assembly, const struct row *row)
{
	const struct map_entry *entry = u64_map_find(&assembly->cgroups, row->key.cgroup);

	return entry ? (u32)entry->value : 0;
}

/* The position of the frame `level` calls from the outermost. */
static u32 frame_at(const struct assembly *assembly, const struct row *row, u32 level)
{
	return assembly->frames.items[row->frames[row->depth - 1 - level]];
}

/* Packs `width` frames from `level` on, each as its position plus one, and zeros past the leaf. */
static u64 stack_key(const struct assembly *assembly, const struct row *row, u32 level, u32 width)
{
	u32 present = MIN(width, row->depth - level);
	u64 key = 0;

	for (u32 i = 0; i < present; i++)
		key = key << assembly->frame_bits | (frame_at(assembly, row, level + i) + 1);
	return present ? key << (width - present) * assembly->frame_bits : 0;
}

/* Rows are worked on from first to last, at each level, and lie all over the memory. */
static void prefetch_after(const struct assembly *assembly, const struct keyed *row)
{
	if (assembly->rows.items + assembly->rows.count - row > LOOK_AHEAD) {
		const struct row *soon = row[LOOK_AHEAD].pointer;

		__builtin_prefetch(soon);
		__builtin_prefetch(soon->frames + 4);
		__builtin_prefetch(soon->frames + 16);
	}
}

/* Makes one entry of rows that differ at most in their workers. */
static struct error *add_entry(struct assembly *assembly, const struct keyed *rows, size_t count)
{
	struct profile *profile = assembly->profile;
	const struct row *first = rows->pointer;
	u32 *stack = arena_alloc(&profile->arena, first->depth * sizeof *stack);
	struct entry entry = {
		.stack = stack,
		.depth = first->depth,
		.task = assembly->tasks.items[first->key.task],
		.event = first->key.event,
		.cgroup = cgroup_of(assembly, first),
		.cpu = first->key.cpu,
		.activity = (u8)first->key.activity,
		.cut = (u8)first->key.cut,
	};

	TRY_ALLOC(stack);
	for (u32 level = 0; level < first->depth; level++)
		stack[level] = frame_at(assembly, first, level);
	for (size_t i = 0; i < count; i++) {
		struct row *row = (struct row *)rows[i].pointer;

		prefetch_after(assembly, &rows[i]);
		entry.samples += row->samples;
		entry.period += row->period;
		entry.nanoseconds += row->nanoseconds;
		row->entry = (u32)profile->entries.count;
	}
	if (entry.activity == ACTIVITY_RUNNING) {
		profile->events.items[entry.event].samples += entry.samples;
		profile->events.items[entry.event].period += entry.period;
	}
	profile->entries.items[profile->entries.count++] = entry;
	return NULL;
}

static struct error *split_by_circumstance(struct assembly *assembly, struct keyed *rows,
					   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const struct row *row = rows[i].pointer;
		u64 cgroup = assembly->request->by_cgroup ? cgroup_of(assembly, row) : 0;

		rows[i].key = cgroup << 40 | (u64)(u32)(row->key.cpu + 1) << 8 |
			      row->key.activity << 6 | row->key.cut;
	}
	sort_keyed(rows, assembly->scratch.items, count);
	for (size_t at = 0, length; at < count; at += length) {
		length = keyed_run(rows + at, count - at);
		TRY(add_entry(assembly, rows + at, length));
	}
	return NULL;
}

/* Sorts rows that agree above `level`, a few frames at a time, and makes their entries. */
static struct error *split_by_stack(struct assembly *assembly, struct keyed *rows, size_t count,
				    u32 level)
{
	u32 width = 64 / assembly->frame_bits;
	u64 last_frame = ((u64)1 << assembly->frame_bits) - 1;

	if (count == 1)
		return add_entry(assembly, rows, 1);
	do {
		for (size_t i = 0; i < count; i++) {
			prefetch_after(assembly, &rows[i]);
			rows[i].key = stack_key(assembly, rows[i].pointer, level, width);
		}
		level += width;
	} while (rows->key & last_frame && keyed_run(rows, count) == count);

	sort_keyed(rows, assembly->scratch.items, count);
	for (size_t at = 0, length; at < count; at += length) {
		length = keyed_run(rows + at, count - at);
		TRY(rows[at].key & last_frame ? split_by_stack(assembly, rows + at, length, level)
					      : split_by_circumstance(assembly, rows + at, length));
	}
	return NULL;
}

static struct error *make_entries(struct assembly *assembly)
{
	struct keyed *rows = assembly->rows.items;
	size_t count = assembly->rows.count;

	TRY_ALLOC(vec_reserve(&assembly->scratch, count) &&
		  vec_reserve(&assembly->profile->entries, count));
	assembly->frame_bits = 64 - (unsigned)__builtin_clzll(assembly->profile->frames.count | 1);
	for (size_t i = 0; i < count; i++) {
		const struct row_key *key = &((const struct row *)rows[i].pointer)->key;

		rows[i].key = (u64)key->event << 33 | (u64)assembly->tasks.items[key->task] << 1 |
			      (key->cut != STACK_WHOLE);
	}
	sort_keyed(rows, assembly->scratch.items, count);
	for (size_t at = 0, length; at < count; at += length) {
		length = keyed_run(rows + at, count - at);
		TRY(split_by_stack(assembly, rows + at, length, 0));
	}
	return NULL;
}

static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;

	return COMPARE(a->entry, b->entry) ?: COMPARE(a->duration, b->duration);
}

static struct error *make_moments(struct profile *profile, const struct tally *tallies,
				  size_t tally_count)
{
	AUTO_VEC VEC(struct keyed) order = {0};

	for (size_t i = 0; i < tally_count; i++)
		vec_for_each (moment, &tallies[i].moments)
			TRY_ALLOC(
				vec_push(&order, (struct keyed){moment->time, .pointer = moment}));
	size_t count = order.count;
	TRY_ALLOC(vec_reserve(&order, count) && vec_reserve(&profile->moments, count));
	if (count)
		sort_keyed(order.items, order.items + count, count);

	for (size_t at = 0, length; at < count; at += length) {
		length = keyed_run(order.items + at, count - at);
		for (size_t i = at; i < at + length; i++) {
			const struct row_moment *moment = order.items[i].pointer;
			profile->moments.items[i] =
				(struct moment){moment->time, moment->duration, moment->row->entry};
		}
		if (length > 1)
			qsort(profile->moments.items + at, length, sizeof(struct moment),
			      compare_moments);
	}
	profile->moments.count = count;
	return NULL;
}

struct error *profile_assemble(const struct analysis *analysis,
			       const struct profile_request *request, struct tally *tallies,
			       size_t tally_count, struct profile *profile)
{
	AUTO(assembly_deinit) struct assembly assembly = {analysis, request, profile};

	profile->view = analysis->options.view;
	vec_for_each (event, &analysis->recording->events)
		TRY_ALLOC(
			vec_push(&profile->events, (struct profile_event){
							   .name = (*event)->name,
							   .counts_time = event_counts_time(*event),
							   .has_stacks = event_has_stacks(*event),
						   }));
	TRY_ALLOC(vec_resize(&assembly.frames, symbolizer_frame_count(analysis->symbolizer)) &&
		  vec_resize(&assembly.tasks, machine_task_count(analysis->machine)));
	for (size_t i = 0; i < tally_count; i++)
		TRY(gather(&assembly, &tallies[i]));
	TRY(order_frames(&assembly));
	TRY(order_tasks(&assembly));
	TRY(order_cgroups(&assembly));
	TRY(make_entries(&assembly));
	return make_moments(profile, tallies, tally_count);
}
