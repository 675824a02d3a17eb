/*
 * perf's order, which this follows exactly: records without a time take effect when they are read.
 * The others wait, and each FINISHED_ROUND releases those that are no newer than the newest that
 * had been read at the FINISHED_ROUND before it.
 *
 *	ring 0   1 3     6 8
 *	ring 1       2 5     4 9
 *	                |       |  <- releases 1 to 5, because 5 was the newest at the first mark
 */
#include "perfdata/read/reader.h"

#include <inttypes.h>

#include "base/pool.h"
#include "perfdata/read/bursts.h"
#include "perfdata/read/deferred.h"
#include "perfdata/read/head.h"
#include "perfdata/read/input.h"
#include "perfdata/records/attr.h"

#define BATCH_BYTES (32 * KIB) /* so that the text for a batch stays in the cache */
#define BATCH_MIN_RECORDS 16
#define BATCH_MAX_RECORDS 2048
#define BATCH_MAX_PIECES 64

/* How much may wait to be sorted before a survey is worth its cost, and before order gives way. */
#define BACKLOG_WITHOUT_ROUNDS (16 * MIB)
#define BACKLOG_WITH_ROUNDS (96 * MIB)
#define BACKLOG_LIMIT (160 * MIB)

struct reader {
	struct reader_options options;
	struct input input;
	struct head head;
	struct catalog catalog;
	struct locator locator;
	struct piece_format format;
	struct read_ahead *ahead;

	/* The piece being taken apart, and the next record in it. */
	struct piece *piece;
	size_t span, record;
	bool in_preamble;

	struct sorter sorter;
	struct bursts bursts;
	u64 limit;	/* waiting records up to this time are due */
	u64 next_limit; /* what the next round will release */
	bool has_rounds, surveyed, overflowed, exhausted, concluded;
	size_t batch_records;

	bool defers;
	struct deferred deferred;
	struct omissions omissions;
	atomic_uint_least64_t bytes_done;
	u64 bytes_total;
};

static struct error *load(struct reader *reader)
{
	struct input *input = &reader->input;
	const struct recording *recording = &reader->catalog.recording;

	reader->head.keep_envelope = reader->options.envelope;
	reader->catalog.skip_attachments =
		reader->options.skip_attachments || reader->options.envelope;
	TRY(head_read(&reader->head, input->sources.items, &reader->catalog));
	reader->catalog.recording.growing &= !reader->head.catalog_complete;
	TRY(catalog_settle(&reader->catalog));
	TRY(locator_init(&reader->locator, recording));
	if (input->form != FORM_FILE)
		TRY(input_open_parts(input, &reader->catalog, reader->options.notes));

	reader->head.facts.made_ns = reader->catalog.start.made_ns ?: input->modified_ns;
	reader->format = (struct piece_format){&reader->locator, input->sources.items->swap,
					       reader->options.envelope};
	vec_for_each (source, &input->sources) {
		source->show_compressed = reader->options.envelope;
		reader->bytes_total += source->seekable ? source->end - source->position : 0;
	}
	vec_for_each (event, &recording->events)
		reader->defers |= attr_flags(&(*event)->attr) & ATTR_FLAGS_DEFERRED &&
				  !reader->options.envelope;
	if (reader->head.preamble)
		TRY(piece_prepare(reader->head.preamble, &reader->format, NULL));
	TRY(read_ahead_create(input->sources.items, input->sources.count, &reader->format,
			      reader->options.jobs, &reader->ahead));
	reader->sorter.ahead = reader->ahead;
	reader->bursts = (struct bursts){&reader->sorter, &reader->locator};
	return NULL;
}

static void note_damage(const struct reader *reader, const char *path, struct error *damage)
{
	damage = error_wrap(damage, "%s", path);
	note_error(reader->options.notes,
		   error_hint(damage,
			      "every whole record is read. For a copy that perf "
			      "reads too: perch inject -i %s -o whole.data",
			      reader->input.sources.items->seekable ? reader->input.name : "-"));
}

