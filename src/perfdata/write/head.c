/*
 * The file or stream that describes a recording.
 *
 *	file:	header | ids | attrs | room for more | records | feature table | index | features
 *	stream:	short header | records, of which the first stand for the attrs and features
 */
#include "perfdata/own/carrier.h"
#include "perfdata/records/encode.h"
#include "perfdata/write/parts.h"

#define ATTR_ENTRY_SIZE (WRITTEN_ATTR_SIZE + sizeof(struct extent))
#define SPARE_EVENT_SIZE (ATTR_ENTRY_SIZE + 4 * sizeof(u64))

struct error *writer_put(struct writer *writer, const void *records, size_t size)
{
	TRY(sink_append(&writer->head, records, size));
	if (writer->head.stream)
		return NULL;
	/* With the size kept current, even perf reads what a kill leaves behind. */
	writer->header.data.size = writer->head.size - writer->header.data.offset;
	return sink_write_at(&writer->head, &writer->header, sizeof writer->header, 0);
}

struct error *writer_put_scratch(struct writer *writer)
{
	size_t size = writer->scratch.size;

	writer->scratch.size = 0;
	TRY(buffer_check(&writer->scratch));
	return writer_put(writer, writer->scratch.data, size);
}

struct error *writer_end_trickle(struct writer *writer)
{
	TRY(compressor_end(&writer->trickle, &writer->scratch));
	return writer->scratch.size ? writer_put_scratch(writer) : NULL;
}

struct error *writer_put_parcel(struct writer *writer, const struct attachment *parcel)
{
	struct buffer *out = &writer->scratch;
	int compression = parcel->kind == PARCEL_START ? 0 : writer->options.compression;
	size_t done = 0;

	do {
		if (parcel->kind < PARCEL_FEATURE)
			TRY_ALLOC(vec_push(&writer->carriers, writer->head.size + out->size));
		carrier_encode(out, parcel, compression, &done);
		if (out->size >= MIB)
			TRY(writer_put_scratch(writer));
	} while (done < parcel->data.size);
	return writer_put_scratch(writer);
}

/* Not padded, since the size of some features tells their version. */
static void add_feature_record(struct buffer *out, u64 feature, struct bytes data)
{
	struct perf_event_header header = {RECORD_FEATURE, 0,
					   (u16)(sizeof header + sizeof feature + data.size)};

	buffer_add(out, &header, sizeof header);
	buffer_add_u64(out, feature);
	buffer_add(out, data.data, data.size);
}

static void add_tracing_record(struct buffer *out, struct bytes data)
{
	size_t start = encode_begin(out, RECORD_TRACING_DATA, 0),
	       padded = align_up(data.size, sizeof(u64));

	buffer_add_u32(out, (u32)padded);
	encode_end(out, start);
	buffer_add(out, data.data, data.size);
	buffer_fill(out, 0, padded - data.size);
}

struct error *writer_put_feature(struct writer *writer, enum feature feature)
{
	struct bytes data = writer->stated.features[feature];
	bool fits = data.size <= RECORD_MAX_SIZE - RECORD_HEADER_SIZE - sizeof(u64);

	if (!data.data)
		return NULL;
	if (writer->head.stream && feature == FEATURE_TRACING_DATA)
		add_tracing_record(&writer->scratch, data);
	else if (writer->head.stream && feature == FEATURE_BUILD_ID)
		buffer_add(&writer->scratch, data.data, data.size); /* its entries are records */
	else if (writer->head.stream && fits)
		add_feature_record(&writer->scratch, feature, data);
	else
		return writer_put_parcel(
			writer, &(struct attachment){PARCEL_FEATURE + feature, NULL, data});
	return writer_put_scratch(writer);
}

static struct error *append_attr_records(struct writer *writer)
{
	const size_t most_ids =
		(RECORD_MAX_SIZE - RECORD_HEADER_SIZE - WRITTEN_ATTR_SIZE) / sizeof(u64);
	struct buffer *out = &writer->scratch;

	for (size_t i = writer->events_written; i < writer->recording->events.count; i++) {
		const struct event *event = writer->recording->events.items[i];

		if (event->ids.count > most_ids)
			return error_hint(
				error_new("%s is counted in %zu places, and a stream holds %zu",
					  event->name, event->ids.count, most_ids),
				"Write a file instead, with -o FILE.");

		size_t start = encode_begin(out, RECORD_ATTR, 0);
		writer_add_attr(out, event);
		buffer_add(out, event->ids.items, event->ids.count * sizeof(u64));
		encode_end(out, start);
	}
	return writer_put_scratch(writer);
}

