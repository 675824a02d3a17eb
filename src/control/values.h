/* An event's stored values, and the text that is made of them when they are read. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "trace/description.h"

/* Text or bytes. */
struct data_value {
	struct bytes kept;
	bool cut; /* the program had more */
};

static inline struct data_value value_take_data(struct cursor *values)
{
	u64 word = cursor_u64(values);
	u32 size = (u32)word;
	const u8 *data = size <= TRACE_MAX_VALUE_SIZE
				 ? cursor_take(values, align_up(size, sizeof word))
				 : NULL;

	if (!data)
		cursor_fail(values);
	return (struct data_value){{data, data ? size : 0}, word & TRACE_VALUE_CUT};
}

/* Appends the next value as text, with "..." if it was cut. */
void value_add_text(struct buffer *out, struct cursor *values);

/* Appends a short decimal form that reads back as the same double. */
void value_add_double(struct buffer *out, u64 word);

#define MESSAGE_MAX_SIZE (32 * KIB)

/* Appends what printf would have made of a format and its values, up to MESSAGE_MAX_SIZE. */
void value_add_message(struct buffer *out, struct slice format, struct cursor *values);
