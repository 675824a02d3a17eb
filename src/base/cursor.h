/*
 * A bounds-checked reader of untrusted bytes.
 *
 * A read past the end yields zeros and marks the cursor failed for good, so a parser reads a whole
 * structure and checks `failed` once. A loop over a count from the data must check it as it goes.
 */
#pragma once

#include "base/base.h"

struct cursor {
	const u8 *start, *at, *end;
	bool swap; /* the data has the other byte order */
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	const u8 *start = data ? data : (const u8 *)"";
	return (struct cursor){.start = start, .at = start, .end = start + size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
	return (size_t)(cursor->at - cursor->start);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->failed = true;
	cursor->at = cursor->end;
}

/* The next `size` bytes, or NULL. */
static inline const u8 *cursor_take(struct cursor *cursor, u64 size)
{
	if (unlikely(size > cursor_left(cursor))) {
		cursor_fail(cursor);
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

static inline const u8 *cursor_take_array(struct cursor *cursor, u64 count, size_t item_size)
{
	u64 size;
	return cursor_take(cursor,
			   __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline void cursor_seek(struct cursor *cursor, u64 offset)
{
	if (cursor->failed || offset > (size_t)(cursor->end - cursor->start))
		cursor_fail(cursor);
	else
		cursor->at = cursor->start + offset;
}

/* Splits off the next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *cursor, u64 size)
{
	const u8 *data = cursor_take(cursor, size);
	struct cursor part = cursor_over(data, data ? size : 0);

	part.swap = cursor->swap;
	part.failed = cursor->failed;
	return part;
}

static inline u8 cursor_u8(struct cursor *cursor)
{
	const u8 *from = cursor_take(cursor, 1);
	return from ? *from : 0;
}

static inline u16 cursor_u16(struct cursor *cursor)
{
	const u8 *from = cursor_take(cursor, 2);
	u16 value = from ? load_u16(from) : 0;
	return cursor->swap ? __builtin_bswap16(value) : value;
}

static inline u32 cursor_u32(struct cursor *cursor)
{
	const u8 *from = cursor_take(cursor, 4);
	u32 value = from ? load_u32(from) : 0;
	return cursor->swap ? __builtin_bswap32(value) : value;
}

static inline u64 cursor_u64(struct cursor *cursor)
{
	const u8 *from = cursor_take(cursor, 8);
	u64 value = from ? load_u64(from) : 0;
	return cursor->swap ? __builtin_bswap64(value) : value;
}

/* Bits past the 64th are dropped. `bits` gets the width that was read. */
static inline u64 cursor_leb128(struct cursor *cursor, unsigned *bits)
{
	u64 value = 0;
	unsigned shift = 0;
	u8 byte;

	do {
		byte = cursor_u8(cursor);
		if (shift < 64) {
			value |= (u64)(byte & 0x7f) << shift;
			shift += 7;
		}
	} while (byte & 0x80);
	*bits = shift;
	return value;
}

static inline u64 cursor_uleb128(struct cursor *cursor)
{
	unsigned bits;
	return cursor_leb128(cursor, &bits);
}

static inline i64 cursor_sleb128(struct cursor *cursor)
{
	unsigned bits;
	u64 value = cursor_leb128(cursor, &bits);

	if (bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (i64)value;
}

/* A string whose NUL lies inside the data, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
	const u8 *nul = memchr(cursor->at, 0, cursor_left(cursor));

	if (!nul) {
		cursor_fail(cursor);
		return "";
	}
	const char *text = (const char *)cursor->at;
	cursor->at = nul + 1;
	return text;
}
