#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/pool.h"
#include "perfdata/records/encode.h"
#include "perfdata/write/parts.h"

/* So few records leave time to compress them harder. */
#define TRICKLE_EXTRA_LEVELS 3

static struct error *create_member(struct writer *writer, struct sink *sink, const char *name)
{
	TRY_ALLOC(name && (sink->path = arena_printf(&writer->stated.arena, "%s/%s",
						     writer->options.path, name)));
	sink->fd = openat(writer->draft.fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return sink->fd < 0 ? error_errno(errno, "cannot create %s", sink->path) : NULL;
}

static struct error *create_folder(struct writer *writer)
{
	struct folder_names names = folder_names(writer->options.form);

	TRY(draft_create(&writer->draft, writer->options.path, S_IFDIR | 0700));
	TRY(create_member(writer, &writer->head, names.head));
	for (unsigned i = 0; i < writer->options.lanes; i++)
		TRY(create_member(
			writer, &writer->lanes[i].part,
			arena_printf(&writer->stated.arena, "%s%u", names.part_prefix, i)));
	return NULL;
}

static struct error *create_file(struct writer *writer)
{
	TRY(draft_create(&writer->draft, writer->options.path, 0600));
	writer->head.stream = writer->options.form == FORM_PIPE;
	writer->head.fd = fcntl(writer->draft.fd, F_DUPFD_CLOEXEC, 0);
	return writer->head.fd < 0 ? error_errno(errno, "cannot create %s", writer->head.path)
				   : NULL;
}

static struct error *publish(struct writer *writer)
{
	return writer->draft.path ? recording_publish(&writer->draft) : NULL;
}

static struct error *create_files(struct writer *writer)
{
	struct writer_options *options = &writer->options;
	bool special;

	writer->head.path = options->path;
	TRY(sink_open_stream(&writer->head, options->path, &special));
	if (special && is_folder_form(options->form))
		return error_hint(
			error_new("a directory cannot be written to %s", writer->head.path),
			"Name the directory with -o.");
	if (special) {
		options->form = FORM_PIPE;
		return NULL;
	}
	TRY(recording_check_name(options->path));
	return error_hint(is_folder_form(options->form) ? create_folder(writer)
							: create_file(writer),
			  "Choose another place with -o.");
}

static struct error *take_options(struct writer *writer, const struct writer_options *options)
{
	size_t length = strlen(options->path);
	unsigned lanes = MAX(options->lanes, 1);

	if (options->compression < 0 || options->compression > ZSTD_maxCLevel())
		return error_new("the compression level is %d, and must be from 1 to %d",
				 options->compression, ZSTD_maxCLevel());
	if (lanes > MAX_PARTS)
		return error_new("%u writers are over the limit of %d", lanes, MAX_PARTS);
	while (length > 1 && options->path[length - 1] == '/')
		length--;

	const char *path = arena_text(&writer->stated.arena, options->path, length);
	TRY_ALLOC(path && (writer->lanes = aligned_alloc(_Alignof(struct lane),
							 lanes * sizeof(struct lane))));
	writer->options = *options;
	writer->options.path = path;
	writer->options.lanes = lanes;
	writer->trickle.level = MIN(options->compression + TRICKLE_EXTRA_LEVELS, ZSTD_maxCLevel());
	for (unsigned i = 0; i < lanes; i++)
		writer->lanes[i] = (struct lane){
			.writer = writer,
			.part = {.path = path,
				 .fd = -1,
				 .failure = &writer->failure,
				 .live = options->live,
				 .may_spool = options->urgent && i == 0},
			.compressor.level = options->compression ?: URGENT_COMPRESSION,
			.first_time = UINT64_MAX,
		};
	return NULL;
}

struct error *writer_create(const struct writer_options *options, const struct recording *recording,
			    struct writer **created)
{
	AUTO_DESTROY(writer) struct writer *writer = malloc(sizeof *writer);

