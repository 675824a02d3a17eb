#include "control/region.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "kernel/proc.h"
#include "kernel/task_status.h"
#include "trace/rendezvous.h"

static struct region *region_create(void)
{
	struct region *region = calloc(1, sizeof *region);

	if (region)
		region->fd = region->file = -1;
	return region;
}

static void forget_rings(struct region *region)
{
	vec_for_each (ring, &region->rings)
		if (ring->reader.mapping)
			munmap((void *)ring->reader.mapping,
			       trace_ring_size(ring->reader.subbuf_size,
					       ring->reader.subbuf_count));
	region->rings.count = 0;
	memset(region->known_slots, 0, sizeof region->known_slots);
	close_pointee(&region->file);
	region->file = -1;
}

void region_destroy(struct region *region)
{
	forget_rings(region);
	if (region->from_file)
		free(region->registry);
	else if (region->registry)
		munmap(region->registry, sizeof *region->registry);
	close_pointee(&region->fd);
	vec_deinit(&region->channels);
	vec_deinit(&region->markers);
	vec_deinit(&region->rings);
	u64_map_deinit(&region->tids);
	arena_deinit(&region->arena);
	free(region);
}

static struct error *read_header(struct region *region)
{
	const struct trace_header *header = &region->registry->header;

	if (LOAD(header->magic, ACQUIRE) != TRACE_MAGIC)
		return error_new("it holds no marker buffers");
	u32 version = LOAD(header->version, RELAXED);
	if (version != TRACE_VERSION)
		return error_hint(
			error_new("its marker buffers have version %u, and this perch reads %d",
				  version, TRACE_VERSION),
			"use the perch that came with the program's libperch-trace");
	memcpy(region->name, header->name, sizeof region->name - 1);
	return region_refresh(region);
}

i64 time_namespace_offset(i32 pid)
{
	char path[64], line[128], *nanoseconds;

	snprintf(path, sizeof path, "/proc/%d/timens_offsets", pid);
	if (!read_line(path, line, sizeof line) || !starts_with(line, "monotonic"))
		return 0;
	u64 seconds = strtoll(line + strlen("monotonic"), &nanoseconds, 10);
	return seconds * NS_PER_SECOND + strtoull(nanoseconds, NULL, 10);
}

/*
 * The link can be made to lead anywhere, so nothing is opened for writing until it proves sealed.
 */
static struct error *open_sealed(const char *path, int *fd)
{
	AUTO_CLOSE int probe = -1;
	struct stat status;
	char again[64];

	TRY(open_regular(path, &probe, NULL));
	int seals = fcntl(probe, F_GET_SEALS);
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(probe, &status) != 0 ||
	    (u64)status.st_size < sizeof(struct trace_registry))
		return error_new("its marker memory is not sealed, or too small");
	snprintf(again, sizeof again, "/proc/self/fd/%d", probe);
	*fd = open(again, O_RDWR | O_CLOEXEC | O_NONBLOCK);
	return *fd < 0 ? error_errno(errno, "cannot open its marker memory") : NULL;
}

struct error *region_open_memory(const char *path, i32 pid, struct region **result)
{
	AUTO_DESTROY(region) struct region *region = region_create();

	*result = NULL;
	TRY_ALLOC(region);
	TRY(open_sealed(path, &region->fd));
	void *mapping = mmap(NULL, sizeof *region->registry, PROT_READ | PROT_WRITE, MAP_SHARED,
			     region->fd, 0);
	if (mapping == MAP_FAILED)
		return error_errno(errno, "cannot map its marker memory");
	region->registry = mapping;
	region->pid = pid;
	region->time_offset = time_namespace_offset(pid);
	if (!LOAD(region->registry->header.magic, ACQUIRE))
		return NULL;
	TRY(read_header(region));
	*result = TAKE(region);
	return NULL;
}

struct error *region_open_file(int fd, struct region **result)
{
	AUTO_DESTROY(region) struct region *region = region_create();
	size_t got;

