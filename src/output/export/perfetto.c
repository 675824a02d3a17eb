#include "output/export/perfetto.h"

#include "base/table.h"
#include "output/common/call_tree.h"
#include "output/common/timeline.h"
#include "output/common/wording.h"
#include "output/encode/protobuf.h"
#include "profile/critical.h"
#include "profile/memory.h"

/* The fields of each message. */
enum {
	TRACE_PACKET = 1,

	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_INTERNED_DATA = 12,
	PACKET_SEQUENCE_FLAGS = 13,
	PACKET_DEFAULTS = 59,
	PACKET_TRACK_DESCRIPTOR = 60,
	PACKET_PERF_SAMPLE = 66,

	DEFAULTS_PERF_SAMPLE = 12,
	SAMPLE_DEFAULTS_TIMEBASE = 1,
	TIMEBASE_NAME = 10,

	TRACK_UUID = 1,
	TRACK_NAME = 2,
	TRACK_PROCESS = 3,
	TRACK_THREAD = 4,
	TRACK_PARENT_UUID = 5,

	PROCESS_PID = 1,
	PROCESS_NAME = 6,

	THREAD_PID = 1,
	THREAD_TID = 2,
	THREAD_NAME = 5,

	EVENT_ANNOTATIONS = 4,
	EVENT_TYPE = 9,
	EVENT_TRACK_UUID = 11,
	EVENT_NAME = 23,

	ANNOTATION_STRING_VALUE = 6,
	ANNOTATION_NAME = 10,

	INTERNED_FUNCTION_NAMES = 5,
	INTERNED_FRAMES = 6,
	INTERNED_CALLSTACKS = 7,
	INTERNED_BUILD_IDS = 16,
	INTERNED_MAPPING_PATHS = 17,
	INTERNED_MAPPINGS = 19,

	IID = 1, /* of every interned message */
	STRING_STR = 2,
	MAPPING_BUILD_ID = 2,
	MAPPING_PATH_STRING_IDS = 7,
	FRAME_FUNCTION_NAME_ID = 2,
	FRAME_MAPPING_ID = 3,
	FRAME_REL_PC = 4,
	CALLSTACK_FRAME_IDS = 2,

	SAMPLE_CPU = 1,
	SAMPLE_PID = 2,
	SAMPLE_TID = 3,
	SAMPLE_CALLSTACK_IID = 4,
	SAMPLE_CPU_MODE = 5,
	SAMPLE_TIMEBASE_COUNT = 6,
};

enum sequence_flag {
	STATE_CLEARED = 1,
	NEEDS_STATE = 2,
};

enum event_type {
	SLICE_BEGIN = 1,
	SLICE_END = 2,
	INSTANT = 3,
};

enum cpu_mode {
	MODE_KERNEL = 1,
	MODE_USER = 2,
};

#define SEQUENCE_ID 1

const struct profile_request perfetto_request = {
	.by_thread = true, .by_cpu = true, .timeline = true};

struct trace {
	const struct profile *profile;
	struct timeline timeline;
	struct u64_map modules; /* those that have been described */
	struct u64_map counts;	/* of the event so far, by CPU plus one */
	struct buffer out;
	int fd;
	u64 last_track;
};

static void trace_deinit(struct trace *trace)
{
	timeline_deinit(&trace->timeline);
	u64_map_deinit(&trace->modules);
	u64_map_deinit(&trace->counts);
	buffer_deinit(&trace->out);
}

/* A packet with one message in it, which is what gets added until packet_end(). */
struct packet {
	size_t whole, message;
};

static struct packet packet_begin(struct trace *trace, u32 field, u64 time)
{
	struct packet packet = {proto_begin(&trace->out, TRACE_PACKET)};

	if (field == PACKET_TRACK_EVENT || field == PACKET_PERF_SAMPLE)
		proto_number(&trace->out, PACKET_TIMESTAMP, time);
	proto_number(&trace->out, PACKET_SEQUENCE_ID, SEQUENCE_ID);
	proto_number(&trace->out, PACKET_SEQUENCE_FLAGS, NEEDS_STATE);
	packet.message = proto_begin(&trace->out, field);
	return packet;
}

static struct error *packet_end(struct trace *trace, struct packet packet)
{
	proto_end(&trace->out, packet.message);
	proto_end(&trace->out, packet.whole);
	return buffer_spill(&trace->out, trace->fd);
}

/* Perfetto takes samples whose event has no name for those of cpu-clock. */
static void name_event(struct buffer *out, const struct profile_event *event)
{
	size_t defaults = proto_begin(out, PACKET_DEFAULTS);
	size_t sampling = proto_begin(out, DEFAULTS_PERF_SAMPLE);
	size_t timebase = proto_begin(out, SAMPLE_DEFAULTS_TIMEBASE);

	proto_text(out, TIMEBASE_NAME, event->name);
	proto_end(out, timebase);
	proto_end(out, sampling);
	proto_end(out, defaults);
}

