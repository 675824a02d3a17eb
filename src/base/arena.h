/* Memory that is handed out piece by piece, never moves, and is freed all at once. */
#pragma once

#include "base/base.h"

/* All zeros is an empty arena. One thread at a time. */
struct arena {
	struct arena_block *blocks;
	u8 *at;
	size_t left;
	size_t size; /* of all blocks */
};

void arena_deinit(struct arena *arena);
/* Takes over all that `other` holds, and leaves it empty. */
void arena_adopt(struct arena *arena, struct arena *other);

void *arena_alloc_slow(struct arena *arena, size_t size);

/* Uninitialised and aligned to 8 bytes. Like the rest, NULL without memory. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
	if (unlikely(size >= arena->left))
		return arena_alloc_slow(arena, size);
	size = align_up(size, 8);
	arena->at += size;
	arena->left -= size;
	return arena->at - size;
}

void *arena_calloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t size);
/* Copies `length` bytes and adds a NUL. */
char *arena_text(struct arena *arena, const char *text, size_t length);
char *arena_strdup(struct arena *arena, const char *text);
PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);

/* A zeroed object. */
#define ARENA_NEW(arena, type) ((type *)arena_calloc(arena, 1, sizeof(type)))
