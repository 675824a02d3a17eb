#include "perfdata/read/guess.h"

#include "base/file.h"
#include "perfdata/records/container.h"

#define STRETCH (128 * KIB)
#define USUAL_OVERHANG 512 /* of a stretch's last record. A longer one takes a second read */
#define HEADERS_THAT_CONVINCE 4

/* Listing swaps a record's bytes in place, so it could not be done again. */
bool guess_suits(const struct source *source)
{
	return source->seekable && !source->swap && !source->window.size &&
	       source->piece_size >= STRETCH && source->end - source->position > 2 * STRETCH;
}

void guess_assign(struct piece *piece, const struct source *source, u64 *offset)
{
	piece->guessed = true;
	piece->path = source->path;
	piece->offset = *offset;
	piece->stored_size = MIN(STRETCH, source->end - *offset);
	*offset += piece->stored_size;
}

/* Within the piece's capacity, so nothing moves. A failure is met again by source_cut(). */
static void read_up_to(struct piece *piece, const struct source *source, size_t size)
{
	struct buffer *bytes = &piece->bytes;
	size_t got = 0;

	size = MIN(size, source->end - piece->offset);
	if (size <= bytes->size || size > bytes->capacity)
		return;
	error_destroy(read_full_at(source->fd, bytes->data + bytes->size, size - bytes->size,
				   piece->offset + bytes->size, &got));
	bytes->size += got;
}

static bool looks_like_records(const u8 *at, const u8 *end)
{
	for (int i = 0; i < HEADERS_THAT_CONVINCE && end - at >= (long)RECORD_HEADER_SIZE; i++) {
		size_t size = stored_size(at, false);

		if (!size || size % sizeof(u64) || !record_type_name(stored_type(at, false)))
			return false;
		at += MIN(size, (size_t)(end - at));
	}
	return true;
}

static struct error *list_from(struct piece *piece, const struct source *source,
			       const struct piece_format *format, size_t first)
{
	size_t until = MIN(piece->stored_size, piece->bytes.size);

	piece_rewind(piece, first);
	if (first >= until)
		return NULL;
	TRY(piece_list_plain(piece, format, until));
	if (piece->next >= until)
		return NULL;

	const u8 *last = (const u8 *)piece->bytes.data + piece->next;
	read_up_to(piece, source,
		   piece->next + stored_extent(last, piece->bytes.size - piece->next, false));
	return piece_list_plain(piece, format, until);
}

struct error *guess_read(struct piece *piece, const struct source *source,
			 const struct piece_format *format)
{
	const u8 *bytes = (const u8 *)buffer_room(&piece->bytes, STRETCH + RECORD_MAX_SIZE);
	size_t first = 0;

	TRY_ALLOC(bytes);
	read_up_to(piece, source, piece->stored_size + USUAL_OVERHANG);
	while (first < piece->bytes.size &&
	       !looks_like_records(bytes + first, bytes + piece->bytes.size))
		first += sizeof(u64);
	return list_from(piece, source, format, first);
}

struct error *guess_confirm(struct piece *piece, struct source *source,
			    const struct piece_format *format, bool *goes_on)
{
	size_t first = source->position - piece->offset;

	if (piece->first != first)
		TRY(list_from(piece, source, format, first));
	source->position = piece->offset + piece->next;
	*goes_on = piece->next >= piece->stored_size && source->position < source->end;
	piece->stored_size = piece->next - first;
	return NULL;
}