	TRY_ALLOC(writer);
	*writer = (struct writer){
		.recording = recording,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.head = {.fd = -1,
			 .failure = &writer->failure,
			 .live = options->live,
			 .may_spool = options->urgent && !is_folder_form(options->form)},
	};
	TRY(take_options(writer, options));
	TRY(error_wrap(locator_init(&writer->locator, recording), "cannot write %s",
		       options->path));
	memcpy(writer->stated.features, recording->features, sizeof recording->features);
	vec_for_each (entry, &recording->build_ids)
		TRY(recording_add_build_id(&writer->stated, entry, NULL));
	TRY(create_files(writer));
	TRY(writer_start_head(writer));
	vec_for_each (attachment, &recording->attachments)
		TRY(writer_put_parcel(writer, attachment));
	if (options->live)
		TRY(publish(writer));
	*created = TAKE(writer);
	return NULL;
}

void writer_destroy(struct writer *writer)
{
	for (unsigned i = 0; i < writer->options.lanes; i++) {
		struct lane *lane = &writer->lanes[i];

		sink_deinit(&lane->part);
		buffer_deinit(&lane->records);
		buffer_deinit(&lane->others);
		buffer_deinit(&lane->packed);
		compressor_deinit(&lane->compressor);
	}
	sink_deinit(&writer->head);
	draft_deinit(&writer->draft);
	free(writer->lanes);
	locator_deinit(&writer->locator);
	recording_deinit(&writer->stated);
	vec_deinit(&writer->carriers);
	vec_deinit(&writer->aux_data);
	buffer_deinit(&writer->scratch);
	compressor_deinit(&writer->trickle);
	free(writer);
}

struct lane *writer_lane(struct writer *writer, unsigned index)
{
	return &writer->lanes[index];
}

struct error *writer_flush(struct writer *writer)
{
	for (unsigned i = 0; i < writer->options.lanes; i++)
		TRY(lane_flush(&writer->lanes[i]));
	return NULL;
}

struct error *writer_end_round(struct writer *writer)
{
	static const struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, sizeof round};

	if (is_folder_form(writer->options.form))
		return NULL;
	LOCK_SCOPE(&writer->lock);
	if (!writer->rounds_owed)
		return NULL;
	writer->rounds_owed--;
	/* The header need not count it before the next records. */
	return sink_append(&writer->head, &round, sizeof round);
}

struct error *writer_attach(struct writer *writer, u32 kind, const char *name, struct bytes data)
{
	LOCK_SCOPE(&writer->lock);
	return writer_put_parcel(writer, &(struct attachment){kind, name, data});
}

struct error *writer_add_build_id(struct writer *writer, const struct build_id_entry *entry)
{
	bool added;

	LOCK_SCOPE(&writer->lock);
	TRY(recording_add_build_id(&writer->stated, entry, &added));
	if (!added)
		return NULL;
	encode_build_id(&writer->scratch, entry);
	return writer_put_scratch(writer);
}

struct error *writer_set_feature(struct writer *writer, enum feature feature, struct bytes data)
{
	/* `perf inject` crashes on a feature that it does not know. */
	if (feature >= FEATURE_KNOWN)
		return NULL;
	LOCK_SCOPE(&writer->lock);
	TRY(recording_set_feature(&writer->stated, feature, data));
	return writer_put_feature(writer, feature);
}

struct error *writer_events_added(struct writer *writer)
{
	if (!writer->options.spare_events)
		return error_new("%s has no room for more events", writer->head.path);
	locator_deinit(&writer->locator);
	TRY(error_wrap(locator_init(&writer->locator, writer->recording), "cannot write %s",
		       writer->head.path));
	LOCK_SCOPE(&writer->lock);
	writer->stated.features[FEATURE_TRACING_DATA] =
		writer->recording->features[FEATURE_TRACING_DATA];
	return writer_extend_head(writer);
}

struct error *writer_finish(struct writer *writer)
{
	TRY(writer_flush(writer));
	for (unsigned i = 0; i < writer->options.lanes; i++)
		TRY(sink_close(&writer->lanes[i].part));
	LOCK_SCOPE(&writer->lock);
	TRY(writer_finish_head(writer));
	TRY(sink_close(&writer->head));
	return writer->options.live ? NULL : publish(writer);
}

struct error *writer_rename(struct writer *writer, const char *path)
{
	return rename(writer->options.path, path) == 0
		       ? NULL
		       : error_errno(errno, "cannot rename %s to %s", writer->options.path, path);
}

struct writer_totals writer_totals(const struct writer *writer)
{
	struct writer_totals totals = {writer->head.size, writer->record_bytes, writer->samples};

	for (unsigned i = 0; i < writer->options.lanes; i++)
		totals.bytes += writer->lanes[i].part.size;
	return totals;
}
