/* Lanes: gathering, routing and compressing records. */
#include "base/pool.h"
#include "perfdata/write/parts.h"

#define LANE_CAPACITY (256 * KIB)
#define FLUSHES_AFTER_FLOOD 8

static bool must_compress(struct writer *writer, const struct sink *sink)
{
	if (writer->options.compression || !sink_is_behind(sink))
		return writer->options.compression;
	if (!atomic_exchange(&writer->fell_behind, true))
		note_info(writer->options.notes,
			  "the disk cannot keep up, so parts of %s are compressed as with -z",
			  writer->options.path);
	return true;
}

/* A flood keeps to frames that stand alone, which lanes and readers can work on side by side. */
static bool is_trickle(struct writer *writer, size_t size)
{
	unsigned busy = writer->busy_flushes;

	if (!writer->options.live || !writer->options.compression)
		return false;
	writer->busy_flushes = size >= LANE_CAPACITY ? FLUSHES_AFTER_FLOOD : busy - (busy > 0);
	return !writer->busy_flushes;
}

static struct error *put_trickle(struct writer *writer, struct bytes records)
{
	LOCK_SCOPE(&writer->lock);
	writer->rounds_owed = 2;
	TRY(compressor_continue(&writer->trickle, records, &writer->scratch));
	return writer_put_scratch(writer);
}

static struct error *flush_buffer(struct lane *lane, struct buffer *gathered, bool to_part)
{
	struct writer *writer = lane->writer;
	struct bytes out = {(const u8 *)gathered->data, gathered->size};

	gathered->size = 0;
	TRY(buffer_check(gathered));
	if (!out.size)
		return NULL;
	writer->record_bytes += out.size;
	if (!is_folder_form(writer->options.form) && is_trickle(writer, out.size))
		return put_trickle(writer, out);
	if (must_compress(writer, to_part ? &lane->part : &writer->head)) {
		lane->packed.size = 0;
		TRY(compressor_pack(&lane->compressor, out, &lane->packed));
		out = buffer_bytes(&lane->packed);
	}
	if (to_part)
		return sink_append(&lane->part, out.data, out.size);
	LOCK_SCOPE(&writer->lock);
	writer->rounds_owed = 2;
	TRY(writer_end_trickle(writer));
	return writer_put(writer, out.data, out.size);
}

struct error *lane_flush(struct lane *lane)
{
	/* Maps go first, so that no sample survives a kill without them. */
	TRY(flush_buffer(lane, &lane->others, false));
	TRY(flush_buffer(lane, &lane->records, is_folder_form(lane->writer->options.form)));
	lane->writer->samples += lane->samples;
	lane->samples = 0;
	return NULL;
}

/* perf finds these through an index of offsets in the head, so they are never compressed. */
static struct error *write_aux_data(struct lane *lane, const struct record *record)
{
	struct writer *writer = lane->writer;

	TRY(lane_flush(lane));
	LOCK_SCOPE(&writer->lock);
	TRY_ALLOC(vec_push(&writer->aux_data,
			   (struct extent){writer->head.size, stored_size(record->data, false)}));
	writer->record_bytes += record->size;
	return writer_put(writer, record->data, record->size);
}

static void count_sample(struct lane *lane, struct record *sample)
{
	lane->samples++;
	if (locator_identify(&lane->writer->locator, &lane->last_id, sample) && sample->time) {
		lane->first_time = MIN(lane->first_time, sample->time);
		lane->last_time = MAX(lane->last_time, sample->time);
	}
}

static struct buffer *buffer_for(struct lane *lane, u32 type)
{
	enum form form = lane->writer->options.form;
	bool for_head = form == FORM_MULTI ? type != PERF_RECORD_SAMPLE
					   : form == FORM_THREADS && type >= RECORD_ATTR;

	return for_head ? &lane->others : &lane->records;
}

struct error *lane_write(struct lane *lane, const void *records, size_t size)
{
	size_t capacity = lane->writer->options.compression ? 4 * LANE_CAPACITY : LANE_CAPACITY;

	for (const u8 *at = records; size;) {
		u64 extent = stored_extent(at, size, false);
		if (extent < RECORD_HEADER_SIZE || extent > size)
			return error_new("cannot write %s: it was given a broken record",
					 lane->writer->head.path);

		struct record record = {.data = at, .size = (u32)extent};
		u32 type = record_type(&record);
		if (type == PERF_RECORD_SAMPLE)
			count_sample(lane, &record);
		if (type == RECORD_AUXTRACE)
			TRY(write_aux_data(lane, &record));
		else
			buffer_add(buffer_for(lane, type), at, extent);
		if (lane->records.size + lane->others.size >= capacity)
			TRY(lane_flush(lane));
		at += extent;
		size -= extent;
	}
	return NULL;
}
