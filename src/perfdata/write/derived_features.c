/* The features that the writer derives, so that they cannot disagree with what it writes. */
#include "perfdata/records/encode.h"
#include "perfdata/records/features.h"
#include "perfdata/records/hardware.h"
#include "perfdata/write/parts.h"

#define DIR_FORMAT_VERSION 1
#define COMPRESSION_ZSTD 1

void writer_add_attr(struct buffer *out, const struct event *event)
{
	struct perf_event_attr attr = event->attr;

	attr.size = WRITTEN_ATTR_SIZE;
	buffer_add(out, &attr, WRITTEN_ATTR_SIZE);
}

/* Each of these is false when the recording is to have no such feature. */
typedef bool feature_builder(const struct writer *writer, struct buffer *out);

static bool build_build_ids(const struct writer *writer, struct buffer *out)
{
	vec_for_each (entry, &writer->stated.build_ids)
		encode_build_id(out, entry);
	return writer->stated.build_ids.count;
}

static bool build_event_descriptions(const struct writer *writer, struct buffer *out)
{
	buffer_add_u32(out, (u32)writer->recording->events.count);
	buffer_add_u32(out, WRITTEN_ATTR_SIZE);
	vec_for_each (event, &writer->recording->events) {
		writer_add_attr(out, *event);
		buffer_add_u32(out, (u32)(*event)->ids.count);
		feature_add_string(out, (*event)->name);
		buffer_add(out, (*event)->ids.items, (*event)->ids.count * sizeof(u64));
	}
	return true;
}

/* A group that was read keeps its name. */
static const char *group_name(const struct recording *recording, u32 leader)
{
	struct cursor cursor = feature_cursor(recording, FEATURE_GROUP_DESC);

	for (u32 count = cursor_u32(&cursor); count && !cursor.failed; count--) {
		const char *name = feature_take_string(&cursor);

		if (cursor_u32(&cursor) == leader && !cursor.failed)
			return name;
		cursor_u32(&cursor);
	}
	return "{anon_group}";
}

static bool build_groups(const struct writer *writer, struct buffer *out)
{
	const struct recording *recording = writer->recording;
	u32 groups = 0;

	buffer_add_u32(out, groups);
	for (u32 leader = 0, end; leader < recording->events.count; leader = end) {
		for (end = leader + 1; end < recording->events.count &&
				       recording->events.items[end]->leader == leader;)
			end++;
		if (end - leader > 1) {
			feature_add_string(out, group_name(recording, leader));
			buffer_add_u32(out, leader);
			buffer_add_u32(out, end - leader);
			groups++;
		}
	}
	if (!out->failed)
		memcpy(out->data, &groups, sizeof groups);
	return groups;
}

static bool build_branch_flag(const struct writer *writer, struct buffer *out)
{
	vec_for_each (event, &writer->recording->events)
		if (attr_keeps_branches(&(*event)->attr))
			return true;
	return false;
}

static bool build_aux_index(const struct writer *writer, struct buffer *out)
{
	buffer_add_u64(out, writer->aux_data.count);
	buffer_add(out, writer->aux_data.items, writer->aux_data.count * sizeof(struct extent));
	return writer->aux_data.count;
}

static bool build_sample_times(const struct writer *writer, struct buffer *out)
{
	u64 first = UINT64_MAX, last = 0;

	for (unsigned i = 0; i < writer->options.lanes; i++) {
		first = MIN(first, writer->lanes[i].first_time);
		last = MAX(last, writer->lanes[i].last_time);
	}
	buffer_add_u64(out, first);
	buffer_add_u64(out, last);
	return last;
}

static bool build_folder_version(const struct writer *writer, struct buffer *out)
{
	buffer_add_u64(out, DIR_FORMAT_VERSION);
	return is_folder_form(writer->options.form);
}

static bool build_compression(const struct writer *writer, struct buffer *out)
{
	int level = writer->options.compression ?: writer->fell_behind ? URGENT_COMPRESSION : 0;

	buffer_add_u32(out, 0); /* the version */
	buffer_add_u32(out, COMPRESSION_ZSTD);
	buffer_add_u32(out, (u32)level);
	buffer_add_u32(out, (u32)(writer->record_bytes / (writer_totals(writer).bytes + 1)));
	buffer_add_u32(out, FRAME_MAX_CONTENT + 4 * KIB); /* the room that perf expands into */
	return level;
}

struct error *writer_derive_features(struct writer *writer)
{
	static feature_builder *const builders[FEATURE_KNOWN] = {
		[FEATURE_BUILD_ID] = build_build_ids,
		[FEATURE_EVENT_DESC] = build_event_descriptions,
		[FEATURE_BRANCH_STACK] = build_branch_flag,
		[FEATURE_GROUP_DESC] = build_groups,
		[FEATURE_AUXTRACE] = build_aux_index,
		[FEATURE_SAMPLE_TIME] = build_sample_times,
		[FEATURE_DIR_FORMAT] = build_folder_version,
		[FEATURE_COMPRESSED] = build_compression,
	};
	AUTO(buffer_deinit) struct buffer out = {0};

	for (enum feature feature = 0; feature < FEATURE_KNOWN; feature++) {
		if (!builders[feature])
			continue;
		out.size = 0;
		writer->stated.features[feature] = (struct bytes){0};
		if (builders[feature](writer, &out))
			TRY(recording_take_feature(&writer->stated, feature, &out));
	}
	return NULL;
}
