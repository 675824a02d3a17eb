#include "tracepoint/tracing.h"

#include <ctype.h>

#include "base/cursor.h"
#include "tracepoint/stored_form.h"

/* No sample is this long, so a field that lies further out is damage. */
#define FIELD_REACH 65536

typedef VEC(struct field) field_list;

void tracing_deinit(struct tracing *tracing)
{
	vec_deinit(&tracing->tracepoints);
	u64_map_deinit(&tracing->by_id);
	arena_deinit(&tracing->arena);
	*tracing = (struct tracing){0};
}

static char *trim(char *text)
{
	text += strspn(text, " \t");
	for (size_t length = strlen(text); length && isspace((u8)text[length - 1]);)
		text[--length] = '\0';
	return text;
}

/* Cuts `prefix` off `*text`, if it starts with that. */
static bool take_prefix(char **text, const char *prefix)
{
	if (!starts_with(*text, prefix))
		return false;
	*text = trim(*text + strlen(prefix));
	return true;
}

static bool number_after(const char *text, const char *label, u32 *number)
{
	const char *found = strstr(text, label);
	unsigned long value = found ? strtoul(found + strlen(label), NULL, 10) : FIELD_REACH;

	*number = (u32)value;
	return value < FIELD_REACH;
}

/* Takes apart "char comm[16]" or "__data_loc char[] path". False without memory. */
static bool parse_declaration(struct arena *arena, char *declaration, struct field *field)
{
	if (take_prefix(&declaration, "__data_loc "))
		field->place = FIELD_DYNAMIC;
	else if (take_prefix(&declaration, "__rel_loc "))
		field->place = FIELD_RELATIVE;

	char *bracket = strchr(declaration, '[');
	if (bracket && field->place == FIELD_SCALAR) {
		unsigned long count = strtoul(bracket + 1, NULL, 10);
		field->count = count && count <= field->size ? (u32)count : field->size;
		field->place = FIELD_ARRAY;
		if (ends_with(declaration, "]"))
			*bracket = '\0';
	}
	char *name = declaration + strlen(declaration);
	while (name > declaration && (isalnum((u8)name[-1]) || name[-1] == '_'))
		name--;
	char *type = arena_text(arena, declaration,
				MIN((size_t)(name - declaration), strcspn(declaration, "[")));
	if (!type)
		return false;
	field->name = name;
	field->type = type = trim(type);
	take_prefix(&type, "const ");
	field->is_text = field->place != FIELD_SCALAR && same_text(type, "char");
	field->is_float = field->place == FIELD_SCALAR &&
			  (same_text(type, "double") || same_text(type, "float"));
	return true;
}

/* `line` is "DECLARATION; offset:8; size:4; signed:1;". */
static struct error *parse_field(struct tracing *tracing, char *line, field_list *fields)
{
	struct field field = {.swap = tracing->big_endian != HOST_IS_BIG_ENDIAN};
	char *declaration = strsep(&line, ";");
	u32 is_signed;

	if (!line || !number_after(line, "offset:", &field.offset) ||
	    !number_after(line, "size:", &field.size))
		return error_new("the field \"%.80s\" has no valid offset and size", declaration);
	field.is_signed = number_after(line, "signed:", &is_signed) && is_signed;
	TRY_ALLOC(parse_declaration(&tracing->arena, trim(declaration), &field));
	if (fields->count || !starts_with(field.name, "common_"))
		TRY_ALLOC(vec_push(fields, field));
	return NULL;
}

static struct error *parse_format(struct tracing *tracing, const char *system, struct cursor text)
{
	struct tracepoint tracepoint = {.system = system, .name = "", .print_format = ""};
	AUTO_VEC field_list fields = {0};
	char *rest = arena_text(&tracing->arena, (const char *)text.at, cursor_left(&text));

	TRY_ALLOC(rest && (tracepoint.text = arena_strdup(&tracing->arena, rest)));
	while (rest && !take_prefix(&rest, "print fmt:")) {
		char *line = trim(strsep(&rest, "\n"));
		if (take_prefix(&line, "name:"))
			tracepoint.name = line;
		else if (take_prefix(&line, "ID:"))
			tracepoint.id = strtoull(line, NULL, 10);
		else if (take_prefix(&line, "field:"))
			TRY(error_wrap(parse_field(tracing, line, &fields), "%.80s:%.80s", system,
				       tracepoint.name));
	}
	if (rest)
		tracepoint.print_format = rest;
	tracepoint.field_count = fields.count;
	/* With no fields it is still an array, whose end can be computed. */
	TRY_ALLOC(tracepoint.fields = arena_copy(&tracing->arena, fields.items,
						 fields.count * sizeof *fields.items));

	struct map_entry *entry = u64_map_put(&tracing->by_id, tracepoint.id);
	TRY_ALLOC(entry && vec_push(&tracing->tracepoints, tracepoint));
	entry->value = tracing->tracepoints.count;
	return NULL;
}

static struct error *parse_system(struct tracing *tracing, const char *name, struct cursor *cursor)
{
	const char *system = arena_strdup(&tracing->arena, name);

	TRY_ALLOC(system);
	for (u32 left = cursor_u32(cursor); left && !cursor->failed; left--) {
		struct cursor text = cursor_split(cursor, cursor_u64(cursor));
		if (cursor_left(&text))
			TRY(parse_format(tracing, system, text));
	}
	return NULL;
}

static struct error *parse_preamble(struct tracing *tracing, struct cursor *cursor)
{
	const u8 *magic = cursor_take(cursor, strlen(TRACING_MAGIC));

