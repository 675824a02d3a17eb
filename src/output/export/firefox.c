/*
 * Version 55 of the format, which the profiler upgrades as it loads. Each thread has tables of its
 * own, stored by column, that refer to one another by row: a sample to a stack, a stack to a frame
 * and to its caller's stack, a frame to a function, a function to a resource, that to a library.
 */
#include "output/export/firefox.h"

#include <stdio.h>

#include "base/saturate.h"
#include "base/table.h"
#include "output/common/call_tree.h"
#include "output/common/code_kind.h"
#include "output/common/timeline.h"
#include "output/common/wording.h"
#include "output/export/firefox_meta.h"
#include "profile/memory.h"

#define NONE UINT32_MAX
#define MOST_COLUMNS 6
#define RESOURCE_LIBRARY "1"

const struct profile_request firefox_request = {
	.detail = DETAIL_LINE, .by_thread = true, .timeline = true};

enum table_name {
	SAMPLES,
	STACKS,
	FRAMES,
	FUNCTIONS,
	RESOURCES,
	SYMBOLS,
	MARKERS,
	TABLES
};

/* Columns with a constant say the same in every row, and come last. */
static const struct table_schema {
	const char *name;
	struct column {
		const char *name, *constant;
	} columns[10];
} schemas[TABLES] = {
	/* clang-format off */
	[SAMPLES] = {"samples", {{"stack"}, {"time"}, {"weight"}, {"threadCPUDelta"}}},
	[STACKS] = {"stackTable", {{"prefix"}, {"frame"}}},
	[FRAMES] = {"frameTable", {{"func"}, {"line"}, {"category"}, {"subcategory"},
		{"address", "-1"}, {"inlineDepth", "0"}, {"nativeSymbol", "null"},
		{"innerWindowID", "0"}, {"column", "null"}}},
	[FUNCTIONS] = {"funcTable", {{"name"}, {"fileName"}, {"resource"}, {"isJS", "false"},
		{"relevantForJS", "false"}, {"lineNumber", "null"}, {"columnNumber", "null"}}},
	[RESOURCES] = {"resourceTable", {{"name"}, {"lib"}, {"host", "null"},
		{"type", RESOURCE_LIBRARY}}},
	[SYMBOLS] = {"nativeSymbols", {{"libIndex"}, {"address"}, {"name"}, {"functionSize"}}},
	[MARKERS] = {"markers", {{"name"}, {"category"}, {"phase"}, {"startTime"}, {"endTime"},
		{"data"}}},
	/* clang-format on */
};

struct table_text {
	struct {
		struct buffer text;
		struct json json; /* the values of an array, without its brackets */
	} columns[MOST_COLUMNS];
	struct u64_map rows; /* from what a row stands for to its number, plus one */
	u32 row_count, column;
};

struct firefox {
	const struct profile *profile;
	struct weight_scale scale;
	double mean_period;
	struct timeline timeline;
	VEC(const struct profile_module *) libraries;
	struct u64_map library_numbers;
	VEC(u32) stack_of_entry; /* in its thread's table, plus one; 0 until it has one */
	struct buffer out;
	struct json json;

	/* Of the thread being written. */
	struct table_text tables[TABLES];
	struct interner strings;
	struct u64_map weighed; /* the entries that add_memory() has met */
};

static void forget_thread(struct firefox *firefox)
{
	for (struct table_text *table = firefox->tables; table < firefox->tables + TABLES;
	     table++) {
		for (size_t i = 0; i < MOST_COLUMNS; i++)
			buffer_deinit(&table->columns[i].text);
		u64_map_deinit(&table->rows);
		*table = (struct table_text){0};
	}
	interner_deinit(&firefox->strings);
}

static void firefox_deinit(struct firefox *firefox)
{
	u64_map_deinit(&firefox->weighed);
	forget_thread(firefox);
	timeline_deinit(&firefox->timeline);
	vec_deinit(&firefox->libraries);
	vec_deinit(&firefox->stack_of_entry);
	u64_map_deinit(&firefox->library_numbers);
	buffer_deinit(&firefox->out);
}

static struct table_text *row_begin(struct firefox *firefox, enum table_name name)
{
	struct table_text *table = &firefox->tables[name];

