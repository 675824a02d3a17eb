/* Begins, completes, renames and retires the recording's files. */
#include "record/files/output.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "kernel/cpus.h"
#include "perfdata/write/backup.h"
#include "record/files/history.h"
#include "record/files/standing.h"
#include "record/source.h"

#define DEFAULT_HISTORY (16 * MIB)

struct output {
	struct output_options options;
	const struct record_output *wanted;
	VEC(unsigned) lane_of_cpu; /* empty unless it is a directory */
	unsigned lane_count;

	/* The file that is open. */
	struct writer *writer;
	u64 begun_at;
	struct account before; /* the running totals when it began */
	size_t attachments;    /* of the plan's, how many it has */

	struct standing_records standing;
	struct history history;
	VEC(char *) finished; /* the paths of the series, oldest first */
	u64 last_stamp;
	unsigned beginnings;
};

static bool has_many_files(const struct output *output)
{
	const struct record_output *wanted = output->wanted;

	return wanted->rotate || wanted->overwrite || wanted->open_next_stream;
}

static struct account *totals(const struct output *output)
{
	return &output->options.summary->account;
}

static u64 group_of(i32 cpu, enum cpu_grouping grouping)
{
	if (grouping == GROUP_BY_CPU)
		return (u64)cpu;

	struct cpu_place place = cpu_place_of(cpu);
	if (grouping == GROUP_BY_CORE)
		return (u64)place.socket << 48 ^ (u64)place.die << 32 ^ (u32)place.core;
	return (u64)(grouping == GROUP_BY_PACKAGE ? place.socket : place.node);
}

static struct error *plan_lanes(struct output *output)
{
	AUTO(u64_map_deinit) struct u64_map groups = {0};

	output->lane_count = output->options.jobs;
	if (output->wanted->form != FORM_THREADS && output->wanted->form != FORM_MULTI)
		return NULL;
	vec_for_each (cpu, output->options.cpus) {
		struct map_entry *group =
			u64_map_put(&groups, group_of(*cpu, output->wanted->grouping));

		TRY_ALLOC(group);
		if (!group->value)
			group->value = groups.entries.count;
		TRY_ALLOC(vec_push(&output->lane_of_cpu, (unsigned)group->value - 1));
	}
	output->lane_count = (unsigned)groups.entries.count;
	return NULL;
}

unsigned output_beginnings(const struct output *output)
{
	return output->beginnings;
}

unsigned output_lane_count(const struct output *output)
{
	return output->lane_count;
}

bool output_lane_of_cpu(const struct output *output, size_t cpu_position, unsigned *lane)
{
	if (output->lane_of_cpu.count)
		*lane = output->lane_of_cpu.items[cpu_position];
	return output->lane_of_cpu.count;
}

static struct error *write_through(struct output *output, unsigned lane, struct bytes records)
{
	return lane_write(writer_lane(output->writer, lane), records.data, records.size);
}

struct error *output_write(struct output *output, unsigned lane, struct bytes records)
{
	return output->wanted->overwrite ? history_add(&output->history, records)
					 : write_through(output, lane, records);
}

struct error *output_write_other(struct output *output, const struct record *record)
{
	if (has_many_files(output))
		TRY(standing_records_note(&output->standing, record));
	return output_write(output, 0, (struct bytes){record->data, record->size});
}

static struct error *gather(void *buffer, struct bytes records)
{
	buffer_add(buffer, records.data, records.size);
	return buffer_check(buffer);
}

static struct error *write_first_lane(void *output, struct bytes records)
{
	return write_through(output, 0, records);
}

/* All that a file which starts now must say before its first sample. */
static struct error *restate(struct output *output, record_taker *take, void *context)
{
	AUTO(describer_deinit)
	struct describer describer = {
		.layout = plan_event(output->options.plan, 0), .take = take, .context = context};

	output->beginnings++;
	TRY(standing_records_restate(&output->standing, take, context));
	return describe_machine(&describer, output->options.machine);
}

