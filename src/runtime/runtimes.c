/* Finds runtimes in binaries, and keeps track of the processes that have them. */
#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/pool.h"
#include "kernel/proc.h"
#include "object/jit/file.h"
#include "runtime/attached.h"
#include "runtime/go/go.h"
#include "runtime/hotspot/hotspot.h"
#include "runtime/php/php.h"
#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/symbols.h"
#include "runtime/v8/v8.h"

#define SWEEP_NS NS_PER_SECOND
/* Samples of a process that has ended may still be on their way. */
#define LINGER_NS (2 * NS_PER_SECOND)

static const struct runtime *const all_runtimes[] = {
	&python_runtime, &ruby_runtime, &php_runtime, &hotspot_runtime, &v8_runtime, &go_runtime,
};

struct error *runtimes_create(struct finder *finder, const struct notes *notes,
			      struct runtimes **result)
{
	AUTO_FREE struct runtimes *runtimes = calloc(1, sizeof *runtimes);

	TRY_ALLOC(runtimes);
	runtimes->finder = finder;
	runtimes->notes = notes;
	TRY(frame_table_create(&runtimes->frames));
	*result = TAKE(runtimes);
	return NULL;
}

void attached_release(struct attached *attached)
{
	if (!attached || atomic_fetch_sub(&attached->holders, 1) > 1)
		return;
	if (attached->state)
		attached->detection->runtime->detach(attached->state);
	if (attached->lister)
		attached->detection->runtime->detach(attached->lister);
	remote_deinit(&attached->memory);
	remote_deinit(&attached->listed_memory);
	free(attached);
}

static void remove_process(struct runtimes *runtimes, struct map_entry *entry)
{
	struct known_process *process = entry->pointer;

	for (size_t home = 0; process && home < FRAME_HOMES; home++)
		attached_release(process->attached[home]);
	free(process);
	u64_map_remove(&runtimes->processes, entry->key);
}

void runtimes_destroy(struct runtimes *runtimes)
{
	while (runtimes->processes.entries.count)
		remove_process(runtimes, &vec_last(&runtimes->processes.entries));
	u64_map_deinit(&runtimes->processes);
	expire_captures(runtimes, UINT64_MAX);
	u64_map_deinit(&runtimes->threads);
	vec_for_each (detection, &runtimes->detections) {
		free((*detection)->layout);
		free(*detection);
	}
	vec_deinit(&runtimes->detections);
	table_deinit(&runtimes->by_id);
	frame_table_destroy(runtimes->frames);
	free(runtimes);
}

struct frame_table *runtimes_frames(struct runtimes *runtimes)
{
	return runtimes->frames;
}

static void tell_of_failure(const struct runtimes *runtimes, const struct runtime *runtime,
			    struct error *error)
{
	note_error(runtimes->notes, error_wrap(error, "no %s frames, only native ones",
					       language_name(runtime->language)));
}

static void search_binary(const struct runtimes *runtimes, struct binary *binary,
			  struct detection *detection)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_runtimes) && !detection->layout; i++) {
		const struct runtime *runtime = all_runtimes[i];
		u64 address;

		if (runtime_symbol(binary, runtime->signature, &address) ||
		    (runtime->section && binary_own_section(binary, runtime->section).address))
			tell_of_failure(runtimes, runtime,
					runtime->detect(binary, &detection->layout));
		if (!detection->layout)
			continue;
		detection->runtime = runtime;
		for (const struct role_rule *rule = runtime->roles; rule && rule->glob; rule++)
			detection->loop_is_named |= rule->role == ROLE_LOOP &&
						    runtime_symbol(binary, rule->glob, &address);
	}
}

const struct detection *runtimes_detect(struct runtimes *runtimes, struct binary *binary)
{
	LOCK_SCOPE(&runtimes->detecting);
	const struct build_id *id = binary_id(binary);
	u64 hash = hash_bytes(id->bytes, sizeof id->bytes, 0);

	table_for_each_match (probe, &runtimes->by_id, hash) {
		const struct detection *known = runtimes->detections.items[probe.position];

		if (build_id_equal(&known->id, id))
			return known->runtime ? known : NULL;
	}

	struct detection *detection = calloc(1, sizeof *detection);
	if (!detection || !vec_reserve(&runtimes->detections, 1) ||
	    !table_add(&runtimes->by_id, hash, runtimes->detections.count)) {
		free(detection);
		note_error(runtimes->notes, error_no_memory());
		return NULL;
	}
	detection->id = *id;
	search_binary(runtimes, binary, detection);
	runtimes->detections.items[runtimes->detections.count++] = detection;
	return detection->runtime ? detection : NULL;
}