/* Writes all that precedes a file's records in one piece, so that a kill cannot tear it. */
static struct error *write_attr_section(struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer out = {0};
	struct file_header *header = &writer->header;
	struct extent ids = {sizeof *header};

	buffer_fill(&out, 0, sizeof *header);
	vec_for_each (event, &writer->recording->events)
		buffer_add(&out, (*event)->ids.items, (*event)->ids.count * sizeof(u64));

	u64 attrs_offset = out.size;
	vec_for_each (event, &writer->recording->events) {
		ids = (struct extent){ids.offset + ids.size, (*event)->ids.count * sizeof(u64)};
		writer_add_attr(&out, *event);
		buffer_add(&out, &ids, sizeof ids);
	}
	TRY(buffer_check(&out));
	if (!header->data.offset)
		writer->head.size = header->data.offset =
			out.size + writer->options.spare_events * SPARE_EVENT_SIZE;
	if (out.size > header->data.offset)
		return error_new("%s has no room for more events", writer->head.path);
	header->attrs = (struct extent){attrs_offset, out.size - attrs_offset};
	memcpy(out.data, header, sizeof *header);
	return sink_write_at(&writer->head, out.data, out.size, 0);
}

static struct error *write_events(struct writer *writer)
{
	TRY(writer->head.stream ? append_attr_records(writer) : write_attr_section(writer));
	writer->events_written = writer->recording->events.count;
	return writer_derive_features(writer);
}

struct error *writer_start_head(struct writer *writer)
{
	const struct writer_options *options = &writer->options;
	struct parcel_start start = {options->form,
				     is_folder_form(options->form) ? options->lanes : 0,
				     options->spare_events, options->made_ns};
	struct file_header *header = &writer->header;

	memcpy(header->magic, MAGIC, MAGIC_SIZE);
	header->size = writer->head.stream ? STREAM_HEADER_SIZE : sizeof *header;
	header->attr_entry_size = ATTR_ENTRY_SIZE;
	if (writer->head.stream)
		TRY(sink_append(&writer->head, header, STREAM_HEADER_SIZE));
	TRY(write_events(writer));
	TRY(writer_put_parcel(
		writer,
		&(struct attachment){PARCEL_START, NULL, {(const u8 *)&start, sizeof start}}));

	/* perf wants the end of a stream's features before its tracing data and build-ids. */
	for (enum feature feature = FEATURE_HOSTNAME; feature < FEATURE_KNOWN; feature++)
		TRY(writer_put_feature(writer, feature));
	if (writer->head.stream)
		add_feature_record(&writer->scratch, FEATURE_KNOWN, (struct bytes){0});
	TRY(writer_put_feature(writer, FEATURE_TRACING_DATA));
	TRY(writer_put_feature(writer, FEATURE_BUILD_ID));
	return writer_put_scratch(writer);
}

struct error *writer_extend_head(struct writer *writer)
{
	TRY(write_events(writer));
	TRY(writer_put_feature(writer, FEATURE_EVENT_DESC));
	return writer_put_feature(writer, FEATURE_TRACING_DATA);
}

static struct error *append_end(struct writer *writer)
{
	AUTO(buffer_deinit) struct buffer sizes = {0};

	for (unsigned i = 0; is_folder_form(writer->options.form) && i < writer->options.lanes; i++)
		buffer_add_u64(&sizes, writer->lanes[i].part.size);
	TRY(buffer_check(&sizes));
	return writer_put_parcel(
		writer,
		&(struct attachment){PARCEL_END, NULL, {(const u8 *)sizes.data, sizes.size}});
}

static struct error *write_feature_section(struct writer *writer)
{
	const struct bytes *features = writer->stated.features;
	struct buffer *out = &writer->scratch;
	struct carrier_index index = {.count = writer->carriers.count};
	struct file_header header = writer->header;
	u64 offset = writer->head.size + sizeof index + index.count * sizeof(u64);

	for (unsigned feature = 0; feature < FEATURE_KNOWN; feature++)
		offset += features[feature].data ? sizeof(struct extent) : 0;
	for (unsigned feature = 0; feature < FEATURE_KNOWN; feature++) {
		if (features[feature].data) {
			header.features[0] |= UINT64_C(1) << feature;
			buffer_add(out, &(struct extent){offset, features[feature].size},
				   sizeof(struct extent));
			offset += features[feature].size;
		}
	}
	memcpy(index.magic, CARRIER_INDEX_MAGIC, sizeof index.magic);
	buffer_add(out, &index, sizeof index);
	buffer_add(out, writer->carriers.items, index.count * sizeof(u64));
	for (unsigned feature = 0; feature < FEATURE_KNOWN; feature++)
		buffer_add(out, features[feature].data, features[feature].size);
	TRY(sink_drain(&writer->head, out));
	return sink_write_at(&writer->head, &header, sizeof header, 0);
}

struct error *writer_finish_head(struct writer *writer)
{
	TRY(writer_end_trickle(writer));
	TRY(append_end(writer));
	if (writer->head.stream)
		return NULL;
	TRY(writer_derive_features(writer));
	return write_feature_section(writer);
}
