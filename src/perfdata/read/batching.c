/*
 * perf's order, which this follows exactly: records without a time take effect when they are read.
 * The others wait, and each FINISHED_ROUND releases those that are no newer than the newest that
 * had been read at the FINISHED_ROUND before it.
 *
 *	ring 0   1 3     6 8
 *	ring 1       2 5     4 9
 *	                |       |  <- releases 1 to 5, because 5 was the newest at the first mark
 */
#include "perfdata/read/batching.h"

#define BATCH_BYTES (32 * KIB) /* so that the text for a batch stays in the cache */
#define BATCH_MIN_RECORDS 16
#define BATCH_MAX_PIECES 64

/* How much may wait to be sorted before a survey is worth its cost, and before order gives way. */
#define BACKLOG_WITHOUT_ROUNDS (16 * MIB)
#define BACKLOG_WITH_ROUNDS (96 * MIB)
#define BACKLOG_LIMIT (160 * MIB)

static void end_round(struct reader *reader)
{
	/* In a directory, one file's rounds say nothing about the others. */
	if (reader->surveyed || reader->input.sources.count > 1)
		return;
	reader->has_rounds = true;
	if (sorter_is_empty(&reader->sorter))
		return;
	reader->limit = reader->next_limit;
	reader->next_limit = reader->sorter.latest;
}

static struct error *give(struct reader *reader, size_t count, struct batch *batch)
{
	TRY_ALLOC(vec_reserve(&batch->pieces, 1));
	sorter_lend(&reader->sorter, reader->piece, batch);
	memcpy(batch->records.items + batch->records.count,
	       reader->piece->records.items + reader->record, count * sizeof(struct record));
	batch->records.count += count;
	return NULL;
}

static struct error *open_envelope(struct reader *reader, struct batch *batch)
{
	const struct record *record = &reader->piece->records.items[reader->record];

	if (record_type(record) == RECORD_FINISHED_ROUND)
		end_round(reader);
	else if (!reader->head.catalog_complete && !reader->in_preamble)
		TRY(error_wrap(catalog_add_record(&reader->catalog, record), "cannot read %s",
			       reader->input.name));
	return reader->options.envelope ? give(reader, 1, batch) : NULL;
}

/* Deals with as much of the current span as fits in a batch of `most`. */
static struct error *take_span(struct reader *reader, size_t most, struct batch *batch)
{
	const struct span *span = &reader->piece->spans.items[reader->span];
	size_t count = span->end - reader->record;
	bool gave = false;

	if (span->kind == SPAN_UNTIMED ||
	    (span_is_timed(span->kind) &&
	     span_records(reader->piece, span)->time <= reader->sorter.released))
		TRY(bursts_catch_up(&reader->bursts, batch, &gave));
	if (gave)
		return NULL;
	if (span->kind == SPAN_BURSTS) {
		reader->span++;
		return bursts_add(&reader->bursts, reader->piece, span);
	}
	if (span->kind == SPAN_ENVELOPE) {
		count = 1;
		TRY(open_envelope(reader, batch));
	} else if (span->kind == SPAN_UNTIMED || reader->options.unordered) {
		count = MIN(count, most - batch->records.count);
		TRY(give(reader, count, batch));
	} else {
		TRY(sorter_add(&reader->sorter, reader->piece, span));
	}
	reader->record += count;
	reader->span += reader->record == span->end;
	return NULL;
}

/* Between pieces: decides what is due, where rounds do not or not soon enough. */
static struct error *leave_piece(struct reader *reader)
{
	size_t backlog = reader->sorter.memory;

	read_ahead_drop(reader->ahead, TAKE(reader->piece));
	if (!reader->surveyed && reader->input.sources.items->seekable &&
	    backlog > (reader->has_rounds ? BACKLOG_WITH_ROUNDS : BACKLOG_WITHOUT_ROUNDS)) {
		TRY(read_ahead_survey(reader->ahead));
		reader->surveyed = true;
	}

	u64 floor = read_ahead_floor(reader->ahead);
	reader->limit = floor ? floor - 1 : 0;
	return NULL;
}

static struct error *enter_piece(struct reader *reader)
{
	struct piece *piece = TAKE(reader->head.preamble);

