/*
 * Enters markers in the registry. Sites with the same description share one entry.
 *
 * Sites point here and nothing points back, so a library may be unloaded without a word.
 */
#include "base/hash.h"
#include "trace/library.h"

#include <perch/trace.h>

enum {
	GATE_UNREGISTERED = 2,
	NO_ROOM = -1
};

struct shape perch_shapes[TRACE_MAX_MARKERS];

/* The registry shows these counts too, but a tool could change them there. */
static u32 channel_count, marker_count, text_size;
static struct slice descriptions[TRACE_MAX_MARKERS];
static u16 by_hash[2 * TRACE_MAX_MARKERS]; /* markers, plus one */

static void shape_add(struct shape *shape, u8 type, int precision)
{
	shape->types[shape->value_count] = type;
	shape->precisions[shape->value_count++] = precision;
}

static void shape_from_format(struct shape *shape, struct slice format)
{
	struct conversion conversion;
	unsigned count = 0;

	while (conversion_next(&format, &count, &conversion)) {
		if (conversion.width == AMOUNT_STAR)
			shape_add(shape, ARGUMENT_INT, AMOUNT_ABSENT);
		if (conversion.precision == AMOUNT_STAR)
			shape_add(shape, ARGUMENT_INT, AMOUNT_ABSENT);
		if (conversion.argument != ARGUMENT_NONE)
			shape_add(shape, conversion.argument, conversion.precision);
	}
}

static void shape_from_fields(struct shape *shape, struct slice fields)
{
	while (fields.length && shape->value_count < TRACE_MAX_VALUES) {
		char type = slice_split(&fields, ' ').text[0];

		shape_add(shape, type, AMOUNT_ABSENT);
		shape->has_data |= type == VALUE_TEXT || type == VALUE_BYTES;
	}
}

static int channel_find_or_add(struct slice name)
{
	struct trace_channel *channels = perch_registry->channels;

	name.length = MIN(name.length, TRACE_NAME_SIZE - 1);
	for (u32 i = 0; i < channel_count; i++)
		if (!memcmp(channels[i].name, name.text, name.length) &&
		    !channels[i].name[name.length])
			return i;
	if (channel_count == TRACE_MAX_CHANNELS)
		return NO_ROOM;
	memcpy(channels[channel_count].name, name.text, name.length);
	STORE(perch_registry->header.channel_count, ++channel_count, RELEASE);
	return channel_count - 1;
}

static void gate_settle(struct trace_registry *registry, u32 marker)
{
	struct slice name = description_parse(descriptions[marker]).name;
	u32 epoch;

	do {
		epoch = LOAD(registry->header.epoch, SEQ_CST);
		trace_refresh_gate(registry, marker, name);
	} while (epoch != LOAD(registry->header.epoch, SEQ_CST));
}

static int marker_add(struct slice text)
{
	struct description description = description_parse(text);

	if (marker_count == TRACE_MAX_MARKERS || text.length > TRACE_TEXT_SIZE - text_size)
		return NO_ROOM;
	int channel = channel_find_or_add(description.channel);
	if (channel == NO_ROOM)
		return NO_ROOM;

	u32 marker = marker_count;
	perch_shapes[marker] = (struct shape){.channel = channel};
	if (description.kind == MARKER_PRINTF)
		shape_from_format(&perch_shapes[marker], description.body);
	else
		shape_from_fields(&perch_shapes[marker], description.body);

	descriptions[marker].text =
		memcpy(perch_registry->text + text_size, text.text, text.length);
	descriptions[marker].length = text.length;
	perch_registry->markers[marker] = (struct trace_marker){text_size, text.length};
	text_size += text.length;
	STORE(perch_registry->header.marker_count, ++marker_count, SEQ_CST);
	gate_settle(perch_registry, marker);
	return marker;
}

static int marker_find_or_add(struct slice text)
{
	u16 *entry;

	for (u64 hash = hash_bytes(text.text, text.length, 0);
	     *(entry = &by_hash[hash % ARRAY_SIZE(by_hash)]); hash++)
		if (slice_equal(descriptions[*entry - 1], text))
			return *entry - 1;

	int marker = marker_add(text);
	if (marker == NO_ROOM)
		__atomic_fetch_add(&perch_registry->header.refused_markers, 1, __ATOMIC_RELAXED);
	else
		*entry = marker + 1;
	return marker;
}

/* A site that has no place in the registry gets a gate that is always closed. */
static void site_register(struct perch_site *site, bool usable)
{
	int marker = usable ? marker_find_or_add(slice_of(site->description)) : NO_ROOM;

	if (marker != NO_ROOM) {
		const struct shape *shape = &perch_shapes[marker];
		u64 size = sizeof(struct trace_event) + shape->value_count * sizeof(u64);

		site->library_data = trace_label(size, marker, 0, 0) |
				     (shape->has_data ? SITE_HAS_DATA : shape->value_count) << 8 |
				     shape->channel;
	}
	STORE(site->gate, marker == NO_ROOM ? "" : &perch_registry->gates[marker], RELEASE);
}

static bool site_registered(const struct perch_site *site)
{
	return perch_gate_(site) != GATE_UNREGISTERED;
}

void perch_trace_register(struct perch_site *const *first, struct perch_site *const *end)
{
	/* Every file of a module brings the module's whole list. */
	while (first != end && site_registered(*first))
		first++;
	if (first == end && LOAD(perch_registry, ACQUIRE))
		return;

	struct library_guard guard;
	bool usable = perch_enter(&guard);

	for (; first != end; first++)
		if (!site_registered(*first))
			site_register(*first, usable);
	if (usable)
		perch_markers_mirror();
	perch_leave(&guard);
}

void perch_markers_mirror(void)
{
	perch_storage_mirror(perch_registry->text, text_size);
	perch_storage_mirror(perch_registry->markers, marker_count * sizeof(struct trace_marker));
	perch_storage_mirror(perch_registry->channels,
			     channel_count * sizeof(struct trace_channel));
	perch_storage_mirror(perch_registry, offsetof(struct trace_registry, gates));
}

void perch_markers_inherit(struct trace_registry *registry)
{
	const struct trace_registry *parent = perch_registry;

	memcpy(registry->channels, parent->channels, channel_count * sizeof(struct trace_channel));
	memcpy(registry->text, parent->text, text_size);
	for (u32 i = 0; i < marker_count; i++) {
		registry->markers[i] = (struct trace_marker){descriptions[i].text - parent->text,
							     descriptions[i].length};
		gate_settle(registry, i);
	}
	registry->header.channel_count = channel_count;
	registry->header.marker_count = marker_count;
}
