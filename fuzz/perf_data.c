/*
 * Reads a hostile recording as a file and through a pipe, prints, redacts and writes it again.
 *
 * An input that holds "=PART=" is cut there into the files of a directory. One in 64 is also
 * read with its records repeated, since only a large file is read from guessed places.
 */
#include "base/hash.h"
#include "harness.h"
#include "output/inspect/inspect.h"
#include "perfdata/records/container.h"
#include "perfdata/write/writer.h"
#include "rewrite/redact/redactor.h"

#define SEPARATOR "=PART="
#define PIPE_ROOM (64 * KIB)
#define LARGE_DATA (300 * KIB)

static struct error *copy(const char *path, int compression)
{
	AUTO_DESTROY(reader) struct reader *reader = NULL;
	TRY(reader_open(path, &(struct reader_options){.jobs = 1}, &reader));

	AUTO_DESTROY(writer) struct writer *writer = NULL;
	struct writer_options options = {.path = "/dev/null", .compression = compression};
	TRY(writer_create(&options, reader_recording(reader), &writer));

	AUTO(batch_deinit) struct batch batch = {0};
	do {
		TRY(reader_next(reader, &batch));
		vec_for_each (record, &batch.records) {
			/*
			 * What the reader gives is whole, so the writer has no cause to refuse it.
			 */
			if (lane_write(writer_lane(writer, 0), record->data, record->size))
				abort();
		}
	} while (batch.records.count);
	return writer_finish(writer);
}

static struct error *redact(const char *path)
{
	AUTO_DESTROY(reader) struct reader *reader = NULL;
	AUTO(redactor_deinit) struct redactor redactor = {.texts.hosts = &(text_list){0}};
	AUTO(batch_deinit) struct batch batch = {0};

	TRY(reader_open(path, &(struct reader_options){.jobs = 1}, &reader));
	const struct recording *recording = reader_recording(reader);
	for (enum feature feature = 0; feature < FEATURE_KNOWN; feature++) {
		struct bytes data = recording->features[feature];

		TRY(redact_feature(&redactor, feature, &data));
	}
	do {
		TRY(reader_next(reader, &batch));
		vec_for_each (record, &batch.records) {
			struct record copy = *record;

			TRY(redact_record(&redactor, recording->events.items[copy.event], &copy));
		}
	} while (batch.records.count);
	vec_for_each (attachment, &recording->attachments) {
		struct attachment copy = *attachment;

		TRY(redact_attachment(&redactor, &copy));
	}
	return NULL;
}

static void read_every_way(const char *path)
{
	struct inspect_options options = {
		.input = path, .jobs = 1, .header = true, .full_header = true};

	error_destroy(inspect_write_dump(&options, nowhere()));
	error_destroy(copy(path, 1));
	error_destroy(redact(path));
}

static void read_through_pipe(struct bytes input)
{
	int ends[2];

	if (input.size > PIPE_ROOM || pipe2(ends, O_CLOEXEC) != 0)
		return;
	error_destroy(write_all(ends[1], input.data, input.size));
	close(ends[1]);
	dup2(ends[0], STDIN_FILENO);
	close(ends[0]);
	error_destroy(copy("-", 0));
}

static struct error *sum_samples(const char *path, bool in_bursts, u64 *bytes)
{
	AUTO_DESTROY(reader) struct reader *reader = NULL;
	AUTO(batch_deinit) struct batch batch = {0};

	TRY(reader_open(path, &(struct reader_options){.jobs = 1}, &reader));
	if (in_bursts)
		TRY(reader_allow_bursts(reader));
	do {
		TRY(reader_next(reader, &batch));
		vec_for_each (record, &batch.records)
			if (load_u32(record->data) == PERF_RECORD_SAMPLE)
				*bytes += record->size;
	} while (batch.records.count);
	return NULL;
}

/* Bursts must hold the same samples as single records do. */
static void read_enlarged(struct bytes input)
{
	AUTO(buffer_deinit) struct buffer large = {0};
	struct file_header header;
	u64 single = 0, in_bursts = 0;

	if (input.size < sizeof header)
		return;
	memcpy(&header, input.data, sizeof header);

	struct extent data = header.data;
	if (data.offset > input.size || !data.size || data.size > input.size - data.offset)
		return;
	header.data = (struct extent){input.size, LARGE_DATA / data.size * data.size};
	memset(header.features, 0, sizeof header.features);
	buffer_add(&large, &header, sizeof header);
	buffer_add(&large, input.data + sizeof header, input.size - sizeof header);
	while (large.size < header.data.offset + header.data.size)
		buffer_add(&large, input.data + data.offset, data.size);

	AUTO(memory_file_close) struct memory_file file = memory_file_of(large.data, large.size);
	AUTO_DESTROY(error)
	struct error *error =
		sum_samples(file.path, false, &single) ?: sum_samples(file.path, true, &in_bursts);
	if (!error && single != in_bursts)
		abort();
}

static void read_directory(struct bytes input)
{
	static const char *const members[] = {"data", "data.0", "data.1"};
	AUTO(scratch_folder_remove) struct scratch_folder folder = scratch_folder_create();
	const u8 *at = input.data, *end = at + input.size;

	for (size_t i = 0; at && i < ARRAY_SIZE(members); i++) {
		const u8 *cut = memmem(at, (size_t)(end - at), SEPARATOR, strlen(SEPARATOR));

		scratch_folder_add(&folder, members[i], at, (size_t)((cut ?: end) - at));
		at = cut ? cut + strlen(SEPARATOR) : NULL;
	}
	read_every_way(folder.path);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	AUTO(memory_file_close) struct memory_file file = memory_file_of(data, size);
	struct bytes input = {data, size};

	if (memmem(data, size, SEPARATOR, strlen(SEPARATOR))) {
		read_directory(input);
		return 0;
	}
	read_every_way(file.path);
	read_through_pipe(input);
	if (hash_bytes(data, size, 0) % 64 == 0)
		read_enlarged(input);
	return 0;
}
