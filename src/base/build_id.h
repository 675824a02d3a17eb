/* The identity that a linker gives a binary. */
#pragma once

#include "base/base.h"

#define BUILD_ID_MAX 20
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX + 1)

/* Unused bytes are zero. A longer id keeps its first 20 bytes, as it does in perf.data. */
struct build_id {
	u8 size; /* 0 when there is none */
	u8 bytes[BUILD_ID_MAX];
};

static inline struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = {.size = (u8)MIN(size, BUILD_ID_MAX)};

	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

/* Old recordings pad short ids to 20 bytes without saying so, so sizes are not compared. */
static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, BUILD_ID_MAX) == 0;
}

static inline const char *build_id_format(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	char *at = text;

	for (unsigned i = 0; i < id->size; i++) {
		*at++ = "0123456789abcdef"[id->bytes[i] >> 4];
		*at++ = "0123456789abcdef"[id->bytes[i] & 15];
	}
	*at = '\0';
	return text;
}