	TRY_ALLOC(region);
	region->from_file = true;
	TRY_ALLOC(region->registry = calloc(1, sizeof *region->registry));
	if ((region->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_errno(errno, "cannot keep it open");
	TRY(read_full_at(fd, region->registry, sizeof *region->registry, 0, &got));
	region->pid = region->registry->header.pid;
	TRY(read_header(region));
	*result = TAKE(region);
	return NULL;
}

static struct error *refresh_channels(struct region *region)
{
	u32 count = LOAD(region->registry->header.channel_count, ACQUIRE);

	while (region->channels.count < MIN(count, TRACE_MAX_CHANNELS)) {
		const char *given = region->registry->channels[region->channels.count].name;
		const char *name = identifier_from(
			&region->arena, (struct slice){given, strnlen(given, TRACE_NAME_SIZE)});

		TRY_ALLOC(name && vec_push(&region->channels, name));
	}
	return NULL;
}

struct error *region_refresh_markers(struct region *region)
{
	u32 count = LOAD(region->registry->header.marker_count, SEQ_CST);

	while (region->markers.count < MIN(count, TRACE_MAX_MARKERS)) {
		const struct trace_marker *entry =
			&region->registry->markers[region->markers.count];
		u64 offset = LOAD(entry->text_offset, RELAXED),
		    length = LOAD(entry->text_length, RELAXED);

		/* Honest descriptions do not overlap, which bounds the memory that copies take. */
		if (offset + length > TRACE_TEXT_SIZE ||
		    region->text_size + length > TRACE_TEXT_SIZE)
			offset = length = 0;
		region->text_size += length;
		const struct marker *marker = marker_parse(
			&region->arena, (struct slice){region->registry->text + offset, length});
		TRY_ALLOC(marker && vec_push(&region->markers, marker));
	}
	return NULL;
}

/* The number could be that of any file, so the file must show that it is this trace's. */
static bool open_live_file(struct region *region)
{
	AUTO_CLOSE int file = -1;
	struct trace_header header;
	char path[64];

	if (region->file >= 0)
		return true;
	snprintf(path, sizeof path, "/proc/%d/fd/%d", region->pid,
		 LOAD(region->registry->header.file_descriptor, ACQUIRE));
	AUTO_DESTROY(error) struct error *error = open_regular(path, &file, NULL);
	if (error || pread(file, &header, sizeof header, 0) != sizeof header ||
	    header.magic != TRACE_MAGIC || header.trace != region->trace)
		return false;
	region->file = take_fd(&file);
	return true;
}

static bool map_ring(const struct region *region, struct ring_reader *reader)
{
	u64 size = trace_ring_size(reader->subbuf_size, reader->subbuf_count);
	struct stat status;

	if (fstat(region->fd, &status) != 0 || reader->file_offset + size > (u64)status.st_size)
		return false;
	void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, region->fd, reader->file_offset);
	reader->mapping = mapping == MAP_FAILED ? NULL : mapping;
	return reader->mapping;
}

static bool open_ring(struct region *region, u32 index, struct region_ring *ring)
{
	const struct trace_slot *slot = &region->registry->slots[index];
	struct ring_reader *reader = &ring->reader;

	*ring = (struct region_ring){
		.reader = {.file_offset = LOAD(slot->offset, RELAXED),
			   .subbuf_size = LOAD(slot->subbuf_size, RELAXED),
			   .subbuf_count = LOAD(slot->subbuf_count, RELAXED)},
		.slot = index,
		.channel = LOAD(slot->channel, RELAXED),
	};
	if (!trace_subbuf_size_valid(reader->subbuf_size) ||
	    !trace_subbuf_count_valid(reader->subbuf_count) ||
	    reader->file_offset > INT64_MAX / 2 || ring->channel >= region->channels.count)
		return false;
	if (!LOAD(slot->in_file, RELAXED))
		return !region->from_file && map_ring(region, reader);
	if (!region->from_file && !open_live_file(region))
		return false;
	reader->fd = region->from_file ? region->fd : region->file;
	return true;
}

static struct error *refresh_rings(struct region *region)
{
	const struct trace_registry *registry = region->registry;
	u32 trace = region_state(region) == TRACE_NONE ? 0 : LOAD(registry->header.trace, ACQUIRE);
	u32 count = LOAD(registry->header.ring_count, ACQUIRE);