	table->row_count++;
	table->column = 0;
	return table;
}

/* Finds the row for a key. If there was none, begins it and returns its table to be filled. */
static struct table_text *row_for(struct firefox *firefox, enum table_name name, u64 key, u32 *row)
{
	struct table_text *table = &firefox->tables[name];
	struct map_entry *known = u64_map_put(&table->rows, key);

	firefox->out.failed |= !known;
	*row = known && known->value ? (u32)known->value - 1 : table->row_count;
	if (!known || known->value)
		return NULL;
	known->value = *row + 1;
	return row_begin(firefox, name);
}

static struct json *next_cell(struct table_text *table)
{
	__auto_type column = &table->columns[table->column++];

	column->json.out = &column->text;
	return &column->json;
}

static void add_number(struct table_text *table, u32 number)
{
	if (number == NONE)
		json_null(next_cell(table), NULL);
	else
		json_unsigned(next_cell(table), NULL, number);
}

static void add_duration(struct table_text *table, u64 nanoseconds)
{
	json_fixed(next_cell(table), NULL, nanoseconds, MILLISECOND_DECIMALS);
}

static u32 string_of(struct firefox *firefox, const char *text)
{
	if (!text)
		return NONE;
	u32 number = interner_add(&firefox->strings, text, strlen(text));

	firefox->out.failed |= number == NOT_INTERNED;
	return number;
}

static u32 library_of(struct firefox *firefox, const struct profile_module *module)
{
	struct map_entry *known = u64_map_put(&firefox->library_numbers, module->number);

	if (known && !known->value && vec_push(&firefox->libraries, module))
		known->value = firefox->libraries.count;
	firefox->out.failed |= !known || !known->value;
	return known ? (u32)known->value - 1 : NONE;
}

static u32 resource_of(struct firefox *firefox, const struct profile_module *module)
{
	u32 row;
	struct table_text *table = row_for(firefox, RESOURCES, module->number, &row);

	if (table) {
		add_number(table, string_of(firefox, module->name));
		add_number(table, library_of(firefox, module));
	}
	return row;
}

static u32 function_of(struct firefox *firefox, const struct profile_frame *frame)
{
	const struct profile_function *function = frame->function->original;
	u32 row;
	struct table_text *table = row_for(firefox, FUNCTIONS, (uintptr_t)function, &row);

	if (table) {
		add_number(table, string_of(firefox, function->name));
		add_number(table, string_of(firefox, frame->file));
		if (function->module)
			add_number(table, resource_of(firefox, function->module));
		else
			json_signed(next_cell(table), NULL, -1);
	}
	return row;
}

static u32 frame_of(struct firefox *firefox, const struct profile_frame *frame)
{
	u32 row;
	struct table_text *table = row_for(firefox, FRAMES, (uintptr_t)frame, &row);

	if (table) {
		add_number(table, function_of(firefox, frame));
		add_number(table, frame->line ?: NONE);
		add_number(table, code_kind_of(frame->function));
		add_number(table, frame->function->inlined);
	}
	return row;
}

static u32 extend_stack(struct firefox *firefox, u32 prefix, const struct profile_frame *frame)
{
	u32 row, frame_row = frame_of(firefox, frame);
	struct table_text *table = row_for(firefox, STACKS, (u64)prefix << 32 | frame_row, &row);

	if (table) {
		add_number(table, prefix);
		add_number(table, frame_row);
	}
	return row;
}

static u32 stack_of(struct firefox *firefox, const struct entry *entry)
{
	static const struct profile_function truncated_function = {.name = TRUNCATED_NAME,
								   .original = &truncated_function};
	static const struct profile_frame truncated = {&truncated_function};
	u32 *known = &firefox->stack_of_entry.items[entry - firefox->profile->entries.items];

	if (!*known) {
		u32 stack = entry->cut ? extend_stack(firefox, NONE, &truncated) : NONE;

		for (u32 i = 0; i < entry->depth; i++)
			stack = extend_stack(firefox, stack,
					     &firefox->profile->frames.items[entry->stack[i]]);
		*known = stack + 1;
	}
	return *known - 1;
}

static bool weighs_time(const struct firefox *firefox)
{
	return same_text(firefox->scale.unit, UNIT_NANOSECONDS);
}