static void start_sequence(struct trace *trace)
{
	size_t packet = proto_begin(&trace->out, TRACE_PACKET);

	proto_number(&trace->out, PACKET_SEQUENCE_ID, SEQUENCE_ID);
	proto_number(&trace->out, PACKET_SEQUENCE_FLAGS, STATE_CLEARED);
	if (profile_chosen_event(trace->profile))
		name_event(&trace->out, profile_chosen_event(trace->profile));
	proto_end(&trace->out, packet);
}

/* The new track is then `last_track`. */
static struct packet track_begin(struct trace *trace)
{
	struct packet packet = packet_begin(trace, PACKET_TRACK_DESCRIPTOR, 0);

	proto_number(&trace->out, TRACK_UUID, ++trace->last_track);
	return packet;
}

static struct error *add_process_track(struct trace *trace, const struct history *thread)
{
	struct packet packet = track_begin(trace);
	size_t process = proto_begin(&trace->out, TRACK_PROCESS);

	proto_number(&trace->out, PROCESS_PID, (u64)thread->pid);
	proto_text(&trace->out, PROCESS_NAME, thread->process);
	proto_end(&trace->out, process);
	return packet_end(trace, packet);
}

static struct error *add_thread_track(struct trace *trace, const struct history *thread)
{
	struct packet packet = track_begin(trace);
	size_t begun = proto_begin(&trace->out, TRACK_THREAD);

	proto_number(&trace->out, THREAD_PID, (u64)thread->pid);
	proto_number(&trace->out, THREAD_TID, (u64)thread->tid);
	proto_text(&trace->out, THREAD_NAME, thread->name);
	proto_end(&trace->out, begun);
	return packet_end(trace, packet);
}

static struct error *add_child_track(struct trace *trace, u64 parent, const char *name)
{
	struct packet packet = track_begin(trace);

	proto_number(&trace->out, TRACK_PARENT_UUID, parent);
	proto_text(&trace->out, TRACK_NAME, name);
	return packet_end(trace, packet);
}

struct slice {
	u64 track, start, end;
	const char *name;
	const char *key, *value; /* an annotation, unless the value is NULL or empty */
};

static struct error *add_event(struct trace *trace, enum event_type type, const struct slice *slice)
{
	struct packet packet = packet_begin(trace, PACKET_TRACK_EVENT,
					    type == SLICE_END ? slice->end : slice->start);

	proto_number(&trace->out, EVENT_TYPE, type);
	proto_number(&trace->out, EVENT_TRACK_UUID, slice->track);
	if (type != SLICE_END)
		proto_text(&trace->out, EVENT_NAME, slice->name);
	if (type != SLICE_END && slice->value && *slice->value) {
		size_t annotation = proto_begin(&trace->out, EVENT_ANNOTATIONS);

		proto_text(&trace->out, ANNOTATION_NAME, slice->key);
		proto_text(&trace->out, ANNOTATION_STRING_VALUE, slice->value);
		proto_end(&trace->out, annotation);
	}
	return packet_end(trace, packet);
}

static struct error *add_slice(struct trace *trace, const struct slice *slice)
{
	if (slice->start >= slice->end)
		return NULL;
	TRY(add_event(trace, SLICE_BEGIN, slice));
	return add_event(trace, SLICE_END, slice);
}

static const char *innermost_user_function(const struct profile *profile, const struct entry *entry)
{
	for (u32 i = entry->depth; i-- > 0;) {
		const struct profile_function *function =
			profile->frames.items[entry->stack[i]].function;

		if (function->kind != FRAME_KERNEL)
			return function->name;
	}
	return NULL;
}

/*
 * A thread runs from the end of one wait to the start of the next. Where no waits were recorded,
 * it runs for as long as its samples follow one another.
 */
static struct error *add_states(struct trace *trace, const struct history *thread, u64 track)
{
	const struct profile *profile = trace->profile;
	struct slice run = {track, .name = activity_name(ACTIVITY_RUNNING)};