	if (trace != region->trace) {
		forget_rings(region);
		region->trace = trace;
		region->unreadable_rings = 0;
	}
	for (u32 i = 0; trace && i < MIN(count, TRACE_MAX_RINGS); i++) {
		if (region->known_slots[i / 8] >> i % 8 & 1 ||
		    LOAD(registry->slots[i].trace, ACQUIRE) != trace)
			continue;
		TRY(refresh_channels(region));
		TRY_ALLOC(vec_reserve(&region->rings, 1));
		region->known_slots[i / 8] |= 1 << i % 8;
		if (open_ring(region, i, &region->rings.items[region->rings.count]))
			region->rings.count++;
		else
			region->unreadable_rings++;
	}
	return NULL;
}

struct error *region_refresh(struct region *region)
{
	TRY(refresh_rings(region));
	TRY(region_refresh_markers(region));
	return refresh_channels(region);
}

bool region_look(struct region *region, struct region_ring *ring, struct ring_view *view)
{
	if (ring_reader_look(&ring->reader, view))
		return true;
	region->unreadable_rings += !ring->damaged;
	ring->damaged = true;
	return false;
}

bool region_alive(const struct region *region)
{
	return trace_lock_held(region->fd, TRACE_LOCK_PROGRAM);
}

bool region_recorded(const struct region *region)
{
	return trace_lock_held(region->fd, TRACE_LOCK_RECORDER);
}

enum trace_state region_state(const struct region *region)
{
	u32 state = LOAD(region->registry->header.state, ACQUIRE);

	return state <= TRACE_STOPPED ? state : TRACE_NONE;
}

const char *trace_state_name(enum trace_state state)
{
	static const char *const names[] = {"none", "created", "allocated", "running", "stopped"};

	return names[state];
}

bool region_marker_enabled(const struct region *region, const struct marker *marker)
{
	return rules_enable(trace_rules(region->registry), marker->given_name);
}

u64 region_unplaced(const struct region *region)
{
	u64 sum = 0;

	for (size_t i = 0; region->trace && i < region->markers.count; i++)
		sum += LOAD(region->registry->markers[i].unplaced, RELAXED);
	return sum;
}

static void learn_tids(struct region *region)
{
	AUTO_VEC number_list tids = {0};

	error_destroy(proc_list_threads(region->pid, &tids));
	vec_for_each (tid, &tids) {
		struct map_entry *entry = u64_map_put(&region->tids, thread_own_id(*tid));

		if (entry)
			entry->value = *tid;
	}
}

i32 region_translate_tid(struct region *region, u32 tid)
{
	if (LOAD(region->registry->header.pid, RELAXED) == region->pid)
		return tid;
	if (!u64_map_find(&region->tids, tid))
		learn_tids(region);

	const struct map_entry *entry = u64_map_put(&region->tids, tid);
	return entry && entry->value ? (i32)entry->value : region->pid;
}

void region_warn(const struct region *region, const struct notes *notes)
{
	const struct trace_header *header = &region->registry->header;
	u32 refused = LOAD(header->refused_markers, RELAXED);
	i32 file_error = LOAD(header->file_error, RELAXED);

	if (refused)
		note_warning(notes,
			     "process %d: %u markers cannot be enabled: a process has room for %d, "
			     "in %d channels",
			     region->pid, refused, TRACE_MAX_MARKERS, TRACE_MAX_CHANNELS);
	if (file_error && region->trace)
		note_warning(notes,
			     "process %d could not use its buffer path (%s): some events are only "
			     "in memory, where a crash loses them",
			     region->pid, strerror(file_error));
	if (region->unreadable_rings)
		note_warning(notes,
			     "process %d: %u rings cannot be read, so their events are left out",
			     region->pid, region->unreadable_rings);
}
