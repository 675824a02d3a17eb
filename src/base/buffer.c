#include "base/buffer.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"
#include "base/vec.h"

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

bool buffer_grow(struct buffer *buffer, size_t more)
{
	/* The spare byte is for buffer_text()'s NUL. */
	if (!buffer->failed &&
	    vec_grow(&buffer->data, &buffer->capacity, buffer->size + 1, MAX(more, 63), 1))
		return true;
	buffer->failed = true;
	return false;
}

#define SPARE_ROOM 16

/* Pads for a number of `digits` digits, and returns the end of its place, with room to spare. */
static inline char *place_number(struct buffer *buffer, unsigned digits, unsigned width, char pad)
{
	unsigned size = MAX(digits, width);
	char *room = buffer_room(buffer, size + SPARE_ROOM);

	if (unlikely(!room))
		return NULL;
	memset(room, pad, SPARE_ROOM);
	if (unlikely(size - digits > SPARE_ROOM))
		memset(room, pad, size - digits);
	buffer->size += size;
	return room + size;
}

#define EIGHT_DIGITS 100000000

/* Eight digits at once, each in a byte, with the first in the lowest. */
static u64 decimal_digits(u32 value)
{
	u64 fours = value / 10000 | (u64)(value % 10000) << 32;
	u64 hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
	u64 twos = hundreds | (fours - 100 * hundreds) << 16;
	u64 tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

void buffer_add_decimal(struct buffer *buffer, u64 value, unsigned width, char pad)
{
	if (unlikely(value >= EIGHT_DIGITS)) {
		buffer_add_decimal(buffer, value / EIGHT_DIGITS, MAX(width, 8) - 8, pad);
		value %= EIGHT_DIGITS;
		width = 8;
		pad = '0';
	}

	u64 digits = decimal_digits((u32)value);
	unsigned zeros = (unsigned)__builtin_ctzll(digits | (u64)1 << 56) / 8;
	char *end = place_number(buffer, 8 - zeros, width, pad);
	u64 text = htole64((digits | 0x3030303030303030) >> 8 * zeros);

	if (likely(end))
		memcpy(end - (8 - zeros), &text, sizeof text);
}

/* Eight digits at once, in the order that they are read. */
static u64 hex_digits(u32 value)
{
	const u64 ones = 0x0101010101010101;
	u64 word = value;

	word = (word | word << 16) & 0x0000ffff0000ffff;
	word = (word | word << 8) & 0x00ff00ff00ff00ff;
	word = (word | word << 4) & 0xf * ones;
	return htobe64(word + '0' * ones + ((word + 6 * ones) >> 4 & ones) * ('a' - '9' - 1));
}

void buffer_add_hex(struct buffer *buffer, u64 value, unsigned width, char pad)
{
	unsigned digits = (67 - (unsigned)__builtin_clzll(value | 1)) / 4;
	char *end = place_number(buffer, digits, width, pad);

	if (unlikely(!end))
		return;
	/* What is written past the end lies in the spare room. */
	value <<= 4 * (16 - digits);
	for (char *at = end - digits; at < end; at += sizeof(u64), value <<= 32) {
		u64 text = hex_digits((u32)(value >> 32));

		memcpy(at, &text, sizeof text);
	}
}

void buffer_pad_since(struct buffer *buffer, size_t start, int width)
{
	size_t length = buffer->size - start, wanted = abs(width);

	if (length >= wanted)
		return;
	buffer_fill(buffer, ' ', wanted - length);
	if (width > 0 && !buffer->failed) {
		memmove(buffer->data + buffer->size - length, buffer->data + start, length);
		memset(buffer->data + start, ' ', wanted - length);
	}
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t wanted = 128; buffer_room(buffer, wanted);) {
		size_t room = buffer->capacity - buffer->size;
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(buffer->data + buffer->size, room, format, arguments);
		va_end(arguments);
		if (length < 0) {
			buffer->failed = true;
			return;
		}
		if ((size_t)length < room) {
			buffer->size += (size_t)length;
			return;
		}
		wanted = (size_t)length;
	}
}

const char *buffer_text(struct buffer *buffer)
{
	char *end = buffer_room(buffer, 0);

	if (!end || buffer->failed)
		return "";
	*end = '\0';
	return buffer->data;
}

struct error *buffer_check(const struct buffer *buffer)
{
	return buffer->failed ? error_no_memory() : NULL;
}

struct error *buffer_flush(struct buffer *buffer, int fd)
{
	TRY(buffer_check(buffer));
	size_t size = buffer->size;
	buffer->size = 0;
	return write_all(fd, buffer->data, size);
}
