#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/pages.h"

#define SMALLEST_BLOCK (4 * KIB)
#define LARGEST_BLOCK (256 * KIB)

struct arena_block {
	struct arena_block *next;
	u64 data[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;
		arena->blocks = block->next;
		free(block);
	}
	*arena = (struct arena){0};
}

void arena_adopt(struct arena *arena, struct arena *other)
{
	struct arena_block **end = &arena->blocks;

	while (*end)
		end = &(*end)->next;
	*end = other->blocks;
	arena->size += other->size;
	*other = (struct arena){0};
}

void *arena_alloc_slow(struct arena *arena, size_t size)
{
	if (size > SIZE_MAX / 2)
		return NULL;
	size = align_up(size, 8);

	/*
	 * Blocks double the arena. A large piece gets its own, and the current block stays in use.
	 */
	size_t usual = MIN(MAX(arena->size, SMALLEST_BLOCK), LARGEST_BLOCK);
	bool alone = size > usual / 4;
	size_t room = alone ? size : usual;
	struct arena_block *block = malloc(sizeof *block + room);
	if (!block)
		return NULL;
	block->next = arena->blocks;
	arena->blocks = block;
	arena->size += room;
	if (!alone) {
		prefault(block->data, room);
		arena->at = (u8 *)block->data + size;
		arena->left = room - size;
	}
	return block->data;
}

void *arena_calloc(struct arena *arena, size_t count, size_t size)
{
	size_t total;

	if (__builtin_mul_overflow(count, size, &total))
		return NULL;
	void *piece = arena_alloc(arena, total);
	return piece ? memset(piece, 0, total) : NULL;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, size);
	return copy && size ? memcpy(copy, data, size) : copy;
}

char *arena_text(struct arena *arena, const char *text, size_t length)
{
	char *copy = arena_alloc(arena, length + 1);

	if (!copy)
		return NULL;
	if (length)
		memcpy(copy, text, length);
	copy[length] = '\0';
	return copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
	return arena_text(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	char *text = length < 0 ? NULL : arena_alloc(arena, (size_t)length + 1);
	if (text) {
		va_start(arguments, format);
		vsnprintf(text, (size_t)length + 1, format, arguments);
		va_end(arguments);
	}
	return text;
}