	vec_for_each (position, &thread->samples) {
		const struct timed_sample *timed = history_sample(profile, thread, position);
		const struct entry *entry = &profile->entries.items[timed->entry];

		if (entry->activity == ACTIVITY_CRITICAL)
			continue;
		if (activity_waits(entry->activity)) {
			struct slice wait = {track,
					     MAX(timed->time, run.end),
					     timed->time + timed->duration,
					     activity_name(entry->activity),
					     "in",
					     innermost_user_function(profile, entry)};

			run.end = run.end ? wait.start : 0;
			TRY(add_slice(trace, &run));
			TRY(add_slice(trace, &wait));
			run.start = run.end = MAX(wait.start, wait.end);
		} else if (profile->events.items[entry->event].chosen) {
			u64 start = timed->time - MIN(timed->duration, timed->time);
			bool follows =
				trace->timeline.has_waits || start <= run.end + timed->duration / 2;

			if (!run.end || !follows) {
				TRY(add_slice(trace, &run));
				run.start = start;
			}
			run.end = MAX(run.end, timed->time);
		}
	}
	return add_slice(trace, &run);
}

/* A track with a slice for each unbroken time that the thread held up the run for one cause. */
static struct error *add_critical_path(struct trace *trace, const struct history *thread, u64 track)
{
	const struct profile *profile = trace->profile;
	struct slice slice = {.key = LABEL_EVIDENCE};

	vec_for_each (position, &thread->samples) {
		const struct timed_sample *timed = history_sample(profile, thread, position);
		const struct entry *entry = &profile->entries.items[timed->entry];

		if (entry->activity != ACTIVITY_CRITICAL)
			continue;
		if (!slice.track) {
			TRY(add_child_track(trace, track, activity_name(ACTIVITY_CRITICAL)));
			slice.track = trace->last_track;
		}
		if (timed->time > slice.end || entry_cause(profile, entry) != slice.name) {
			TRY(add_slice(trace, &slice));
			slice.start = MAX(timed->time, slice.end);
			slice.name = entry_cause(profile, entry);
			slice.value = entry_label_text(profile, entry, LABEL_EVIDENCE);
		}
		slice.end = MAX(slice.end, timed->time + timed->duration);
	}
	return add_slice(trace, &slice);
}

static int compare_slices(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end) ?: strcmp(a->name, b->name);
}

/* Slices on a track must nest. A span that outlasts the one around it gets a track of its own. */
static struct error *add_marks(struct trace *trace, const struct history *thread, u64 track)
{
	AUTO_VEC VEC(struct slice) slices = {0};
	AUTO_VEC VEC(struct slice) open = {0};

	vec_for_each (position, &thread->marks) {
		const struct mark *mark = &trace->profile->marks.items[*position];
		TRY_ALLOC(vec_push(&slices,
				   (struct slice){track, mark->time, mark->time + mark->duration,
						  mark->name, "fields", mark->fields}));
	}
	vec_sort(&slices, compare_slices);
	vec_for_each (slice, &slices) {
		while (open.count && vec_last(&open).end <= slice->start)
			TRY(add_event(trace, SLICE_END, &open.items[--open.count]));
		if (slice->start == slice->end) {
			TRY(add_event(trace, INSTANT, slice));
		} else if (open.count && vec_last(&open).end < slice->end) {
			TRY(add_child_track(trace, track, "Overlapping spans"));
			slice->track = trace->last_track;
			TRY(add_slice(trace, slice));
		} else {
			TRY(add_event(trace, SLICE_BEGIN, slice));
			TRY_ALLOC(vec_push(&open, *slice));
		}
	}
	while (open.count)
		TRY(add_event(trace, SLICE_END, &open.items[--open.count]));
	return NULL;
}

static struct error *add_threads(struct trace *trace)
{
	vec_for_each (thread, &trace->timeline.threads) {
		if (thread == trace->timeline.threads.items || thread->pid != thread[-1].pid)
			TRY(add_process_track(trace, thread));
		TRY(add_thread_track(trace, thread));

		u64 track = trace->last_track;
		TRY(add_child_track(trace, track, "State"));
		TRY(add_states(trace, thread, trace->last_track));
		TRY(add_critical_path(trace, thread, track));
		TRY(add_marks(trace, thread, track));
	}
	return NULL;
}

static size_t interned_begin(struct buffer *out, u32 field, u64 iid)
{
	size_t begun = proto_begin(out, field);

	proto_number(out, IID, iid);
	return begun;
}

static void intern_string(struct buffer *out, u32 field, u64 iid, const char *text)
{
	size_t begun = interned_begin(out, field, iid);

	proto_text(out, STRING_STR, text);
	proto_end(out, begun);
}

/* Every frame needs a mapping, so those without a module share one. */
static void intern_module(struct buffer *out, u64 iid, const struct profile_module *module)
{
	const struct build_id *id = module ? &module->build_id : &(struct build_id){0};
	const char *path = module ? module->path : "[unknown]";
	size_t begun = interned_begin(out, INTERNED_BUILD_IDS, iid);

	proto_bytes(out, STRING_STR, id->bytes, id->size);
	proto_end(out, begun);
	intern_string(out, INTERNED_MAPPING_PATHS, iid, path + (*path == '/'));

	begun = interned_begin(out, INTERNED_MAPPINGS, iid);
	proto_number(out, MAPPING_BUILD_ID, iid);
	proto_number(out, MAPPING_PATH_STRING_IDS, iid);
	proto_end(out, begun);
}