static struct error *begin_segment(struct output *output)
{
	struct segment *segment;

	TRY(history_begin(&output->history, totals(output), &segment));
	return restate(output, gather, &segment->preamble);
}

/* Counts start afresh with each file, and settings carry over. */
static struct error *store_account(struct output *output)
{
	AUTO(buffer_deinit) struct buffer stored = {0};
	struct account account = account_since(totals(output), &output->before);

	account_encode(&stored, &account);
	TRY(buffer_check(&stored));
	return writer_attach(output->writer, ATTACHMENT_ACCOUNT, "", buffer_bytes(&stored));
}

static struct error *begin_file(struct output *output)
{
	const struct plan *plan = output->options.plan;
	struct writer_options options = {
		.path = output->wanted->path,
		.form = output->wanted->form,
		.live = true,
		.compression = (int)output->wanted->compression,
		.lanes = output->lane_count,
		.notes = plan->options->notes,
	};

	for_each_source (source, plan->options) {
		options.spare_events += (*source)->late_events;
		options.urgent |= (*source)->writes_directly;
	}
	TRY(writer_create(&options, &plan->recording, &output->writer));
	output->begun_at = monotonic_ns();
	output->before = *totals(output);
	output->attachments = plan->recording.attachments.count;
	TRY(store_account(output));
	return output->wanted->overwrite ? begin_segment(output)
					 : restate(output, write_first_lane, output);
}

bool output_is_stream(const struct record_output *wanted)
{
	struct stat status;

	return wanted->form == FORM_PIPE || same_text(wanted->path, "-") ||
	       (stat(wanted->path, &status) == 0 && !S_ISREG(status.st_mode) &&
		!S_ISDIR(status.st_mode));
}

struct error *output_create(const struct output_options *options, struct output **output)
{
	AUTO_DESTROY(output) struct output *created = calloc(1, sizeof *created);

	TRY_ALLOC(created);
	created->options = *options;
	created->wanted = &options->plan->options->output;
	created->history.size = created->wanted->overwrite_size ?: DEFAULT_HISTORY;
	if (has_many_files(created) && output_is_stream(created->wanted) &&
	    !created->wanted->open_next_stream)
		return error_hint(error_new("a stream cannot be split into files"),
				  "--switch-output and --overwrite need -o FILE");
	TRY(plan_lanes(created));
	TRY(begin_file(created));
	*output = TAKE(created);
	return NULL;
}

void output_destroy(struct output *output)
{
	writer_destroy_pointee(&output->writer);
	standing_records_deinit(&output->standing);
	history_clear(&output->history);
	vec_for_each (path, &output->finished)
		free(*path);
	vec_deinit(&output->finished);
	vec_deinit(&output->lane_of_cpu);
	free(output);
}

struct error *output_add_events(struct output *output)
{
	return writer_events_added(output->writer);
}

static struct error *end_round(struct output *output)
{
	TRY(writer_flush(output->writer));
	/* The pass has sorted them already, but for the rare record that the kernel gives late. */
	if (output->options.plan->options->always_on)
		TRY(writer_end_round(output->writer));
	return writer_end_round(output->writer);
}

struct error *output_flush(struct output *output)
{
	TRY(symbol_capture_flush(output->options.capture, output->writer));
	if (!output->wanted->overwrite)
		return end_round(output);
	totals(output)->items[ACCOUNT_OVERWRITTEN] += history_trim(&output->history);
	return history_needs_segment(&output->history) ? begin_segment(output) : NULL;
}

bool output_wants_rotating(const struct output *output)
{
	const struct record_output *wanted = output->wanted;

	return (wanted->rotate_size &&
		writer_totals(output->writer).bytes >= wanted->rotate_size) ||
	       (wanted->rotate_ns && monotonic_ns() - output->begun_at >= wanted->rotate_ns);
}

bool output_is_full(const struct output *output)
{
	return output->wanted->max_size &&
	       output->options.summary->bytes + writer_totals(output->writer).bytes >=
		       output->wanted->max_size;
}

