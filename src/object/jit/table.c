/*
 * A run of entries is little-endian: a u32 version, then for each entry five u64 (start, size,
 * moved_from, earliest, latest) and its name with a NUL. An entry with neither a start nor a name
 * marks the start of a program.
 */
#include "object/jit/table.h"

#include <endian.h>

#define ENTRIES_VERSION 1
#define CODE_AT_ONCE 8

void jit_start_entries(struct buffer *out)
{
	buffer_add_u32(out, htole32(ENTRIES_VERSION));
}

void jit_add_entry(struct buffer *out, const struct jit_entry *entry)
{
	const u64 numbers[] = {entry->start, entry->size, entry->moved_from,
			       entry->appeared.earliest, entry->appeared.latest};
	const char *name = (const char *)entry->name.data;

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		buffer_add_u64(out, htole64(numbers[i]));
	if (name)
		buffer_add(out, name, strnlen(name, entry->name.size));
	buffer_add_char(out, '\0');
}

void jit_add_program(struct buffer *out, u64 time)
{
	jit_add_entry(out, &(struct jit_entry){.appeared = {time, time}});
}

struct error *jit_open_entries(struct cursor *entries)
{
	entries->swap = BYTE_ORDER == BIG_ENDIAN;
	if (cursor_u32(entries) != ENTRIES_VERSION)
		return error_new("the JIT symbols are damaged, or from a later perch");
	return NULL;
}

bool jit_take_entry(struct cursor *entries, struct jit_entry *entry)
{
	entry->start = cursor_u64(entries);
	entry->size = cursor_u64(entries);
	entry->moved_from = cursor_u64(entries);
	entry->appeared.earliest = cursor_u64(entries);
	entry->appeared.latest = cursor_u64(entries);

	const char *name = cursor_string(entries);
	entry->name = (struct bytes){(const u8 *)name, strlen(name)};
	return !entries->failed;
}

void jit_table_deinit(struct jit_table *table)
{
	vec_deinit(&table->programs);
	vec_deinit(&table->code);
	layers_deinit(&table->layers);
	u64_map_deinit(&table->names_by_start);
	arena_deinit(&table->names);
}

static struct error *add_code(struct jit_table *table, const char *name, u64 start,
			      const struct jit_entry *entry)
{
	struct map_entry *latest = u64_map_put(&table->names_by_start, start);
	struct jit_code code = {name, start, entry->size, entry->appeared, table->code.count};

	TRY_ALLOC(latest && vec_push(&table->code, code));
	latest->pointer = (void *)name;
	table->has_times |= code.appeared.earliest || code.appeared.latest != UINT64_MAX;
	return NULL;
}

static struct error *read_entry(struct jit_table *table, struct cursor *cursor)
{
	struct jit_entry entry;

	if (!jit_take_entry(cursor, &entry))
		return error_new("the JIT symbols end early");

	const char *name = (const char *)entry.name.data;
	if (!entry.start && !*name) {
		struct jit_program program = {entry.appeared.earliest, table->code.count};
		TRY_ALLOC(vec_push(&table->programs, program));
		return NULL;
	}
	if (entry.moved_from) {
		const struct map_entry *old =
			u64_map_find(&table->names_by_start, entry.moved_from);
		name = old ? old->pointer : NULL;
		TRY(add_code(table, NULL, entry.moved_from, &entry));
	} else {
		TRY_ALLOC(name = arena_strdup(&table->names, name));
	}
	return add_code(table, name, entry.start, &entry);
}

struct error *jit_table_add(struct jit_table *table, struct bytes entries)
{
	struct cursor cursor = cursor_over(entries.data, entries.size);

	TRY(jit_open_entries(&cursor));
	while (cursor_left(&cursor))
		TRY(read_entry(table, &cursor));
	return NULL;
}

static int compare_appearances(const void *left, const void *right)
{
	const struct jit_code *a = left, *b = right;

	return COMPARE(a->appeared.earliest, b->appeared.earliest) ?: COMPARE(a->number, b->number);
}

static void sort_code(struct jit_code *code, size_t count)
{
	size_t sorted = 1;

	while (sorted < count && compare_appearances(&code[sorted - 1], &code[sorted]) < 0)
		sorted++;
	if (sorted < count)
		qsort(code, count, sizeof *code, compare_appearances);
}

/* False without memory. */
static bool lay_code(struct jit_table *table)
{
	size_t first = 0;

	vec_for_each (program, &table->programs) {
		sort_code(table->code.items + first, program->first_code - first);
		first = program->first_code;
	}
	sort_code(table->code.items + first, table->code.count - first);
	layers_deinit(&table->layers);
	vec_for_each (code, &table->code)
		if (!layers_add(&table->layers, code->start, code->start + code->size))
			return false;
	return true;
}

/* Positions in the table's code. */
struct code_span {
	size_t first, end;
};

/* What the program that had the pid at that time listed. */
static struct code_span program_at(const struct jit_table *table, u64 time)
{
	struct code_span span = {0, table->code.count};

	for (size_t i = table->programs.count; time != JIT_NO_TIME && i-- > 0;) {
		const struct jit_program *program = &table->programs.items[i];

		if (program->started_at <= time)
			return (struct code_span){program->first_code, span.end};
		span.end = program->first_code;
	}
	return span;
}

/* The end of the code in the span that might have appeared by then. */
static size_t appeared_by(const struct jit_table *table, struct code_span span, u64 time)
{
	while (span.first < span.end) {
		size_t middle = span.first + (span.end - span.first) / 2;

		if (table->code.items[middle].appeared.earliest <= time)
			span.first = middle + 1;
		else
			span.end = middle;
	}
	return span.end;
}

/* Goes back through the span's code at the address, to the last that had certainly appeared. */
static struct symbol agreed_symbol(struct jit_table *table, struct code_span span, u64 address,
				   u64 time)
{
	struct symbol agreed = {0};
	u32 found[CODE_AT_ONCE];

	for (size_t count = CODE_AT_ONCE; count == CODE_AT_ONCE;) {
		count = layers_search(&table->layers,
				      (struct layer_search){address, span.first, span.end, true,
							    found, CODE_AT_ONCE});
		for (size_t i = 0; i < count; i++) {
			const struct jit_code *code = &table->code.items[found[i]];

			if (!code->name || (agreed.name && !same_text(code->name, agreed.name)))
				return (struct symbol){0};
			agreed = (struct symbol){code->name, code->start, code->size};
			if (code->appeared.latest <= time)
				return agreed;
			span.end = found[i];
		}
	}
	return agreed;
}

/*
 * At any time, the address holds the last code that had certainly appeared, or some later code that
 * might have. It has a name only if they all agree. Programs buffer their maps, and Java writes its
 * own only at exit, so before any code might have appeared, the first to appear counts.
 */
struct jit_answer jit_table_at(struct jit_table *table, u64 address, u64 time)
{
	struct code_span span = program_at(table, time);
	u32 oldest[2];

	if (table->layers.laid.count < table->code.count && !lay_code(table))
		return (struct jit_answer){0};

	size_t count = layers_search(&table->layers,
				     (struct layer_search){address, span.first, span.end, false,
							   oldest, ARRAY_SIZE(oldest)});
	if (!count)
		return (struct jit_answer){0};
	if (time != JIT_NO_TIME)
		span.end = appeared_by(table, span,
				       MAX(time, table->code.items[oldest[0]].appeared.earliest));
	return (struct jit_answer){agreed_symbol(table, span, address, time), .covered = true,
				   .varies = count > 1 && table->has_times};
}
