#include "control/marker.h"

#include "base/escape.h"

const char *identifier_from(struct arena *arena, struct slice text)
{
	char name[TRACE_NAME_SIZE];
	size_t length = 0;

	if (!text.length || (text.text[0] >= '0' && text.text[0] <= '9'))
		name[length++] = '_';
	for (size_t i = 0; i < text.length && length < sizeof name - 1; i++) {
		char character = text.text[i], lower = character | ' ';
		bool plain =
			(lower >= 'a' && lower <= 'z') || (character >= '0' && character <= '9');

		name[length++] = plain ? character : '_';
	}
	return arena_text(arena, name, length);
}

static bool has_field(const struct marker *marker, const char *name)
{
	for (unsigned i = 0; i < marker->value_count; i++)
		if (same_text(marker->fields[i].name, name))
			return true;
	return starts_with(name, "common_") && !ends_with(name, "_");
}

static bool parse_fields(struct arena *arena, struct slice fields, struct marker *marker)
{
	while (fields.length && marker->value_count < TRACE_MAX_VALUES) {
		char type = fields.text[0];
		struct slice word = slice_split(&fields, ' ');
		const char *name = identifier_from(
			arena, (struct slice){word.text + 1, word.length - (word.length > 0)});

		/* Readers look fields up by name, so each needs its own. */
		while (name && has_field(marker, name))
			name = arena_printf(arena, "%s_", name);
		if (!name)
			return false;
		marker->fields[marker->value_count++] = (struct marker_field){
			type && strchr("idpsb", type) ? type : VALUE_UNSIGNED, name};
	}
	return true;
}

const struct marker *marker_parse(struct arena *arena, struct slice description)
{
	struct marker *marker = ARENA_NEW(arena, struct marker);

	description = description.length ? description : slice_of("m");
	description.text = arena_text(arena, description.text, description.length);
	if (!marker || !description.text)
		return NULL;

	struct description parts = description_parse(description);
	struct slice name = parts.name;

	slice_split(&name, '/');
	marker->kind = parts.kind && strchr("fbe", parts.kind) ? parts.kind : MARKER_EVENT;
	marker->description = description;
	marker->given_name = parts.name;
	marker->channel = identifier_from(arena, parts.channel);
	marker->name = identifier_from(arena, name);
	if (!marker->channel || !marker->name ||
	    !(marker->path = arena_printf(arena, "%s/%s", marker->channel, marker->name)))
		return NULL;
	if (marker->kind != MARKER_PRINTF)
		return parse_fields(arena, parts.body, marker) ? marker : NULL;

	struct conversion conversion;
	marker->format = parts.body;
	while (conversion_next(&parts.body, &marker->value_count, &conversion))
		continue;
	return marker;
}

static const char *type_name(enum value_type type)
{
	switch (type) {
	case VALUE_SIGNED:
		return "i64";
	case VALUE_DOUBLE:
		return "double";
	case VALUE_POINTER:
		return "pointer";
	case VALUE_TEXT:
		return "string";
	case VALUE_BYTES:
		return "bytes";
	default:
		return "u64";
	}
}

void marker_describe(struct buffer *out, const struct marker *marker)
{
	if (marker->kind == MARKER_PRINTF) {
		/* The format is the end of the description, so a NUL follows it. */
		buffer_add_char(out, '"');
		escape_terminal(out, marker->format.text);
		buffer_add_char(out, '"');
		return;
	}
	bool span = marker->kind != MARKER_EVENT;

	if (span)
		buffer_add_text(out, marker->kind == MARKER_BEGIN ? "(begin)" : "(end)");
	for (unsigned i = 0; i < marker->value_count; i++)
		buffer_printf(out, "%s%s:%s", i || span ? " " : "", marker->fields[i].name,
			      type_name(marker->fields[i].type));
}
