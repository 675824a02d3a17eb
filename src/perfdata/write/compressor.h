/* Packs records into COMPRESSED records. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"

/* Zeros and a level make one. */
struct compressor {
	int level;
	ZSTD_CCtx *context;
	size_t portion; /* how much is likely to fit in one record */
	size_t content; /* of the long frame that is open; 0 if none is */
};

void compressor_deinit(struct compressor *compressor);

/* Each gets one frame that can be expanded alone. `records` are whole, and none has a payload. */
MUST_USE struct error *compressor_pack(struct compressor *compressor, struct bytes records,
				       struct buffer *out);

/*
 * For records that come a few at a time, and would make poor frames: adds them to a long one. All
 * that it gives can be expanded at once, and no other frame may come before this one has ended.
 */
MUST_USE struct error *compressor_continue(struct compressor *compressor, struct bytes records,
					   struct buffer *out);
/* Ends the long frame early, if one is open. */
MUST_USE struct error *compressor_end(struct compressor *compressor, struct buffer *out);
