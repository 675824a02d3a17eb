/*
 * A growable run of bytes for building text and binary output. All zeros is an empty buffer.
 *
 * Appending never fails in the caller's face: without memory the buffer is marked `failed`, and
 * buffer_check() or buffer_flush() reports that once.
 */
#pragma once

#include "base/error.h"

struct buffer {
	char *data;
	size_t size, capacity;
	bool failed;
};

void buffer_deinit(struct buffer *buffer);

bool buffer_grow(struct buffer *buffer, size_t more);

/* Room for `more` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *buffer_room(struct buffer *buffer, size_t more)
{
	if (unlikely(buffer->capacity - buffer->size <= more) && !buffer_grow(buffer, more))
		return NULL;
	return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	char *room = buffer_room(buffer, size);

	if (likely(room && size)) {
		memcpy(room, data, size);
		buffer->size += size;
	}
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
	buffer_add(buffer, &character, 1);
}

static inline void buffer_fill(struct buffer *buffer, char character, size_t count)
{
	char *room = buffer_room(buffer, count);

	if (likely(room)) {
		memset(room, character, count);
		buffer->size += count;
	}
}

/* Pads what was appended since `start` with spaces. A negative width pads on the right. */
void buffer_pad_since(struct buffer *buffer, size_t start, int width);

/* Binary numbers, in the host's byte order. */
static inline void buffer_add_u16(struct buffer *buffer, u16 value)
{
	buffer_add(buffer, &value, sizeof value);
}

static inline void buffer_add_u32(struct buffer *buffer, u32 value)
{
	buffer_add(buffer, &value, sizeof value);
}

static inline void buffer_add_u64(struct buffer *buffer, u64 value)
{
	buffer_add(buffer, &value, sizeof value);
}

/* Numbers as text, several times faster than printf. `pad` fills on the left up to `width`. */
void buffer_add_decimal(struct buffer *buffer, u64 value, unsigned width, char pad);
void buffer_add_hex(struct buffer *buffer, u64 value, unsigned width, char pad);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
	return (struct bytes){(const u8 *)buffer->data, buffer->size};
}

/* The contents as a string, valid until the next change. "" in a failed buffer. */
const char *buffer_text(struct buffer *buffer);

MUST_USE struct error *buffer_check(const struct buffer *buffer);

/* Writes the contents and empties the buffer. */
MUST_USE struct error *buffer_flush(struct buffer *buffer, int fd);
/* The same, but only once enough has gathered: call it after each row of a long output. */
MUST_USE static inline struct error *buffer_spill(struct buffer *buffer, int fd)
{
	return buffer->size >= 128 * KIB ? buffer_flush(buffer, fd) : NULL;
}