static void note_lone_head(const struct reader *reader)
{
	struct bytes version = reader->catalog.recording.features[FEATURE_DIR_FORMAT];

	if (reader_form(reader) == FORM_FILE && version.size == sizeof(u64) &&
	    load_u64(version.data))
		note_warning(reader->options.notes,
			     "%s is only the head of a recording: for the samples, name its folder",
			     reader->input.name);
}

struct error *reader_open(const char *path, const struct reader_options *options,
			  struct reader **opened)
{
	AUTO_DESTROY(reader) struct reader *reader = calloc(1, sizeof *reader);

	TRY_ALLOC(reader);
	reader->options = *options;
	reader->batch_records = BATCH_MAX_RECORDS;
	TRY(input_open(&reader->input, path, options->opened));
	TRY(error_wrap(load(reader), "cannot read %s", reader->input.name));
	note_lone_head(reader);
	if (reader->head.damage) {
		/* The broken record at its end needs no second warning. */
		reader->head.damage_told = true;
		note_damage(reader, reader->input.name, TAKE(reader->head.damage));
	}
	*opened = TAKE(reader);
	return NULL;
}

static void empty_batch(struct batch *batch)
{
	vec_for_each (piece, &batch->pieces)
		read_ahead_drop(batch->ahead, *piece);
	batch->records.count = batch->pieces.count = batch->burst_bytes = 0;
	arena_deinit(&batch->rewritten);
}

void batch_deinit(struct batch *batch)
{
	empty_batch(batch);
	vec_deinit(&batch->records);
	vec_deinit(&batch->pieces);
	ZSTD_freeDCtx(TAKE(batch->expander));
}

void reader_expect_help(struct reader *reader)
{
	read_ahead_expect_guests(reader->ahead);
}

bool reader_read_ahead(struct reader *reader, struct batch *batch)
{
	empty_batch(batch);
	return read_ahead_lend_hand(reader->ahead, batch->worker, &batch->expander);
}

struct error *reader_allow_bursts(struct reader *reader)
{
	reader->format.bursts = !reader->defers && !reader->options.unordered;
	TRY_ALLOC(vec_resize(&reader->bursts.due, pool_jobs(reader->options.jobs)));
	return NULL;
}

void reader_destroy(struct reader *reader)
{
	deferred_deinit(&reader->deferred);
	bursts_deinit(&reader->bursts);
	sorter_deinit(&reader->sorter);
	if (reader->piece)
		read_ahead_drop(reader->ahead, reader->piece);
	if (reader->ahead)
		read_ahead_destroy(reader->ahead);
	locator_deinit(&reader->locator);
	head_deinit(&reader->head);
	input_deinit(&reader->input);
	recording_deinit(&reader->catalog.recording);
	free(reader);
}

const char *reader_name(const struct reader *reader)
{
	return reader->input.name;
}

enum form reader_form(const struct reader *reader)
{
	return reader->head.stream && reader->input.form == FORM_FILE ? FORM_PIPE
								      : reader->input.form;
}

bool reader_is_live(const struct reader *reader)
{
	return !reader->input.sources.items->seekable;
}

const struct recording *reader_recording(const struct reader *reader)
{
	return &reader->catalog.recording;
}

struct file_facts reader_file_facts(const struct reader *reader)
{
	return reader->head.facts;
}

void reader_progress(const struct reader *reader, u64 *done, u64 *total)
{
	*done = reader->bytes_done;
	*total = reader->bytes_total;
}

void reader_note_progress(const struct reader *reader, const char *task)
{
	note_progress(reader->options.notes, reader->concluded ? NULL : task, reader->bytes_done,
		      reader->bytes_total);
}