static struct error *write_history(struct output *output)
{
	const struct segment *oldest = output->history.segments.items;
	u64 overwritten_before = output->before.items[ACCOUNT_OVERWRITTEN];

	output->before = oldest->before;
	output->before.items[ACCOUNT_OVERWRITTEN] = overwritten_before;
	TRY(write_through(output, 0, buffer_bytes(&oldest->preamble)));
	vec_for_each (segment, &output->history.segments) {
		TRY(write_through(output, 0, buffer_bytes(&segment->records)));
		TRY(end_round(output));
	}
	history_clear(&output->history);
	return NULL;
}

static struct error *complete_file(struct output *output)
{
	const struct recording *recording = &output->options.plan->recording;
	struct record_summary *summary = output->options.summary;

	if (output->wanted->overwrite)
		TRY(write_history(output));
	TRY(writer_flush(output->writer));
	TRY(symbol_capture_finish(output->options.capture, output->writer));
	for (size_t i = output->attachments; i < recording->attachments.count; i++) {
		const struct attachment *late = &recording->attachments.items[i];

		TRY(writer_attach(output->writer, late->kind, late->name, late->data));
	}
	TRY(store_account(output));
	TRY(writer_finish(output->writer));
	summary->bytes += writer_totals(output->writer).bytes;
	summary->files++;
	summary->path = output->wanted->path;
	return NULL;
}

/* As perf has it: the local time, in hundredths of a second. NULL without memory. */
static char *stamped_path(const char *path, u64 hundredths)
{
	time_t seconds = (time_t)(hundredths / 100);
	int length = (int)strlen(path);
	char date[32], *stamped;
	struct tm local;

	while (length > 1 && path[length - 1] == '/')
		length--;
	strftime(date, sizeof date, "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
	if (asprintf(&stamped, "%.*s.%s%02u", length, path, date, (unsigned)(hundredths % 100)) < 0)
		return NULL;
	return stamped;
}

static struct error *file_away(struct output *output)
{
	AUTO_DESTROY(writer) struct writer *writer = TAKE(output->writer);
	const struct record_output *wanted = output->wanted;
	u64 now = clock_ns(CLOCK_REALTIME) / (NS_PER_SECOND / 100);
	AUTO_FREE char *path = NULL;
	struct stat taken;

	do {
		free(path);
		output->last_stamp = MAX(now, output->last_stamp + 1);
		TRY_ALLOC(path = stamped_path(wanted->path, output->last_stamp));
	} while (lstat(path, &taken) == 0);
	TRY(writer_rename(writer, path));
	TRY_ALLOC(vec_push(&output->finished, path));
	output->options.summary->path = TAKE(path);

	if (wanted->max_files && output->finished.count > wanted->max_files) {
		AUTO_FREE char *oldest = output->finished.items[0];
		AUTO_DESTROY(error) struct error *error = recording_remove(oldest);

		memmove(output->finished.items, output->finished.items + 1,
			--output->finished.count * sizeof oldest);
		if (error && error_number(error) != ENOENT)
			note_error(output->options.plan->options->notes, TAKE(error));
	}
	return NULL;
}

struct error *output_rotate(struct output *output)
{
	if (!has_many_files(output))
		return NULL;
	TRY(complete_file(output));
	if (output->wanted->open_next_stream) {
		writer_destroy(TAKE(output->writer));
		TRY(output->wanted->open_next_stream(output->wanted->context));
		return begin_file(output);
	}
	TRY(file_away(output));
	note_info(output->options.plan->options->notes, "wrote %s", output->options.summary->path);
	return begin_file(output);
}

struct error *output_finish(struct output *output)
{
	/* After a rotation that failed, there may be no file to complete. */
	if (!output->writer || (output->wanted->overwrite && !output->history.segments.count))
		return NULL;

	struct error *error = complete_file(output);
	if (!error && output->wanted->rotate)
		return file_away(output);
	/* Also after a failure, or the reader of a stream would wait for ever. */
	writer_destroy(TAKE(output->writer));
	return error;
}