/* The profiler knows no other events, so there a sample of the average period counts as one. */
static void add_weight(const struct firefox *firefox, struct table_text *table,
		       const struct timed_sample *timed)
{
	u64 weight = profile_weighs_events(firefox->profile) ? timed->period : timed->duration;

	if (view_weighs_memory(firefox->profile->view))
		json_unsigned(next_cell(table), NULL, timed->period);
	else if (weighs_time(firefox))
		add_duration(table, weight);
	else if (same_text(firefox->scale.unit, UNIT_SAMPLES))
		json_unsigned(next_cell(table), NULL, MAX(weight / firefox->scale.divisor, 1));
	else
		json_real(next_cell(table), NULL, (double)weight / firefox->mean_period, 6);
}

static void add_sample(struct firefox *firefox, const struct timed_sample *timed,
		       const struct entry *entry)
{
	struct table_text *table = row_begin(firefox, SAMPLES);

	add_number(table, stack_of(firefox, entry));
	add_duration(table, timed->time - firefox->timeline.start);
	add_weight(firefox, table, timed);
	json_unsigned(next_cell(table), NULL,
		      entry->activity == ACTIVITY_RUNNING ? timed->duration : 0);
}

/* Returns the cell for its data. */
static struct json *add_marker(struct firefox *firefox, const char *name, u32 category, u64 time,
			       u64 duration)
{
	struct table_text *table = row_begin(firefox, MARKERS);

	add_number(table, string_of(firefox, name));
	add_number(table, category);
	add_number(table, duration != 0); /* an instant, or an interval */
	add_duration(table, time - firefox->timeline.start);
	if (duration)
		add_duration(table, time + duration - firefox->timeline.start);
	else
		add_number(table, NONE);
	return next_cell(table);
}

static void add_wait(struct firefox *firefox, const struct timed_sample *timed,
		     const struct entry *entry)
{
	u32 stack = stack_of(firefox, entry);
	struct json *data = add_marker(firefox, activity_name(entry->activity), CATEGORY_WAIT,
				       timed->time, timed->duration);

	json_object(data, NULL);
	json_text(data, "type", "Wait");
	json_object(data, "cause");
	json_unsigned(data, "stack", stack);
	json_end(data);
	json_end(data);
}

/*
 * What was allocated has its times. What was held has none, so all of an entry's goes to the first
 * of its samples.
 */
static void add_memory(struct firefox *firefox, struct timed_sample timed,
		       const struct entry *entry)
{
	const struct profile *profile = firefox->profile;

	if (profile->weight != USUAL_VALUES + MEMORY_ALLOCATED + MEMORY_BYTES) {
		struct map_entry *seen = u64_map_put(&firefox->weighed, timed.entry);

		firefox->out.failed |= !seen;
		timed.period = seen && !seen->value++ ? profile_weight(profile, entry) : 0;
	}
	if (timed.period)
		add_sample(firefox, &timed, entry);
}

static void fill_tables(struct firefox *firefox, const struct history *thread)
{
	const struct profile *profile = firefox->profile;

	vec_for_each (position, &thread->samples) {
		const struct timed_sample *timed = history_sample(profile, thread, position);
		const struct entry *entry = &profile->entries.items[timed->entry];

		if (profile_weight(profile, entry) && view_weighs_memory(profile->view))
			add_memory(firefox, *timed, entry);
		else if (profile_weight(profile, entry))
			add_sample(firefox, timed, entry);
		if (entry->activity != ACTIVITY_RUNNING)
			add_wait(firefox, timed, entry);
	}
	vec_for_each (position, &thread->marks) {
		const struct mark *mark = &profile->marks.items[*position];
		struct json *data = add_marker(firefox, mark->name, CATEGORY_MARKER, mark->time,
					       mark->duration);

		json_object(data, NULL);
		json_text(data, "type", "Marker");
		json_text(data, "fields", mark->fields);
		json_end(data);
	}
}