/* With the lock held. NULL without memory. */
static struct known_process *process_of(struct runtimes *runtimes, i32 pid)
{
	struct map_entry *entry = u64_map_put(&runtimes->processes, (u32)pid);

	if (entry && !entry->pointer)
		entry->pointer = calloc(1, sizeof(struct known_process));
	return entry ? entry->pointer : NULL;
}

static struct attached *hold(struct attached *attached)
{
	if (attached)
		atomic_fetch_add(&attached->holders, 1);
	return attached;
}

/* A new one comes back locked, and is `*fresh`. */
static struct attached *enter(struct runtimes *runtimes, i32 pid, const struct detection *detection,
			      u64 bias, bool *fresh)
{
	LOCK_SCOPE(&runtimes->lock);
	struct known_process *process = process_of(runtimes, pid);
	struct attached **slot = process ? &process->attached[home_of(detection->runtime)] : NULL;

	if (!slot)
		return NULL;
	if (*slot && (*slot)->detection == detection && (*slot)->process.bias == bias)
		return hold(*slot);
	attached_release(*slot);

	struct attached *attached = *slot = calloc(1, sizeof *attached);
	if (!attached)
		return NULL;
	attached->detection = detection;
	attached->memory.pid = pid;
	attached->process = (struct runtime_process){pid,
						     bias,
						     detection->layout,
						     &attached->memory,
						     runtimes->frames,
						     runtimes->notes,
						     runtimes};
	*fresh = pthread_mutex_trylock(&attached->lock) == 0;
	return hold(hold(attached));
}

struct attached *runtimes_attach(struct runtimes *runtimes, i32 pid,
				 const struct detection *detection, u64 bias)
{
	const struct runtime *runtime = detection->runtime;
	bool fresh = false;
	struct attached *attached = enter(runtimes, pid, detection, bias, &fresh);

	if (fresh) {
		tell_of_failure(runtimes, runtime,
				runtime->attach(&attached->process, &attached->state));
		pthread_mutex_unlock(&attached->lock);
	}
	return attached;
}

static struct binary *binary_of_map(const struct runtimes *runtimes, const struct mmap_record *map)
{
	struct binary_identity identity = identity_of_map(map, true);

	if (map->kernel || !map->executable || (!map->inode && !map->build_id.size) ||
	    is_generated_code(map->path, map->protection, map->flags))
		return NULL;
	return finder_capture_binary(runtimes->finder, &identity);
}

bool runtimes_notice_map(struct runtimes *runtimes, const struct mmap_record *map)
{
	struct binary *binary = binary_of_map(runtimes, map);
	const struct detection *detection = binary ? runtimes_detect(runtimes, binary) : NULL;
	u64 bias;

	if (!detection ||
	    !find_bias(binary, map->start, map->start + map->size, map->offset, &bias))
		return false;
	attached_release(runtimes_attach(runtimes, map->pid, detection, bias));
	return home_of(detection->runtime) == FRAMES_ON_HEAP;
}

/* A look through all that a process has mapped. */
struct inspection {
	struct runtimes *runtimes;
	i32 pid;
	bool found;
	u64 previous_file; /* a process may map one file many thousand times */

	const char *section; /* if one is looked for, and not runtimes */
	void *copy;
	size_t size;
};

static bool copy_section(const struct inspection *inspection, const struct mmap_record *map)
{
	struct binary *binary = binary_of_map(inspection->runtimes, map);
	struct bytes bytes =
		binary ? binary_own_section(binary, inspection->section).bytes : (struct bytes){0};

	return bytes.data && bytes.size >= inspection->size &&
	       memcpy(inspection->copy, bytes.data, inspection->size);
}

static struct error *inspect_map(void *context, const struct proc_map *map)
{
	struct inspection *inspection = context;
	struct mmap_record record = {
		.pid = inspection->pid,
		.start = map->start,
		.size = map->end - map->start,
		.offset = map->offset,
		.major = map->major,
		.minor = map->minor,
		.inode = map->inode,
		.executable = map->protection & PROT_EXEC,
		.path = map->path,
	};
	u64 file = hash_pair(map->inode, (u64)map->major << 32 | map->minor);

	if (!record.executable || !map->inode || file == inspection->previous_file)
		return NULL;
	inspection->previous_file = file;
	inspection->found |= inspection->section
				     ? copy_section(inspection, &record)
				     : runtimes_notice_map(inspection->runtimes, &record);
	return NULL;
}

