#include "perfdata/read/source.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <zstd_errors.h>

#include "base/file.h"
#include "perfdata/records/container.h"

void source_deinit(struct source *source)
{
	buffer_deinit(&source->window);
	buffer_deinit(&source->partial);
	ZSTD_freeDCtx(TAKE(source->stream));
	error_destroy(TAKE(source->damage));
}

struct source source_fork(const struct source *source, u64 offset)
{
	return (struct source){
		.path = source->path,
		.fd = source->fd,
		.interrupt = -1,
		.seekable = true,
		.swap = source->swap,
		.show_compressed = source->show_compressed,
		.piece_size = source->piece_size,
		.end = source->end,
		.position = offset,
	};
}

void source_seek(struct source *source, u64 offset, u64 end)
{
	source->position = offset;
	source->end = end;
	source->window.size = source->used = 0;
	source->finished = false;
}

static struct bytes unread(const struct source *source)
{
	const u8 *window = source->window.data ? (const u8 *)source->window.data : (const u8 *)"";

	return (struct bytes){window + source->used, source->window.size - source->used};
}

void source_skip(struct source *source, size_t size)
{
	source->used += size;
	source->position += size;
}

static void give_up(struct source *source, struct error *damage)
{
	source->finished = true;
	source->damage = error_first(source->damage, damage);
}

/* Takes what has arrived, so that a live stream is not held up. */
static struct error *read_stream(const struct source *source, char *room, size_t size, size_t *got)
{
	struct pollfd waits[] = {{source->fd, POLLIN}, {source->interrupt, POLLIN}};

	for (;;) {
		ssize_t count = poll(waits, ARRAY_SIZE(waits), -1);

		if (count > 0)
			count = waits[1].revents ? 0 : read(source->fd, room, size);
		if (count >= 0) {
			*got = (size_t)count;
			return NULL;
		}
		if (errno != EINTR && errno != EAGAIN)
			return error_errno(errno, "read failed");
	}
}

/* Adds bytes to the window, or none at the end. */
static struct error *read_more(struct source *source, size_t *got)
{
	struct bytes kept = unread(source);
	u64 offset = source->position + kept.size;

	if (source->used)
		memmove(source->window.data, kept.data, kept.size);
	source->window.size = kept.size;
	source->used = 0;

	/* A large record's room doubles as its bytes arrive, so a false size costs nothing. */
	size_t size =
		kept.size < source->piece_size / 2 ? source->piece_size - kept.size : kept.size;
	size = MIN(size, source->end - offset);
	char *room = buffer_room(&source->window, size);
	TRY_ALLOC(room);
	if (source->seekable) {
		TRY(read_full_at(source->fd, room, size, offset, got));
		if (*got < size)
			return error_hint(error_new("it shrank while it was being read"),
					  "Something else is changing the file. Work on a copy.");
	} else {
		TRY(read_stream(source, room, size, got));
	}
	source->window.size += *got;
	return NULL;
}

struct error *source_peek_bytes(struct source *source, size_t size, struct bytes *bytes)
{
	for (size_t got = 1; got && unread(source).size < size;)
		TRY(read_more(source, &got));
	*bytes = (struct bytes){unread(source).data, MIN(unread(source).size, size)};
	return NULL;
}

static void reach_end(struct source *source, size_t left)
{
	source->finished = true;
	if (left)
		give_up(source, error_new("its last %zu bytes are not a whole record", left));
	else if (source->partial.size)
		give_up(source, error_new("its compressed data ends inside a record"));
}

struct error *source_peek(struct source *source, struct bytes *record)
{
	*record = (struct bytes){0};
	while (!source->finished) {
		struct bytes next = unread(source);
		u64 size = stored_extent(next.data, next.size, source->swap);
		size_t got;

		if (size < RECORD_HEADER_SIZE) {
			give_up(source,
				error_new("it is damaged at offset %#" PRIx64, source->position));
		} else if (size <= next.size) {
			*record = (struct bytes){next.data, size};
			break;
		} else if (size > source->end - source->position) {
			reach_end(source, source->end - source->position);
		} else if (size > MAX_PAYLOAD) {
			return error_new("the record at offset %#" PRIx64
					 " is over the limit of %zu MiB",
					 source->position, MAX_PAYLOAD / MIB);
		} else {
			TRY(read_more(source, &got));
			if (!got)
				reach_end(source, next.size);
		}
	}
	return NULL;
}

/* How many of the bytes are whole records, up to the first compressed one if `plain`. */
static size_t whole_records(struct bytes bytes, bool swap, bool plain)
{
	size_t size = 0;

	for (u64 next; size < bytes.size; size += next) {
		next = stored_extent(bytes.data + size, bytes.size - size, swap);
		if (next < RECORD_HEADER_SIZE || next > bytes.size - size ||
		    (plain && is_compressed(stored_type(bytes.data + size, swap))))
			break;
	}
	return size;
}

static struct error *cut_plain(struct source *source, struct piece *piece,
			       const struct piece_format *format)
{
	struct bytes next = unread(source);

	if (source->used || next.size < source->piece_size / 2) {
		size_t size = whole_records(next, source->swap, true);

		buffer_add(&piece->bytes, next.data, size);
		source_skip(source, size);
		return buffer_check(&piece->bytes);
	}
	/* The usual case: the piece takes the window, and gives back the bytes after its end. */
	SWAP(piece->bytes, source->window);
	TRY(piece_list_plain(piece, format, next.size));
	piece->bytes.size = piece->next;
	source->position += piece->bytes.size;
	buffer_add(&source->window, next.data + piece->bytes.size, next.size - piece->bytes.size);
	return buffer_check(&source->window);
}

