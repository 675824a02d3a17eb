#include "output/encode/deflate.h"

#include <libdeflate.h>

/* Above this size a quicker level is used, which takes half the time and 2 to 7% more bytes. */
#define LARGE MIB

struct error *deflate_buffer(const struct buffer *in, enum deflate_wrapping wrapping,
			     struct buffer *out)
{
	/* gzip's is the larger wrapping. */
	size_t bound = libdeflate_gzip_compress_bound(NULL, in->size);
	struct libdeflate_compressor *compressor;
	char *room;

	TRY(buffer_check(in));
	TRY_ALLOC((room = buffer_room(out, bound)) &&
		  (compressor = libdeflate_alloc_compressor(in->size > LARGE ? 3 : 6)));
	out->size +=
		(wrapping == DEFLATE_GZIP ? libdeflate_gzip_compress : libdeflate_zlib_compress)(
			compressor, in->data, in->size, room, bound);
	libdeflate_free_compressor(compressor);
	return NULL;
}