static struct error *intern_frame(struct trace *trace, u64 iid,
				  const struct profile_function *function)
{
	struct buffer *out = &trace->out;
	struct packet packet = packet_begin(trace, PACKET_INTERNED_DATA, 0);
	u64 mapping = function->module ? function->module->number + 2 : 1;

	if (!u64_map_find(&trace->modules, mapping)) {
		TRY_ALLOC(u64_map_put(&trace->modules, mapping));
		intern_module(out, mapping, function->module);
	}
	intern_string(out, INTERNED_FUNCTION_NAMES, iid, function->name);

	size_t frame = interned_begin(out, INTERNED_FRAMES, iid);
	proto_number(out, FRAME_FUNCTION_NAME_ID, iid);
	proto_number(out, FRAME_MAPPING_ID, mapping);
	proto_number(out, FRAME_REL_PC, function->start);
	proto_end(out, frame);
	return packet_end(trace, packet);
}

static bool is_sampled(const struct profile *profile, const struct entry *entry)
{
	return entry->activity == ACTIVITY_RUNNING && profile->events.items[entry->event].chosen;
}

/* The id of a frame or a stack is one more than its position. "[truncated]" follows the frames. */
static struct error *intern_stacks(struct trace *trace)
{
	const struct profile *profile = trace->profile;
	u64 truncated = profile->frames.count + 1;

	for (size_t i = 0; i < profile->frames.count; i++)
		TRY(intern_frame(trace, i + 1, profile->frames.items[i].function));
	TRY(intern_frame(trace, truncated, &(struct profile_function){.name = TRUNCATED_NAME}));

	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct entry *entry = &profile->entries.items[i];

		if (!is_sampled(profile, entry))
			continue;
		struct packet packet = packet_begin(trace, PACKET_INTERNED_DATA, 0);
		size_t stack = interned_begin(&trace->out, INTERNED_CALLSTACKS, i + 1);

		if (entry->cut)
			proto_number(&trace->out, CALLSTACK_FRAME_IDS, truncated);
		for (u32 level = 0; level < entry->depth; level++)
			proto_number(&trace->out, CALLSTACK_FRAME_IDS, entry->stack[level] + 1);
		proto_end(&trace->out, stack);
		TRY(packet_end(trace, packet));
	}
	return NULL;
}

static struct error *add_sample(struct trace *trace, const struct timed_sample *timed)
{
	const struct profile *profile = trace->profile;
	const struct entry *entry = &profile->entries.items[timed->entry];
	const struct profile_thread *thread = &profile->threads.items[entry->thread];
	const struct profile_frame *leaf = &profile->frames.items[entry->stack[entry->depth - 1]];
	u32 cpu = (u32)entry_label_number(profile, entry, LABEL_CPU, 0);
	struct map_entry *count = u64_map_put(&trace->counts, (u64)cpu + 1);

	TRY_ALLOC(count);
	count->value += timed->period;

	struct packet packet = packet_begin(trace, PACKET_PERF_SAMPLE, timed->time);
	proto_number(&trace->out, SAMPLE_CPU, cpu);
	proto_number(&trace->out, SAMPLE_TIMEBASE_COUNT, count->value);
	proto_number(&trace->out, SAMPLE_PID, (u32)thread->pid);
	proto_number(&trace->out, SAMPLE_TID, (u32)thread->tid);
	proto_number(&trace->out, SAMPLE_CALLSTACK_IID, timed->entry + 1);
	proto_number(&trace->out, SAMPLE_CPU_MODE,
		     leaf->function->kind == FRAME_KERNEL ? MODE_KERNEL : MODE_USER);
	return packet_end(trace, packet);
}

struct error *perfetto_write(const struct profile *profile, int fd)
{
	AUTO(trace_deinit) struct trace trace = {profile, .fd = fd};

	if (view_weighs_memory(profile->view))
		return error_hint(
			error_new("Perfetto's samples have no weights, so it cannot show memory"),
			"choose --format pprof, firefox or folded");
	TRY(timeline_init(&trace.timeline, profile));
	start_sequence(&trace);
	TRY(add_threads(&trace));
	TRY(intern_stacks(&trace));
	for (size_t i = 0; i < profile->timed.count; i++) {
		const struct timed_sample *timed = timed_at(profile, i);

		if (is_sampled(profile, &profile->entries.items[timed->entry]))
			TRY(add_sample(&trace, timed));
	}
	return buffer_flush(&trace.out, fd);
}