bool runtime_section(const struct runtime_process *process, const char *name, void *copy,
		     size_t size)
{
	struct inspection inspection = {process->runtimes, process->pid, .section = name,
					.copy = copy, .size = size};

	if (process->runtimes)
		note_shortage(process->notes,
			      proc_each_map(process->pid, inspect_map, &inspection));
	return inspection.found;
}

bool runtimes_inspect(struct runtimes *runtimes, i32 pid)
{
	struct inspection inspection = {runtimes, pid};

	note_shortage(runtimes->notes, proc_each_map(pid, inspect_map, &inspection));

	LOCK_SCOPE(&runtimes->lock);
	struct known_process *process = process_of(runtimes, pid);
	if (process)
		process->inspected = true;
	return inspection.found;
}

/* False if the process has yet to be inspected. */
static bool look_up(struct runtimes *runtimes, i32 pid, enum frame_home home,
		    struct attached **attached)
{
	LOCK_SCOPE(&runtimes->lock);
	const struct map_entry *entry = u64_map_find(&runtimes->processes, (u32)pid);
	const struct known_process *process = entry ? entry->pointer : NULL;

	*attached = process ? hold(process->attached[home]) : NULL;
	return *attached || (process && process->inspected);
}

struct attached *runtimes_find(struct runtimes *runtimes, i32 pid, enum frame_home home)
{
	struct attached *attached;

	if (!look_up(runtimes, pid, home, &attached)) {
		runtimes_inspect(runtimes, pid);
		look_up(runtimes, pid, home, &attached);
	}
	return attached;
}

bool runtimes_use_heap(struct runtimes *runtimes, i32 pid)
{
	struct attached *attached = runtimes_find(runtimes, pid, FRAMES_ON_HEAP);
	bool found = attached;

	attached_release(attached);
	return found;
}

static struct error *list_tasks_of(struct attached *attached, enum task_choice choice,
				   task_visitor *visit, void *context)
{
	const struct runtime *runtime = attached->detection->runtime;

	if (!runtime->list_tasks || (choice == SAMPLED_TASKS && !runtime->samples_tasks))
		return NULL;

	/* A long list must not hold up the captures of threads that are stopped for them. */
	LOCK_SCOPE(&attached->listing);
	if (!attached->lister) {
		attached->for_listing = attached->process;
		attached->for_listing.memory = &attached->listed_memory;
		attached->listed_memory.pid = attached->process.pid;
		TRY(runtime->attach(&attached->for_listing, &attached->lister));
	}
	remote_forget(&attached->listed_memory);
	return runtime->list_tasks(attached->lister, visit, context);
}

struct error *runtimes_list_tasks(struct runtimes *runtimes, i32 pid, enum task_choice choice,
				  task_visitor *visit, void *context)
{
	struct error *error = NULL;

	for (enum frame_home home = 0; home < FRAME_HOMES && !error; home++) {
		struct attached *attached = runtimes_find(runtimes, pid, home);

		error = attached ? list_tasks_of(attached, choice, visit, context) : NULL;
		attached_release(attached);
	}
	return error;
}

void runtimes_forget(struct runtimes *runtimes, i32 pid)
{
	LOCK_SCOPE(&runtimes->lock);
	struct map_entry *entry = u64_map_find(&runtimes->processes, (u32)pid);

	if (entry)
		remove_process(runtimes, entry);
}

static void sweep_processes(struct runtimes *runtimes, u64 now)
{
	for (size_t i = runtimes->processes.entries.count; i-- > 0;) {
		struct map_entry *entry = &runtimes->processes.entries.items[i];
		struct known_process *process = entry->pointer;

		if (process && !process->gone_at && kill((i32)entry->key, 0) != 0 && errno == ESRCH)
			process->gone_at = now;
		if (!process || (process->gone_at && now - process->gone_at >= LINGER_NS))
			remove_process(runtimes, entry);
	}
	runtimes->swept_at = now;
}

void runtimes_expire(struct runtimes *runtimes, u64 time)
{
	LOCK_SCOPE(&runtimes->lock);
	u64 now = monotonic_ns();

	expire_captures(runtimes, time);
	if (now - runtimes->swept_at >= SWEEP_NS)
		sweep_processes(runtimes, now);
}

bool runtimes_are_prompt(struct runtimes *runtimes)
{
	LOCK_SCOPE(&runtimes->lock);

	vec_for_each (entry, &runtimes->processes.entries) {
		const struct known_process *process = entry->pointer;
		const struct attached *attached =
			process ? process->attached[FRAMES_ON_STACK] : NULL;

		if (attached && !process->gone_at && attached->detection->runtime->prompt)
			return true;
	}
	return false;
}
