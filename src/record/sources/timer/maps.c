#include "record/sources/timer/maps.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"

/*
 * On a mere suspicion, reading may take a hundredth of the time, and some credit can be saved up.
 */
#define SUSPICION_COST 100
#define FREE_READINGS 32 /* while a program loads its libraries */
#define CREDIT_NS (200 * NS_PER_MS)
/* Without one, a thousandth. */
#define ROUTINE_COST 1000
#define ROUTINE_NS (100 * NS_PER_MS)

void process_maps_deinit(struct process_maps *maps)
{
	vec_deinit(&maps->known);
	task_file_close(&maps->statm);
	*maps = (struct process_maps){0};
}

struct error *process_maps_copy(struct process_maps *to, const struct process_maps *from)
{
	vec_for_each (map, &from->known)
		TRY_ALLOC(vec_push(&to->known, *map));
	to->checks = from->checks;
	return NULL;
}

static struct known_map *find(const struct process_maps *maps, u64 address)
{
	size_t low = 0, high = maps->known.count;

	if (!high || address < maps->known.items[0].start || address >= vec_last(&maps->known).end)
		return NULL;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (maps->known.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return maps->known.items[low].start <= address ? &maps->known.items[low] : NULL;
}

/* All pages less those of data and stacks, so that a growing heap does not change it. */
static u64 count_read_only_pages(struct process_maps *maps, i32 pid)
{
	enum {
		ALL = 0,
		DATA = 5
	};
	char pages[128];

	task_file_read(&maps->statm, pid, "statm", pages, sizeof pages);
	return proc_field(pages, "", ALL, 10) - proc_field(pages, "", DATA, 10);
}

bool process_maps_lack(const struct process_maps *maps, u64 instruction)
{
	const struct known_map *map = find(maps, instruction);

	return !maps->read_at || (instruction && !(map && map->executable));
}

static bool can_afford_reading(const struct process_maps *maps)
{
	return maps->paid_until <= monotonic_ns() + CREDIT_NS;
}

bool process_maps_have_changed(struct process_maps *maps, i32 pid)
{
	return !maps->read_at || (can_afford_reading(maps) &&
				  count_read_only_pages(maps, pid) != maps->read_only_pages);
}

bool process_maps_are_old(const struct process_maps *maps)
{
	return monotonic_ns() - maps->read_at > MAX(maps->reading_ns * ROUTINE_COST, ROUTINE_NS) &&
	       can_afford_reading(maps);
}

bool process_maps_are_stale(struct process_maps *maps, i32 pid, u64 instruction)
{
	return process_maps_lack(maps, instruction) || process_maps_have_changed(maps, pid) ||
	       process_maps_are_old(maps);
}

/* A kernel without map_files, or a process that has ended, gives no reason for doubt. */
static bool is_in_place(const struct known_map *map, i32 tid)
{
	char link[96], path[PATH_MAX];
	int folder = snprintf(link, sizeof link, "/proc/%d/map_files/", tid);

	snprintf(link + folder, sizeof link - (size_t)folder, "%" PRIx64 "-%" PRIx64, map->start,
		 map->end);

	ssize_t length = readlink(link, path, sizeof path);
	if (length > 0)
		return hash_bytes(path, (size_t)length, 0) == map->path_hash;
	link[folder] = '\0';
	return errno != ENOENT || access(link, F_OK) != 0;
}

static bool confirm_address(struct process_maps *maps, i32 tid, u64 address)
{
	struct known_map *map = find(maps, address);

	if (!map || !map->replaceable || map->checked == maps->checks)
		return true;
	map->checked = maps->checks;
	return is_in_place(map, tid);
}

bool process_maps_confirm(struct process_maps *maps, const struct sample *sample)
{
	struct words stack = {sample->user_stack.data, sample->user_stack.size / sizeof(u64)};
	bool confirmed;

	maps->checks++;
	confirmed = confirm_address(maps, sample->tid, sample->ip);
	for (u64 i = 0; confirmed && i < sample->callchain.count; i++)
		confirmed = confirm_address(maps, sample->tid, word_at(sample->callchain, i));
	for (u64 i = 0; confirmed && i < stack.count; i++)
		confirmed = confirm_address(maps, sample->tid, word_at(stack, i));
	return confirmed;
}

struct reading {
	struct process_maps *maps;
	struct process_maps before;
	bool data;
	char program[PATH_MAX];
	proc_map_visitor *visit;
	void *context;
};

static bool is_replaceable(const struct reading *reading, const struct proc_map *map)
{
	const char *name = path_base(map->path);

	return (map->protection & PROT_EXEC) && map->inode &&
	       !same_text(map->path, reading->program) && !starts_with(name, "libc.so") &&
	       !starts_with(name, "ld-");
}

static struct error *take_map(void *context, const struct proc_map *map)
{
	struct reading *reading = context;
	struct known_map now = {
		.start = map->start,
		.end = map->end,
		.identity = hash_pair(hash_pair(map->inode, (u64)map->major << 32 | map->minor),
				      hash_pair(map->offset, map->protection)),
		.path_hash = hash_text(map->path),
		.executable = map->protection & PROT_EXEC,
		.replaceable = is_replaceable(reading, map),
	};
	const struct known_map *old = find(&reading->before, map->start);

	if (!now.executable && !(reading->data && (map->protection & PROT_READ)))
		return NULL;
	/* Lines can overlap when another thread changes the maps as they are read. */
	if (reading->maps->known.count && now.start < vec_last(&reading->maps->known).end)
		return NULL;
	TRY_ALLOC(vec_push(&reading->maps->known, now));
	if (old && old->start == now.start && old->end == now.end && old->identity == now.identity)
		return NULL;
	return reading->visit(reading->context, map);
}

struct error *process_maps_read(struct process_maps *maps, i32 pid, bool data,
				proc_map_visitor *visit, void *context)
{
	struct reading reading = {maps, .data = data, .visit = visit, .context = context};
	u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	char link[64];

	snprintf(link, sizeof link, "/proc/%d/exe", pid);
	if (readlink(link, reading.program, sizeof reading.program - 1) < 0)
		reading.program[0] = '\0';
	SWAP(reading.before.known, maps->known);
	maps->read_only_pages = count_read_only_pages(maps, pid);

	struct error *error = proc_each_map(pid, take_map, &reading);
	process_maps_deinit(&reading.before);
	maps->read_at = monotonic_ns();
	maps->reading_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
	if (++maps->readings > FREE_READINGS)
		maps->paid_until =
			MAX(maps->paid_until, maps->read_at) + maps->reading_ns * SUSPICION_COST;
	return error;
}