	if (!magic || memcmp(magic, TRACING_MAGIC, strlen(TRACING_MAGIC)) != 0)
		return error_new("it does not start with its magic bytes");
	cursor_string(cursor); /* the version; later ones only append */
	tracing->big_endian = cursor_u8(cursor);
	tracing->long_size = cursor_u8(cursor) == 4 ? 4 : 8;
	cursor->swap = tracing->big_endian != HOST_IS_BIG_ENDIAN;
	tracing->page_size = cursor_u32(cursor);
	for (int header = 0; header < 2; header++) {
		cursor_string(cursor);
		cursor_take(cursor, cursor_u64(cursor));
	}
	return NULL;
}

struct error *tracing_parse(struct bytes data, struct tracing *tracing)
{
	struct cursor cursor = cursor_over(data.data, data.size);

	TRY(parse_preamble(tracing, &cursor));
	TRY(parse_system(tracing, "ftrace", &cursor));
	for (u32 left = cursor_u32(&cursor); left && !cursor.failed; left--)
		TRY(parse_system(tracing, cursor_string(&cursor), &cursor));
	cursor_take(&cursor, cursor_u32(&cursor)); /* kernel symbols */

	struct cursor strings = cursor_split(&cursor, cursor_u32(&cursor));
	if (cursor.failed)
		return error_new("it ends early");
	tracing->kernel_strings =
		arena_text(&tracing->arena, (const char *)strings.at, cursor_left(&strings));
	TRY_ALLOC(tracing->kernel_strings);
	return NULL;
}

struct error *tracing_load(const struct recording *recording, struct tracing *tracing)
{
	struct bytes data = recording->features[FEATURE_TRACING_DATA];

	return data.size ? error_wrap(tracing_parse(data, tracing), "tracing data") : NULL;
}

const struct tracepoint *tracing_find(const struct tracing *tracing, u64 id)
{
	const struct map_entry *entry = u64_map_find(&tracing->by_id, id);

	return entry && entry->value ? &tracing->tracepoints.items[entry->value - 1] : NULL;
}

const struct tracepoint *tracing_for_event(const struct tracing *tracing, const struct event *event)
{
	return event->attr.type == PERF_TYPE_TRACEPOINT ? tracing_find(tracing, event->attr.config)
							: NULL;
}

const struct field *tracepoint_field(const struct tracepoint *tracepoint, const char *name)
{
	for (size_t i = 0; tracepoint && i < tracepoint->field_count; i++)
		if (same_text(tracepoint->fields[i].name, name))
			return &tracepoint->fields[i];
	return NULL;
}

bool tracepoint_is(const struct tracepoint *tracepoint, const char *system, const char *name)
{
	return tracepoint && same_text(tracepoint->system, system) &&
	       same_text(tracepoint->name, name);
}

u64 field_item(const struct field *field, struct bytes raw, u32 item_size, u32 index)
{
	if (!field || ((u64)index + 1) * item_size > field->size)
		return 0;
	struct field item = *field;
	item.offset += index * item_size;
	item.size = item_size;
	return field_number(&item, raw);
}

double field_float(const struct field *field, struct bytes raw)
{
	union {
		u64 bits;
		double value;
	} wide = {field_number(field, raw)};
	union {
		u32 bits;
		float value;
	} narrow = {(u32)wide.bits};

	return field && field->size == sizeof(float) ? narrow.value : wide.value;
}

struct bytes field_bytes(const struct field *field, struct bytes raw)
{
	static const struct bytes nothing = {(const u8 *)"", 0};

	if (!field)
		return nothing;
	size_t offset = field->offset, size = field->size;
	if (field->place == FIELD_DYNAMIC || field->place == FIELD_RELATIVE) {
		u32 location = (u32)field_number(field, raw);
		offset = (location & 0xffff) + (field->place == FIELD_RELATIVE ? offset + size : 0);
		size = location >> 16;
	} else if (!size) {
		size = raw.size;
	}
	if (offset >= raw.size)
		return nothing;
	return (struct bytes){raw.data + offset, MIN(size, raw.size - offset)};
}

struct bytes field_text(const struct field *field, struct bytes raw)
{
	struct bytes text = field_bytes(field, raw);

	text.size = strnlen((const char *)text.data, text.size);
	return text;
}

static void add_value(struct buffer *out, const struct field *field, struct bytes raw)
{
	u64 number = field_number(field, raw);

	if (field->is_text) {
		struct bytes text = field_text(field, raw);
		buffer_add(out, text.data, text.size);
	} else if (field->place != FIELD_SCALAR) {
		struct bytes bytes = field_bytes(field, raw);
		for (size_t i = 0; i < bytes.size; i++)
			buffer_add_hex(out, bytes.data[i], 2, '0');
	} else if (field->is_float) {
		buffer_printf(out, "%g", field_float(field, raw));
	} else if (ends_with(field->type, "*")) {
		buffer_add_text(out, "0x");
		buffer_add_hex(out, number, 0, ' ');
	} else if (field->is_signed && (i64)number < 0) {
		buffer_add_char(out, '-');
		buffer_add_decimal(out, -number, 0, ' ');
	} else {
		buffer_add_decimal(out, number, 0, ' ');
	}
}

void tracepoint_list_fields(struct buffer *out, const struct tracepoint *tracepoint,
			    struct bytes raw)
{
	for (size_t i = 0; i < tracepoint->field_count; i++) {
		if (i)
			buffer_add_char(out, ' ');
		buffer_add_text(out, tracepoint->fields[i].name);
		buffer_add_char(out, '=');
		add_value(out, &tracepoint->fields[i], raw);
	}
}