u64 batch_offset_of(const struct batch *batch, const struct record *record, const char **path)
{
	vec_for_each (piece, &batch->pieces) {
		uintptr_t into = (uintptr_t)record->data - (uintptr_t)(*piece)->bytes.data;

		if (into < (*piece)->bytes.size) {
			*path = (*piece)->path;
			return (*piece)->offset + ((*piece)->expanded ? 0 : into);
		}
	}
	*path = "";
	return 0;
}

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

static struct error *fill_batch(struct reader *reader, bool polling, struct batch *batch)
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

static struct error *fill_whole_samples(struct reader *reader, struct batch *batch)
{
	const struct recording *recording = &reader->catalog.recording;

	for (bool ended = false, popped; !batch->records.count;) {
		batch_deinit(batch);
		TRY(deferred_pop(&reader->deferred, recording, ended, batch, &popped));
		if (popped)
			continue;
		if (ended)
			break;
		TRY(fill_batch(reader, false, batch));
		ended = !batch->records.count;
		if (!ended)
			TRY(deferred_push(&reader->deferred, recording, batch));
	}
	return NULL;
}

static void note_omissions(const struct reader *reader)
{
	const struct notes *notes = reader->options.notes;
	const struct omissions *omissions = &reader->omissions;
	const struct catalog *catalog = &reader->catalog;
	const char *name = reader->input.name;

	if (omissions->unknown_records)
		note_info(notes,
			  "%s: passed over %" PRIu64
			  " record(s) of unknown types, such as %u, and %u unknown feature(s)",
			  name, omissions->unknown_records, omissions->unknown_type,
			  catalog->unknown_features);
	else if (catalog->unknown_features)
		note_info(notes, "%s: passed over %u unknown feature(s)", name,
			  catalog->unknown_features);
	if (omissions->stray_samples)
		note_warning(notes, "%s: left out %" PRIu64 " sample(s) of events that %s", name,
			     omissions->stray_samples,
			     catalog->late_events ? "it declares only after its first records"
						  : "it does not declare");
	if (omissions->broken_frames)
		note_warning(notes,
			     "%s: %" PRIu64
			     " compressed block(s) are damaged, and their records are missing",
			     name, omissions->broken_frames);
	if (catalog->unpacker.broken || catalog->unpacker.open)
		note_warning(
			notes,
			"%s: some of the symbols or binaries that it carries are cut or damaged",
			name);
	if (reader->deferred.unmatched)
		note_warning(notes,
			     "%s: %" PRIu64 " sample(s) lack user frames: their deferred "
			     "callchains did not arrive in time",
			     name, reader->deferred.unmatched);
	if (reader->sorter.late_records)
		note_warning(notes, "%s: %" PRIu64 " record(s) are out of order, because %s", name,
			     reader->sorter.late_records,
			     reader->overflowed ? "sorting them would take too much memory"
						: "they were written too late for their round");
}

/* Says once, at the end, what was wrong with the input. */
static void conclude(struct reader *reader)
{
	const struct catalog *catalog = &reader->catalog;
	struct source *first = reader->input.sources.items;

	reader->concluded = true;
	if (reader->head.stream && catalog->ours && catalog->start.form == FORM_PIPE &&
	    !catalog->ended && !first->damage)
		first->damage = error_new(
			"it was not finished: its writer was killed or failed, or it is cut short");
	vec_for_each (source, &reader->input.sources)
		if (source->damage && !(source == first && reader->head.damage_told &&
					source->end - source->position <= UINT16_MAX))
			note_damage(reader, source->path, TAKE(source->damage));
	note_omissions(reader);
}

struct error *reader_next(struct reader *reader, struct batch *batch)
{
	empty_batch(batch);
	TRY(reader->defers ? fill_whole_samples(reader, batch) : fill_batch(reader, false, batch));
	if (!batch->records.count && !reader->concluded)
		conclude(reader);
	return NULL;
}

struct error *reader_poll(struct reader *reader, struct batch *batch)
{
	empty_batch(batch);
	return reader->format.bursts ? fill_batch(reader, true, batch) : reader_next(reader, batch);
}
