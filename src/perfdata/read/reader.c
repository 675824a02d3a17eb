#include "perfdata/read/reader.h"

#include <inttypes.h>

#include "base/pool.h"
#include "perfdata/read/batching.h"
#include "perfdata/records/attr.h"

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
		TRY(batch_fill(reader, false, batch));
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
	TRY(reader->defers ? fill_whole_samples(reader, batch) : batch_fill(reader, false, batch));
	if (!batch->records.count && !reader->concluded)
		conclude(reader);
	return NULL;
}

struct error *reader_poll(struct reader *reader, struct batch *batch)
{
	empty_batch(batch);
	return reader->format.bursts ? batch_fill(reader, true, batch) : reader_next(reader, batch);
}