	reader->in_preamble = piece;
	if (!piece)
		TRY(read_ahead_take(reader->ahead, &piece));
	if (!piece) {
		reader->exhausted = true;
		return NULL;
	}
	reader->piece = piece;
	reader->span = reader->record = 0;
	reader->bytes_done += piece->stored_size;
	reader->omissions.unknown_records += piece->omissions.unknown_records;
	reader->omissions.unknown_type =
		piece->omissions.unknown_type ?: reader->omissions.unknown_type;
	reader->omissions.stray_samples += piece->omissions.stray_samples;
	reader->omissions.broken_frames += piece->omissions.broken_frames;
	if (piece->bursts.count) {
		reader->batch_records = BATCH_MAX_RECORDS;
	} else if (piece->bytes.size > BATCH_BYTES / 4) {
		size_t fit = piece->records.count * BATCH_BYTES / piece->bytes.size;

		reader->batch_records = MIN(MAX(fit, BATCH_MIN_RECORDS), BATCH_MAX_RECORDS);
	}
	return NULL;
}

/* Gives some of the records up to the limit, of which there are some, or the bursts before them. */
static struct error *release(struct reader *reader, u64 limit, struct batch *batch)
{
	const struct run *first = reader->sorter.heap.items;
	size_t most = reader->batch_records;
	bool gave;

	TRY(bursts_give_before(&reader->bursts, first, batch, &gave));
	if (gave)
		return NULL;
	if (runs_start_by(&reader->bursts.heap, first->time))
		most = batch->records.count + 1;
	else if (reader->bursts.heap.count)
		limit = MIN(limit, reader->bursts.heap.items->time - 1);
	return sorter_release(&reader->sorter, limit, most, batch);
}

/* Lets go of the earliest, whether or not it is due. */
static struct error *overflow(struct reader *reader, struct batch *batch)
{
	bool gave;

	reader->overflowed = true;
	return reader->sorter.heap.count
		       ? release(reader, UINT64_MAX, batch)
		       : bursts_give_before(&reader->bursts, &(struct run){UINT64_MAX}, batch,
					    &gave);
}

static bool has_room(const struct reader *reader, const struct batch *batch)
{
	return batch->records.count < reader->batch_records &&
	       batch->pieces.count < BATCH_MAX_PIECES && batch->burst_bytes < BURST_BYTES_IN_BATCH;
}

/* With nothing ready to be taken apart: whether the batch goes as it is, and no piece is awaited.
 */
static struct error *settle_for_less(struct reader *reader, bool polling, struct batch *batch,
				     bool *settled)
{
	TRY(bursts_give_due(&reader->bursts, !polling, batch));
	*settled = polling || reader->exhausted ||
		   (batch->records.count && (reader->format.bursts || reader_is_live(reader)));
	return NULL;
}

struct error *batch_fill(struct reader *reader, bool polling, struct batch *batch)
{
	struct sorter *sorter = &reader->sorter;

	TRY_ALLOC(vec_reserve(&batch->records, BATCH_MAX_RECORDS));
	batch->ahead = reader->ahead;
	sorter->batch_number++;
	while (has_room(reader, batch)) {
		u64 limit = reader->exhausted ? UINT64_MAX : reader->limit;
		bool settled = false;

		if (sorter->memory > BACKLOG_LIMIT) {
			TRY(overflow(reader, batch));
			continue;
		}
		if (runs_start_by(&sorter->heap, limit)) {
			TRY(release(reader, limit, batch));
			continue;
		}
		TRY(bursts_fall_due(&reader->bursts, limit, batch->worker));
		reader->limit = 0;
		if (reader->piece) {
			TRY(reader->span < reader->piece->spans.count
				    ? take_span(reader, reader->batch_records, batch)
				    : leave_piece(reader));
			continue;
		}
		if (reader->exhausted || !read_ahead_is_ready(reader->ahead))
			TRY(settle_for_less(reader, polling, batch, &settled));
		else
			TRY(bursts_give_due(&reader->bursts, false, batch));
		if (settled)
			break;
		TRY(enter_piece(reader));
	}
	return NULL;
}