static void write_table(struct firefox *firefox, enum table_name name)
{
	const struct table_text *table = &firefox->tables[name];
	struct json *json = &firefox->json;

	json_object(json, schemas[name].name);
	json_unsigned(json, "length", table->row_count);
	if (name == SAMPLES)
		json_text(json, "weightType",
			  view_weighs_memory(firefox->profile->view) ? "bytes"
			  : weighs_time(firefox)		     ? "tracing-ms"
								     : "samples");
	for (size_t i = 0; schemas[name].columns[i].name; i++) {
		const struct column *column = &schemas[name].columns[i];

		json_array(json, column->name);
		if (column->constant) {
			for (u32 row = 0; row < table->row_count; row++)
				buffer_add_text(json_value(json, NULL), column->constant);
		} else {
			const struct buffer *values = &table->columns[i].text;

			buffer_add(json_value(json, NULL), values->data, values->size);
			firefox->out.failed |= values->failed;
		}
		json_end(json);
	}
	json_end(json);
}

static void write_thread(struct firefox *firefox, const struct history *thread)
{
	struct json *json = &firefox->json;
	char pid[16];

	fill_tables(firefox, thread);
	snprintf(pid, sizeof pid, "%d", thread->pid);
	json_object(json, NULL);
	json_text(json, "pid", pid);
	json_signed(json, "tid", thread->tid);
	json_bool(json, "isMainThread", thread->pid == thread->tid);
	json_text(json, "processType", "default");
	json_unsigned(json, "processStartupTime", 0);
	json_null(json, "processShutdownTime");
	json_unsigned(json, "registerTime", 0);
	json_null(json, "unregisterTime");
	json_texts(json, "pausedRanges", TEXTS(NULL));
	json_text(json, "name", thread->name);
	json_text(json, "processName", thread->process);
	for (enum table_name name = 0; name < TABLES; name++)
		write_table(firefox, name);
	json_array(json, "stringArray");
	vec_for_each (string, &firefox->strings.entries)
		json_text(json, NULL, string->text);
	json_end(json);
	json_end(json);
	forget_thread(firefox);
}

/* The first 16 bytes of the build-id, read as a little-endian GUID, and an age of 0. */
static void write_breakpad_id(struct json *json, const struct build_id *id)
{
	static const u8 order[16] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
	char text[2 * sizeof order + 2];

	for (size_t i = 0; i < sizeof order; i++)
		snprintf(text + 2 * i, 4, "%02X0", id->bytes[order[i]]);
	json_text(json, "breakpadId", text);
}

static void write_library(struct json *json, const struct profile_module *module)
{
	char text[BUILD_ID_TEXT_SIZE];

	json_object(json, NULL);
	json_text(json, "arch", "");
	json_text(json, "name", module->name);
	json_text(json, "debugName", module->name);
	json_text(json, "path", module->path);
	json_text(json, "debugPath", module->path);
	json_text(json, "codeId", build_id_format(&module->build_id, text));
	write_breakpad_id(json, &module->build_id);
	json_end(json);
}

/* Of the samples that were taken while their threads ran. */
static double mean_of(const struct profile *profile, enum value value)
{
	u64 samples = 0, sum = 0;

	vec_for_each (entry, &profile->entries) {
		if (entry->activity == ACTIVITY_RUNNING && profile_weight(profile, entry)) {
			samples += entry->values[VALUE_SAMPLES];
			sum += entry->values[value];
		}
	}
	return (double)sum / (double)MAX(samples, 1);
}

struct error *firefox_write(const struct profile *profile, int fd)
{
	AUTO(firefox_deinit)
	struct firefox firefox = {profile, profile_scale(profile), mean_of(profile, VALUE_PERIOD)};
	struct json *json = &firefox.json;

	*json = (struct json){&firefox.out, .line_depth = 2};
	TRY(timeline_init(&firefox.timeline, profile));
	TRY_ALLOC(vec_resize(&firefox.stack_of_entry, profile->entries.count));
	json_object(json, NULL);
	firefox_write_meta(json, profile, saturate_u64(mean_of(profile, VALUE_TIME)));
	json_texts(json, "pages", TEXTS(NULL));
	json_array(json, "threads");
	vec_for_each (thread, &firefox.timeline.threads) {
		write_thread(&firefox, thread);
		TRY(buffer_spill(&firefox.out, fd));
	}
	json_end(json);
	json_array(json, "libs");
	vec_for_each (module, &firefox.libraries)
		write_library(json, *module);
	json_end(json);
	json_finish(json);
	return buffer_flush(&firefox.out, fd);
}
