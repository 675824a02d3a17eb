#include "perfdata/write/compressor.h"

#include <zstd_errors.h>

#include "perfdata/records/container.h"
#include "perfdata/records/encode.h"

#define OVERHEAD (RECORD_HEADER_SIZE + sizeof(struct frame_mark))
#define FRAME_ROOM (RECORD_MAX_SIZE - OVERHEAD)

#define LONG_FRAME_LOG 20 /* of its content, which is also the most that damage can cost */
#define SURE_TO_FIT (56 * KIB)
#define EMPTY_BLOCK_SIZE 3 /* all zeros */

void compressor_deinit(struct compressor *compressor)
{
	ZSTD_freeCCtx(TAKE(compressor->context));
}

/* The size of as many records as fit in `most` bytes, or of the first. */
static size_t leading_records(struct bytes records, size_t most)
{
	size_t size = stored_size(records.data, false);

	if (records.size <= most)
		return records.size;
	for (size_t next; size < records.size &&
			  (next = size + stored_size(records.data + size, false)) <= most;)
		size = next;
	return size;
}

/* perf 6.1 takes padding neither after the frame nor as a frame after it, only as one before it. */
static void add_envelope(struct buffer *out, char *room, size_t frame_size, u32 tag)
{
	size_t size = align_up(OVERHEAD + frame_size, sizeof(u64)),
	       padding = size - OVERHEAD - frame_size;
	struct perf_event_header header = {.type = RECORD_COMPRESSED, .size = (u16)size};
	struct frame_mark mark = {FRAME_MARK_SKIPPABLE, (u32)(sizeof mark.tag + padding), tag};

	memmove(room + OVERHEAD + padding, room + OVERHEAD, frame_size);
	memcpy(room, &header, sizeof header);
	memcpy(room + sizeof header, &mark, sizeof mark);
	memset(room + OVERHEAD, 0, padding);
	out->size += size;
}

/* Inside a frame, only empty blocks can pad. */
static void add_continuation(struct buffer *out, char *room, size_t blocks_size)
{
	size_t padding = 0;

	while ((padding + blocks_size) % sizeof(u64))
		padding += EMPTY_BLOCK_SIZE;

	struct perf_event_header header = {
		.type = RECORD_COMPRESSED,
		.size = (u16)(sizeof header + padding + blocks_size),
	};
	memmove(room + sizeof header + padding, room + OVERHEAD, blocks_size);
	memcpy(room, &header, sizeof header);
	memset(room + sizeof header, 0, padding);
	out->size += header.size;
}

static struct error *create_context(struct compressor *compressor)
{
	TRY_ALLOC(compressor->context = ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, compressor->level);
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);
	compressor->portion = 2 * FRAME_ROOM;
	return NULL;
}

struct error *compressor_pack(struct compressor *compressor, struct bytes records,
			      struct buffer *out)
{
	if (!compressor->context)
		TRY(create_context(compressor));
	while (records.size) {
		size_t size = leading_records(records, compressor->portion);
		char *room = buffer_room(out, RECORD_MAX_SIZE);
		TRY_ALLOC(room);

		size_t packed = ZSTD_compress2(compressor->context, room + OVERHEAD, FRAME_ROOM,
					       records.data, size);
		if (!ZSTD_isError(packed)) {
			add_envelope(out, room, packed, FRAME_MARK_TAG);
			/* Aim a little short, since a miss means doing the work again. */
			compressor->portion =
				MIN(size * (FRAME_ROOM * 7 / 8) / packed, FRAME_MAX_CONTENT);
		} else if (ZSTD_getErrorCode(packed) != ZSTD_error_dstSize_tooSmall) {
			return error_new("cannot compress: %s", ZSTD_getErrorName(packed));
		} else if (size == stored_size(records.data, false)) {
			buffer_add(out, records.data, size);
		} else {
			compressor->portion = size / 2;
			continue;
		}
		records = (struct bytes){records.data + size, records.size - size};
	}
	return buffer_check(out);
}

static struct error *add_to_long_frame(struct compressor *compressor, struct bytes part, bool ends,
				       struct buffer *out)
{
	ZSTD_inBuffer from = {part.data, part.size};
	char *room = buffer_room(out, RECORD_MAX_SIZE);

	TRY_ALLOC(room);

	ZSTD_outBuffer to = {room + OVERHEAD, FRAME_ROOM};
	size_t left = ZSTD_compressStream2(compressor->context, &to, &from,
					   ends ? ZSTD_e_end : ZSTD_e_flush);
	if (left)
		return error_new("cannot compress: %s", ZSTD_getErrorName(left));
	if (compressor->content)
		add_continuation(out, room, to.pos);
	else
		add_envelope(out, room, to.pos, LONG_FRAME_MARK_TAG);
	compressor->content = ends ? 0 : compressor->content + part.size;
	return NULL;
}

struct error *compressor_continue(struct compressor *compressor, struct bytes records,
				  struct buffer *out)
{
	bool ends = compressor->content + records.size >= (size_t)1 << LONG_FRAME_LOG;

	if (!compressor->context) {
		TRY(create_context(compressor));
		ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_windowLog, LONG_FRAME_LOG);
	}
	for (size_t size; records.size; records.data += size, records.size -= size) {
		size = MIN(records.size, SURE_TO_FIT);
		TRY(add_to_long_frame(compressor, (struct bytes){records.data, size},
				      ends && size == records.size, out));
	}
	return NULL;
}

/* perf fails on a COMPRESSED record that yields nothing, and passes over this one. */
struct error *compressor_end(struct compressor *compressor, struct buffer *out)
{
	static const struct perf_event_header filler = {RECORD_FINISHED_INIT, 0, sizeof filler};

	return compressor->content
		       ? add_to_long_frame(compressor,
					   (struct bytes){(const u8 *)&filler, sizeof filler}, true,
					   out)
		       : NULL;
}