static struct error *count_expansion(struct source *source, size_t compressed, size_t expanded)
{
	source->compressed_bytes += compressed;
	source->expanded_bytes += expanded;
	if (source->expanded_bytes > FREE_EXPANSION + source->compressed_bytes * MAX_EXPANSION)
		return error_new("its compressed data expands over the limit of %d times",
				 MAX_EXPANSION);
	return NULL;
}

/* The tag of the mark that starts a payload, or 0, and what follows the mark. */
static u32 read_mark(struct cursor payload, struct bytes *frame)
{
	payload.swap = false;
	if (cursor_u32(&payload) != FRAME_MARK_SKIPPABLE)
		return 0;

	struct cursor mark = cursor_split(&payload, cursor_u32(&payload));
	*frame = (struct bytes){payload.at, cursor_left(&payload)};
	return cursor_u32(&mark);
}

static void leave_long_frame(struct source *source, struct piece *piece, bool is_whole)
{
	piece->omissions.broken_frames += !is_whole;
	source->stream_state = STREAM_BETWEEN;
	source->partial.size = source->stream_used = 0;
	if (source->stream)
		ZSTD_DCtx_reset(source->stream, ZSTD_reset_session_only);
}

/* Expands up to a piece of a long or endless frame. `done` says that the payload is used up. */
static struct error *expand_stream(struct source *source, struct cursor payload,
				   struct piece *piece, bool *done)
{
	ZSTD_inBuffer in = {payload.at, cursor_left(&payload), source->stream_used};
	size_t result;

	TRY_ALLOC(source->stream || (source->stream = ZSTD_createDCtx()));
	buffer_add(&piece->bytes, source->partial.data, source->partial.size);
	ZSTD_outBuffer out = {buffer_room(&piece->bytes, source->piece_size), source->piece_size,
			      0};
	TRY(buffer_check(&piece->bytes));
	do
		result = ZSTD_decompressStream(source->stream, &out, &in);
	while (!ZSTD_isError(result) && in.pos < in.size && out.pos < out.size);
	TRY_ALLOC(ZSTD_getErrorCode(result) != ZSTD_error_memory_allocation);
	TRY(count_expansion(source, in.pos - source->stream_used, out.pos));
	*done = out.pos < out.size;
	source->stream_used = *done ? 0 : in.pos;

	struct bytes all = {(const u8 *)piece->bytes.data, piece->bytes.size + out.pos};
	piece->bytes.size = whole_records(all, source->swap, false);

	struct bytes rest = {all.data + piece->bytes.size, all.size - piece->bytes.size};
	u64 wanted = stored_extent(rest.data, rest.size, source->swap);
	bool damaged = ZSTD_isError(result) || wanted < RECORD_HEADER_SIZE || wanted > UINT16_MAX;
	if (source->stream_state == STREAM_INSIDE && (damaged || !result)) {
		piece->bytes.size = damaged ? 0 : piece->bytes.size;
		leave_long_frame(source, piece, !damaged && !rest.size);
		*done = true;
		return NULL;
	}
	if (damaged)
		give_up(source,
			error_new("its compressed data is damaged at offset %#" PRIx64 " (%s)",
				  source->position,
				  ZSTD_isError(result) ? ZSTD_getErrorName(result) : "no record"));
	source->partial.size = 0;
	buffer_add(&source->partial, rest.data, rest.size);
	return buffer_check(&source->partial);
}

static struct error *cut_compressed(struct source *source, struct bytes record, struct piece *piece)
{
	struct cursor payload =
		cursor_over(record.data + RECORD_HEADER_SIZE, record.size - RECORD_HEADER_SIZE);
	bool done = true;

	if (source->show_compressed && !source->shown) {
		source->shown = true;
		buffer_add(&piece->bytes, record.data, record.size);
		return buffer_check(&piece->bytes);
	}
	payload.swap = source->swap;
	if (stored_type(record.data, source->swap) == RECORD_COMPRESSED2)
		payload = cursor_split(&payload, cursor_u64(&payload));
	piece->omissions.broken_frames += payload.failed;
	piece->expanded = true;

	struct bytes frame = {0};
	bool is_perfs = source->stream && source->stream_state == STREAM_ENDLESS;
	u32 tag = is_perfs || source->stream_used ? 0 : read_mark(payload, &frame);
	if (tag && source->stream_state == STREAM_INSIDE)
		leave_long_frame(source, piece, false);
	if (tag == LONG_FRAME_MARK_TAG)
		source->stream_state = STREAM_INSIDE;
	if (tag == FRAME_MARK_TAG &&
	    ZSTD_getFrameContentSize(frame.data, frame.size) <= FRAME_MAX_CONTENT) {
		TRY(count_expansion(source, frame.size,
				    ZSTD_getFrameContentSize(frame.data, frame.size)));
		buffer_add(&piece->frame, frame.data, frame.size);
		TRY(buffer_check(&piece->frame));
	} else if (source->stream_state == STREAM_BETWEEN) {
		piece->omissions.broken_frames++;
	} else {
		TRY(expand_stream(source, payload, piece, &done));
	}
	if (done) {
		source->shown = false;
		source_skip(source, record.size);
	}
	return NULL;
}

struct error *source_cut(struct source *source, struct piece *piece,
			 const struct piece_format *format)
{
	struct bytes record;

	piece->path = source->path;
	piece->offset = source->position;
	TRY(source_peek(source, &record));
	if (record.size && is_compressed(stored_type(record.data, source->swap)))
		TRY(cut_compressed(source, record, piece));
	else if (record.size)
		TRY(cut_plain(source, piece, format));
	piece->stored_size = source->position - piece->offset;
	return NULL;
}
